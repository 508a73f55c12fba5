package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOneMsgIDIsOneTask(t *testing.T) {
	r := clusterRouter(t, "")
	orders := r.agent("orders", answers)
	r.agent("care", answers)
	const request = `{"msg_id":"m1","receiver":"orders","payload":{"a":1,"b":"é"}}`

	first := r.route(request).ok()

	const reworded = `{"payload": {"b": "\u00e9", "a": 1}, "receiver": "orders", "msg_id": "m1"}`
	assert.JSONEq(t, first.body, r.route(reworded).ok().body)
	assert.Equal(t, first.text("task_id"), r.submit(request))
	r.route(`{"msg_id":"m1","receiver":"orders","payload":{"a":2}}`).fails(409, "CONFLICT", "m1")
	r.route(`{"msg_id":"m1","receiver":"care","payload":{"a":1,"b":"é"}}`).fails(409, "CONFLICT")
	r.route(`{"msg_id":"m1","receiver":"nobody","payload":{"a":1,"b":"é"}}`).fails(409, "CONFLICT")
	orders.requests.holds(1)

	assert.NotEqual(t, first.text("task_id"), r.newKey("shop", "client").route(request).ok().text("task_id"))

	orders.delete("/agents/orders").is(204)
	assert.JSONEq(t, first.body, r.route(request).ok().body, "the result outlives its agent")
}

func TestAFailureIsRepeatedNotRunAgain(t *testing.T) {
	r := clusterRouter(t, "")
	orders := r.agent("orders", inTurn(failsWith("OUT_OF_STOCK", false), answers))
	for range 2 {
		r.route(merge(to("orders"), obj{"msg_id": "m1"})).fails(502, "OUT_OF_STOCK")
	}
	orders.requests.holds(1)
}

func TestARefusalDoesNotUseUpAMsgID(t *testing.T) {
	r := serveRouter(t, "")
	request := merge(to("orders"), obj{"msg_id": "m1"})
	r.route(request).fails(404, "AGENT_NOT_FOUND")
	orders := r.agent("orders", answers, obj{"ready": false})
	r.route(request).fails(503, "AGENT_UNAVAILABLE")
	orders.beat()
	r.route(merge(request, obj{"payload": "changed"})).from("orders")
}

func TestAResendUnderANewMsgIDJoinsTheOpenTask(t *testing.T) {
	r := clusterRouter(t, "")
	worker := r.agent("worker", accepts)
	job := obj{"receiver": "worker", "correlation_id": "c1", "payload": obj{"task_id": "job-1"}}
	id := r.route(job).is(202).text("task_id")

	assert.Equal(t, id, r.submit(merge(job, obj{"msg_id": "resent"})))
	worker.requests.holds(1)
	for _, other := range []obj{{"correlation_id": "c2"}, {"sender": "another"}, {"payload": obj{"task_id": "job-2"}}} {
		assert.NotEqual(t, id, r.submit(merge(job, other)), other)
	}

	worker.report(id, "succeeded")
	r.route(merge(job, obj{"msg_id": "resent"})).ok().has(obj{"task_id": id})
	assert.NotEqual(t, id, r.submit(job), "a finished task is not joined")
}
