package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func (r *testRouter) targetOfOrders() string {
	return decoded[protocol.Explanation](r.t, r.ok("explain", "--json", "my order")).Target
}

func TestApplyIsTriedStoredAndRolledBack(t *testing.T) {
	r := shopRouter(t)
	r.ok("send", "my order")
	file := r.file("reach.yaml", strings.Replace(r.ok("config"), "target: echo", "target: stock", 1))

	trial := r.ok("apply", file, "--dry-run")
	require.Regexp(t, `(?s)\+ +target: stock.*This 1 of 1 recent request would go elsewhere.*`+
		`echo \(order_words\) +stock \(order_words\) +my order.*still at version 1`, trial)
	require.Equal(t, "echo", r.targetOfOrders())

	require.Contains(t, r.fails("apply", file, "--if-version", "7"), "CONFLICT")
	require.Contains(t, r.ok("apply", file, "--if-version", "1"), "now at version 2")
	require.Equal(t, "stock", r.targetOfOrders())
	require.Regexp(t, `(?s)Version 2 by admin.*target: stock.*Version 1`, r.ok("rules", "history"))

	require.Contains(t, r.ok("rollback", "--dry-run"), "still at version 2")
	require.Contains(t, r.ok("rollback"), "now at version 3")
	require.Equal(t, "echo", r.targetOfOrders())
	require.EqualValues(t, 4, decoded[protocol.Applied](t, r.ok("rollback", "v2", "--json")).Version)
	require.Equal(t, "stock", r.targetOfOrders())
	require.Contains(t, r.ok("config", "1"), "target: echo")
	require.Contains(t, r.fails("rollback", "9"), "no config version 9")
}

func TestTheFirstConfigCanBeRolledBack(t *testing.T) {
	r := emptyRouter(t)
	require.Contains(t, r.fails("rollback"), "nothing to undo")
	r.piping(shopConfig).ok("apply", "-")
	require.Contains(t, r.ok("rollback"), "the empty config")
	require.Contains(t, r.ok("rules"), "No rules")
	r.ok("rollback")
	require.Contains(t, r.ok("rules"), "order_words")
}

func TestABadConfigChangesNothing(t *testing.T) {
	r := shopRouter(t)
	before := r.ok("config")
	typo := r.file("typo.yaml", "router:\n  max_retrys: 1\n")
	require.Regexp(t, `(?s)typo.yaml: INVALID_CONFIG: .*line 2.*max_retries.*Nothing was changed`,
		r.fails("apply", typo))
	require.Contains(t, r.fails("apply", r.file("empty.yaml", "\n")), "empty.yaml is empty")
	require.Contains(t, r.fails("apply", "missing.yaml"), "missing.yaml")
	require.Equal(t, before, r.ok("config"))
}

func TestRulesShowTrafficAndShadows(t *testing.T) {
	r := shopRouter(t)
	const shadowed = "  - {name: never_reached, match: {payload.keywords: [order]}, target: stock}\n"
	r.piping(shopConfig+shadowed).ok("apply", "-")
	r.ok("send", "my order")
	require.Regexp(t, `order_words +10 +forward echo +1 +100.0% .*\nnever_reached .* shadowed by order_words`,
		r.ok("rules"))
	require.EqualValues(t, 1, decoded[protocol.RuleReport](t, r.ok("rules", "--json")).Rules[0].Hits)
}

// The phrases are model-labelled. One label is wrong on purpose.
const shopIntents = `
intents:
  parcel: {examples: [where is my parcel, track my parcel, has my parcel shipped]}
  refund: {examples: [I want a refund, refund my money, give me my money back]}
`

func TestEvalCountsHitsMissesAndRefusals(t *testing.T) {
	r := emptyRouter(t)
	r.piping(shopIntents).ok("apply", "-")
	csv := r.file("phrases.csv",
		"text,intent\nwhere is my parcel,parcel\nrefund my money,refund\ntrack my parcel,refund\n秋天的诗,\n")
	report := decoded[struct{ Accuracy float64 }](t, r.ok("eval", csv, "--json"))
	require.InDelta(t, 2.0/3, report.Accuracy, 1e-9)
	require.Regexp(t, `(?s)Accuracy +66.7%.*rejection +100.0%.*refund +parcel +track my parcel`, r.ok("eval", csv))
	require.Regexp(t, `Accuracy +100.0%`, r.piping(`{"text":"track my parcel","intent":"parcel"}`).ok("eval", "-"))
}

func TestEvalScoresConversationsWithoutAgents(t *testing.T) {
	r := emptyRouter(t)
	r.piping(shopIntents).ok("apply", "-")
	file := r.file("talks.jsonl", "\uFEFF"+`{"turns": [`+
		`{"text": "where is my parcel", "intent": "parcel", "answer": "Which one?"}, `+
		`{"text": "the blue one", "intent": "parcel", "answer": "It is lost."}, `+
		`{"text": "oh dear", "intent": null, "answer": "Sorry."}, `+
		`{"text": "I want a refund", "intent": "refund", "answer": "Done."}]}`+"\r\n\r\n"+
		`{"turns": [{"text": "秋天的诗", "intent": "refund"}]}`)
	require.Regexp(t, `(?s)All turns +75.0%.*open a topic +66.7%.*within a topic +100.0%.*refund +\(no route\) +秋天的诗`,
		r.ok("eval", file))
	report := decoded[struct{ Accuracy float64 }](t, r.ok("eval", file, "--json"))
	require.InDelta(t, 0.75, report.Accuracy, 1e-9)
	require.JSONEq(t, `{"tasks":[]}`, r.ok("tasks", "--json"))
}

func TestASetUpMovesToAnotherRouter(t *testing.T) {
	from, to := shopRouter(t), emptyRouter(t)
	guarded := from.agent("guarded", func(protocol.Envelope) protocol.Envelope { return withPayload(`"let in"`) })
	guarded.Headers = map[string]string{"X-Api-Key": "s3cret"}
	from.register(guarded)

	exported, notes := from.exits(0, "export")
	require.NotContains(t, exported, "s3cret")
	require.Contains(t, notes, "Fill in before importing: agent guarded: header X-Api-Key")
	require.Contains(t, to.piping(exported).fails("import", "-"), "agent guarded: header X-Api-Key")

	filled := to.piping(strings.Replace(exported, protocol.Redacted, "s3cret", 1))
	require.NotContains(t, filled.ok("import", "-", "--dry-run"), "s3cret")
	require.Contains(t, to.ok("agents"), "No agents")
	filled.ok("import", "-")
	require.Contains(t, to.ok("send", "my order"), "by rule order_words")
	require.Contains(t, to.ok("send", "--to", "guarded", "hi"), "let in")
	require.JSONEq(t, exported, to.ok("export"))
}
