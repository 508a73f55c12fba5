package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestNoticesGoToReplyToInsteadOfTheSender(t *testing.T) {
	r := clusterRouter(t, "")
	planner, worker, hook := r.agent("planner", answers), r.agent("worker", accepts), r.listener("hook", answers)

	id := planner.route(merge(to("worker"), obj{"reply_to": hook.endpoint})).is(202).text("task_id")
	worker.post("/events", obj{
		"msg_type": "error",
		"task_id":  id,
		"payload":  obj{"error_code": "DISK_FULL", "free": 0},
	}).is(202)

	hook.notices.next().has(obj{"task_id": id, "payload.status": "accepted"})
	outcome := hook.notices.next()
	outcome.has(obj{"task_id": id, "msg_type": "error", "payload": obj{"error_code": "DISK_FULL", "free": 0}})
	assert.NoError(t, verify(planner.secret, outcome))
	planner.notices.holds(0)
	worker.requests.next().has(obj{"reply_to": nil})
}

func TestAnOutcomeThatWentInlineIsNotSentAgain(t *testing.T) {
	r := clusterRouter(t, "")
	planner := r.agent("planner", answers)
	r.agent("worker", answers)
	r.agent("payer", answers, obj{"idempotent": false})

	planner.route(to("worker")).ok()
	planner.route(to("payer")).ok()
	r.skip(time.Hour)
	assert.Zero(t, r.sweep().Recovered)

	queued := planner.submit(to("worker"))
	planner.notices.next().has(obj{"task_id": queued})
	planner.notices.holds(1)
}

func TestTheSenderIsToldOfFailuresThatTheRouterDecides(t *testing.T) {
	r := serveRouter(t, "")
	planner := r.agent("planner", answers)

	id := planner.submit(merge(to("role:nobody"), obj{"timeout": 0.1}))
	planner.notices.next().has(obj{"task_id": id, "msg_type": "error", "payload.error_code": "TASK_EXPIRED"})

	id = planner.submit(to("role:nobody"))
	r.post("/tasks/"+id+"/cancel", nil).ok()
	planner.notices.next().has(obj{"task_id": id, "payload.error_code": "TASK_CANCELLED"})
}

func TestANoticeIsRetriedUnderItsIDAndKeepsItsTurn(t *testing.T) {
	r := serveRouter(t, "")
	worker, hook := r.agent("worker", accepts), r.listener("hook", answers)
	hook.noticeStatus.Store(500)

	id := r.route(merge(to("worker"), obj{"reply_to": hook.endpoint})).is(202).text("task_id")
	refused := hook.notices.next()
	worker.report(id, "succeeded")
	hook.noticeStatus.Store(200)

	notice := hook.notices.next()
	notice.has(obj{"msg_id": refused.text("msg_id"), "payload.status": "accepted"})
	for notice.text("msg_id") == refused.text("msg_id") {
		notice = hook.notices.next()
	}
	notice.has(obj{"payload.status": "succeeded"})
}

func TestANoticeThatNeverGetsThroughIsADeadLetter(t *testing.T) {
	r := clusterRouter(t, "")
	r.agent("worker", answers)
	hook := r.listener("hook", answers)
	hook.noticeStatus.Store(500)
	id := r.route(merge(to("worker"), obj{"reply_to": hook.endpoint})).ok().text("task_id")

	letters := r.poll("/dead-letters", func(letters reply) bool {
		r.skip(20 * time.Minute)
		r.sweep()
		return letters.Get("dead_letters.0").Exists()
	})
	letters.has(obj{"dead_letters.#.source": list{"notices"}, "dead_letters.0.task_id": id})
	r.task(id).has(obj{"status": "succeeded"})

	hook.noticeStatus.Store(200)
	tries := len(hook.notices.all())
	r.post("/dead-letters/"+letters.text("dead_letters.0.id")+"/redrive", nil).is(204)
	for range tries + 1 {
		hook.notices.next().has(obj{"task_id": id, "payload.answer": "done"})
	}
	r.get("/dead-letters").ok().has(obj{"dead_letters": list{}})
}
