package adapter

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestReActReplies(t *testing.T) {
	set, call := agentOf(t, protocol.FormatReAct, respond(200, `{"id":"r1","output":"Thought: a\nFinal Answer: 42"}`))
	assert.JSONEq(t, `{"answer":"42"}`, string(mustReply(t, set, call).Envelope.Payload))

	set, call = agentOf(t, protocol.FormatReAct, respond(200, `{"action":"Final Answer","action_input":"42"}`))
	assert.JSONEq(t, `{"answer":"42"}`, string(mustReply(t, set, call).Envelope.Payload))

	set, call = agentOf(t, protocol.FormatReAct, respond(200, "Thought: still thinking"))
	assert.Equal(t, verdict{code: protocol.CodeInvalidResponse}, verdictOf(mustFail(t.Context(), t, set, call)))
}
