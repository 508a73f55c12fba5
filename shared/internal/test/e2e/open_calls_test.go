package e2e

import (
	"testing"
	"time"
)

// An agent may report progress by events and still give its answer on the call.

func reportsThen(then behaviour) behaviour {
	return func(c call) any {
		c.agent.report(c.text("task_id"), "running")
		return then(c)
	}
}

func TestAfterProgressTheCallOutlivesTheAgentsTimeout(t *testing.T) {
	r := serveRouter(t, "")
	gate := make(chan struct{})
	r.agent("worker", reportsThen(after(gate, answers)), obj{"timeout": 1})
	id := r.submit(to("worker"))
	r.await(id, "running")
	r.get("/tasks/" + id + "?wait=1.5").has(obj{"status": "running"})
	close(gate)
	r.await(id, "succeeded").has(obj{"result.payload.answer": "done"})
}

func TestACallLostAfterProgressIsMadeAgain(t *testing.T) {
	r := clusterRouter(t, "")
	worker := r.agent("worker", inTurn(reportsThen(hangs), answers))
	doomed := r.another()
	doomed.routeAside(to("worker"))
	id := worker.requests.next().text("task_id")
	r.await(id, "running")

	doomed.crash()
	r.skip(time.Minute)
	r.sweep()
	r.await(id, "succeeded")
}

func TestAnAgentThatHasAnsweredAcceptedIsNotCalledAgain(t *testing.T) {
	r := clusterRouter(t, "")
	worker := r.agent("worker", reportsThen(accepts))
	id := r.route(to("worker")).is(202).text("task_id")
	r.skip(10 * time.Minute)
	r.sweep()
	r.task(id).has(obj{"status": "running", "attempts.#": 1, "attempts.0.error": nil})
	worker.requests.holds(1)
}
