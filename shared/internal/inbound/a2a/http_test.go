package a2a_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const cardPath = "/.well-known/agent-card.json"

func rpc(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
}

func message(fields string) string {
	return `{"message":{"messageId":"` + a2a.NewMessageID() + `","role":"ROLE_USER",` + fields + `}}`
}

func TestCardTellsAStrangerOnlyHowToGetIn(t *testing.T) {
	r, _ := start(t, serve.Options{})
	r.Agent(t, protocol.Registration{ID: "press", Capabilities: []string{"news"}})
	known, madeUp := r.Do(t, "", "GET /a2a/shop"+cardPath, ""), r.Do(t, "", "GET /a2a/nobody"+cardPath, "")
	assert.Equal(t, known.Body, strings.ReplaceAll(madeUp.Body, "nobody", "shop"))
	assert.Equal(t, r.URL+"/a2a/shop", known.Get("url").Str)
	assert.JSONEq(t, `{"streaming":true,"pushNotifications":true,"extendedAgentCard":true}`,
		known.Get("capabilities").Raw)
	assert.Equal(t, `[]`, r.Do(t, "", "GET /a2a"+cardPath, "").Get("skills").Raw)

	limited := r.Key(t, "reader", "news")
	assert.Equal(t, `["news"]`, r.Do(t, limited, "GET /a2a"+cardPath, "").Get("skills.#.id").Raw)
	assert.Equal(t, http.StatusNotFound, r.Do(t, limited, "GET /a2a/shop"+cardPath, "").Status)
	assert.Equal(t, http.StatusUnauthorized, r.Do(t, "wrong", "GET /a2a"+cardPath, "").Status)
	current := r.Do(t, inboundtest.AdminKey, "GET /a2a/shop"+cardPath, "", "A2A-Version", "1.0")
	assert.Equal(t, "Sells trips", current.Get("description").Str)
	assert.False(t, current.Get("url").Exists())
}

func TestAnOpenRoutersCardAsksForNoKey(t *testing.T) {
	server, err := serve.Start(t.Context(), serve.Options{Listen: "127.0.0.1:0", DataDir: t.TempDir()})
	require.NoError(t, err)
	defer server.Close()
	r := inboundtest.Router{URL: server.URL()}
	endpoint := listen(t, func(http.ResponseWriter, *http.Request) {})
	r.Do(t, "", "POST /register", fmt.Sprintf(`{"id":"press","endpoint":%q,"capabilities":["news"]}`, endpoint))
	card := r.Do(t, "", "GET /a2a"+cardPath, "")
	assert.Equal(t, `["news"]`, card.Get("skills.#.id").Raw)
	assert.NotContains(t, card.Body, "security")
}

func TestEveryAgentIDHasAnAddress(t *testing.T) {
	r := inboundtest.Start(t, serve.Options{})
	for _, id := range []string{"tasks", "v1", "extendedAgentCard", "订单@shop.cn", ".well-known"} {
		r.Agent(t, protocol.Registration{ID: id})
		inEachDialect(t, func(t *testing.T, d dialect) {
			assert.Equal(t, id,
				send(t, d.connect(t, r.URL+"/a2a/"+id, inboundtest.AdminKey), say("hello"), nil).Metadata["agent"])
		})
	}
}

func TestPartsBecomeThePayload(t *testing.T) {
	r, shop := start(t, serve.Options{})
	for parts, payload := range map[string]string{
		`{"text":"a"},{"text":"<b>"}`:            `{"question":"a\n<b>"}`,
		`{"data":[1.10]}`:                        `[1.10]`,
		`{"data":{"n":1}},{"text":"a"}`:          `{"n":1,"question":"a"}`,
		`{"text":"a"},{"data":{"question":"b"}}`: `{"question":"a","data":[{"question":"b"}]}`,
		`{"text":"a"},{"raw":"AA==","filename":"f"},{"url":"u","mediaType":"a/b"}`: `{"question":"a",` +
			`"files":[{"name":"f","data":"AA=="},{"media_type":"a/b","url":"u"}]}`,
		`{"data":{"n":1}},{"data":{"n":2}}`: `{"data":[{"n":1},{"n":2}]}`,
	} {
		got := r.Do(t, inboundtest.AdminKey, "POST /a2a/message:send", message(`"parts":[`+parts+`]`))
		require.Equal(t, http.StatusOK, got.Status, got.Body)
		heard := inboundtest.Next(t, shop.Heard)
		assert.Equal(t, payload, string(heard.Payload))
		assert.Empty(t, heard.Extra, "only an A2A server gets the message itself")
	}
}

