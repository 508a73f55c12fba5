package e2e

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func handsTo(receiver string) behaviour {
	return says(obj{"msg_type": "request", "receiver": receiver, "payload": obj{"for": receiver}})
}

func TestAHandOffPassesTheWorkOn(t *testing.T) {
	r := serveRouter(t, "")
	handOff := obj{"msg_type": "request", "intent": "refund", "allow_tools": true, "payload": obj{"order": 7}}
	r.agent("triage", says(handOff), can("triage"))
	care := r.agent("care", answers, can("refund"))

	for _, result := range r.bothWays(obj{"intent": "triage", "allow_tools": false, "payload": 1}) {
		result.has(obj{"sender": "care", "receiver": "admin"})
		care.requests.next().has(obj{
			"sender": "triage", "payload": obj{"order": 7}, "metadata.path": list{"triage"}, "allow_tools": false,
			"trace_id": result.text("trace_id"), "correlation_id": result.text("correlation_id"),
		})
		r.get("/traces/" + result.text("trace_id")).ok().has(obj{
			"hops.#.agent": list{"triage", "care"},
			"hops.#.depth": list{0, 1},
		})
	}
}

func TestAHandOffToNobodyFailsTheTask(t *testing.T) {
	r := serveRouter(t, "")
	r.agent("triage", handsTo("nobody"))
	got := r.route(to("triage")).fails(404, "AGENT_NOT_FOUND", "nobody")
	r.task(got.text("task_id")).has(obj{"status": "failed"})
}

func TestAHandOffBackToAnAncestorIsALoop(t *testing.T) {
	r := clusterRouter(t, "")
	a := r.agent("a", handsTo("b"))
	r.agent("b", handsTo("a"))
	r.route(to("a")).fails(508, "ROUTING_LOOP", "a -> b -> a").has(obj{"payload.path": list{"a", "b", "a"}})
	a.requests.holds(1)
}

func TestAToBToAIsStoppedHoweverTheParentIsNamed(t *testing.T) {
	t.Parallel()
	for own, received := range map[string]string{
		"parent_task_id": "task_id",
		"correlation_id": "correlation_id",
		"trace_id":       "trace_id",
	} {
		t.Run(own, func(t *testing.T) {
			r := clusterRouter(t, "")
			var refusal atomic.Pointer[reply]
			a := r.agent("a", func(c call) any {
				return c.agent.route(merge(to("b"), obj{own: c.text(received)})).body
			})
			r.agent("b", func(c call) any {
				got := c.agent.route(merge(to("a"), obj{own: c.text(received)}))
				refusal.Store(&got)
				return answers(c)
			})

			r.route(to("a")).ok()

			require.NotNil(t, refusal.Load(), "b was never called")
			refusal.Load().fails(508, "ROUTING_LOOP", "a -> b -> a").has(obj{"payload.path": list{"a", "b", "a"}})
			a.requests.holds(1)
		})
	}
}

func TestAPlannerMayCallOneWorkerSixTimes(t *testing.T) {
	r := serveRouter(t, `router: {max_depth: 2}`)
	worker := r.agent("worker", answers)
	r.agent("planner", func(c call) any {
		var statuses []int
		for step := range 6 {
			got := c.agent.route(obj{
				"receiver": "worker", "correlation_id": c.text("correlation_id"), "allow_tools": true, "payload": step,
			})
			statuses = append(statuses, got.status)
		}
		return obj{"payload": statuses}
	})

	got := r.route(merge(to("planner"), obj{"allow_tools": false})).ok()

	got.has(obj{"payload": list{200, 200, 200, 200, 200, 200}})
	worker.requests.next().has(obj{
		"parent_task_id": got.text("task_id"),
		"trace_id":       got.text("trace_id"),
		"metadata.path":  list{"planner"},
		"allow_tools":    false,
	})
	r.get("/traces/" + got.text("trace_id")).ok().has(obj{
		"hops.#.depth":  list{0, 1, 1, 1, 1, 1, 1},
		"hops.6.status": "succeeded",
	})
}

func TestARoleSkipsTheAgentsThatAreAlreadyInTheChain(t *testing.T) {
	r := serveRouter(t, "")
	r.agent("a", handsTo("role:care"), can("care"))
	r.agent("b", answers, can("care"))
	r.route(to("a")).from("b")
}

func TestAChainHoldsMaxDepthAgents(t *testing.T) {
	r := serveRouter(t, `router: {max_depth: 3}`)
	r.agent("a", handsTo("b"))
	r.agent("b", delegates("c"))
	r.agent("c", handsTo("d"))
	r.agent("d", answers)
	r.agent("y", handsTo("z"))
	r.agent("z", handsTo("c"))

	r.route(to("b")).ok()
	r.route(to("y")).fails(508, "MAX_DEPTH_EXCEEDED").has(obj{"payload.path": list{"y", "z", "c", "d"}})
	r.route(to("a")).fails(502, "MAX_DEPTH_EXCEEDED").has(obj{"payload.path": list{"a", "b", "c", "d"}})
}

func TestOnlyATaskGivenToTheSenderCanBeAParent(t *testing.T) {
	r := serveRouter(t, "")
	r.agent("planner", accepts)
	worker, stranger := r.agent("worker", answers), r.agent("stranger", answers)
	parent := r.route(merge(to("planner"), obj{"context": obj{"card": "4111"}})).is(202)

	claim := obj{"parent_task_id": parent.text("task_id"), "correlation_id": parent.text("correlation_id")}
	stranger.route(merge(to("worker"), claim)).ok()

	worker.requests.next().has(obj{"parent_task_id": nil, "metadata.path": nil, "context": nil})
}

func TestAChildNeverOutlivesItsWaitingParent(t *testing.T) {
	r := serveRouter(t, "")
	planner, worker := r.agent("planner", accepts), r.agent("worker", answers)
	parent := r.await(r.submit(merge(to("planner"), obj{"timeout": 100})), "accepted")

	child := planner.route(merge(to("worker"), obj{"parent_task_id": parent.text("task_id"), "timeout": 5000})).ok()

	assert.LessOrEqual(t, worker.requests.next().Get("timeout").Num, 100.0)
	r.task(child.text("task_id")).has(obj{"deadline": parent.text("deadline")})
}

func TestAChildEndsWithItsParentsChainTimeout(t *testing.T) {
	r := clusterRouter(t, `router: {default_timeout: 600}`)
	planner, stuck := r.agent("planner", hangs), r.agent("stuck", hangs)
	r.routeAside(to("planner"))
	parent := planner.requests.next().text("task_id")
	r.skip(45 * time.Second)
	planner.routeAside(merge(to("stuck"), obj{"parent_task_id": parent}))
	child := stuck.requests.next().text("task_id")

	r.skip(45 * time.Second)
	r.sweep()

	for _, id := range []string{parent, child} {
		r.task(id).has(obj{"status": "failed", "error.error_code": "CHAIN_TIMEOUT"})
	}
}
