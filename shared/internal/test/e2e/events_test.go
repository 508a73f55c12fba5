package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// states lists those that a task went through.
func states(task reply) []string {
	var all []string
	for _, status := range task.Get("history.#.status").Array() {
		all = append(all, status.Str)
	}
	return slices.Compact(all)
}

func TestAPlannerIsToldEachStepOfItsExecutor(t *testing.T) {
	r := serveRouter(t, "")
	planner := r.agent("planner", answers)
	executor := r.agent("executor", says(obj{
		"intent":  "task_ack",
		"payload": obj{"task_id": "job-1", "status": "accepted"},
	}))

	receipt := planner.post("/tasks", obj{
		"receiver":       "executor",
		"correlation_id": "c1",
		"trace_id":       "t1",
		"payload":        obj{"task_id": "job-1"},
	}).is(202)
	id := receipt.text("task_id")
	receipt.has(obj{"msg_type": "response", "payload.status": "accepted"})
	assert.Equal(t, "/tasks/"+id, receipt.header.Get("Location"))
	ids := obj{"task_id": id, "correlation_id": "c1", "trace_id": "t1", "sender": "executor", "receiver": "planner"}
	planner.notices.next().has(ids).has(obj{
		"intent":  "task_ack",
		"payload": obj{"task_id": "job-1", "status": "accepted"},
	})

	for _, status := range []string{"running", "succeeded"} {
		reported := obj{
			"msg_type": "event",
			"intent":   "task_" + status,
			"payload":  obj{"task_id": "job-1", "status": status, "rows": 3},
		}
		executor.post("/events", merge(reported, obj{"correlation_id": "c1"})).is(202)
		planner.notices.next().has(ids).has(reported)
	}

	task := planner.task(id)
	task.has(obj{
		"status":                  "succeeded",
		"sender":                  "planner",
		"receiver":                "executor",
		"request.payload.task_id": "job-1",
		"result.payload.rows":     3,
	})
	assert.Equal(t, []string{"pending", "sent", "accepted", "running", "succeeded"}, states(task))
	r.get("/tasks").ok().has(obj{"tasks.#": 1}) // the planner's answers to its notices started nothing
}

func TestAResponseSucceedsUnlessItsStatusSaysOtherwise(t *testing.T) {
	r := serveRouter(t, "")
	r.agent("echo", func(c call) any { return obj{"payload": c.Get("payload").Value()} })
	r.agent("plain", says(obj{"status": "failed"}), obj{"format": "plain"})
	for reported, want := range map[string]struct {
		http int
		task string
	}{
		"shipped":        {200, "succeeded"},
		"cancelled":      {200, "succeeded"},
		"pending":        {200, "succeeded"},
		"accepted":       {202, "accepted"},
		"running":        {202, "running"},
		"input_required": {200, "input_required"},
		"failed":         {502, "failed"},
	} {
		got := r.route(obj{"receiver": "echo", "payload": obj{"status": reported}}).is(want.http)
		got.has(obj{"payload.status": reported, "sender": "echo"})
		r.task(got.text("task_id")).has(obj{"status": want.task})
	}
	r.route(to("plain")).from("plain").has(obj{"payload.status": "failed"})
}

func TestStatesAreSkippedButNeverUndone(t *testing.T) {
	r := serveRouter(t, "")
	worker := r.agent("worker", accepts)
	id := r.route(to("worker")).is(202).text("task_id")

	for _, step := range [][2]string{
		{"running", "running"}, {"accepted", "running"}, {"halfway", "running"}, {"input_required", "input_required"},
		{"running", "input_required"}, {"succeeded", "succeeded"}, {"failed", "succeeded"}, {"running", "succeeded"},
	} {
		worker.report(id, step[0])
		r.task(id).has(obj{"status": step[1]})
	}
	worker.report(id, "succeeded", obj{"second": true})
	r.task(id).has(obj{"result.payload": obj{"status": "succeeded"}, "error": nil})
}

func TestAnEventMayOvertakeTheAgentsOwnReply(t *testing.T) {
	r := clusterRouter(t, quickRetries)
	for id, then := range map[string]behaviour{"accepts": accepts, "breaks": status(503)} {
		worker := r.agent(id, func(c call) any {
			c.agent.post("/events", obj{
				"msg_type":       "event",
				"correlation_id": c.text("correlation_id"),
				"payload":        obj{"status": "succeeded", "rows": 3},
			})
			return then(c)
		})
		for _, result := range r.bothWays(to(id)) {
			result.has(obj{"payload.rows": 3})
		}
		worker.requests.holds(2)
	}
}

func TestADuplicateEventIsPassedOnOnce(t *testing.T) {
	r := clusterRouter(t, "")
	planner, worker := r.agent("planner", answers), r.agent("worker", accepts)
	id := planner.route(to("worker")).is(202).text("task_id")

	for _, n := range []string{"1", "2", "1", "2"} {
		worker.post("/events", obj{
			"msg_id":   n,
			"msg_type": "event",
			"task_id":  id,
			"payload":  obj{"status": "running", "step": n},
		}).is(202)
	}
	worker.report(id, "succeeded", obj{"step": "3"})

	for _, n := range []string{"1", "2", "3"} {
		planner.notices.next().has(obj{"payload.step": n})
	}
	planner.notices.holds(3)
}

