package classify

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCuesPointToTheIntentWhoseExamplesHaveTheWord(t *testing.T) {
	model := train(t, map[string][]string{
		"taxi":  {"Thanks, book a cab for Friday", "call me a cab", "叫一辆出租车"},
		"hotel": {"book a room", "find a room with a view", "去银行附近住"},
	})
	telling := map[string]string{}
	for _, cue := range model.Cues("Thanks, book me cabs on Friday, 好的银行") {
		if cue.Lead > 0.2 {
			telling[cue.Word] = cue.Intent
		}
	}
	assert.Subset(t, telling, map[string]string{"cab": "taxi", "银行": "hotel"})
	for _, word := range Words("book") {
		assert.NotContains(t, telling, word, "both intents have it")
	}
	assert.Empty(t, model.Cues("Thanks, on Friday"))
	assert.True(t, model.Knows("taxi"))
	assert.False(t, model.Knows(""))
}

func TestWordsAreEqualInAllTheirForms(t *testing.T) {
	assert.Len(t, Words("Yes, the 2 refunds for Monday"), 1)
	assert.Equal(t, Words("refunded"), Words("Yes, the 2 REFUNDS for Monday"))
	assert.ElementsMatch(t, []string{"发", "票", "发票"}, Words("好的，明天的發票"))
}

func TestSmallTalk(t *testing.T) {
	for text, want := range map[string]bool{
		"Sounds good, thanks": true, "the 5th, for two": true, "12345": true, "好的，谢谢": true, "收到": true,
		"Thanks, now a taxi": false, "who are you": false, "": false, "银行": false,
		strings.Repeat("Hello! ", 60) + "A taxi, please.": false,
	} {
		assert.Equal(t, want, IsSmallTalk(text), text)
	}
}
