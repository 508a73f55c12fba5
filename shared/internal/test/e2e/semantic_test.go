package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"
)

const intents = `
intents:
  orders: {examples: [where is my order, has my package shipped yet, 我的订单到哪了, 快递什么时候能到]}
  after_sales: {examples: [I want a refund, the item arrived broken, 我要退款, 收到的商品坏了]}
`

func (h *host) serviceDesks() (orders *agent) {
	h.agent("care_desk", answers, can("after_sales"))
	return h.agent("order_desk", answers, can("orders"))
}

func (c caller) reasonFor(got reply) string {
	c.t.Helper()
	return c.get("/traces/" + got.text("trace_id")).ok().text("hops.0.reason")
}

func TestTheBuiltInClassifierRoutesAndAbstains(t *testing.T) {
	r := serveRouter(t, intents+`
rules:
  - {name: refunds, match: {labels: {capability: after_sales}}, target: care_desk}
`)
	orders := r.serviceDesks()

	r.goes(ask("请问我的订单到哪里了"), "semantic", "order_desk")
	request := orders.requests.next()
	request.has(obj{"metadata.intent": "orders", "labels.capability": "orders"})
	assert.GreaterOrEqual(t, request.Get("metadata.intent_score").Num, 0.5)
	r.goes(obj{"payload": "I would like a refund"}, "semantic", "care_desk").has(obj{"metadata.rule": "refunds"})

	r.route(ask("write a poem about the sea")).fails(404, "NO_ROUTE", "examples")
	r.post("/explain", ask("write a poem about the sea")).ok().has(obj{"intent": nil, "target": nil})

	r.configure(intents + `router: {intent_threshold: 1}`)
	r.route(ask("where is it, that order")).fails(404, "NO_ROUTE", "closest", "orders")
}

func TestAnAgentsExamplesComeAndGoWithIt(t *testing.T) {
	r := clusterRouter(t, intents)
	other := r.another()
	other.route(ask("please send the invoice")).fails(404, "NO_ROUTE")

	billing := r.agent("billing", answers, can("invoices"), obj{
		"examples": obj{"invoices": list{"send me the invoice", "I need a receipt"}},
	})
	r.goes(ask("please send the invoice"), "semantic", "billing")
	r.skip(time.Second)
	other.goes(ask("please send the invoice"), "semantic", "billing")

	billing.delete("/agents/billing").is(204)
	r.post("/explain", ask("please send the invoice")).ok().has(obj{"intent": nil})
}

func TestAChainAsksTheClassifierAgentOnce(t *testing.T) {
	r := clusterRouter(t, intents+`
router: {classifier: oracle}
rules: [{name: second_opinion, match: {sender: care_desk, intent: after_sales}, target: expert}]
`)
	oracle := r.agent("oracle", says(obj{"payload": obj{"intent": "after_sales", "confidence": 0.93}}))
	r.agent("care_desk", delegates(""), can("after_sales"))
	expert := r.agent("expert", answers)

	r.route(ask("my kettle leaks")).ok()

	oracle.requests.next().has(obj{
		"intent": "classify", "payload.text": "my kettle leaks", "payload.intents": list{"after_sales", "orders"},
	})
	expert.requests.next().has(obj{"metadata.intent": "after_sales", "metadata.intent_score": 0.93})
	oracle.requests.holds(1)
}

func TestTheBuiltInClassifierStandsInForAFailedAgent(t *testing.T) {
	r := serveRouter(t, intents+`router: {classifier: oracle}`)
	r.serviceDesks()
	standsIn := func() {
		t.Helper()
		assert.Contains(t, r.reasonFor(r.route(ask("where is my order")).from("order_desk")), "built-in")
	}
	standsIn()
	for _, broken := range []behaviour{status(500), hangs, answers, failsWith("NO_CREDIT", false)} {
		r.agent("oracle", broken, obj{"timeout": 0.2})
		standsIn()
	}

	r.agent("oracle", says(obj{"payload": obj{"intent": "after_sales", "confidence": 0.2}}))
	r.route(ask("where is my order")).fails(404, "NO_ROUTE", "after_sales (0.20)")
}

func TestAModelMayClassifyInText(t *testing.T) {
	r := serveRouter(t, `router: {classifier: oracle}`)
	r.serviceDesks()
	r.agent("oracle", says(obj{"payload": obj{"answer": `{"intent": "after_sales"}`}}))
	r.post("/explain", ask("my kettle leaks")).ok().has(obj{"intent": "after_sales", "score": 1, "target": "care_desk"})
}

func TestManyExamplesAreLearnedByTheSweep(t *testing.T) {
	r := clusterRouter(t, "")
	examples := list{"where is my order"}
	for n := range 3000 {
		examples = append(examples, fmt.Sprint("track parcel ", n))
	}
	configured := r.configure(encode(obj{"intents": obj{"orders": obj{"examples": examples}}}))
	assert.Contains(t, configured.text("warnings"), "sweep")
	r.sweep()
	r.post("/explain", ask("track parcel 7")).ok().has(obj{"intent": "orders"})
}

func TestEmbeddingsKnowSynonymsAndFallBack(t *testing.T) {
	r := serveRouter(t, "")
	r.serviceDesks()
	var down atomic.Bool
	var embedded atomic.Int32
	service := r.server(func(w http.ResponseWriter, request *http.Request) {
		if down.Load() || request.Header.Get("Authorization") != "Bearer sk-embeddings" {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		body, _ := io.ReadAll(request.Body)
		var data list
		for i, text := range gjson.GetBytes(body, "input").Array() {
			vector := list{0, 1}
			if strings.Contains(text.Str, "refund") || strings.Contains(text.Str, "money") {
				vector = list{1, 0}
			}
			data = append(data, obj{"index": i, "embedding": vector})
			embedded.Add(1)
		}
		respond(w, request, obj{"data": data})
	})
	r.configure(intents + `
router:
  embeddings: {endpoint: "` + service + `", model: tiny, headers: {Authorization: Bearer sk-embeddings}}
`)

	r.route(ask("give my money back")).from("care_desk")
	before := embedded.Load()
	r.restart()
	r.route(ask("my money, now")).from("care_desk")
	assert.Equal(t, before+1, embedded.Load(), "the examples' vectors are stored")

	down.Store(true)
	assert.Contains(t, r.reasonFor(r.route(ask("where is my order")).from("order_desk")), "built-in")
	assert.NotContains(t, r.get("/config").body+r.get("/config/versions").body+r.log.String(), "sk-embeddings")
}
