package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// goes checks that a request is explained, and then routed, by the stage to the agent.
func (c caller) goes(request obj, stage, agent string) reply {
	c.t.Helper()
	c.post("/explain", request).ok().has(obj{"stage": stage, "target": agent})
	got := c.route(request).from(agent)
	c.task(got.text("task_id")).has(obj{"stage": stage, "receiver": agent})
	return got
}

func TestTheFirstStageThatMatchesWins(t *testing.T) {
	r := serveRouter(t, `
router: {default_target: by_default}
rules: [{name: gold_tier, match: {labels: {tier: gold}}, target: by_rule}]
intents:
  parcels: {examples: [where is my parcel, track my delivery]}
`)
	for id, capability := range map[string]string{
		"by_name":       "a",
		"by_role":       "care",
		"by_rule":       "b",
		"by_capability": "refund",
		"by_meaning":    "parcels",
		"by_default":    "c",
	} {
		r.agent(id, answers, can(capability))
	}
	parcel := ask("where is my parcel")
	refund := merge(parcel, obj{"labels": obj{"capability": "refund"}})
	gold := merge(parcel, obj{"labels": obj{"capability": "refund", "tier": "gold"}})

	r.goes(merge(gold, obj{"receiver": "by_name"}), "direct", "by_name")
	r.goes(merge(gold, obj{"receiver": "role:care"}), "role", "by_role")
	r.goes(merge(gold, obj{"receiver": "router"}), "rule", "by_rule").has(obj{"metadata.rule": "gold_tier"})
	r.goes(refund, "capability", "by_capability")
	r.goes(merge(parcel, obj{"intent": "refund"}), "capability", "by_capability")
	r.goes(merge(refund, obj{"intent": "care", "correlation_id": "chat"}), "capability", "by_capability")
	r.goes(merge(parcel, obj{"correlation_id": "chat"}), "semantic", "by_meaning")
	r.goes(merge(ask("12345"), obj{"correlation_id": "chat"}), "conversation", "by_meaning")
	r.goes(merge(ask("12345"), obj{"correlation_id": "chat", "sender": "stranger"}), "default", "by_default")
	r.goes(ask("12345"), "default", "by_default")
}

func TestRulesGoByPriorityThenName(t *testing.T) {
	r := serveRouter(t, `
rules:
  - {name: low, target: wrong, priority: 1}
  - {name: tie_b, target: wrong, priority: 5}
  - {name: tie_a, target: right, priority: 5}
  - {name: disabled, target: wrong, priority: 9, enabled: false}
`)
	r.agent("wrong", answers)
	right := r.agent("right", answers)
	r.goes(ask("hello"), "rule", "right")
	right.requests.next().has(obj{"metadata.rule": "tie_a"})
}

func TestAMainCapabilityBeatsASecondaryOne(t *testing.T) {
	r := serveRouter(t, "")
	r.agent("a_generalist", answers, can("track", "refund"), obj{"weight": 9})
	specialist := r.agent("b_specialist", answers, can("track", "refund"), obj{"main_capability": "refund"})
	refund := obj{"intent": "refund", "payload": 1}

	r.goes(refund, "capability", "b_specialist")
	specialist.requests.next().has(obj{"labels.capability": "refund"})
	specialist.beat(obj{"status": "fault"})
	r.goes(refund, "capability", "a_generalist")
}

func TestTheMatchLanguage(t *testing.T) {
	r := serveRouter(t, `
rules:
  - name: vip_complaints
    match:
      payload.keywords: [complaint, 投诉]
      labels: {tier: [gold, platinum]}
      payload.amount: {gte: 500, lt: 1000}
    target: care
  - {name: from_shop, match: {sender: shop, msg_type: query, intent: buy}, target: care}
  - name: eu_orders
    match: {payload.items.0.sku: {regex: "^EU-"}, context.fields.banned: {exists: false}}
    target: care
  - {name: not_web, match: {metadata.channel: {not: web, exists: true}}, target: care}
`)
	r.agent("care", answers)
	for envelope, rule := range map[string]any{
		`{"labels":{"tier":"gold"},"payload":{"amount":500,"notes":[{"a":"my ＣＯＭＰＬＡＩＮＴs"}]}}`:   "vip_complaints",
		`{"labels":{"tier":"platinum"},"payload":{"amount":999.5,"q":"我要投诉你们"}}`:                "vip_complaints",
		`{"labels":{"tier":"gold"},"payload":{"amount":1000,"q":"complaint"}}`:                  nil,
		`{"labels":{"tier":"gold"},"payload":{"amount":500,"complaint":1}}`:                     nil,
		`{"labels":{"tier":"iron"},"payload":{"amount":500,"q":"complaint"}}`:                   nil,
		`{"sender":"shop","intent":"buy","payload":1}`:                                          "from_shop",
		`{"intent":"buy","payload":1}`:                                                          nil,
		`{"payload":{"items":[{"sku":"EU-1"}]}}`:                                                "eu_orders",
		`{"payload":{"items":[{"sku":"EU-1"}]},"context":{"fields":{"banned":"for the time"}}}`: nil,
		`{"metadata":{"channel":"phone"},"payload":1}`:                                          "not_web",
		`{"metadata":{"channel":"web"},"payload":1}`:                                            nil,
	} {
		r.post("/explain", envelope).ok().has(obj{"rule": rule})
	}
}

