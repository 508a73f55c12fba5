package thinking

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzFilterIgnoresWhereThePiecesAreCut(f *testing.F) {
	for _, seed := range []string{
		"<think>a</think>\n\nb", "a <THINKING>b</thinking> c", "`<think>` é",
		"a\n</think>\nb", " <seed:think>a", "a <thi",
	} {
		f.Add(seed, uint8(1))
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		text = strings.ToValidUTF8(text, "")
		var atOnce, inPieces Filter
		want, got := atOnce.Write(text)+atOnce.End(), ""
		for piece := range slices.Chunk([]rune(text), int(size)+1) {
			got += inPieces.Write(string(piece))
		}
		require.Equal(t, want, got+inPieces.End())

		for _, answer := range []string{want, Strip(text)} {
			require.True(t, isLeftOf(text, answer), "%q has more than the model wrote", answer)
			if !strings.Contains(text, ">") {
				require.Equal(t, text, answer, "there is no tag")
			}
		}
	})
}

// isLeftOf reports whether taking characters out of a text can give the rest.
func isLeftOf(text, rest string) bool {
	for _, r := range rest {
		var found bool
		if _, text, found = strings.Cut(text, string(r)); !found {
			return false
		}
	}
	return true
}
