//go:build aws

package stack

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/test/stacktest"
)

func TestSamplesRegisterRouteAndSweep(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	orders := s.serveAgent(always(`{"answer":"today"}`))
	require.Equal(t, "online", replyOf(s.sample("register", orders.url)).Get("status").Str)

	answer := replyOf(s.sample("route"))
	require.Equal(t, http.StatusOK, answer.status, answer.Raw)
	assert.Equal(t, "today", answer.Get("payload.answer").Str)
	assert.Equal(t, sampleRoot, answer.Get("trace_id").Str, "a request without trace_id gets the X-Ray root")

	call := s.segments.await(t, "name", "orders", "type", "subsegment",
		"trace_id", sampleRoot, "annotations.trace_id", sampleRoot)
	assert.Equal(t, "53995c3f42cd8ad8", call.Get("parent_id").Str)
	orders.inbox.await(t, "xray", "Root="+sampleRoot+";Parent="+call.Get("id").Str+";Sampled=1")
	s.segments.await(t, "name", "DynamoDB", "namespace", "aws",
		"aws.operation", "PutItem", "annotations.trace_id", sampleRoot)
	s.function("route").log.await(t, "msg", "task", "trace_id", sampleRoot, "TasksFailed", "0", "Stack", "test")

	assert.EqualValues(t, 0, s.sample("sweep").Get("agents_offline").Int())
	s.must(adminKey, "PUT /config", `{"registry":{"heartbeat_interval":0.1,"heartbeat_timeout":0.3}}`)
	require.Equal(t, http.StatusOK, replyOf(s.sample("register-heartbeat")).status)
	s.workUntil(func() bool { return s.sample("sweep").Get("agents_offline").Int() == 1 })
	s.function("sweep").log.await(t, "msg", "agent changed state", "agent", "orders", "status", "offline")
	s.function("sweep").log.await(t, "msg", "sweep", "AgentsOffline", "1", "Sweeps", "1")
}

func TestSamplesDispatchAndIngest(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	s.sample("register")
	status := func() string { return replyOf(s.sample("route-tasks")).Get("tasks.0.status").Str }
	assert.JSONEq(t, `{"batchItemFailures":[]}`, s.sample("dispatch").Raw)
	s.workUntil(func() bool { return status() == "accepted" })
	assert.JSONEq(t, `{"batchItemFailures":[]}`, s.sample("ingest").Raw)
	assert.Equal(t, "succeeded", status())
}

func TestAdminServesItsPagesUnderTheStage(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	status := replyOf(s.sample("admin"))
	assert.JSONEq(t, `{"caller":"admin","role":"admin","open":false,"region":"us-east-1"}`, status.Raw)
	assert.Contains(t, s.must("", "GET /console/", "").header.Get("Content-Type.0").Str, "text/html")
	redirect := s.call("", "GET /console", "")
	assert.Contains(t, []string{"/prod/console/", "console/"}, redirect.header.Get("Location.0").Str)
	assert.Contains(t, s.must("", "GET /openapi.json", "").Get("servers.0.url").Str, "/prod")
	assert.Equal(t, "NOT_FOUND", s.call(adminKey, "GET /nowhere", "").Get("payload.error_code").Str)
}

func TestBridgeServesA2AAndMCPUnderTheStage(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	s.sample("register")
	task := replyOf(s.sample("bridge")).Get("result")
	assert.Equal(t, "completed", task.Get("status.state").Str, task.Raw)
	assert.Equal(t, "Order 12345 ships today.", task.Get("artifacts.0.parts.0.text").Str)

	card := s.must(adminKey, "GET /a2a/orders/.well-known/agent-card.json", "",
		"x-forwarded-prefix", "/elsewhere", "X-Forwarded-Proto", "http")
	assert.Contains(t, card.Raw, `"https://`+stacktest.APIHost+`/prod/a2a/orders"`)
	tools := s.must(adminKey, "POST /mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`,
		"accept", "application/json, text/event-stream")
	assert.Contains(t, tools.Get("result.tools.#.name").Raw, `"order_status"`)
}

