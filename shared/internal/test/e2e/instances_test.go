package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAnAgentRegisteredOnOneInstanceIsReachableThroughAnotherAtOnce(t *testing.T) {
	one := clusterRouter(t, "")
	two := one.another()
	two.route(to("orders")).fails(404, "AGENT_NOT_FOUND")
	two.route(to("role:track")).fails(503, "AGENT_UNAVAILABLE")

	orders := one.agent("orders", answers, can("track"))

	two.route(to("orders")).from("orders")
	two.route(to("role:track")).from("orders")
	orders.at(two.host).post("/heartbeat", nil).ok()
	assert.NoError(t, verify(orders.secret, orders.requests.next()))
}

func TestCachesAreShortAndLookAgainBeforeTheyRefuse(t *testing.T) {
	one := clusterRouter(t, "")
	two := one.another()
	old := one.agent("old", answers)
	one.agent("new", answers)
	two.route(ask("hello")).fails(404, "NO_ROUTE")

	one.configure(`router: {default_target: old}`)
	two.route(ask("hello")).from("old")

	old.beat(obj{"status": "fault"})
	one.skip(5 * time.Second)
	two.route(ask("hello")).fails(503, "AGENT_UNAVAILABLE")
	old.beat(obj{"status": "ok"})
	two.route(ask("hello")).from("old")

	one.configure(`router: {default_target: new}`)
	one.skip(30 * time.Second)
	two.route(ask("hello")).from("new")
}

func TestAnInstanceLooksAgainBeforeItRefusesForAnAgentThatIsDown(t *testing.T) {
	one := clusterRouter(t, `rules: [{name: all_traffic, target: gone}]`)
	two := one.another()
	one.agent("spare", answers)
	two.route(ask("hello")).fails(503, "AGENT_UNAVAILABLE")

	one.configure(`rules: [{name: all_traffic, target: spare}]`)

	two.route(ask("hello")).from("spare")
}

func TestAStaleHeartbeatIsReadAgainBeforeAnAgentIsCalledOffline(t *testing.T) {
	one := clusterRouter(t, `rules: [{name: all_traffic, target: orders, fallback: [spare]}]`)
	two := one.another()
	orders := one.agent("orders", answers)
	one.agent("spare", answers)
	orders.beat()
	one.skip(42 * time.Second)
	two.route(ask("hello")).ok()

	orders.beat()
	one.skip(3 * time.Second)

	two.route(ask("hello")).from("orders")
}

func TestOfConcurrentConfigWritesOnOneVersionOneWins(t *testing.T) {
	one := clusterRouter(t, `router: {max_depth: 99}`)
	instances := []*instance{one, one.another()}
	statuses := map[int]int{}
	for _, got := range concurrently(16, func(i int) reply {
		return instances[i%2].put("/config", fmt.Sprintf(`router: {max_depth: %d}`, i+1), "If-Match", `"1"`)
	}) {
		statuses[got.status]++
	}
	assert.Equal(t, map[int]int{http.StatusOK: 1, http.StatusConflict: 15}, statuses)
	one.get("/config/versions").ok().has(obj{"versions.#.version": list{2, 1}})
}

func TestConcurrentRuleWritesLoseNone(t *testing.T) {
	one := clusterRouter(t, "")
	instances := []*instance{one, one.another()}
	putRule := func(i int) reply { return instances[i%2].put(fmt.Sprint("/rules/case", i), obj{"target": "a"}) }
	for _, got := range concurrently(8, putRule) {
		got.ok()
	}
	one.get("/rules").ok().has(obj{"version": 8, "rules.#": 8})
}

func TestSixteenConcurrentSendsOfOneMsgIDCallTheAgentOnce(t *testing.T) {
	one := clusterRouter(t, "")
	instances := []*instance{one, one.another()}
	for id, settings := range map[string]obj{
		"usual":  {},
		"payer":  {"idempotent": false},
		"capped": {"max_concurrency": 1, "max_queue": 0},
	} {
		worker := one.agent(id, answers, settings)

		replies := concurrently(16, func(i int) reply { return instances[i%2].route(merge(to(id), obj{"msg_id": id})) })

		for _, got := range replies {
			assert.JSONEq(t, replies[0].body, got.ok().body)
		}
		worker.requests.holds(1)
	}
}

