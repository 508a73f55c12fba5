package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func (c caller) sees(agent, status string) {
	c.t.Helper()
	c.get("/agents/" + agent).ok().has(obj{"status": status})
}

func TestRegisteringDiscoveringAndLeaving(t *testing.T) {
	r := serveRouter(t, "")
	orders := r.listener("orders", answers)
	got := r.post("/register", obj{
		"id":           "orders",
		"endpoint":     orders.endpoint,
		"capabilities": list{"track", "refund"},
	}).ok()
	got.has(obj{"id": "orders", "status": "online", "heartbeat_interval": 15})
	assert.NotEmpty(t, got.text("signing_secret"))
	r.agent("care", answers, can("refund")).beat(obj{"status": "fault"})

	r.get("/agents").ok().has(obj{"agents.#.id": list{"care", "orders"}, "agents.1.main_capability": "track"})
	r.get("/agents?capability=track").ok().has(obj{"agents.#.id": list{"orders"}})
	r.get("/agents?capability=refund&status=faulted").ok().has(obj{"agents.#.id": list{"care"}})
	r.get("/agents?capability=none").ok().has(obj{"agents": list{}})
	r.route(to("role:track")).from("orders")

	self := r.with(got.text("token"))
	self.delete("/agents/orders").is(204)
	r.route(to("orders")).fails(404, "AGENT_NOT_FOUND")
	r.route(to("role:track")).fails(503, "AGENT_UNAVAILABLE")
	self.post("/heartbeat", obj{"id": "orders"}).fails(401, "UNAUTHENTICATED")
	r.post("/heartbeat", obj{"id": "orders"}).fails(404, "AGENT_NOT_FOUND")
}

func TestABadRegistrationIsRefusedByName(t *testing.T) {
	r := serveRouter(t, "")
	good := obj{"id": "orders", "endpoint": r.listener("orders", answers).endpoint}
	for cause, fault := range map[string]obj{
		"id":              {"id": ""},
		"128":             {"id": strings.Repeat("a", 129)},
		"router":          {"id": "router"},
		"endpoint":        {"endpoint": ""},
		"format":          {"format": "soap"},
		"main_capability": {"capabilities": list{"a"}, "main_capability": "b"},
		"timeout":         {"timeout": 841},
		"schemas":         {"capabilities": list{"a"}, "schemas": obj{"a": obj{"type": "nonsense"}}},
	} {
		r.post("/register", merge(good, fault)).fails(400, "INVALID_PARAMS", cause)
	}
	r.get("/agents").ok().has(obj{"agents": list{}})
}

func TestRegisteringAgainUpdatesTheAgentAndKeepsItsCredentials(t *testing.T) {
	r := clusterRouter(t, "")
	first := r.agent("orders", answers, can("track"))
	second := r.agent("orders", answers, can("refund"))

	assert.Equal(t, first.secret, second.secret)
	first.beat()
	second.beat()
	r.route(to("role:refund")).from("orders")
	r.route(to("role:track")).fails(503, "AGENT_UNAVAILABLE")
	first.requests.holds(0)
}

func TestARegistrationReplacesAConfigEntry(t *testing.T) {
	r := clusterRouter(t, "")
	declared := r.listener("orders", answers)
	r.configure(`agents: [{id: orders, endpoint: "` + declared.endpoint + `"}]`)
	r.route(to("orders")).from("orders")

	registered := r.agent("orders", answers)
	r.route(to("orders")).from("orders")

	declared.requests.holds(1)
	registered.requests.holds(1)
}

func TestOnlyAnOnlineAgentGetsWork(t *testing.T) {
	r := clusterRouter(t, "")
	orders := r.agent("orders", answers, obj{"ready": false})
	refused := func(status string) {
		t.Helper()
		r.sees("orders", status)
		r.route(to("orders")).fails(503, "AGENT_UNAVAILABLE", status)
	}
	refused("registering")

	orders.beat().has(obj{"status": "online"})
	r.route(to("orders")).ok()

	orders.beat(obj{"status": "fault", "detail": "no database"}).has(obj{"status": "faulted"})
	orders.beat().has(obj{"status": "faulted"})
	refused("faulted")
	r.get("/agents/orders").ok().has(obj{"detail": "no database"})
	orders.beat(obj{"status": "ok", "load": 3}).has(obj{"status": "online"})

	r.skip(31 * time.Second)
	r.sees("orders", "online")
	r.skip(15 * time.Second)
	refused("offline")
	assert.Equal(t, 1, r.sweep().AgentsOffline)

	orders.beat().has(obj{"status": "online"})
	r.route(to("orders")).ok()
	orders.requests.holds(2)
	orders.post("/heartbeat", obj{"status": "tired"}).fails(400, "INVALID_PARAMS", "status")
}