func socketEvent(eventType, connection, body string) []byte {
	const event = `{"requestContext":{"eventType":%q,"connectionId":%q},"body":%q}`
	return fmt.Appendf(nil, event, eventType, connection, body)
}

func TestSocketAgentConnectsWorksAndLeaves(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	status := func() string { return s.must(adminKey, "GET /agents/listener", "").Get("status").Str }
	registered := replyOf(s.sample("register-websocket"))
	assert.Equal(
		t,
		"wss://"+stacktest.SocketAPI+".execute-api.us-east-1.amazonaws.com/prod",
		registered.Get("socket_url").Str,
	)
	refused := replyOf(s.function("socket").invoke(socketEvent("CONNECT", "stranger", "")))
	assert.Equal(t, http.StatusUnauthorized, refused.status)
	require.Equal(t, http.StatusOK, replyOf(s.sample("socket")).status)
	s.sample("socket-message")
	require.Equal(t, "online", status())

	accepted := s.must(adminKey, "POST /tasks", `{"receiver":"listener","payload":"hello"}`)
	id := accepted.Get("task_id").Str
	assert.Equal(t, "/prod/tasks/"+id, accepted.header.Get("Location.0").Str)
	s.workUntil(func() bool { return strings.Contains(s.frames.String(), id) })
	s.function("socket").invoke(socketEvent("MESSAGE", "L0SM9cOFvHcCIhw=",
		`{"type":"envelope","envelope":{"msg_id":"r1","msg_type":"response","task_id":"`+id+`","payload":"heard"}}`))
	s.frames.await(t, "type", "ack", "msg_id", "r1")
	assert.Equal(t, "heard", s.must(adminKey, "GET /tasks/"+id, "").Get("result.payload").Str)

	s.sample("socket-disconnect")
	assert.Equal(t, "offline", status())
}

func TestADeployedStackIsClosed(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	clear(s.overrides)
	for _, line := range []string{"GET /agents", "GET /tasks", "GET /config", "POST /mcp"} {
		for _, key := range []string{"", "a guess"} {
			assert.Equal(t, http.StatusUnauthorized, s.call(key, line, "{}").status, "%s with %q", line, key)
		}
	}
	local := s.serveAgent(always("1"))
	refusal := s.call(adminKey, "POST /register", `{"id":"local","endpoint":"`+local.url+`"}`)
	assert.Equal(t, "ENDPOINT_FORBIDDEN", refusal.Get("payload.error_code").Str)
	for _, own := range s.Queues {
		refusal = s.call(adminKey, "POST /tasks", `{"payload":1,"reply_to":"`+own+`"}`)
		assert.Contains(t, refusal.Get("payload.error_message").Str, "the router's own")
	}
}

func TestAFunctionWithBadSettingsSaysWhichAndFails(t *testing.T) {
	t.Parallel()
	s := deploy(t, map[string]string{"SyncBudget": "soon"})
	assert.Contains(t, s.function("sweep").try([]byte("{}")).Get("errorMessage").Str, "REACH_SYNC_BUDGET")
}

func TestRouteHandsOverToTheQueueWhenItsBudgetEnds(t *testing.T) {
	t.Parallel()
	s := deploy(t, map[string]string{"SyncBudget": "1"})
	mayAnswer := make(chan struct{})
	s.register("slow", s.serveAgent(func(gjson.Result) string {
		select {
		case <-mayAnswer:
		case <-t.Context().Done():
		}
		return `"done"`
	}))
	accepted := s.call(adminKey, "POST /route", `{"receiver":"slow","payload":1}`)
	require.Equal(t, http.StatusAccepted, accepted.status, accepted.Raw)
	close(mayAnswer)
	s.workUntil(func() bool {
		return s.must(adminKey, "GET /tasks/"+accepted.Get("task_id").Str, "").Get("result.payload").Str == "done"
	})
}
