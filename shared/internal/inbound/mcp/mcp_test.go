package mcp_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/slots"
	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const orderSchema = `{"type":"object","properties":{"order":{"type":"integer"}},"required":["order"]}`

func start(t *testing.T, options serve.Options) (*inboundtest.Router, *inboundtest.Agent) {
	r := inboundtest.Start(t, options)
	return r, r.Agent(t, protocol.Registration{
		ID: "shop", Description: "Knows orders", Capabilities: []string{"order_status", "booking"},
		Examples: map[string][]string{"booking": {"book a flight to Paris"}},
		Schemas:  map[string]json.RawMessage{"order_status": []byte(orderSchema)},
	})
}

func connect(t *testing.T, r *inboundtest.Router, key string) *mcp.ClientSession {
	return connectWith(t, r, key, nil)
}

func connectWith(t *testing.T, r *inboundtest.Router, key string, options *mcp.ClientOptions) *mcp.ClientSession {
	transport := &mcp.StreamableClientTransport{Endpoint: r.URL + "/mcp", HTTPClient: inboundtest.Bearer(key)}
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, options)
	session, err := client.Connect(t.Context(), transport, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return session
}

// tools gives the tools by capability.
func tools(t *testing.T, session *mcp.ClientSession) map[string]*mcp.Tool {
	found := map[string]*mcp.Tool{}
	for tool, err := range session.Tools(t.Context(), nil) {
		require.NoError(t, err)
		name := cmp.Or(tool.Title, "the router's "+tool.Name)
		require.NotContains(t, found, name)
		found[name] = tool
	}
	return found
}

func call(t *testing.T, session *mcp.ClientSession, tool, arguments string, args ...any) gjson.Result {
	t.Helper()
	result, err := session.CallTool(t.Context(),
		&mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(fmt.Sprintf(arguments, args...))})
	require.NoError(t, err)
	text := result.Content[0].(*mcp.TextContent).Text
	assert.JSONEq(t, text, string(jsontext.Raw(result.StructuredContent)))
	assert.Equal(t, gjson.Get(text, "error").Exists(), result.IsError)
	return gjson.Parse(text)
}

func TestClientListsToolsAndCallsOne(t *testing.T) {
	r, shop := start(t, serve.Options{})
	session := connect(t, r, r.Key(t, "app"))
	listed := tools(t, session)
	require.Len(t, listed, 4)
	assert.JSONEq(t, orderSchema, string(jsontext.Raw(listed["order_status"].InputSchema)))
	assert.Equal(t, "Knows orders\nFor example: book a flight to Paris", listed["booking"].Description)

	r.Restart(t)
	done := call(t, session, "order_status", `{"order":12345678901234567890123}`)
	assert.Equal(t, "succeeded", done.Get("status").Str)
	assert.Equal(t, `{"answer":"done","got":{"order":12345678901234567890123}}`, done.Get("payload").Raw)
	heard := inboundtest.Next(t, shop.Heard)
	assert.Equal(t, []string{"app", "order_status", done.Get("trace_id").Str},
		[]string{heard.Sender, heard.Intent, heard.TraceID})

	assert.Contains(t, call(t, session, "order_status", `{}`).Get("error.error_message").Str, "order")
	assert.Equal(t, "SOLD_OUT", call(t, session, "booking", `{"question":"fail"}`).Get("error.error_code").Str)
}

func TestAskingTheRouterAndAnsweringAQuestion(t *testing.T) {
	r, shop := start(t, serve.Options{})
	session := connect(t, r, r.Key(t, "app"))
	const ask = `{"question":"book a flight to Paris","payload":{"seats":2},"msg_id":"once"}`
	done := call(t, session, "ask_router", ask)
	assert.JSONEq(t, `{"question":"book a flight to Paris","seats":2}`, done.Get("payload.got").Raw)
	assert.Equal(t, done.Raw, call(t, session, "ask_router", ask).Raw)
	assert.Len(t, shop.Heard, 1)

	asking := call(t, session, "booking", `{"question":"book"}`)
	assert.Equal(t, "Where to?", asking.Get("payload.question").Str)
	assert.Contains(t, asking.Get("next").Str, "ask_router")
	const answer = `{"question":"Rome","task_id":%s}`
	done = call(t, session, "ask_router", answer, asking.Get("task_id").Raw)
	assert.Equal(t, []string{asking.Get("task_id").Str, "succeeded"},
		[]string{done.Get("task_id").Str, done.Get("status").Str})
	assert.Equal(t, "CONFLICT",
		call(t, session, "ask_router", answer, asking.Get("task_id").Raw).Get("error.error_code").Str)
}