func TestThreeFailedProbesInARowTakeAnAgentOffline(t *testing.T) {
	r := clusterRouter(t, "")
	orders := r.agent("orders", answers)
	probe := func(answer int32, status string) {
		t.Helper()
		orders.probeStatus.Store(answer)
		r.sweep()
		orders.probes.next().has(obj{"intent": "ping", "msg_type": "request"})
		orders.beat().has(obj{"status": status})
	}
	probe(500, "online")
	probe(503, "online")
	probe(400, "online")
	probe(404, "online")
	probe(500, "online")
	probe(502, "offline")
	r.route(to("orders")).fails(503, "AGENT_UNAVAILABLE", "probes")
	probe(401, "online")
	r.route(to("orders")).ok()
}

func TestAnAgentWithoutHeartbeatsIsJudgedByProbesAlone(t *testing.T) {
	r := clusterRouter(t, "")
	orders, health := r.listener("orders", answers), r.listener("health", answers)
	r.configure(`agents: [{id: orders, endpoint: "` + orders.endpoint + `", health_url: "` + health.endpoint + `"}]`)
	r.agent("scripted", answers)

	r.skip(time.Hour)
	r.sweep()
	r.sees("orders", "online")
	r.sees("scripted", "online")
	assert.Equal(t, "GET", health.probes.next().request.Method)

	health.probeStatus.Store(500)
	for range 3 {
		r.sweep()
	}
	r.sees("orders", "offline")
	orders.probes.holds(0)
}

func TestAProbeCostsNoModelCall(t *testing.T) {
	r := clusterRouter(t, "")
	for _, format := range []string{"openai", "plain", "react"} {
		model := r.agent(format, answers, obj{"format": format, "model": "small"})
		r.sweep()
		assert.Equal(t, "GET", model.probes.next().request.Method)
		model.requests.holds(0)
	}
}

func TestServeProbesByItself(t *testing.T) {
	r := serveRouter(t, `registry: {heartbeat_interval: 0.1}`)
	r.deadAgent("gone")
	r.poll("/agents/gone", func(agent reply) bool { return agent.text("status") == "offline" })
}

func TestAnAgentThatAnswersOnly503LosesItsTrafficToATwin(t *testing.T) {
	r := clusterRouter(t, `router: {retry_delay: 600}`)
	sick := r.agent("a_sick", status(503), can("orders"))
	r.agent("b_well", answers, can("orders"))

	for range 20 {
		sick.beat()
		r.route(to("role:orders")).from("b_well")
	}
	ejectedAfter := len(sick.requests.all())
	assert.Less(t, ejectedAfter, 6)
	r.sees("a_sick", "online")

	r.skip(10 * time.Minute)
	sick.beat()
	r.route(to("role:orders")).from("b_well")
	sick.requests.holds(ejectedAfter + 1)
}

func TestAnEjectedAgentStillServesWhereNoOtherCan(t *testing.T) {
	r := serveRouter(t, `router: {max_retries: 0}`)
	r.agent("orders", inTurn(status(503), status(503), status(503), answers), can("orders"))
	for range 3 {
		r.route(to("role:orders")).fails(503, "AGENT_UNAVAILABLE")
	}
	r.route(to("role:orders")).from("orders")
}

func TestAFaultsDetailHoldsNoControls(t *testing.T) {
	r := serveRouter(t, "")
	r.agent("orders", answers).beat(obj{"status": "fault", "detail": "disk\u009b2J\u202efull"})
	r.get("/agents/orders").has(obj{"detail": "disk 2J full"})
}