func TestFallbacksAreTriedInOrderAndLowerRulesOnlyWithFallthrough(t *testing.T) {
	r := serveRouter(t, `
router: {default_target: lower}
rules:
  - name: strict
    match: {intent: strict}
    target: first
    fallback: [unregistered, {labels: {region: eu}}, "role:spare"]
    priority: 2
  - {name: lenient, match: {intent: lenient}, target: first, fallthrough: true, priority: 2}
  - {name: catch_all, target: lower}
`)
	strict, lenient := obj{"intent": "strict", "payload": 1}, obj{"intent": "lenient", "payload": 1}
	r.agent("lower", answers)
	r.agent("american", answers, obj{"labels": obj{"region": "us"}})
	inOrder := []*agent{
		r.agent("first", answers),
		r.agent("european", answers, obj{"labels": obj{"region": "eu"}}),
		r.agent("spare", answers, can("spare")),
	}

	r.goes(lenient, "rule", "first")
	for _, next := range inOrder {
		r.goes(strict, "rule", next.id)
		next.beat(obj{"status": "fault"})
	}
	r.route(strict).fails(503, "AGENT_UNAVAILABLE", "strict")
	r.goes(lenient, "rule", "lower")
}

func TestExplainCallsNoTargetAndAlwaysAnswers(t *testing.T) {
	r := clusterRouter(t, `
rules:
  - {name: gold_tier, match: {labels: {tier: gold}}, target: orders, priority: 2}
  - {name: parcel_words, match: {payload.keywords: parcel}, target: orders}
`)
	orders := r.agent("orders", answers)

	r.post("/explain", ask("my parcel")).ok().has(obj{
		"rule": "parcel_words",
		`considered.#(rule=="gold_tier").matched`:    false,
		`considered.#(rule=="parcel_words").matched`: true,
	})
	r.post("/explain", ask("a poem")).ok().has(obj{"target": nil, "intent": nil, "error.error_code": "NO_ROUTE"})
	r.post("/explain", to("nobody")).ok().has(obj{"target": nil, "error.error_code": "AGENT_NOT_FOUND"})

	orders.requests.holds(0)
	r.get("/tasks").ok().has(obj{"tasks": list{}})
}

func TestExplainNamesNoTargetWhereNoAgentFits(t *testing.T) {
	r := serveRouter(t, "")
	r.post("/explain", to("role:nothing")).ok().has(obj{"target": nil, "error.error_code": "AGENT_UNAVAILABLE"})
}

func (c caller) tally(n int, request obj) map[string]int {
	c.t.Helper()
	answered := map[string]int{}
	for range n {
		answered[c.route(request).ok().text("sender")]++
	}
	return answered
}

func TestStrategies(t *testing.T) {
	r := serveRouter(t, `
rules:
  - {name: by_chance, match: {intent: random}, action: {target: "role:work", strategy: random}}
  - {name: by_load, match: {intent: load}, action: {target: "role:work", strategy: least_loaded}}
  - {name: by_turns, match: {intent: turns}, action: {target: "role:work", strategy: weighted_round_robin}}
  - {name: by_cost, match: {intent: cost}, action: {target: "role:work", strategy: cheapest}}
`)
	r.agent("heavy", answers, can("work"), obj{"weight": 3, "cost": 5}).beat(obj{"load": 4})
	r.agent("cheap", answers, can("work"), obj{"weight": 2, "cost": 1}).beat(obj{"load": 9})
	r.agent("idle", answers, can("work"), obj{"cost": 3}).beat(obj{"load": 0})
	by := func(intent string) obj { return obj{"intent": intent, "payload": 1} }

	assert.Len(t, r.tally(6, to("role:work")), 1, "intent_priority is deterministic")
	assert.Equal(t, map[string]int{"idle": 6}, r.tally(6, by("load")))
	assert.Equal(t, map[string]int{"cheap": 6}, r.tally(6, by("cost")))
	assert.Equal(t, map[string]int{"heavy": 6, "cheap": 4, "idle": 2}, r.tally(12, by("turns")))
	assert.Len(t, r.tally(60, by("random")), 3)
}

func TestFastestGoesByObservedLatency(t *testing.T) {
	r := clusterRouter(t, `router: {strategy: fastest}`)
	r.agent("a_slow", func(c call) any {
		r.skip(10 * time.Second)
		return answers(c)
	}, can("work"))
	r.agent("b_quick", answers, can("work"))
	assert.Equal(t, map[string]int{"a_slow": 1, "b_quick": 9}, r.tally(10, to("role:work")))
}
