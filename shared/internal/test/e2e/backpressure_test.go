package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAQueuedTaskWaitsForItsAgentWithoutSpendingAttempts(t *testing.T) {
	r := clusterRouter(t, `rules: [{name: to_a_newcomer, target: newcomer}]`)
	resting := r.agent("resting", answers)
	resting.beat(obj{"status": "fault"})
	byID, byRole, byRule := r.submit(to("resting")), r.submit(to("role:care")), r.submit(ask("hello"))

	for range 8 {
		r.skip(5 * time.Minute)
		r.sweep()
	}
	r.get("/tasks?status=pending").ok().has(obj{"tasks.#.attempts": list{list{}, list{}, list{}}})

	resting.beat(obj{"status": "ok"})
	r.await(byID, "succeeded").has(obj{"attempts.#": 1})
	r.agent("carer", answers, can("care"))
	r.await(byRole, "succeeded")
	r.configure(`agents: [{id: newcomer, endpoint: "` + r.listener("newcomer", answers).endpoint + `"}]`)
	r.await(byRule, "succeeded")
}

func TestAParkedTaskEndsAtItsDeadlineOrByCancel(t *testing.T) {
	r := clusterRouter(t, "")
	late := r.agent("late", answers, obj{"ready": false})
	expiring := r.submit(merge(to("late"), obj{"timeout": 60}))
	cancelled, wanted := r.submit(to("late")), r.submit(to("late"))
	r.post("/tasks/"+cancelled+"/cancel", nil).ok()
	r.skip(time.Minute)

	late.beat()

	r.await(wanted, "succeeded")
	r.await(expiring, "failed").has(obj{"error.error_code": "TASK_EXPIRED"})
	late.requests.holds(1)
}

func TestPastMaxConcurrencyWorkQueuesHighPriorityFirst(t *testing.T) {
	r := clusterRouter(t, "")
	worker := r.agent("worker", accepts, obj{"max_concurrency": 1, "max_queue": 4})
	other := r.another()
	high := merge(to("worker"), obj{"priority": "high"})
	running := r.submit(to("worker"))
	normal1, high1 := other.submit(to("worker")), r.submit(high)
	normal2, high2 := r.submit(to("worker")), other.submit(high)

	overflow := merge(high, obj{"msg_id": "overflow"})
	for _, path := range []string{"/tasks", "/route"} {
		full := other.post(path, overflow).fails(429, "BUFFER_OVERFLOW", "max_queue")
		assert.NotEmpty(t, full.header.Get("Retry-After"))
	}

	for i, id := range []string{running, high1, high2, normal1, normal2} {
		worker.requests.next().has(obj{"task_id": id})
		r.await(id, "accepted")
		worker.requests.holds(i + 1)
		worker.report(id, "succeeded")
	}
	r.route(overflow).is(202)
}

func TestMaxConcurrencyHoldsAcrossInstancesUnderARush(t *testing.T) {
	r := clusterRouter(t, "")
	inHand := make(chan struct{}, 3)
	r.agent("worker", func(c call) any {
		select {
		case inHand <- struct{}{}:
			defer func() { <-inHand }()
			c.agent.get("/tasks/" + c.text("task_id") + "?wait=0.01")
			return answers(c)
		default:
			return failsWith("OVERBOOKED", false)(c)
		}
	}, obj{"max_concurrency": cap(inHand)})
	instances := []*instance{r, r.another()}

	for _, got := range concurrently(24, func(i int) reply { return instances[i%2].route(to("worker")) }) {
		got.from("worker")
	}
}

func TestEveryWayOutOfATaskFreesItsPermit(t *testing.T) {
	r := clusterRouter(t, "")
	worker := r.agent("worker", accepts, obj{"max_concurrency": 1, "max_queue": 0})
	for name, leave := range map[string]func(id string){
		"failed":    func(id string) { worker.report(id, "failed") },
		"asking":    func(id string) { worker.report(id, "input_required") },
		"cancelled": func(id string) { r.post("/tasks/"+id+"/cancel", nil).ok() },
		"expired": func(string) {
			r.skip(time.Hour)
			r.sweep()
		},
	} {
		request := merge(to("worker"), obj{"msg_id": name})
		id := r.route(request).is(202).text("task_id")
		r.route(to("worker")).fails(429, "BUFFER_OVERFLOW")
		r.route(request).is(202)
		leave(id)
		r.route(request).has(obj{"task_id": id}) // The resend must not keep a permit.
	}
	r.route(to("worker")).is(202)
}

func TestAFullAgentsTwinTakesTheWork(t *testing.T) {
	r := serveRouter(t, "")
	for _, id := range []string{"a", "b"} {
		r.agent(id, accepts, can("work"), obj{"max_concurrency": 1, "max_queue": 0})
	}
	r.route(to("role:work")).is(202).has(obj{"sender": "a"})
	r.route(to("role:work")).is(202).has(obj{"sender": "b"})
	r.route(to("role:work")).fails(429, "BUFFER_OVERFLOW")
}

func TestAWaitingTaskMovesToTheTwinThatComesFree(t *testing.T) {
	r := clusterRouter(t, "")
	capped := obj{"max_concurrency": 1}
	r.agent("a", accepts, can("work"), capped)
	b := r.agent("b", accepts, can("work"), capped)
	r.route(to("a")).is(202)
	held := r.route(to("b")).is(202).text("task_id")
	waiting := r.submit(to("role:work"))

	b.report(held, "succeeded")

	r.await(waiting, "accepted").has(obj{"receiver": "b"})
}

func TestAHandOffFreesThePermit(t *testing.T) {
	r := serveRouter(t, "")
	r.agent("triage", handsTo("worker"), obj{"max_concurrency": 1, "max_queue": 0})
	r.agent("worker", accepts)
	for range 2 {
		r.route(to("triage")).is(202).has(obj{"sender": "worker"})
	}
}