func TestWhileTheStoreIsAwaySendingIsRefusedAndDecidingGoesOn(t *testing.T) {
	r := clusterRouter(t, `rules: [{name: all_traffic, target: "role:track"}]`)
	orders, shop := r.agent("orders", answers, can("track")), r.newKey("shop", "client")
	orders.beat()
	shop.route(ask("hello")).ok()

	r.storeAway.Store(true)
	r.skip(10 * time.Minute)

	request := merge(ask("hello"), obj{"msg_id": "m1"})
	for _, path := range []string{"/route", "/tasks"} {
		refused := shop.post(path, request).fails(503, "STORE_UNAVAILABLE")
		refused.has(obj{"payload.retryable": true})
		assert.NotContains(t, refused.body, "table.internal")
	}
	shop.route(ask("hello")).fails(503, "STORE_UNAVAILABLE")
	orders.requests.holds(1)
	shop.post("/explain", ask("hello")).ok().has(obj{"rule": "all_traffic", "target": "orders", "error": nil})
	r.get("/healthz").ok()

	r.storeAway.Store(false)
	orders.beat()
	shop.route(request).from("orders")
}

func TestForwardUnrecordedCoversOnlyARouteWithoutMsgID(t *testing.T) {
	r := clusterRouter(t, `{router: {forward_unrecorded: true}, rules: [{name: all_traffic, target: "role:track"}]}`)
	orders, shop := r.agent("orders", answers, can("track")), r.newKey("shop", "client")
	orders.beat()
	shop.route(ask("hello")).ok().has(obj{"metadata.unrecorded": nil})
	orders.requests.next()

	r.storeAway.Store(true)
	var id string
	for _, request := range []obj{ask("hello"), merge(to("orders"), obj{"correlation_id": "c1"}), ask("hello")} {
		r.skip(time.Minute)
		got := shop.route(request).from("orders")
		got.has(obj{"metadata.unrecorded": true})
		orders.requests.next().has(obj{"metadata.unrecorded": true})
		id = got.text("task_id")
	}
	shop.route(merge(ask("hello"), obj{"msg_id": "m1"})).fails(503, "STORE_UNAVAILABLE")
	shop.post("/tasks", ask("hello")).fails(503, "STORE_UNAVAILABLE")

	r.storeAway.Store(false)
	r.get("/tasks/"+id).fails(404, "TASK_NOT_FOUND")
}

func TestTheSweepTakesUpTheTaskOfACrashedInstance(t *testing.T) {
	survivor := clusterRouter(t, `router: {max_retries: 0}`)
	worker := survivor.agent("worker", inTurn(hangs, answers), obj{"max_concurrency": 1})
	doomed := survivor.another()
	doomed.routeAside(to("worker"))
	id := worker.requests.next().text("task_id")
	waiting := survivor.submit(to("worker"))

	doomed.crash()
	survivor.skip(40 * time.Second)
	survivor.sweep()

	survivor.await(id, "succeeded")
	survivor.await(waiting, "succeeded")
}

func TestARulesFirstHitIsReportedAtOnceAndTheRestInBatches(t *testing.T) {
	one := clusterRouter(t, `rules: [{name: all_traffic, target: orders}]`)
	two := one.another()
	one.agent("orders", answers)
	one.skipToNext(24 * time.Hour)
	two.tally(3, ask("hello"))
	one.get("/reports/rules").ok().has(obj{"rules.0.hits": 1})

	one.skip(time.Minute)
	two.route(ask("hello")).ok()
	one.get("/reports/rules").ok().has(obj{"rules.0.hits": 4})
}

func TestAColdInstanceKnowsEveryAgent(t *testing.T) {
	warm := clusterRouter(t, "")
	for i := range 12 {
		warm.agent(fmt.Sprint("agent", i), answers, can(fmt.Sprint("skill", i)))
	}
	cold := warm.another()
	cold.route(to("role:skill7")).from("agent7")
	assert.JSONEq(t, warm.get("/agents").ok().body, cold.get("/agents").ok().body)
}
