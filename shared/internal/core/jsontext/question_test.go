package jsontext

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestQuestionIsTheLastUserMessage(t *testing.T) {
	const earlier = `{"role":"system","content":"You track parcels."},{"role":"user","content":"Hello"},` +
		`{"role":"assistant","content":"How can I help?"},`
	const image = `{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}}`
	const refund = "I want a refund"
	for messages, want := range map[string]string{
		`{"role":"user","content":"I want a refund"}`:                                                 refund,
		`{"role":" USER ","content":"I want a refund"}`:                                               refund,
		`{"type":"human","content":"I want a refund"}`:                                                refund,
		`{"role":"user","content":[` + image + `,{"type":"text","text":"I want a refund"}]}`:          refund,
		`{"type":"message","role":"user","content":[{"type":"input_text","text":"I want a refund"}]}`: refund,
		`{"role":"user","content":{"type":"text","text":"I want a refund"}}`:                          refund,
		`{"role":"user","content":null,"parts":[{"text":"I want a refund"}]}`:                         refund,
		`{"role":"user","content":["Hi",{"text":"Refund"}]}`:                                          "Hi\nRefund",
		`{"role":"user","content":"I want a refund"},{"role":"tool","content":"42"},7`:                refund,
		`{"role":"user","content":[{"type":"tool_result","content":"42"}]}`:                           "Hello",
		`{"role":"user","content":[` + image + `]}`:                                                   "Hello",
	} {
		for _, field := range []string{"messages", "input", "contents"} {
			payload := `{"model":"router","` + field + `":[` + earlier + messages + `]}`
			assert.Equal(t, want, Question([]byte(payload)), payload)
		}
	}
}

func TestQuestionOfOtherPayloads(t *testing.T) {
	for payload, want := range map[string]string{
		`{"question":"Where is it?","messages":[{"role":"user","content":"Hello"}]}`: "Where is it?",
		`{"messages":[{"role":"system","content":"You track parcels."}]}`:            "",
		`{"messages":[{"subject":"Refund","body":"It broke"}]}`:                      "Refund It broke",
		`{"messages":[{"role":"buyer","content":"Hi"},{"role":"assistant"}]}`:        "buyer Hi assistant",
		`{"messages":["It broke","Refund it"]}`:                                      "It broke Refund it",
		`{"messages":[],"subject":"Refund"}`:                                         "Refund",
		`{"messages":"Refund"}`:                                                      "Refund",
		`"Refund"`:                                                                   "Refund",
		``:                                                                           "",
	} {
		assert.Equal(t, want, Question([]byte(payload)), payload)
	}
}
