package classify

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzRank(f *testing.F) {
	for _, seed := range []string{
		"I don't want a refund, just tell me where my parcel is", "不是要退款，我想問快遞到哪了", "退款就算了。no, not that",
		"Hi!\r\nWhereismy ORDR?? İ ﷺ", "not \xff but \xe9\x80", "forget 0. instead of ’", "\u0301'",
	} {
		f.Add(seed)
	}
	model := shop(f)
	f.Fuzz(func(t *testing.T, text string) {
		for _, found := range model.Rank(text, 3) {
			require.True(t, 0 < found.Score && found.Score <= 1, "%v", found)
		}
		require.LessOrEqual(t, utf8.RuneCountInString(model.Analyze(text).Focus()), maxCharacters)
	})
}
