package routing_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/routing"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// everyStage is a config under which each stage can match, so that only their order decides.
const everyStage = `
router: {default_target: catchall}
rules:
  - {name: vip, match: {labels: {tier: gold}}, target: concierge}
  - {name: complaints, match: {labels: {capability: complain}}, target: manager}
  - {name: sure_refunds, match: {metadata.intent: refund}, target: cashier}
`

func TestTheFirstStageThatMatchesDecides(t *testing.T) {
	tests := map[string]struct {
		message      string
		world        world
		lastAnswerer string
		want         route
	}{
		"a named agent comes before a rule": {
			message: `{"receiver": "orders", "labels": {"tier": "gold"}}`,
			want:    route{protocol.StageDirect, "", "orders"},
		},
		"a named agent may be down": {
			message: `{"receiver": "payroll"}`,
			want:    route{protocol.StageDirect, "", "payroll"},
		},
		"a role comes before a rule, even if no agent has it yet": {
			message: `{"receiver": "role:audit", "labels": {"tier": "gold"}}`,
			want:    route{protocol.StageRole, "", "role:audit"},
		},
		"the router as the receiver leaves the choice open": {
			message: `{"receiver": "router", "labels": {"tier": "gold"}}`,
			want:    route{protocol.StageRule, "vip", "concierge"},
		},
		"a rule comes before a capability": {
			message: `{"labels": {"tier": "gold", "capability": "track"}}`,
			want:    route{protocol.StageRule, "vip", "concierge"},
		},
		"a capability comes before the text": {
			message: `{"labels": {"capability": "track"}, "payload": "hello"}`,
			world:   world{classification: readsAs("refund")},
			want:    route{protocol.StageCapability, "", "role:track"},
		},
		"a capability counts while its agents are down": {
			message: `{"labels": {"capability": "pay"}}`,
			want:    route{protocol.StageCapability, "", "role:pay"},
		},
		"a capability that no agent has gives way to the text": {
			message: `{"labels": {"capability": "audit"}, "payload": "hello"}`,
			world:   world{classification: readsAs("track")},
			want:    route{protocol.StageSemantic, "", "role:track"},
		},
		"the text comes before a conversation that is not sticky": {
			message:      `{"payload": "hello"}`,
			world:        world{classification: readsAs("track")},
			lastAnswerer: "care",
			want:         route{protocol.StageSemantic, "", "role:track"},
		},
		"the text's intent is a capability for the rules": {
			message: `{"payload": "hello"}`,
			world:   world{classification: readsAs("complain")},
			want:    route{protocol.StageSemantic, "complaints", "manager"},
		},
		"an earlier classification is not repeated": {
			message: `{"metadata": {"intent": "track"}, "payload": "hello"}`,
			world:   world{classification: readsAs("complain")},
			want:    route{protocol.StageSemantic, "", "role:track"},
		},
		"a rule on the text's intent comes before an agent with that capability": {
			message: `{"payload": "hello"}`,
			world:   world{classification: readsAs("refund")},
			want:    route{protocol.StageSemantic, "sure_refunds", "cashier"},
		},
		"an intent that nobody serves gives way to the conversation": {
			message:      `{"payload": "hello"}`,
			world:        world{classification: readsAs("audit")},
			lastAnswerer: "care",
			want:         route{protocol.StageConversation, "", "care"},
		},
		"the conversation comes before the default": {
			message:      `{"payload": "12345"}`,
			lastAnswerer: "care",
			want:         route{protocol.StageConversation, "", "care"},
		},
		"the default takes the rest": {
			message: `{"payload": "12345"}`,
			want:    route{protocol.StageDefault, "", "catchall"},
		},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			question := newQuestion(t, everyStage, tt.message)
			question.Conversation.Agent = tt.lastAnswerer

			answer := routing.Decide(question, &tt.world)

			require.Nil(t, answer.Refusal)
			assert.Equal(t, tt.want, routeOf(answer))
			assert.Equal(t, protocol.ActionForward, answer.Action.Type)
			assert.Empty(t, answer.Considered, "nobody asked for an explanation")
		})
	}
}

func TestTheWorldIsAskedOnlyWhatTheDecisionNeeds(t *testing.T) {
	tests := map[string]struct {
		message    string
		classified []string
	}{
		"a receiver":        {message: `{"receiver": "orders", "payload": "hello"}`},
		"a rule":            {message: `{"labels": {"tier": "gold"}, "payload": "hello"}`},
		"a capability":      {message: `{"labels": {"capability": "track"}, "payload": "hello"}`},
		"an earlier intent": {message: `{"metadata": {"intent": "track"}, "payload": "hello"}`},
		"a question":        {message: `{"payload": {"question": "hello"}}`, classified: []string{"hello"}},
		"blank text":        {message: `{"payload": {"question": " "}}`},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			w := &world{classification: readsAs("track")}

			routing.Decide(newQuestion(t, everyStage, tt.message), w)

			assert.Equal(t, tt.classified, w.classified)
		})
	}
}

