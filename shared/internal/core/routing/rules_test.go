package routing_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/routing"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestARuleFallsThroughOnlyIfItMayAndNoneOfItsAgentsIsUp(t *testing.T) {
	tests := map[string]struct{ rules, wantRule, wantNote string }{
		"without fallthrough": {
			rules:    `[{name: a, target: payroll}, {name: b, target: care}]`,
			wantRule: "a",
		},
		"with its agent up": {
			rules:    `[{name: a, target: orders, fallthrough: true}, {name: b, target: care}]`,
			wantRule: "a",
		},
		"with a fallback up": {
			rules:    `[{name: a, target: payroll, fallback: [orders], fallthrough: true}, {name: b, target: care}]`,
			wantRule: "a",
		},
		"with one agent of a fan-out up": {
			rules: `
  - {name: a, action: {type: fanout, targets: [payroll, orders]}, fallthrough: true}
  - {name: b, target: care}`,
			wantRule: "a",
		},
		"with a rejection, which needs no agent": {
			rules:    `[{name: a, action: {type: reject}, fallthrough: true}, {name: b, target: care}]`,
			wantRule: "a",
		},
		"with its agent down": {
			rules:    `[{name: a, target: payroll, fallthrough: true}, {name: b, target: care}]`,
			wantRule: "b", wantNote: "rule a had no agent up and fell through",
		},
		"with all agents of a fan-out down": {
			rules: `
  - {name: a, action: {type: fanout, targets: [payroll, nobody]}, fallthrough: true}
  - {name: b, target: care}`,
			wantRule: "b", wantNote: "rule a had no agent up and fell through",
		},
		"with no lower rule that helps": {
			rules:    `[{name: a, target: payroll, fallthrough: true}, {name: b, target: nobody, fallthrough: true}]`,
			wantRule: "a",
		},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			answer := routing.Decide(newQuestion(t, "rules: "+tt.rules, `{}`), &world{})

			assert.Equal(t, tt.wantRule, answer.Rule)
			assert.Equal(t, tt.wantNote, answer.Note)
		})
	}
}

func TestAClassifiersNoteIsKeptBesideARulesNote(t *testing.T) {
	question := newQuestion(t, `
rules:
  - {name: a, match: {labels: {capability: pay}}, target: payroll, fallthrough: true}
  - {name: b, match: {labels: {capability: pay}}, target: care}
`, `{"payload": "hello"}`)
	classification := readsAs("pay")
	classification.Note = "the embeddings service is down"

	answer := routing.Decide(question, &world{classification: classification})

	assert.Equal(t, "the embeddings service is down; rule a had no agent up and fell through", answer.Note)
}

func TestRoutingGoesOnBelowTheLastRuleThatPreprocessed(t *testing.T) {
	const configText = `
rules:
  - {name: english, priority: 9, match: {labels: {lang: en}}, target: care}
  - {name: refunds, priority: 8, match: {labels: {capability: refund}}, target: cashier}
  - {name: translate, priority: 7, action: {type: preprocess, target: translator}}
  - {name: redact, priority: 6, action: {type: preprocess, target: redactor}}
`
	tests := map[string]struct {
		message      string
		preprocessed []string
		readsAs      string
		want         route
		wantPriority int
	}{
		"at first the highest rule that matches decides": {
			message: `{}`,
			want:    route{protocol.StageRule, "translate", "translator"}, wantPriority: 7,
		},
		"a higher rule is left out, although it matches now": {
			message: `{"labels": {"lang": "en"}}`, preprocessed: []string{"translate"},
			want: route{protocol.StageRule, "redact", "redactor"}, wantPriority: 6,
		},
		"the last rule that preprocessed sets the limit": {
			message: `{"labels": {"capability": "refund"}}`, preprocessed: []string{"english", "redact"},
			want: route{protocol.StageCapability, "", "role:refund"},
		},
		"a classification brings the higher rules back": {
			message: `{"payload": "hello"}`, preprocessed: []string{"translate", "redact"}, readsAs: "refund",
			want: route{protocol.StageSemantic, "refunds", "cashier"},
		},
		"a classification does not bring back a rule that preprocessed": {
			message: `{"payload": "hello"}`, preprocessed: []string{"translate", "redact"}, readsAs: "track",
			want: route{protocol.StageSemantic, "", "role:track"},
		},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			question := newQuestion(t, configText, tt.message)
			question.Preprocessed = rulesNamed(t, question, tt.preprocessed...)

			answer := routing.Decide(question, &world{classification: readsAs(tt.readsAs)})

			assert.Equal(t, tt.want, routeOf(answer))
			assert.Equal(t, tt.wantPriority, answer.RulePriority)
		})
	}
}

func TestADecisionListsItsChangesAndLeavesTheMessageAlone(t *testing.T) {
	const configText = `
rules:
  - name: tighten
    match: {labels: {tier: gold}}
    action: {target: care, set: {priority: high, intent: complain, labels: {desk: vip}, allow_tools: false}}
  - {name: loosen, match: {labels: {tier: silver}}, action: {target: care, set: {allow_tools: true}}}
`
	tightened := func(labels map[string]string) task.Changes {
		return task.Changes{Priority: protocol.PriorityHigh, Intent: "complain", NoTools: true, Labels: labels}
	}
	tests := map[string]struct {
		message string
		want    task.Changes
	}{
		"a rule sets fields": {
			message: `{"labels": {"tier": "gold"}}`,
			want:    tightened(map[string]string{"desk": "vip"}),
		},
		"a rule's labels join the capability from the intent": {
			message: `{"intent": "track", "labels": {"tier": "gold"}}`,
			want:    tightened(map[string]string{"desk": "vip", "capability": "track"}),
		},
		"a rule that allows tools changes nothing": {
			message: `{"labels": {"tier": "silver"}}`,
		},
		"a classification is recorded": {
			message: `{"labels": {"tier": "none"}, "payload": "hello"}`,
			want: task.Changes{
				Labels:     map[string]string{"capability": "refund"},
				Classified: protocol.IntentScore{Intent: "refund", Score: 0.9},
			},
		},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			question := newQuestion(t, configText, tt.message)

			answer := routing.Decide(question, &world{classification: readsAs("refund")})

			require.Nil(t, answer.Refusal)
			assert.Equal(t, tt.want, answer.Changes)
			untouched := newQuestion(t, configText, tt.message)
			assert.Equal(t, untouched.Message, question.Message)
			assert.Equal(t, untouched.Config.Config, question.Config.Config, "all requests share the config")
		})
	}
}
