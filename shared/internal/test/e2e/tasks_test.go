package e2e

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/app/serve"
)

var needsInput = says(obj{"payload": obj{"status": "input_required", "question": "which order?"}})

func TestATaskIsRecordedBeforeItsAgentIsCalled(t *testing.T) {
	r := serveRouter(t, "")
	r.agent("orders", func(c call) any {
		return obj{"payload": c.agent.get("/tasks/" + c.text("task_id")).text("status")}
	})
	for _, result := range r.bothWays(to("orders")) {
		result.has(obj{"payload": "sent"})
	}
}

func TestReadingATaskWaitsForItsOutcome(t *testing.T) {
	r := serveRouter(t, "")
	worker := r.agent("worker", accepts)
	id := r.route(to("worker")).is(202).text("task_id")
	r.get("/tasks/" + id + "?wait=0.05").ok().has(obj{"status": "accepted", "result": nil})

	waited := make(chan reply)
	go func() { waited <- r.get("/tasks/" + id + "?wait=100") }()
	worker.report(id, "succeeded")
	(<-waited).ok().has(obj{"status": "succeeded"})
}

func TestAFollowUpContinuesTheTaskThatAskedForInput(t *testing.T) {
	r := clusterRouter(t, `rules: [{name: numbers, match: {payload.keywords: "12345"}, target: other}]`)
	orders := r.agent("orders", inTurn(needsInput, needsInput, answers), can("track"))
	r.agent("other", answers)
	chat := obj{"correlation_id": "chat"}
	id := r.route(merge(to("role:track"), chat)).ok().text("task_id")
	orders.requests.next()
	r.task(id).has(obj{"status": "input_required", "result.payload.question": "which order?"})

	r.route(merge(to("other"), chat)).from("other")
	r.route(merge(ask("12345"), chat, obj{"sender": "stranger"})).from("other")

	vague := merge(ask("12345 or so"), chat, obj{"msg_id": "vague"})
	r.goes(vague, "followup", "orders").has(obj{"task_id": id, "payload.status": "input_required"})
	orders.requests.next().has(vague).has(obj{"task_id": id})
	r.route(vague).ok().has(obj{"task_id": id, "payload.status": "input_required"})
	orders.requests.holds(2)

	assert.Equal(t, id, r.submit(merge(ask("12345"), chat, obj{"receiver": "orders"})))
	r.await(id, "succeeded").has(obj{"result.payload.answer": "done"})
	r.route(merge(ask("12345"), chat)).from("other")
}

func TestCancellingTellsTheAgentAndCancelsTheChildren(t *testing.T) {
	r := serveRouter(t, "")
	planner, worker, helper := r.agent("planner", accepts), r.agent("worker", accepts), r.agent("helper", accepts)
	shop := r.newKey("shop", "client")
	root := shop.route(merge(to("planner"), obj{"correlation_id": "c1"})).is(202).text("task_id")
	child := planner.route(merge(to("worker"), obj{"correlation_id": "c1"})).is(202).text("task_id")
	grandchild := worker.route(merge(to("helper"), obj{"parent_task_id": child})).is(202).text("task_id")

	for range 2 {
		shop.post("/tasks/"+root+"/cancel", nil).ok().has(obj{
			"status":           "cancelled",
			"error.error_code": "TASK_CANCELLED",
		})
	}

	for id, at := range map[string]*agent{root: planner, child: worker, grandchild: helper} {
		r.await(id, "cancelled")
		notice := at.notices.next()
		for notice.text("intent") != "cancel" {
			notice = at.notices.next()
		}
		notice.has(obj{"task_id": id})
	}
	planner.route(merge(to("worker"), obj{"parent_task_id": root})).fails(409, "TASK_CANCELLED")
}

func TestCancellingReleasesTheCallerAndHangsUpOnTheAgent(t *testing.T) {
	r := serveRouter(t, `router: {default_timeout: 80}`)
	stuck := r.agent("stuck", hangs)
	waiting := r.routeAside(to("stuck"))
	id := stuck.requests.next().text("task_id")

	r.post("/tasks/"+id+"/cancel", nil).ok()

	waiting().fails(409, "TASK_CANCELLED")
	stuck.notices.next().has(obj{"intent": "cancel", "task_id": id})
}

func TestOfCancelAndSuccessTheFirstStays(t *testing.T) {
	r := serveRouter(t, "")
	worker := r.agent("worker", accepts)
	start := func() string { return r.route(to("worker")).is(202).text("task_id") }
	cancel := func(id string) reply { return r.post("/tasks/"+id+"/cancel", nil) }

	id := start()
	worker.report(id, "succeeded")
	cancel(id).fails(409, "CONFLICT", "succeeded")

	id = start()
	cancel(id).ok()
	worker.report(id, "succeeded")
	r.task(id).has(obj{"status": "cancelled"})

	for range 20 {
		id, cancelled := start(), make(chan reply)
		go func() { cancelled <- cancel(id) }()
		worker.report(id, "succeeded")
		winner := map[int]string{200: "cancelled", 409: "succeeded"}[(<-cancelled).status]
		assert.Equal(t, []string{"pending", "sent", "accepted", winner}, states(r.task(id)))
	}
}