func TestASlowTaskIsReadLater(t *testing.T) {
	r, shop := start(t, serve.Options{SyncBudget: 200 * time.Millisecond})
	session := connect(t, r, r.Key(t, "app"))
	open := call(t, session, "booking", `{"question":"wait"}`)
	assert.Contains(t, open.Get("next").Str, "get_task")
	shop.Report(t, inboundtest.Next(t, shop.Heard).TaskID, `{"status":"succeeded","answer":"at last"}`)
	const read = `{"task_id":%s,"wait":30}`
	assert.Equal(t, "at last", call(t, session, "get_task", read, open.Get("task_id").Raw).Get("payload.answer").Str)
	hidden := call(t, connect(t, r, r.Key(t, "stranger")), "get_task", read, open.Get("task_id").Raw)
	assert.Equal(t, "TASK_NOT_FOUND", hidden.Get("error.error_code").Str)
}

func TestAKeySeesOnlyItsOwnToolsAndRulesStillApply(t *testing.T) {
	r, shop := start(t, serve.Options{})
	r.Agent(t, protocol.Registration{ID: "press", Capabilities: []string{"news"}})
	session := connect(t, r, r.Key(t, "reader", "news"))
	assert.NotContains(t, tools(t, session), "booking")
	_, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "booking"})
	assert.ErrorContains(t, err, "unknown tool")
	assert.True(t, call(t, session, "ask_router", `{"question":"a","receiver":"shop"}`).Get("error").Exists())
	assert.Empty(t, shop.Heard)

	_, err = r.Admin.PutConfig(t.Context(),
		[]byte(`rules: [{name: closed, match: {intent: news}, action: {type: reject, message: no news today}}]`))
	require.NoError(t, err)
	assert.Contains(t, call(t, session, "news", `{}`).Get("error.error_message").Str, "no news today")
}

func TestEveryCapabilityMakesAUsableTool(t *testing.T) {
	r := inboundtest.Start(t, serve.Options{})
	names := []string{"查询 订单", "退款 订单", "get_task", "a.b", strings.Repeat("long", 30), "untyped", "list"}
	shop := r.Agent(t, protocol.Registration{ID: "shop", Capabilities: names, Schemas: map[string]json.RawMessage{
		"untyped": []byte(`{"required":["payload"]}`), "a.b": []byte(`true`),
		"list": []byte(`{"type":"array","items":{"$ref":"#/$defs/n"},"$defs":{"n":{"type":"integer"}}}`),
	}})
	session := connect(t, r, inboundtest.AdminKey)
	listed := tools(t, session)
	for _, name := range names {
		tool := listed[name]
		assert.Regexp(t, `^[a-zA-Z0-9_-]{1,64}$`, tool.Name)
		assert.Equal(t, "object", tool.InputSchema.(map[string]any)["type"])
		schema, err := slots.Compile(jsontext.Raw(tool.InputSchema))
		require.NoError(t, err)
		assert.NoError(t, schema.Check([]byte(`{"payload":[1]}`)))
		assert.Equal(t, "succeeded", call(t, session, tool.Name, `{"payload":[1]}`).Get("status").Str)
		heard := inboundtest.Next(t, shop.Heard)
		assert.Equal(t, name, heard.Intent)
		assert.Equal(t, name == "list", string(heard.Payload) == `[1]`)
	}
}