func TestNoNumberIsRounded(t *testing.T) {
	r, shop := start(t, serve.Options{})
	const data = `{"order":12345678901234567890123}`
	for _, call := range [][2]string{
		{"", rpc("SendMessage", message(`"parts":[{"data":`+data+`}]`))},
		{"", rpc("message/send",
			`{"message":{"kind":"message","messageId":"m","role":"user","parts":[{"kind":"data","data":`+data+`}]}}`)},
		{"/message:send", message(`"parts":[{"data":` + data + `}]`)},
		{"/v1/message:send", message(`"content":[{"data":{"data":` + data + `}}]`)},
	} {
		got := r.Do(t, inboundtest.AdminKey, "POST /a2a"+call[0], call[1])
		require.Contains(t, got.Body, `"got":`+data)
		assert.Equal(t, data, string(inboundtest.Next(t, shop.Heard).Payload))
	}
	got := r.Do(t, inboundtest.AdminKey, "POST /a2a", `{"jsonrpc":"2.0","id":9007199254740993,"method":"ListTasks"}`)
	assert.Equal(t, "9007199254740993", got.Get("id").Raw)
}

func TestMetadataSetsTheEnvelope(t *testing.T) {
	r, shop := start(t, serve.Options{})
	r.Do(t, r.Key(t, "app"), "POST /a2a/message:send", message(`"contextId":"c","parts":[{"text":"a"}],
		"metadata":{"trace_id":"t","intent":"booking","allow_tools":false,"sender":"admin","reply_to":"x"}`))
	got := inboundtest.Next(t, shop.Heard)
	assert.Equal(t, []any{"app", "c", "t", "booking", false},
		[]any{got.Sender, got.CorrelationID, got.TraceID, got.Intent, got.ToolsAllowed()})
	assert.Equal(t, `"admin"`, string(got.Metadata.Notes["sender"]))
}

func TestBadRequestsAreRefusedWithTheCause(t *testing.T) {
	r := inboundtest.Start(t, serve.Options{})
	const text = `"parts":[{"text":"a"}]`
	for _, c := range []struct {
		request, body string
		status, code  int
		cause         string
	}{
		{"POST /a2a", `{`, 200, -32700, "parse"},
		{"POST /a2a", rpc("Dance", `{}`), 200, -32601, "method"},
		{"POST /a2a?A2A-Version=2.0", rpc("GetTask", `{"id":"t"}`), 200, -32009, "2.0"},
		{"POST /a2a?A2A-Version=1.0.1", rpc("GetTask", `{"id":"t"}`), 200, -32001, "TASK_NOT_FOUND"},
		{"POST /a2a", rpc("GetTask", `null`), 200, -32602, "id must be given"},
		{"POST /a2a", rpc("GetTask", `{"id":"t","historyLength":-1}`), 200, -32602, "historyLength"},
		{"POST /a2a", rpc("ListTasks", `{"pageSize":101}`), 200, -32602, "pageSize"},
		{"POST /a2a", rpc("SendMessage", `{}`), 200, -32602, "message is missing"},
		{"POST /a2a", rpc("message/send", `{}`), 200, -32602, "message"},
		{"POST /a2a", rpc("SendMessage", `{"message":{`+text+`}}`), 200, -32602, "messageId"},
		{"POST /a2a", rpc("SendMessage", message(`"parts":[]`)), 200, -32602, "no text and no data"},
		{"POST /a2a", rpc("SendMessage", message(`"parts":[null]`)), 200, -32005, "must hold text"},
		{"POST /a2a", rpc("SendMessage", message(`"parts":[{"text":"a","metadata":{"m":`+
			strings.Repeat("[", 200)+strings.Repeat("]", 200)+`}}]`)), 200, -32602, "nesting"},
		{"POST /a2a", rpc("SendMessage", message(`"parts":[{"text":"`+"\xff"+`"}]`)), 200, -32602, "UTF-8"},
		{"POST /a2a", rpc("SendMessage",
			message(`"parts":[{"data":`+strings.Repeat("[", 200)+strings.Repeat("]", 200)+`}]`)),
			200, -32602, "nesting"},
		{"POST /a2a", rpc("SendMessage", message(text+`,"metadata":{"priority":"asap"}`)), 200, -32602, "priority"},
		{"POST /a2a", rpc("SendMessage", message(text)), 200, -32602, "NO_ROUTE"},
		{"POST /a2a", rpc("SendStreamingMessage", message(text)), 200, -32602, "NO_ROUTE"},
		{"POST /a2a/message:stream", message(text), 400, 400, "NO_ROUTE"},
		{"GET /a2a/v1/tasks/t:subscribe", "", 404, 404, "TASK_NOT_FOUND"},
		{"POST /a2a/tasks/t:subscribe", "", 404, 404, "TASK_NOT_FOUND"},
		{"POST /a2a/nobody/message:send", message(text), 400, 400, "AGENT_NOT_FOUND"},
		{"POST /a2a", `{"jsonrpc":"2.0","id":1,"method":"tasks/get"}`, 200, -32602, "id must be given"},
		{"POST /a2a", rpc("ListTasks", `{"status":"working"}`), 200, -32602, `status "working"`},
		{"POST /a2a/", rpc("SendMessage", message(text)), 200, -32602, "NO_ROUTE"},
		{"GET /a2a/v1/tasks?status=done", "", 400, 400, `status "done"`},
		{"GET /a2a/tasks?status=working", "", 400, 400, `status "working"`},
		{"POST /a2a/message:send", `{"message":{"parts":"a"}}`, 400, 400, "parts"},
		{"POST /a2a/message:send", `{'message':1}`, 400, 400, "invalid character"},
		{"GET /a2a/tasks/t", "", 404, 404, "TASK_NOT_FOUND"},
		{"GET /a2a/shop/nothing", "", 404, 0, "no operation"},
		{"GET /a2a/shop", "", 404, 0, "card"},
		{"POST /a2a/role:x", rpc("SendMessage", message(text)), 400, 0, "letters"},
		{"POST /a2a", rpc("SendMessage", message(`"parts":[{"text":"`+strings.Repeat("a", 1<<20)+`"}]`)),
			413, 0, "limit"},
	} {
		got := r.Do(t, inboundtest.AdminKey, c.request, c.body, "Accept", "application/json")
		assert.Equal(t, []int{c.status, c.code}, []int{got.Status, int(got.Get("error.code").Int())}, got.Body)
		assert.Contains(t, got.Get("error.message").Str+got.Get("payload.error_message").Str, c.cause)
		assert.Equal(t, "application/json", got.Header.Get("Content-Type"), got.Body)
	}
	assert.Empty(t, r.Do(t, inboundtest.AdminKey, "GET /tasks", "").Get("tasks").Array())
}