func TestEventsNameTheirTask(t *testing.T) {
	r := serveRouter(t, "")
	worker := r.agent("worker", accepts)
	start := func(job string) string {
		request := obj{"receiver": "worker", "correlation_id": "c1", "payload": obj{"task_id": job}}
		return r.route(request).is(202).text("task_id")
	}
	one, two := start("job-1"), start("job-2")

	worker.post("/events", obj{"payload": obj{"status": "running"}}).fails(400, "INVALID_ENVELOPE", "task_id")
	worker.post("/events", obj{"task_id": "none", "payload": obj{"status": "running"}}).fails(404, "TASK_NOT_FOUND")
	worker.post("/events", obj{"correlation_id": "c1", "payload": obj{"status": "running"}}).
		fails(409, "CONFLICT", "payload.task_id")

	worker.route(obj{
		"msg_type":       "response",
		"correlation_id": "c1",
		"payload":        obj{"task_id": "job-1", "rows": 3},
	}).is(202)
	r.task(one).has(obj{"status": "succeeded", "result.payload.rows": 3})
	r.task(two).has(obj{"status": "accepted"})

	worker.route(obj{"msg_type": "error", "correlation_id": "c1", "payload": obj{"error_code": "DISK_FULL"}}).is(202)
	r.task(two).has(obj{"status": "failed", "error.error_code": "DISK_FULL"})
}

func TestOnlyTheAgentThatWasGivenATaskMayMoveIt(t *testing.T) {
	r := serveRouter(t, "")
	r.agent("worker", accepts)
	shop, stranger := r.newKey("shop", "client"), r.agent("stranger", answers)
	id := shop.route(merge(to("worker"), obj{"correlation_id": "c1"})).is(202).text("task_id")
	done := obj{"msg_type": "event", "payload": obj{"status": "succeeded"}}

	stranger.post("/events", merge(done, obj{"task_id": id})).fails(404, "TASK_NOT_FOUND")
	stranger.post("/events", merge(done, obj{"correlation_id": "c1"})).fails(404, "TASK_NOT_FOUND")
	stranger.post("/events", merge(done, obj{"task_id": id, "sender": "worker"})).fails(403, "FORBIDDEN")
	shop.post("/events", merge(done, obj{"task_id": id})).fails(403, "FORBIDDEN")
	r.task(id).has(obj{"status": "accepted"})
}

func TestALateAnswerOfATimedOutAttemptLeavesOneResult(t *testing.T) {
	r := serveRouter(t, "")
	slow := r.agent("a_slow", hangs, can("work"), obj{"timeout": 0.2})
	r.agent("b_quick", answers, can("work"))

	first := r.route(to("role:work")).from("b_quick")
	slow.post("/events", obj{
		"msg_type": "response",
		"task_id":  first.text("task_id"),
		"payload":  obj{"answer": "late"},
	}).is(202)

	task := r.task(first.text("task_id"))
	task.has(obj{"attempts.0.error.error_code": "AGENT_TIMEOUT", `history.#(status=="succeeded")#|#`: 1})
	assert.JSONEq(t, first.body, task.Get("result").Raw)
}

func TestASupersededAttemptMayReportSuccessAndNothingElse(t *testing.T) {
	r := serveRouter(t, "")
	slow := r.agent("a_slow", hangs, can("work"), obj{"timeout": 0.2})
	r.agent("b_next", accepts, can("work"))
	id := r.route(to("role:work")).is(202).text("task_id")

	for _, status := range []string{"running", "input_required", "failed", "cancelled"} {
		slow.report(id, status)
		r.task(id).has(obj{"status": "accepted"})
	}
	slow.report(id, "succeeded")
	r.task(id).has(obj{"status": "succeeded", "result.sender": "a_slow"})
}

func TestHistoryIsBoundedWithoutLosingTheOutcome(t *testing.T) {
	r := clusterRouter(t, "")
	worker := r.agent("worker", accepts)
	id := r.route(to("worker")).is(202).text("task_id")
	for step := range 150 {
		worker.report(id, "running", obj{"step": step})
	}
	worker.report(id, "succeeded")

	task := r.task(id)
	assert.Less(t, task.Get("history.#").Int(), int64(150))
	assert.Equal(t, []string{"pending", "sent", "accepted", "running", "succeeded"}, states(task))
}

func TestAnAgentThatAcceptedMayHandOffByEvent(t *testing.T) {
	r := serveRouter(t, "")
	triage := r.agent("triage", accepts)
	r.agent("care", answers)
	id := r.route(to("triage")).is(202).text("task_id")
	triage.post("/events", merge(to("care"), obj{"msg_type": "request", "task_id": id})).is(202)
	r.await(id, "succeeded").has(obj{"result.sender": "care"})
}