func TestManyToolsComeInPages(t *testing.T) {
	r := inboundtest.Start(t, serve.Options{})
	schema := []byte(`{"description":"` + strings.Repeat("a", 300<<10) + `"}`)
	r.Agent(t, protocol.Registration{ID: "shop", Capabilities: []string{"a", "b", "c"},
		Schemas: map[string]json.RawMessage{"a": schema, "b": schema}})
	session := connect(t, r, inboundtest.AdminKey)
	first, err := session.ListTools(t.Context(), nil)
	require.NoError(t, err)
	assert.Len(t, first.Tools, 3)
	assert.Len(t, tools(t, session), 5)
}

func TestAnswersArePlainJSONAndRefusalsNameTheCause(t *testing.T) {
	r, _ := start(t, serve.Options{})
	post := func(key, method, params string) inboundtest.Response {
		body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
		return r.Do(t, key, "POST /mcp", body, "Accept", "application/json, text/event-stream")
	}
	hello := post(inboundtest.AdminKey, "initialize",
		`{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"curl","version":"1"}}`)
	assert.Equal(t, "application/json", hello.Header.Get("Content-Type"))
	assert.Empty(t, hello.Header.Get("Mcp-Session-Id"))
	assert.JSONEq(t, `{"tools":{}}`, hello.Get("result.capabilities").Raw)
	assert.Len(t, post(inboundtest.AdminKey, "tools/list", `null`).Get("result.tools").Array(), 4)

	for params, cause := range map[string]string{
		`{"name":"ask_router"}`:                                                         "give a question",
		`{"name":"ask_router","arguments":[]}`:                                          "must be an object",
		`{"name":"ask_router","arguments":{"qestion":"a"}}`:                             "give a question",
		`{"name":"ask_router","arguments":{"payload":3}}`:                               "payload must be an object",
		`{"name":"ask_router","arguments":{"question":"a","payload":{"question":"b"}}}`: "differ",
		`{"name":"ask_router","arguments":{"question":"a","msg_id":"a\nb"}}`:            "msg_id",
		`{"name":"get_task","arguments":{}}`:                                            "task_id",
		`{"name":"get_task","arguments":{"task_id":"t","wait":-1}}`:                     "wait",
		`{"name":"booking","arguments":{"question":"` + "\xff" + `"}}`:                  "UTF-8",
	} {
		got := post(inboundtest.AdminKey, "tools/call", params)
		assert.Contains(t, got.Get("result.structuredContent.error.error_message").Str, cause, got.Body)
	}
	assert.Equal(t, http.StatusUnauthorized, post("", "tools/list", `{}`).Status)
	assert.Equal(t, http.StatusRequestEntityTooLarge,
		post(inboundtest.AdminKey, "tools/call", `"`+strings.Repeat("a", 1<<20)+`"`).Status)
	assert.Equal(t, http.StatusBadRequest, r.Do(t, inboundtest.AdminKey, "POST /mcp", `[]`).Status)
	assert.Equal(t, http.StatusMethodNotAllowed, r.Do(t, inboundtest.AdminKey, "GET /mcp", "").Status)
}

func TestCurlNeedsNoHeadersAndGetsJSONRPCErrors(t *testing.T) {
	r, _ := start(t, serve.Options{})
	listed := r.Do(t, inboundtest.AdminKey, "POST /mcp", "\uFEFF"+`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`,
		"Content-Type", "application/x-www-form-urlencoded")
	assert.Len(t, listed.Get("result.tools").Array(), 4, listed.Body)

	for body, want := range map[string]string{
		`{bad`:                       `400 null -32700`,
		`{"id":"a","method":"ping"}`: `400 "a" -32600`,
		`{"jsonrpc":"2.0","id":7,"method":"tools/call"}`: `400 7 -32600`,
		`{"jsonrpc":"2.0","id":7,"method":"dance"}`:      `200 7 -32601`,
	} {
		got := r.Do(t, inboundtest.AdminKey, "POST /mcp", body, "Accept", "application/json, text/event-stream")
		assert.Equal(t, want, fmt.Sprintf("%d %s %s", got.Status, got.Get("id").Raw, got.Get("error.code").Raw),
			got.Body)
		assert.Equal(t, "application/json", got.Header.Get("Content-Type"))
	}
}
