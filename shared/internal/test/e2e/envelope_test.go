package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASenderNeedsOnlyAPayload(t *testing.T) {
	r := serveRouter(t, `router: {default_target: orders}`)
	orders := r.agent("orders", answers)

	got := r.route(`{"payload": "hello"}`).from("orders")

	request := orders.requests.next()
	request.has(obj{
		"protocol_version": "1.0", "msg_type": "request", "sender": "admin", "receiver": "orders",
		"priority": "normal", "payload": "hello", "metadata.attempt": 1,
	})
	for _, id := range []string{"correlation_id", "trace_id", "task_id"} {
		assert.NotEmpty(t, request.text(id), id)
		assert.Equal(t, request.text(id), got.text(id), id)
	}
	assert.NotEmpty(t, request.text("msg_id"))
	assert.NotEqual(t, request.text("msg_id"), got.text("msg_id"))
	assert.WithinDuration(t, time.Now(), request.Get("timestamp").Time(), time.Hour)
	got.has(obj{"receiver": "admin", "payload": obj{"answer": "done"}, "protocol_version": "1.0"})
}

func TestPayloadsAndUnknownFieldsPassUntouched(t *testing.T) {
	const payload = `{"z":9007199254740993,"a":1.10,"huge":1e400,"text":"<b>&退款\u0000","none":null}`
	r := serveRouter(t, "")
	echo := r.agent("echo", says(`{"payload":`+payload+`,"x_reply":[1.0]}`))
	envelope := `{"receiver":"echo","payload":` + payload +
		`,"x_tenant":{"n":12345678901234567890},"metadata":{"note":1.50}}`

	inline := r.route(envelope).ok().Result
	queued := r.await(r.submit(envelope), "succeeded").Get("result")

	for range 2 {
		request := echo.requests.next()
		assert.Equal(t, payload, request.Get("payload").Raw)
		assert.Equal(t, `{"n":12345678901234567890}`, request.Get("x_tenant").Raw)
		assert.Equal(t, `1.50`, request.Get("metadata.note").Raw)
	}
	for _, result := range []string{inline.Raw, queued.Raw} {
		assert.Contains(t, result, `"payload":`+payload)
		assert.Contains(t, result, `"x_reply":[1.0]`)
	}
}

func TestAnyJSONValueIsAPayload(t *testing.T) {
	r := serveRouter(t, "")
	r.agent("echo", func(c call) any { return `{"payload":` + c.Get("payload").Raw + `}` })
	for _, payload := range []string{`null`, `false`, `0`, `""`, `[]`, `[{"status":"failed"}]`} {
		assert.Equal(t, payload, r.route(`{"receiver":"echo","payload":`+payload+`}`).ok().Get("payload").Raw)
	}
}

func TestTheSendersFieldsReachTheAgent(t *testing.T) {
	r := serveRouter(t, "")
	orders := r.agent("orders", answers)
	sent := obj{
		"msg_id":         "m1",
		"correlation_id": "c1",
		"trace_id":       "订单 7/a?b",
		"sender":         "shop",
		"receiver":       "orders",
		"intent":         "track",
		"labels":         obj{"tier": "gold"},
		"priority":       "high",
		"allow_tools":    false,
		"payload":        1,
	}

	r.route(merge(sent, obj{
		"protocol_version": "1.7", "msg_type": "query", "timestamp": "2026-03-01T08:00:00+08:00", "task_id": "forged",
		"metadata": obj{"rule": "forged", "attempt": 9, "path": list{"orders"}, "intent": "track", "intent_score": 0.8},
	})).from("orders")

	request := orders.requests.next()
	request.has(sent).has(obj{
		"msg_type": "request", "timestamp": "2026-03-01T00:00:00Z",
		"metadata": obj{"attempt": 1, "intent": "track", "intent_score": 0.8},
	})
	assert.NotEqual(t, "forged", request.text("task_id"))
	r.get("/traces/%E8%AE%A2%E5%8D%95%207%2Fa%3Fb").ok().has(obj{"hops.#.agent": list{"orders"}})
}

func TestTraceIDComesFromTheEnvelopeThenTraceparentThenXRay(t *testing.T) {
	const w3c, root = "4bf92f3577b34da6a3ce929d0e0e4736", "1-5759e988-bd862e3fe1be46a994272793"
	r := serveRouter(t, "")
	orders := r.agent("orders", answers)
	both := []string{"X-Amzn-Trace-Id", "Root=" + root, "traceparent", "00-" + w3c + "-00f067aa0ba902b7-01"}

	own := r.do(http.MethodPost, "/route", merge(to("orders"), obj{"trace_id": "mine"}), both...).ok()
	r.task(own.text("task_id")).has(obj{"trace_id": "mine", "xray_trace_id": root})
	assert.Regexp(t, `^00-[0-9a-f]{32}-[0-9a-f]{16}-0[01]$`, orders.requests.next().request.Header.Get("traceparent"))

	r.do(http.MethodPost, "/route", to("orders"), both...).ok().has(obj{"trace_id": w3c})
	assert.Contains(t, orders.requests.next().request.Header.Get("traceparent"), w3c)

	r.do(http.MethodPost, "/tasks", to("orders"), both[:2]...).is(202).has(obj{"trace_id": root})
	assert.Contains(t, orders.requests.next().request.Header.Get("X-Amzn-Trace-Id"), "Root="+root)
}