func TestAnIntentFillsAMissingCapability(t *testing.T) {
	const configText = `intents: {complain: {examples: [this is bad]}}`
	tests := map[string]struct{ message, want string }{
		"an agent has it":             {`{"intent": "track"}`, "track"},
		"an agent that is down does":  {`{"intent": "pay"}`, "pay"},
		"the config has its examples": {`{"intent": "complain"}`, "complain"},
		"it is unknown":               {`{"intent": "audit"}`, ""},
		"the label is already set":    {`{"intent": "track", "labels": {"capability": "refund"}}`, ""},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			answer := routing.Decide(newQuestion(t, configText, tt.message), &world{})
			assert.Equal(t, tt.want, answer.Changes.Labels["capability"])
		})
	}
}

func TestARefusalNamesItsCause(t *testing.T) {
	const configText = `
rules:
  - {name: no_spam, match: {intent: spam}, action: {type: reject, message: Not here.}}
  - {name: no_ads, match: {intent: ads}, action: {type: reject}}
`
	unsure := routing.Classification{
		Threshold: 0.5,
		Closest:   []protocol.IntentScore{{Intent: "track", Score: 0.4}, {Intent: "refund", Score: 0.25}},
	}
	tests := map[string]struct {
		message        string
		classification routing.Classification
		code           protocol.Code
		// pattern is a regular expression for the refusal's message.
		pattern string
	}{
		"an unknown receiver": {
			message: `{"receiver": "nobody"}`,
			code:    protocol.CodeAgentNotFound, pattern: `receiver "nobody" is not registered`,
		},
		"a rule with a message": {
			message: `{"intent": "spam"}`,
			code:    protocol.CodeForbidden, pattern: `^rule no_spam rejects this request: Not here\.$`,
		},
		"a rule without a message": {
			message: `{"intent": "ads"}`,
			code:    protocol.CodeForbidden, pattern: `^rule no_ads rejects this request$`,
		},
		"a capability that no agent has": {
			message: `{"labels": {"capability": "audit"}}`,
			code:    protocol.CodeNoRoute, pattern: `needs "audit"`,
		},
		"an intent that no agent has": {
			message: `{"labels": {"capability": "audit"}, "payload": "hello"}`, classification: readsAs("greet"),
			code: protocol.CodeNoRoute, pattern: `needs "greet"`,
		},
		"an unsure classifier": {
			message: `{"payload": "hello"}`, classification: unsure,
			code: protocol.CodeNoRoute, pattern: `track \(0\.40\), refund \(0\.25\), are below the threshold of 0\.50`,
		},
		"a text like no example": {
			message: `{"payload": "hello"}`,
			code:    protocol.CodeNoRoute, pattern: `no intent's examples are like this text`,
		},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			answer := routing.Decide(newQuestion(t, configText, tt.message), &world{classification: tt.classification})

			require.NotNil(t, answer.Refusal)
			assert.Equal(t, tt.code, answer.Refusal.Code)
			assert.Regexp(t, tt.pattern, answer.Refusal.Message)
		})
	}
}

func TestAnExplanationListsEachStepUpToTheMatch(t *testing.T) {
	const configText = `
router: {default_target: catchall}
rules: [{name: vip, match: {labels: {tier: gold}}, target: concierge}]
`
	type step struct {
		stage   protocol.Stage
		rule    string
		matched bool
	}
	noReceiver := step{protocol.StageDirect, "", false}
	tests := map[string]struct {
		message string
		want    []step
		// lastReason is the reason of the step that matched.
		lastReason string
	}{
		"a receiver": {
			message:    `{"receiver": "orders"}`,
			want:       []step{{protocol.StageDirect, "", true}},
			lastReason: "the receiver is orders",
		},
		"a rule": {
			message:    `{"labels": {"tier": "gold"}}`,
			want:       []step{noReceiver, {protocol.StageRule, "vip", true}},
			lastReason: "all its conditions hold",
		},
		"the default": {
			message: `{"payload": "hello"}`,
			want: []step{
				noReceiver,
				{protocol.StageRule, "vip", false},
				{protocol.StageRule, "", false},
				{protocol.StageCapability, "", false},
				{protocol.StageSemantic, "", false},
				{protocol.StageConversation, "", false},
				{protocol.StageDefault, "", true},
			},
			lastReason: "router.default_target is catchall",
		},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			question := newQuestion(t, configText, tt.message)
			unexplained := routing.Decide(question, &world{})
			question.Explain = true

			answer := routing.Decide(question, &world{})

			var steps []step
			for _, considered := range answer.Considered {
				steps = append(steps, step{considered.Stage, considered.Rule, considered.Matched})
			}
			require.Equal(t, tt.want, steps)
			assert.Equal(t, tt.lastReason, answer.Considered[len(steps)-1].Reason)
			assert.Equal(t, unexplained.Decision, answer.Decision, "explaining must not change the decision")
		})
	}
}
