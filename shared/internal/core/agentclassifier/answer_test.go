package agentclassifier_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agent-reach/agent-reach/shared/internal/core/agentclassifier"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

var intents = []string{"after_sales", "order", "order_status", "refunds", "发票"}

func readText(text string) (agentclassifier.Answer, bool) {
	return agentclassifier.Read(jsontext.Raw(map[string]string{"answer": text}), intents)
}

func guess(intent string, score float64) agentclassifier.Answer {
	return agentclassifier.Answer{IntentScore: protocol.IntentScore{Intent: intent, Score: score}}
}

func TestReadFindsTheIntentInWhatModelsWrite(t *testing.T) {
	const object = `{"intent": "refunds", "confidence": 0.8}`
	for want, texts := range map[agentclassifier.Answer][]string{
		guess("refunds", 0.8): {
			object,
			"```json\n" + object + "\n```",
			"Sure! Here it is: " + object + " It is not about order_status.",
			"Given {the text}, " + object,
			`The form is {"intent": "name"}, so: ` + object,
			`<think>Maybe after_sales? {"intent": "after_sales"} No.</think>` + "\n" + object,
			`{"intent": "order"} is my first thought</think>` + object,
			object + "<THINKING>or order_status</THINKING>",
			`[` + object + `]`,
			`{"result": ` + object + `}`,
			`So: {"intent": "refunds", "confidence": 0.8, "others": [{"intent": "order"}]}`,
			`{"reason": "it says <think> and }", "Intent": "Refunds", "Confidence": "0.8"}`,
			`{"intent": "refunds", "confidence": "80%"}`,
			`{"intent": "refunds", "confidence": 80}`,
			`{"intent": "refunds", "score": "0,8"}`,
			`{"intent": "refunds", "confidence": 80%}`,
			`{'intent': 'refunds', 'confidence': 0.8}`,
			`{"intent": "refunds", "confidence": 0.8, "reason": "the user wa`,
			"**Intent:** refunds\n**Confidence:** 80%\nIt is not order_status.",
			"refunds (0.8)",
			"refunds, confidence: .8",
		},
		guess("refunds", 1): {
			"refunds", " REFUNDS.\n", `"refunds"`, "`refunds`", "**Refunds**", "“refunds”。", "```\nrefunds\n```",
			"<think>order_status or after_sales?</think>\n\nrefunds",
			"The intent is refunds.", "The intent is refunds. It is not order_status.", "I think this is refunds",
			`I would choose "refunds" here.`, "refunds\n\nThe user does not ask about an order.", "意图是 refunds。",
			`{"intent": "refunds", "confidence": null}`, `{"intent": "refunds", "confidence": 1.0001}`,
		},
		guess("refunds", 0.2):    {`{"intent": "refunds", "confidence": "Low"}`, "Intent: refunds, confidence: low"},
		guess("after_sales", 1):  {"After sales", "after-sales", `after\_sales`, "This is after_sales, I think."},
		guess("order_status", 1): {"That would be order_status, surely."},
		guess("发票", 1):           {"发票。", "意图：发票", "应该选「发票」这一类"},
	} {
		for _, text := range texts {
			answer, ok := readText(text)
			assert.True(t, ok, text)
			assert.Equal(t, want, answer, text)
		}
	}
}

func TestNoneIsAnAbstention(t *testing.T) {
	for _, text := range []string{
		"none", "None.", `"NONE"`, "null", `{"intent": null}`, `{"intent": ""}`, "The intent is none.",
		"```json\n" + `{"intent": "none", "confidence": 0.9}` + "\n```", "<think>refunds?</think>none",
		"None of the above.",
	} {
		answer, ok := readText(text)
		assert.True(t, ok, text)
		assert.Empty(t, answer.Intent, text)
	}
	answer, _ := agentclassifier.Read([]byte(`{"answer": "None"}`), []string{"none"})
	assert.Equal(t, "none", answer.Intent, "an intent may have that name")
}

func TestReadDoesNotGuess(t *testing.T) {
	for _, text := range []string{
		"", "...", "weather", "refunds or after_sales", "refunds\nafter_sales", "It is not refunds.", "Is it refunds?",
		"Either order or order_status", "Your order will arrive soon.", "这不是「发票」",
		`{"intent": "refunds"} or {"intent": "order"}`, `{"intent": ["refunds", "order"]}`, `{"intent": 3}`,
		`<think>So far {"intent": "refunds"}, but`, "<think>refunds</think>",
		strings.Repeat(`{"a":`, 100_000) + "refunds",
	} {
		answer, ok := readText(text)
		assert.False(t, ok, "%.80s gives %v", text, answer)
	}
}

func TestReadMarksANameThatAModelMadeUp(t *testing.T) {
	answer, ok := readText(`{"intent": "weather"}`)
	assert.True(t, ok)
	assert.True(t, answer.Invented)
	assert.Equal(t, "weather", answer.Intent)
}

func TestReadTakesAProgramsFields(t *testing.T) {
	for payload, want := range map[string]agentclassifier.Answer{
		`{"intent": "refunds", "confidence": 0.3, "score": 0.9}`: guess("refunds", 0.3),
		`{"intent": "refunds", "score": 7}`:                      guess("refunds", 1),
		`{"intent": "refunds", "answer": "It is about money."}`:  guess("refunds", 1),
		`{"intent": "x", "answer": "{\"intent\": \"order\"}"}`:   guess("order", 1),
		`{"intent": "weather"}`:                                  guess("weather", 1),
		`{"intent": null}`:                                       guess("", 1),
		`{"answer": {"intent": "refunds"}}`:                      guess("refunds", 1),
		`"refunds"`:                                              guess("refunds", 1),
	} {
		answer, ok := agentclassifier.Read([]byte(payload), intents)
		assert.True(t, ok, payload)
		assert.Equal(t, want, answer, payload)
	}
	_, ok := agentclassifier.Read([]byte(`{"text": "refunds", "intents": ["refunds"]}`), intents)
	assert.False(t, ok, "an echo of the question is no answer")
}

func FuzzRead(f *testing.F) {
	f.Add(`<think>a</think>{"intent": "refunds", "confidence": "NaN%"}`)
	f.Add("Intent: order (85%)")
	f.Fuzz(func(t *testing.T, text string) {
		answer, ok := readText(text)
		if !ok {
			return
		}
		assert.True(t, answer.Score >= 0 && answer.Score <= 1, answer.Score)
		if answer.Intent != "" && !answer.Invented {
			assert.Contains(t, intents, answer.Intent)
		}
	})
}
