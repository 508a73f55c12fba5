package adapter

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

var transcripts = map[string]string{
	"Thought: a\nAction: b\nObservation: c\nFinal Answer: 42":    "42",
	"THOUGHT: a\r\nfinal answer :\r\none\r\ntwo\r\n":             "one\ntwo",
	"**Thought:** a\n**Final Answer:** 42":                       "42",
	"### **Final Answer**: 42":                                   "42",
	"**Final Answer: 42**":                                       "42",
	"Final Answer:**42** it is":                                  "**42** it is",
	"思考：查一下\n最终答案：明天到":                                           "明天到",
	"Final Answer：明天到":                                           "明天到",
	"Thought: I know. Final Answer: 42":                          "42",
	"Final Answer: <your answer>\nThought: a\nFinal Answer: 42":  "42",
	"Final Answer: late\nAction: call us\nThought: was that ok?": "late\nAction: call us",
	"Final Answer: my final answer: no":                          "my final answer: no",
	"```\nThought: a\nFinal Answer: 42\n```":                     "42",
	"Final Answer:\n```go\nx\n```":                               "```go\nx\n```",
	"Thought: I now know the final answer\nAction: search":       "",
	"Final Answer:  \n":                                          "",
}

func TestFinalAnswer(t *testing.T) {
	for transcript, want := range transcripts {
		assert.Equal(t, want, finalAnswer(transcript), transcript)
	}
}

func TestReActReplies(t *testing.T) {
	set, call := agentOf(t, protocol.FormatReAct, respond(200, `{"id":"r1","output":"Thought: a\nFinal Answer: 42"}`))
	assert.JSONEq(t, `{"answer":"42"}`, string(mustReply(t, set, call).Envelope.Payload))

	set, call = agentOf(t, protocol.FormatReAct, respond(200, "Thought: still thinking"))
	assert.Equal(t, verdict{code: protocol.CodeInvalidResponse}, verdictOf(mustFail(t.Context(), t, set, call)))
}

func FuzzFinalAnswer(f *testing.F) {
	for transcript := range transcripts {
		f.Add(transcript)
	}
	f.Fuzz(func(t *testing.T, transcript string) {
		transcript = strings.ReplaceAll(transcript, "\r", "")
		got := finalAnswer(transcript)
		assert.Contains(t, transcript, got, "an answer is never invented")
		assert.Equal(t, got, finalAnswer(strings.ReplaceAll(transcript, "\n", "\r\n")))
		assert.Equal(t, "42", finalAnswer(transcript+"\nFinal Answer: 42"))
	})
}
