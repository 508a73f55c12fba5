package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// bothWays gives a request's final envelope from /route and from /tasks.
func (c caller) bothWays(request obj) []document {
	c.t.Helper()
	return []document{c.route(request).ok().document, {c.t, c.await(c.submit(request), "succeeded").Get("result")}}
}

func TestForwardSetsFieldsButCannotLoosenThem(t *testing.T) {
	r := serveRouter(t, `
rules:
  - name: tighten
    match: {intent: tighten}
    action:
      target: care
      set: {priority: high, intent: complain, labels: {desk: vip}, allow_tools: false, timeout: 60}
  - {name: loosen, match: {intent: loosen}, action: {target: care, set: {timeout: 6000}}}
`)
	care := r.agent("care", answers)

	r.route(obj{"intent": "tighten", "labels": obj{"tier": "gold"}, "payload": 1}).ok()
	request := care.requests.next()
	request.has(obj{
		"priority":    "high",
		"intent":      "complain",
		"labels":      obj{"tier": "gold", "desk": "vip"},
		"allow_tools": false,
	})
	assert.LessOrEqual(t, request.Get("timeout").Num, 60.0)

	r.route(obj{"intent": "loosen", "timeout": 60, "payload": 1}).ok()
	assert.LessOrEqual(t, care.requests.next().Get("timeout").Num, 60.0)
}

func TestRejectRefusesWithItsMessage(t *testing.T) {
	r := serveRouter(t, `
rules:
  - {name: no_spam, match: {payload.keywords: lottery}, action: {type: reject, message: Not here.}}
`)
	r.route(ask("lottery")).fails(403, "FORBIDDEN", "no_spam", "Not here.")
	r.post("/tasks", ask("lottery")).fails(403, "FORBIDDEN")
	r.get("/reports/rules").ok().has(obj{"rules.0.hits": 2})
}

func TestAnAnswerBelowMinConfidenceGoesToTheFallback(t *testing.T) {
	r := serveRouter(t, `rules: [{name: bot_first, action: {target: bot, min_confidence: 0.7, fallback: [human]}}]`)
	r.agent("bot", func(c call) any { return obj{"payload": c.Get("payload").Value()} })
	human := r.agent("human", answers)

	for _, result := range r.bothWays(obj{"payload": obj{"confidence": 0.69}}) {
		result.has(obj{"sender": "human"})
		human.requests.next().has(obj{"payload.confidence": 0.69})
	}
	r.route(obj{"payload": obj{"confidence": 0.7}}).from("bot")
	r.route(obj{"payload": obj{}}).from("bot")

	human.beat(obj{"status": "fault"})
	r.route(obj{"payload": obj{"confidence": 0.1}}).from("bot")
}

func TestPreprocessTakesPayloadAndLabelsOnToTheLowerRules(t *testing.T) {
	r := serveRouter(t, `
rules:
  - {name: too_high, match: {labels: {lang: en}}, target: nobody, priority: 3}
  - {name: translate, action: {type: preprocess, target: translator}, priority: 2}
  - {name: english_refunds, match: {labels: {lang: en}, payload.keywords: refund}, target: care}
`)
	translator := r.agent("translator", says(obj{"payload": obj{"question": "refund"}, "labels": obj{"lang": "en"}}))
	care := r.agent("care", answers)

	for _, result := range r.bothWays(merge(ask("退款"), obj{"labels": obj{"tier": "gold"}})) {
		result.has(obj{"sender": "care"})
		translator.requests.next().has(ask("退款"))
		care.requests.next().has(ask("refund")).has(obj{"labels": obj{"lang": "en", "tier": "gold"}, "sender": "admin"})
		r.get("/traces/" + result.text("trace_id")).ok().has(obj{
			"hops.#.agent": list{"translator", "care"}, "hops.#.rule": list{"translate", "english_refunds"},
		})
	}
}

func TestAPayloadThatMissesASlotReachesNoAgent(t *testing.T) {
	r := clusterRouter(t, "")
	orders := r.agent("orders", answers, can("track", "chat"), obj{"schemas": obj{"track": obj{
		"type": "object", "required": list{"order_id"}, "properties": obj{"order_id": obj{"type": "string"}},
	}}})

	r.route(to("role:track")).fails(400, "INVALID_PARAMS", "order_id")
	r.post("/tasks", obj{"intent": "track", "payload": obj{"order_id": 7}}).fails(400, "INVALID_PARAMS", "order_id")
	r.route(obj{"receiver": "orders", "intent": "track", "payload": obj{}}).fails(400, "INVALID_PARAMS", "order_id")
	orders.requests.holds(0)

	r.route(obj{"intent": "track", "payload": obj{"order_id": "7"}}).from("orders")
	r.route(to("role:chat")).from("orders")
}

func TestASchemaLoadsNoRemoteReference(t *testing.T) {
	r := clusterRouter(t, "")
	remote := r.listener("remote", says(`{}`))
	schemas := obj{"track": obj{"$ref": remote.endpoint}}
	r.post("/register", merge(can("track"), obj{"id": "orders", "endpoint": remote.endpoint, "schemas": schemas})).
		fails(400, "INVALID_PARAMS")
	remote.probes.holds(0)
}

func TestAQueuedDoubtfulAnswerStandsWhenTheFallbackIsDown(t *testing.T) {
	r := serveRouter(t, `rules: [{name: sure, action: {target: junior, min_confidence: 0.8, fallback: [senior]}}]`)
	r.agent("junior", says(obj{"payload": obj{"confidence": 0.3}}))
	r.await(r.submit(ask("?")), "succeeded").has(obj{"receiver": "junior"})
}
