package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	ruleMatching   = "rules:\n- name: care\n  target: a\n  match:\n    "
	policyMatching = "policies:\n- name: care\n  effect: deny\n  match:\n    "
	intentWith     = "intents:\n  care:\n    "
	agentWith      = "agents:\n- id: a\n  endpoint: http://a.example\n  "
)

func warningsOf(t *testing.T, src string) []string {
	t.Helper()
	_, source, err := Parse([]byte(src))
	require.NoError(t, err, src)
	return source.Warnings
}

func TestAConditionThatWouldNeverMatchGetsItsLineAndLikelyMeaning(t *testing.T) {
	for condition, want := range map[string]string{
		`payload.keywords: "refund, return"`:                `did you mean the list ["refund", "return"]?`,
		`payload.keywords: ["refund,return"]`:               `["refund", "return"]`,
		`payload.words: refund | money back`:                `["refund", "money back"]`,
		`payload.keywords: {not: refund OR return}`:         `["refund", "return"]`,
		"payload.keywords: |\n      refund\n      return\n": `["refund", "return"]`,
		`payload.keywords: [投诉，退款, complaint]`:              `["投诉", "退款"]`,
		`payload.keywords: [refund*]`:                       "needs no wildcard",
		`payload.keyword: refund`:                           `did you mean "payload.keywords"?`,
		`labels: {tier: "gold, platinum"}`:                  `["gold", "platinum"]`,
		`sender: shop; app`:                                 `["shop", "app"]`,
		`sender: "role:care"`:                               "is no sender",
		`sender: "shop-*"`:                                  "{regex: …}",
		`intent: "refund "`:                                 "at one end",
		`payload.amount: ">= 500"`:                          "did you mean {gte: 500}?",
		`payload.amount: {gt: 500, lt: 100}`:                "no number is within",
		`payload.amount: {gt: 5, lte: 5}`:                   "no number is within",
		`payload.tier: "!gold"`:                             `did you mean {not: "gold"}?`,
		`payload.id: {regex: "\bA-"}`:                       "backspace",
		`payload.id: {regex: /^a-/i}`:                       "(?i)",
		`payload.items[0].sku: a`:                           "payload.items.0.sku",
	} {
		for _, start := range []string{ruleMatching, policyMatching} {
			warnings := warningsOf(t, start+condition)
			require.Len(t, warnings, 1, condition)
			assert.Regexp(t, `^line 5: (rule|policy) "care": `, warnings[0])
			assert.Contains(t, warnings[0], want)
		}
	}
}

func TestOtherValuesThatMisleadGetAWarning(t *testing.T) {
	for _, c := range [][3]string{
		{intentWith + "examples: |\n      - a refund\n      - money back\n", "line 3", `["a refund", "money back"]`},
		{intentWith + "examples: >-\n      I want a refund\n      money back\n", "line 3", "joined into one example"},
		{intentWith + "examples:\n      I want a refund\n      money back\n", "line 3", "joined into one example"},
		{intentWith + "examples: a refund, money back", "line 3", `["a refund", "money back"]`},
		{agentWith + "capabilities: a\n  examples: {a: \"one\\ntwo\"}", "line 5", `["one", "two"]`},
		{agentWith + "capabilities: orders, refunds", "line 4", `["orders", "refunds"]`},
		{agentWith + "weight: 0", "line 4", "under traffic"},
		{agentWith + "headers: {Authorization: Bearer $LLM_KEY}", "line 4", "a variable is written ${NAME}"},
		{agentWith + "headers:\n    Authorization: Bearer ${LLM_KEY", "line 5", "a variable is written ${NAME}"},
		{agentWith + "model: ${MODEL}", "line 4", "${MODEL} is not filled in here"},
		{policyMatching + "agent: a, b", "line 5", `["a", "b"]`},
		{"policies:\n- {name: p, match: {agent: a}, effect: approve,\n  approvers: 'a, b'}", "line 3", `["a", "b"]`},
	} {
		warnings := warningsOf(t, c[0])
		require.Len(t, warnings, 1, c[0])
		assert.True(t, strings.HasPrefix(warnings[0], c[1]+": "), warnings[0])
		assert.Contains(t, warnings[0], c[2])
	}
}

func TestWhatIsMeantAsItStandsGetsNoWarning(t *testing.T) {
	for _, src := range []string{
		ruleMatching + `payload.keywords: ["no, thanks", goodbye, "!", a/b]`,
		ruleMatching + `payload.keywords: over 1,000 dollars`,
		ruleMatching + `payload.city: ["Paris, France"]`,
		ruleMatching + `payload.path: /users/`,
		ruleMatching + `payload.amount: {gte: 5, lte: 5}`,
		ruleMatching + `payload.id: {regex: '\b(a|b),c'}`,
		policyMatching + `on_behalf_of.groups: "CN=Finance,OU=Groups"`,
		intentWith + "examples: where is my order",
		intentWith + `examples: ["hello, where is my order"]`,
		intentWith + `examples: ["Dear shop,\nwhere is it?", track it]`,
		agentWith + "weight: 2\n  system: Greet ${name}\n  headers: {Key: pa$$word, Other: 'a$${b}'}",
	} {
		assert.Empty(t, warningsOf(t, src), src)
	}
}

func TestDurationsMayHaveUnitsAndAreStoredAsNumbers(t *testing.T) {
	cfg := parse(t, `
x-defaults: &defaults {timeout: 2 Min, anything: 1}
X-Agent: &agent {endpoint: "http://a.example", timeout: 1m30s}
registry: {heartbeat_interval: 500ms}
router: {default_timeout: 30s, task_retention: 7d, retry_delay: 0s, chain_timeout: "45"}
rules: [{name: care, target: a, action: {set: {timeout: 1H}}}]
agents: [{<<: *agent, id: a}]`)
	assert.Equal(t, []protocol.Seconds{0.5, 30, 604800, 0, 45, 3600, 90}, []protocol.Seconds{
		cfg.Registry.HeartbeatInterval, cfg.Router.DefaultTimeout, cfg.Router.TaskRetention, *cfg.Router.RetryDelay,
		cfg.Router.ChainTimeout, cfg.Rules[0].Action.Set.Timeout, cfg.Agents[0].Timeout,
	})
	written, err := YAML(cfg)
	require.NoError(t, err)
	assert.Contains(t, string(written), "task_retention: 604800\n")
	assert.NotContains(t, string(written), "x-")

	agent, err := ParseRegistration([]byte(`{"id":"a","format":"websocket","timeout":"2m"}`))
	require.NoError(t, err)
	assert.EqualValues(t, 120, agent.Timeout)

	for src, want := range map[string]string{
		"router: {task_retention: 3M}":    "minutes or months",
		"router: {default_timeout: 1h}":   "is 3600, and must be between",
		"defaults: &d {timeout: 5}":       "starts with x-",
		"router: {default_timeout: 1:30}": "a duration such as 30s",
	} {
		_, _, err := Parse([]byte(src))
		assert.ErrorContains(t, err, want)
	}
}
