package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/queue"
)

// produce hands the instance a message as SQS would, and expects it to be settled.
func (in *instance) produce(on queue.Name, messageID string, body any, senderID ...string) {
	in.t.Helper()
	message := queue.Received{Queue: on, ID: messageID, Body: []byte(encode(body)), Receives: 1}
	if len(senderID) > 0 {
		message.SenderID = senderID[0]
	}
	require.NoError(in.t, in.handle(message))
}

func TestAProducerSendsBareEnvelopesAndEvents(t *testing.T) {
	r := clusterRouter(t, "")
	planner, worker := r.agent("planner", answers), r.agent("worker", accepts)
	ids := obj{"correlation_id": "c1", "trace_id": "t1"}

	for range 2 {
		r.produce(queue.Priority, "sqs-1", merge(to("worker"), ids, obj{"sender": "planner"}))
	}
	worker.requests.next().has(ids).has(obj{"sender": "planner", "priority": "high"})
	planner.notices.next().has(ids).has(obj{"payload.status": "accepted"})

	r.produce(queue.Events, "sqs-2", obj{
		"sender":         "worker",
		"correlation_id": "c1",
		"payload":        obj{"status": "succeeded"},
	})
	planner.notices.next().has(ids).has(obj{"payload.status": "succeeded"})
	r.get("/tasks").ok().has(obj{"tasks.#.status": list{"succeeded"}})
}

func TestEnvelopesAreTakenOutOfSNSAndEventBridge(t *testing.T) {
	r := clusterRouter(t, "")
	worker := r.agent("worker", answers)
	envelope := merge(to("worker"), ask("wrapped"))
	for _, wrapped := range []obj{
		{"Type": "Notification", "MessageId": "sns-1", "Message": encode(envelope)},
		{"id": "bus-1", "detail-type": "order", "source": "shop", "detail": envelope},
	} {
		r.produce(queue.Requests, "sqs-1", wrapped)
		r.produce(queue.Requests, "sqs-2", wrapped)
		worker.requests.next().has(envelope)
	}
	r.get("/tasks").ok().has(obj{"tasks.#": 2})
}

func TestAProducersRefusalIsAFailedTaskAndANotice(t *testing.T) {
	r := clusterRouter(t, "")
	hook := r.listener("hook", answers)
	r.agent("full", accepts, obj{"max_concurrency": 1, "max_queue": 0})
	r.route(merge(to("full"), obj{"msg_id": "used", "sender": "shop"})).is(202)

	for code, request := range map[string]obj{
		"NO_ROUTE": ask("hello"), "AGENT_NOT_FOUND": to("nobody"), "BUFFER_OVERFLOW": to("full"),
		"CONFLICT": {"msg_id": "used", "receiver": "full", "payload": "other"},
	} {
		for range 2 {
			r.produce(queue.Requests, code, merge(request, obj{"sender": "shop", "reply_to": hook.endpoint}))
		}
		notice := hook.notices.next()
		notice.has(obj{"msg_type": "error", "payload.error_code": code})
		r.task(notice.text("task_id")).has(obj{"status": "failed", "sender": "shop"})
		r.get("/traces/" + notice.text("trace_id")).ok().has(obj{"hops.#.error.error_code": list{code}})
	}
	r.get("/tasks?status=failed").ok().has(obj{"tasks.#": 4})
}

func TestProducersAreHeldToTheirSendersAndCanBeRedriven(t *testing.T) {
	r := clusterRouter(t, `router: {producers: {AROASHOP: [shop]}}`)
	worker := r.agent("worker", answers)

	r.produce(queue.Requests, "sqs-1", to("worker"), "AROASHOP:session")
	worker.requests.next().has(obj{"sender": "shop"})

	r.produce(queue.Requests, "sqs-2", merge(to("worker"), obj{"sender": "shop"}), "AROAOTHER:AROASHOP")
	letters := r.get("/dead-letters").ok()
	assert.Contains(t, letters.text("dead_letters.0.reason"), "router.producers")
	worker.requests.holds(1)

	r.configure(`router: {producers: {AROAOTHER: [shop]}}`)
	r.post("/dead-letters/"+letters.text("dead_letters.0.id")+"/redrive", nil).is(204)
	worker.requests.next().has(obj{"sender": "shop"})
	r.get("/dead-letters").ok().has(obj{"dead_letters": list{}})
}

func TestAMalformedMessageIsKeptWithItsReason(t *testing.T) {
	r := clusterRouter(t, "")
	for _, body := range []string{"not json", `{"sender":"shop"}`, `{"protocol_version":"3","payload":1}`} {
		for range 2 {
			r.produce(queue.Requests, body, body)
		}
	}
	ids := r.everyPage("/dead-letters?", "dead_letters.#.id")
	require.Len(t, ids, 3)
	letter := r.get("/dead-letters/" + ids[1]).ok()
	letter.has(obj{"source": "requests", "body": `{"sender":"shop"}`})
	assert.Contains(t, letter.text("reason"), "payload is missing")

	r.delete("/dead-letters/" + ids[0]).is(204)
	r.post("/dead-letters/"+ids[0]+"/redrive", nil).fails(404, "NOT_FOUND")
	r.post("/dead-letters/"+ids[1]+"/redrive", nil).is(204)
	r.poll("/dead-letters", func(letters reply) bool { return letters.Get("dead_letters.#").Int() == 2 })
}

func TestAnEventForAnUnknownTaskComesAgainAndThenIsKept(t *testing.T) {
	r := clusterRouter(t, "")
	early := queue.Received{
		Queue:    queue.Events,
		ID:       "sqs-1",
		Receives: 1,
		Body:     []byte(`{"task_id":"none","payload":{"status":"running"}}`),
	}
	require.Error(t, r.handle(early))
	early.Receives = queue.MaxReceives
	require.NoError(t, r.handle(early))
	r.get("/dead-letters").ok().has(obj{"dead_letters.#.source": list{"events"}})
}

func TestAMessageOutlastsAnOutageByWayOfTheDeadLetterQueue(t *testing.T) {
	r := clusterRouter(t, "")
	worker := r.agent("worker", answers)
	body := []byte(encode(to("worker")))

	r.storeAway.Store(true)
	for receives := 1; receives <= queue.MaxReceives; receives++ {
		require.Error(t, r.handle(queue.Received{Queue: queue.Requests, ID: "sqs-1", Body: body, Receives: receives}))
	}
	require.NoError(t, r.queue.Send(t.Context(), queue.Requests.Dead(), queue.Message{Body: body}))
	r.storeAway.Store(false)
	r.skip(time.Minute)

	assert.Equal(t, 1, r.sweep().DeadLetters)
	r.post("/dead-letters/"+r.get("/dead-letters").text("dead_letters.0.id")+"/redrive", nil).is(204)
	worker.requests.next().has(obj{"metadata.attempt": 1})
}
