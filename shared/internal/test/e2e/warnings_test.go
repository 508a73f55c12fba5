package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryKindOfChangeWarnsOfAMistypedTarget(t *testing.T) {
	r := serveRouter(t, "")
	r.agent("billing", answers)
	const config = "rules:\n- name: invoices\n  match: {intent: invoice}\n  target: Billing\n"
	const advice = `no agent is named "Billing", and letter case matters; did you mean "billing"?`
	const inConfig = `rule "invoices": rules[0].action.target: ` + advice

	r.put("/config?dry_run=true", config).ok().has(obj{"warnings": list{"line 4: " + inConfig}})
	r.configure(config).has(obj{"warnings": list{"line 4: " + inConfig}})
	r.post("/config/rollback?dry_run=true", obj{"version": 1}).ok().has(obj{"warnings": list{inConfig}})
	r.put("/rules/debts?dry_run=true", "match: {intent: debt}\ntarget: Billing").ok().
		has(obj{"warnings": list{`line 2: rule "debts": action.target: ` + advice}})
	r.put("/rules/debts", "match: {intent: debt}\ntarget: collector").ok().
		has(obj{"warnings": list{`no agent is declared or registered yet for "collector" (line 2)`}})
}

func TestAnEditOfOneRuleIsNotToldAboutTheOthers(t *testing.T) {
	r := serveRouter(t, "")
	r.agent("billing", answers)
	r.configure(`
rules:
  - {name: rule1, match: {intent: a}, target: Billing, priority: 1}
  - {name: hidden, match: {intent: a}, target: away}
  - {name: debts, match: {intent: b}, target: billing}`)

	r.put("/rules/other", "{match: {intent: c}, target: billing}").ok().has(obj{"warnings": nil})
	r.delete("/rules/other").ok().has(obj{"warnings": nil})
	r.put("/rules/first", "{match: {intent: b}, target: billing, priority: 5}").ok().
		has(obj{"warnings": list{`rule "debts" can never win: it is shadowed by first`}})
	again := r.put("/rules/hidden", "{match: {intent: a}, target: billing}").ok()
	assert.Contains(t, again.text("warnings"), "shadowed by rule1")
}
