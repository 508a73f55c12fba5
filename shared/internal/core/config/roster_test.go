package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

var shopAgents = []protocol.Registration{
	{ID: "billing", Capabilities: []string{"invoices"}, Labels: map[string]string{"region": "eu"}},
	{ID: "refunds_v1", Capabilities: []string{"refunds"}},
}

func checkNames(t *testing.T, old, src string) NameReport {
	t.Helper()
	before := parse(t, old)
	cfg, source, err := Parse([]byte(src))
	require.NoError(t, err)
	return source.CheckNames(&before, &cfg, shopAgents)
}

func TestAMistypedNameGetsItsLineAndLikelyMeaning(t *testing.T) {
	const rule = "rules:\n- name: a\n  "
	const policy = "policies:\n- name: p\n  effect: deny\n  match:\n    "
	for _, c := range [][3]string{
		{rule + "target: Billing", `line 3: rule "a": rules[0].action.target`, `case matters; did you mean "billing"?`},
		{rule + "target: biling", "line 3", `no agent is named "biling"; did you mean "billing"?`},
		{rule + "target: role:Refunds", "line 3", `did you mean "role:refunds"?`},
		{rule + "target: refunds", "line 3", `that is a capability; did you mean "role:refunds"?`},
		{rule + "target: role:billing", "line 3", `did you mean "billing", without role:?`},
		{rule + "target: {labels: {region: EU}}", "line 3", `did you mean "region=eu"?`},
		{rule + "target: billing\n  fallback:\n  - refunds_v1\n  - refunds-v1", "line 6", `did you mean "refunds_v1"?`},
		{rule + "action:\n    type: preprocess\n    target: BILLING", "line 5", `"billing"?`},
		{rule + "action: {type: fanout, targets: [refunds_v1, billnig]}", "line 3", `targets[1]: no agent is named`},
		{rule + "action: {type: fanout, targets: [billing], aggregator: biling}", "line 3", "aggregator: no agent"},
		{rule + "target: billing\n  match: {intent: Refunds}", "line 4", `did you mean "refunds"?`},
		{rule + "target: billing\n  match:\n    labels:\n      capability: Refunds", "line 6", `"refunds"?`},
		{rule + "target: billing\n  match: {sender: Billing}", "line 4", `did you mean "billing"?`},
		{"router:\n  default_target: role:invoice", "line 2: router.default_target", `"role:invoices"?`},
		{"router:\n  classifier: Billing", "line 2: router.classifier", `"billing"?`},
		{"router:\n  summarizer: invoices", "line 2: router.summarizer", `this takes an id; did you mean "billing"?`},
		{policy + "agent: [billing, Refunds_v1]", `line 5: policy "p"`, `"refunds_v1"?`},
		{policy + "agent:\n      not: biling", "line 6", `"billing"?`},
		{policy + "tool: refund", "line 5", `"refunds"?`},
		{"intents:\n  Refunds: {examples: [a]}", "line 2: intents.Refunds", `"refunds"?`},
		{"traffic:\n  refund: {refunds_v1: 1}", "line 2: traffic.refund", `"refunds"?`},
		{"traffic:\n  billing: {billing: 1}", "line 2", `did you mean its capability "invoices"?`},
		{"traffic:\n  refunds:\n    Refunds_v1: 1", "line 3: traffic.refunds.Refunds_v1", `"refunds_v1"?`},
		{"traffic:\n  refunds:\n    billing: 1", "line 3", `does not have the capability "refunds"`},
	} {
		report := checkNames(t, "{}", c[0])
		require.Len(t, report.Mistakes, 1, c[0])
		assert.True(t, strings.HasPrefix(report.Mistakes[0], c[1]), report.Mistakes[0])
		assert.Contains(t, report.Mistakes[0], c[2])
		assert.Empty(t, report.Unknown, c[0])
	}
}

func TestGoodNamesAndDisabledRulesGetNoWarning(t *testing.T) {
	assert.Zero(t, checkNames(t, "{}", `
rules:
- {name: a, match: {sender: anyone, intent: jokes}, target: billing, fallback: ["role:refunds", {labels: {region: eu}}]}
- {name: b, target: Billing, enabled: false}
intents: {jokes: {examples: [tell me a joke]}}
traffic: {refunds: {refunds_v1: 1}}`))
}

func TestAgentsThatAreYetToRegisterShareOnePhraseWithTheNewestFirst(t *testing.T) {
	var rules strings.Builder
	for i := range 40 {
		fmt.Fprintf(&rules, "- {name: a%d, target: shop%[1]d, fallback: Billing}\n", i)
	}
	old := "rules:\n" + rules.String()
	report := checkNames(t, old, old+"- {name: canary, target: refunds_v2}")
	assert.Regexp(t, `^"refunds_v2" \(line 42\), "shop0" \(line 2\), .*, and 31 more$`, report.Unknown)
	require.Len(t, report.Mistakes, 1)
	assert.Contains(t, report.Mistakes[0], "it stands in 40 places")
}
