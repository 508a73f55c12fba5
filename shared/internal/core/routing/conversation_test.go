package routing_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agent-reach/agent-reach/shared/internal/core/routing"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/core/topic"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// opens is the verdict on a turn that opens a topic, though its text alone reads as no intent.
func opens(intent string) routing.Classification {
	return routing.Classification{Topic: topic.Verdict{Opens: protocol.IntentScore{Intent: intent, Score: 0.4}}}
}

func TestATurnStaysUnlessItOpensAnotherTopic(t *testing.T) {
	tracking := routing.Conversation{Agent: "orders", Intent: "track", Sticky: true}
	asking := routing.Conversation{Agent: "orders", Intent: "track", Sticky: true, Asked: true, AskedUnder: "refund"}
	tests := map[string]struct {
		conversation   routing.Conversation
		message        string
		classification routing.Classification
		want           route
		capability     string
	}{
		"another intent's score alone does not take it away": {
			tracking,
			`{"payload": "thanks"}`,
			readsAs("refund"),
			route{protocol.StageConversation, "", "orders"},
			"track",
		},
		"a topic that it opens goes through the rules": {
			tracking, `{"payload": "awful"}`, opens("complain"),
			route{protocol.StageSemantic, "complaints", "manager"}, "complain",
		},
		"a topic that nobody serves leaves it where it is": {
			tracking, `{"payload": "audit"}`, opens("audit"), route{protocol.StageConversation, "", "orders"}, "audit",
		},
		"the current intent goes to its role if the agent is gone": {
			routing.Conversation{Agent: "gone", Intent: "track", Sticky: true}, `{"payload": "track it"}`,
			readsAs("track"), route{protocol.StageSemantic, "", "role:track"}, "track",
		},
		"a question gets its answer before any rule": {
			asking, `{"labels": {"tier": "gold"}, "payload": "12345"}`, readsAs("refund"),
			route{protocol.StageFollowUp, "", "orders"}, "",
		},
		"a question is left for another topic": {
			asking, `{"payload": "awful"}`, opens("complain"),
			route{protocol.StageSemantic, "complaints", "manager"}, "complain",
		},
		"a question is left for another capability": {
			asking, `{"intent": "pay", "payload": 1}`, routing.Classification{},
			route{protocol.StageCapability, "", "role:pay"}, "pay",
		},
		"an answer may repeat the intent of its request": {
			asking, `{"intent": "refund", "payload": "awful"}`, opens("complain"),
			route{protocol.StageFollowUp, "", "orders"}, "refund",
		},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			question := newQuestion(t, everyStage, tt.message)
			question.Conversation = tt.conversation

			answer := routing.Decide(question, &world{classification: tt.classification})

			assert.Equal(t, tt.want, routeOf(answer))
			assert.Equal(t, tt.capability, answer.Changes.Labels[task.CapabilityLabel])
		})
	}
}
