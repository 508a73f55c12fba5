package e2e

import (
	"testing"
)

// These are ways in which an event could be taken for news of another task, or for a duplicate.

var inChat = obj{"correlation_id": "chat"}

func TestADuplicateEventDoesNotEndTheNextTaskOfTheConversation(t *testing.T) {
	r := serveRouter(t, "")
	worker := r.agent("worker", accepts)
	done := merge(inChat, obj{"msg_id": "event-1", "payload": obj{"status": "succeeded", "order": 1}})
	first := r.route(merge(to("worker"), inChat)).is(202).text("task_id")
	worker.post("/events", done).is(202)
	second := r.route(merge(to("worker"), inChat)).is(202).text("task_id")

	worker.post("/events", done).is(202).has(obj{"task_id": first})
	r.task(second).has(obj{"status": "accepted"})
}

func TestAnEventFindsItsOpenTaskBehindManyFinishedOnes(t *testing.T) {
	r := serveRouter(t, "")
	worker := r.agent("worker", inTurn(accepts, answers))
	open := r.route(merge(to("worker"), inChat)).is(202).text("task_id")
	for range 40 {
		r.route(merge(to("worker"), inChat)).ok()
	}
	worker.post("/events", merge(inChat, obj{"payload": obj{"status": "succeeded"}})).is(202)
	r.task(open).has(obj{"status": "succeeded"})
}

func TestAnEventMayNameTheIDThatAHandOffGaveTheWork(t *testing.T) {
	r := serveRouter(t, "")
	r.agent("triage", says(obj{"msg_type": "request", "receiver": "worker", "payload": obj{"task_id": "sub"}}))
	worker := r.agent("worker", accepts)
	id := r.route(merge(inChat, obj{"receiver": "triage", "payload": obj{"task_id": "top"}})).is(202).text("task_id")
	worker.post("/events", merge(inChat, obj{"payload": obj{"status": "succeeded", "task_id": "sub"}})).is(202)
	r.task(id).has(obj{"status": "succeeded"})
}

func TestTheSameErrorFromTheNextAttemptIsNoDuplicate(t *testing.T) {
	r := serveRouter(t, `router: {retry_delay: 0, async_max_attempts: 2}`)
	worker := r.agent("worker", accepts)
	id := r.submit(to("worker"))
	for range 2 {
		worker.requests.next()
		worker.post("/events", obj{
			"task_id":  id,
			"msg_id":   "same",
			"msg_type": "error",
			"payload":  obj{"error_code": "BUSY", "retryable": true},
		}).is(202)
	}
	r.await(id, "failed").has(obj{"error.error_code": "BUSY"})
}