func TestParamsMayBeLeftOut(t *testing.T) {
	r, _ := start(t, serve.Options{})
	for _, method := range []string{"GetExtendedAgentCard", "ListTasks", "agent/getAuthenticatedExtendedCard"} {
		got := r.Do(t, inboundtest.AdminKey, "POST /a2a", `{"jsonrpc":"2.0","id":1,"method":"`+method+`"}`)
		assert.True(t, got.Get("result").IsObject(), got.Body)
	}
}

func TestMissingPiecesAreTheCallersFaultInEveryMethod(t *testing.T) {
	r, _ := start(t, serve.Options{})
	bodies := []string{
		`null`, `{}`, `[]`, `{"message":null,"config":{},"pushNotificationConfig":null}`,
		`{"message":{"kind":"message","messageId":"m","role":"user","parts":[null],"content":[null]}}`,
		`{"message":{"kind":"message","messageId":"m","role":"user","parts":[{"kind":"file"}],"content":[{}]}}`,
	}
	for _, body := range bodies {
		for method := range strings.FieldsSeq(`SendMessage SendStreamingMessage GetTask CancelTask SubscribeToTask
			CreateTaskPushNotificationConfig GetTaskPushNotificationConfig ListTaskPushNotificationConfigs
		DeleteTaskPushNotificationConfig
			message/send message/stream tasks/get tasks/cancel tasks/resubscribe tasks/pushNotificationConfig/set
			tasks/pushNotificationConfig/get tasks/pushNotificationConfig/list tasks/pushNotificationConfig/delete`) {
			got := r.Do(t, inboundtest.AdminKey, "POST /a2a", rpc(method, body))
			assert.Regexp(t, `"code":-32(00[45]|602|700)`, got.Body, "%s %s", method, body)
		}
		for _, path := range []string{
			"/message:send", "/v1/message:send", "/tasks/t/pushNotificationConfigs",
			"/v1/tasks/t/pushNotificationConfigs",
		} {
			got := r.Do(t, inboundtest.AdminKey, "POST /a2a"+path, body)
			assert.Equal(t, 4, got.Status/100, "%s %s: %s", path, body, got.Body)
		}
	}
}

func TestAFullAgentAsksRESTCallersToComeBack(t *testing.T) {
	r := inboundtest.Start(t, serve.Options{})
	agent := r.Agent(t, protocol.Registration{ID: "busy", MaxConcurrency: 1, MaxQueue: new(0)})
	r.Do(t, inboundtest.AdminKey, "POST /route", `{"receiver":"busy","payload":{"question":"wait"}}`)
	inboundtest.Next(t, agent.Heard)
	got := r.Do(t, inboundtest.AdminKey, "POST /a2a/busy/message:send", message(`"parts":[{"text":"a"}]`))
	assert.Equal(t, http.StatusTooManyRequests, got.Status)
	assert.NotEmpty(t, got.Header.Get("Retry-After"))
	assert.Equal(t, "BUFFER_OVERFLOW", got.Get("error.details.0.metadata.error_code").Str)
}

func TestAPageOfLargeArtifactsIsCutAndNothingIsLost(t *testing.T) {
	r, _ := start(t, serve.Options{})
	for range 3 {
		r.Do(t, inboundtest.AdminKey, "POST /route", `{"payload":"`+strings.Repeat("a", 900<<10)+`"}`)
	}
	first := r.Do(t, inboundtest.AdminKey, "GET /a2a/tasks?includeArtifacts=true", "")
	second := r.Do(t, inboundtest.AdminKey,
		"GET /a2a/tasks?includeArtifacts=true&pageToken="+first.Get("nextPageToken").Str, "")
	require.Len(t, first.Get("tasks").Array(), 2)
	require.Len(t, second.Get("tasks").Array(), 1)
	assert.NotContains(t, first.Get("tasks.#.id").Raw, second.Get("tasks.0.id").Str)
}