func TestAResultCanBeReadAfterItsCallerGaveUp(t *testing.T) {
	r := clusterRouter(t, "")
	gate := make(chan struct{})
	slow := r.agent("slow", after(gate, answers))
	envelope := merge(to("slow"), obj{"msg_id": "m1"})
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	body := strings.NewReader(encode(envelope))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url+"/route", body)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+r.key)
	gone := make(chan error)
	go func() {
		response, err := web.Do(request)
		if err == nil {
			response.Body.Close()
		}
		gone <- err
	}()

	id := slow.requests.next().text("task_id")
	giveUp()
	require.ErrorIs(t, <-gone, context.Canceled)
	close(gate)

	r.await(id, "succeeded").has(obj{"result.payload.answer": "done"})
	r.route(envelope).from("slow")
	slow.requests.holds(1)
}

func TestRetryRunsAFailedTaskAgainAsANewLinkedOne(t *testing.T) {
	r := serveRouter(t, "")
	r.agent("orders", inTurn(status(500), answers))
	shop := r.newKey("shop", "client")
	failed := shop.route(merge(to("orders"), ask("buy"))).is(502).text("task_id")

	again := shop.post("/tasks/"+failed+"/retry", nil).is(202).text("task_id")

	shop.await(again, "succeeded").has(obj{"retry_of": failed, "sender": "shop", "request.payload.question": "buy"})
	shop.task(failed).has(obj{"status": "failed"})
	r.post("/tasks/"+failed+"/retry", nil).is(202).has(obj{"task_id": again})
	shop.post("/tasks/"+again+"/retry", nil).fails(409, "CONFLICT", "succeeded")
}

func syncBudget(d time.Duration) func(*serve.Options) {
	return func(o *serve.Options) { o.SyncBudget = d }
}

func TestAtTheSyncBudgetTheQueueTakesOverAndNoAttemptIsSpent(t *testing.T) {
	r := serveRouter(t, `router: {max_retries: 0, async_max_attempts: 1}`, syncBudget(3*time.Second))
	gate := make(chan struct{})
	planner, slow := r.agent("planner", answers), r.agent("slow", after(gate, answers))

	got := planner.route(to("slow")).is(202)

	id := got.text("task_id")
	got.has(obj{"msg_type": "response", "payload.status": "accepted"})
	assert.Equal(t, "/tasks/"+id, got.header.Get("Location"))
	slow.requests.next()
	slow.requests.next().has(obj{"task_id": id})
	close(gate)
	planner.notices.next().has(obj{"task_id": id, "payload.answer": "done"})
	r.await(id, "succeeded")
}

func TestWorkThatMustNotBeCutIsQueuedFromTheStart(t *testing.T) {
	r := clusterRouter(t, "").startInstance(loopbackAllowed, 300*time.Millisecond)
	for id, settings := range map[string]obj{"slow": {"timeout": 600}, "payer": {"idempotent": false}} {
		gate := make(chan struct{})
		worker := r.agent(id, after(gate, answers), settings)
		task := r.route(to(id)).is(202).text("task_id")
		close(gate)
		r.await(task, "succeeded")
		worker.requests.holds(1)
	}
}

func TestAfterAcceptedOnlyTheDeadlineApplies(t *testing.T) {
	r := clusterRouter(t, "")
	planner, worker := r.agent("planner", answers), r.agent("worker", accepts)
	usual := planner.route(to("worker")).is(202).text("task_id")
	patient := planner.route(merge(to("worker"), obj{"timeout": 7200})).is(202).text("task_id")

	r.skip(58 * time.Minute)
	assert.Zero(t, r.sweep().Recovered)
	r.skip(2 * time.Minute)
	assert.Equal(t, 1, r.sweep().Recovered)

	planner.notices.next().has(obj{"task_id": usual, "payload.error_code": "TASK_EXPIRED"})
	r.task(patient).has(obj{"status": "accepted"})
	worker.report(usual, "succeeded", obj{"rows": 3})
	r.task(usual).has(obj{"status": "failed", "history.@reverse.0.payload.rows": 3})
	worker.requests.holds(2)
}

func TestFinishedTasksAreKeptForSevenDays(t *testing.T) {
	r := clusterRouter(t, "")
	r.agent("orders", answers)
	id := r.route(to("orders")).ok().text("task_id")
	r.skip(7*24*time.Hour - time.Hour)
	r.task(id)
	r.skip(2 * time.Hour)
	r.get("/tasks/"+id).fails(404, "TASK_NOT_FOUND")
	r.get("/tasks").ok().has(obj{"tasks": list{}})

	r.configure(`router: {task_retention: 600}`)
	id = r.route(to("orders")).ok().text("task_id")
	r.skip(time.Hour)
	r.get("/tasks/"+id).fails(404, "TASK_NOT_FOUND")
}

func TestAnAnswerToAnAgentThatIsDownLeavesTheQuestionOpen(t *testing.T) {
	r := serveRouter(t, "")
	worker := r.agent("worker", inTurn(says(obj{"payload": obj{"status": "input_required"}}), answers))
	r.route(merge(to("worker"), inChat)).ok()
	answer := merge(ask("12345"), inChat, obj{"msg_id": "answer"})
	worker.beat(obj{"status": "fault"})
	r.route(answer).fails(503, "AGENT_UNAVAILABLE")
	worker.beat(obj{"status": "ok"})
	r.route(answer).from("worker")
}

func TestAMadeUpCursorIsRefused(t *testing.T) {
	serveRouter(t, "").get("/tasks?cursor=junk").fails(400, "INVALID_PARAMS", "cursor")
}