func TestABadEnvelopeIsRefusedByNameAndChangesNothing(t *testing.T) {
	r := clusterRouter(t, `router: {default_target: orders}`)
	orders := r.agent("orders", answers)
	for _, path := range []string{"/route", "/tasks", "/events"} {
		for body, cause := range map[string]string{
			``:                                      "JSON",
			`{"payload":`:                           "JSON",
			`[1]`:                                   "object",
			`{}`:                                    "payload",
			`{"payload":1,"msg_type":"telegram"}`:   "msg_type",
			`{"payload":1,"labels":{"tier":1}}`:     "labels",
			`{"payload":1,"timestamp":"yesterday"}`: "timestamp",
			`{"payload":1,"priority":"urgent"}`:     "priority",
			`{"payload":1,"timeout":-1}`:            "timeout",
			`{"payload":1,"trace_id":"a\nb"}`:       "trace_id",
		} {
			r.post(path, body).fails(400, "INVALID_ENVELOPE", cause).has(obj{"payload.retryable": false})
		}
		r.post(path, `{"protocol_version":"2.0","payload":1}`).fails(400, "UNSUPPORTED_VERSION", "2.0")
	}
	orders.requests.holds(0)
	r.get("/tasks").ok().has(obj{"tasks": list{}})
}

func TestEveryFailureIsAnErrorEnvelope(t *testing.T) {
	r := serveRouter(t, "")
	r.route(ask("anyone?")).fails(404, "NO_ROUTE")
	r.route(merge(to("nobody"), obj{"trace_id": "t1", "correlation_id": "c1"})).
		fails(404, "AGENT_NOT_FOUND", "nobody").has(obj{"trace_id": "t1", "correlation_id": "c1"})
	r.route(to("role:nothing")).fails(503, "AGENT_UNAVAILABLE", "role:nothing").has(obj{"payload.retryable": true})
	r.get("/agents/nobody").fails(404, "AGENT_NOT_FOUND")
	r.get("/tasks/none").fails(404, "TASK_NOT_FOUND")
	r.post("/tasks/none/cancel", nil).fails(404, "TASK_NOT_FOUND")
	r.post("/tasks/none/retry", nil).fails(404, "TASK_NOT_FOUND")
	for _, path := range []string{
		"/nowhere",
		"/traces/none",
		"/rules/none",
		"/dead-letters/none",
		"/config?version=9",
	} {
		r.get(path).fails(404, "NOT_FOUND")
	}
	for path, name := range map[string]string{
		"/tasks?status=lost":  "status",
		"/agents?status=lost": "status",
		"/tasks?limit=0":      "limit",
		"/tasks/x?wait=soon":  "wait",
	} {
		r.get(path).fails(400, "INVALID_PARAMS", name)
	}
	assert.Equal(t, "POST", r.get("/route").fails(405, "NOT_FOUND").header.Get("Allow"))
	r.get("/tasks").ok().has(obj{"tasks": list{}})
}

func TestLimitsAreExactAndNamed(t *testing.T) {
	const mebibyte = 1 << 20
	r := serveRouter(t, `router: {default_target: orders}`)
	orders := r.agent("orders", answers)
	ofSize := func(n int) string { return `{"payload":"` + strings.Repeat("a", n-len(`{"payload":""}`)) + `"}` }
	nested := func(levels int) string {
		return `{"payload":` + strings.Repeat("[", levels-1) + strings.Repeat("]", levels-1) + `}`
	}

	r.await(r.submit(ofSize(mebibyte)), "succeeded")
	require.Len(t, orders.requests.next().text("payload"), mebibyte-len(`{"payload":""}`))
	r.route(ofSize(mebibyte+1)).fails(413, "TOO_LARGE", "1 MiB")

	r.await(r.submit(nested(100)), "succeeded")
	r.route(nested(101)).fails(400, "INVALID_ENVELOPE", "nesting", "100")

	for _, id := range []string{"msg_id", "correlation_id", "trace_id"} {
		r.route(obj{id: strings.Repeat("a", 128), "payload": 1}).ok()
		r.route(obj{id: strings.Repeat("好", 43), "payload": 1}).fails(400, "INVALID_ENVELOPE", id, "128")
	}
}
