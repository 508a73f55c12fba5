package mcp_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const newestMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",` +
	`"io.modelcontextprotocol/clientCapabilities":{}}`

func startWithSchema(t *testing.T, schema string) (*inboundtest.Router, *inboundtest.Agent) {
	r := inboundtest.Start(t, serve.Options{})
	return r, r.Agent(t, protocol.Registration{
		ID: "shop", Capabilities: []string{"order"}, Schemas: map[string]json.RawMessage{"order": []byte(schema)},
	})
}

func TestTheDoorIsAlsoOpenWithAFinalSlash(t *testing.T) {
	r, _ := start(t, serve.Options{})
	const list = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	assert.Len(t, r.Do(t, inboundtest.AdminKey, "POST /mcp/", list).Get("result.tools").Array(), 4)
	assert.Equal(t, http.StatusUnauthorized, r.Do(t, "", "POST /mcp/", list).Status)
	assert.Equal(t, http.StatusMethodNotAllowed, r.Do(t, inboundtest.AdminKey, "GET /mcp/", "").Status)
	assert.Equal(t, http.StatusNotFound, r.Do(t, inboundtest.AdminKey, "POST /mcp/more", list).Status)
}

func TestTheRoutersToolsTakeNullsAndAClientsOwnArguments(t *testing.T) {
	r, _ := start(t, serve.Options{})
	session := connect(t, r, r.Key(t, "app"))
	done := call(t, session, "ask_router", `{"question":"book a flight to Paris","payload":{"note":null},
		"receiver":null,"task_id":null,"correlation_id":null,"msg_id":null,"sessionId":"s1","toolCallId":7}`)
	assert.JSONEq(t, `{"question":"book a flight to Paris","note":null}`, done.Get("payload.got").Raw)
	assert.JSONEq(t, `["sessionId","toolCallId"]`, done.Get("ignored_arguments").Raw)

	read := call(t, session, "get_task", `{"task_id":%s,"wait":null,"sessionId":"s1"}`, done.Get("task_id").Raw)
	assert.Equal(t, "succeeded", read.Get("status").Str)
	assert.NotContains(t, string(jsontext.Raw(tools(t, session)["the router's ask_router"])), "additionalProperties")
}

func TestACapabilitysToolTakesNullsAndAClientsOwnArguments(t *testing.T) {
	r, shop := startWithSchema(t, `{"type":"object","required":["id"],"additionalProperties":false,"properties":{
		"id":{"type":"integer"}, "note":{"type":"string"}, "coupon":{"type":["string","null"]},
		"lines":{"type":"array","items":{"$ref":"#/$defs/line"}}},
		"$defs":{"line":{"type":"object","properties":{"size":{"enum":["S","L"]}}}}}`)
	session := connect(t, r, r.Key(t, "app"))
	done := call(t, session, "order",
		`{"id":12345678901234567890,"note":null,"coupon":null,"lines":[{"size":null},{"size":"S"}],"sessionId":"s1"}`)
	assert.Equal(t, `{"id":12345678901234567890,"coupon":null,"lines":[{},{"size":"S"}]}`,
		string(inboundtest.Next(t, shop.Heard).Payload))
	assert.JSONEq(t, `["sessionId"]`, done.Get("ignored_arguments").Raw)

	assert.Equal(t, "payload.id is required", call(t, session, "order", `{"id":null}`).Get("error.error_message").Str)
	misspelt := call(t, session, "order", `{"di":1}`)
	assert.Equal(t, "payload.id is required", misspelt.Get("error.error_message").Str)
	assert.JSONEq(t, `["di"]`, misspelt.Get("ignored_arguments").Raw)
}

func TestParamHeadersMustAgreeWithTheArguments(t *testing.T) {
	r, shop := startWithSchema(t, `{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`)
	post := func(arguments string, headers ...string) string {
		body := `{"jsonrpc":"2.0","id":1,"method":"tools/call",` +
			`"params":{"name":"order","arguments":` + arguments + `,` + newestMeta + `}}`
		headers = append(headers, "Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", "order")
		got := r.Do(t, inboundtest.AdminKey, "POST /mcp", body, headers...)
		return fmt.Sprint(got.Status, " ", got.Get("error.code"), got.Get("result.structuredContent.status").Str)
	}
	const header, mismatch = "Mcp-Param-Region", "400 -32020"
	assert.Equal(t, mismatch, post(`{"region":"eu"}`, header, "us"))
	assert.Equal(t, mismatch, post(`{"region":"eu"}`))
	assert.Equal(t, mismatch, post(`{}`, header, "eu"))
	assert.Equal(t, mismatch, post(`{"region":"eu"}`, header, "=?base64?!?="))
	assert.Empty(t, shop.Heard)

	assert.Equal(t, "200 succeeded", post(`{"region":"eu"}`, header, "eu", "Mcp-Param-Other", "x"))
	assert.Equal(t, "200 succeeded", post(`{"region":"欧洲"}`, header, "=?base64?5qyn5rSy?="))
	assert.Equal(t, "200 succeeded", post(`{"region":null}`))
	assert.Equal(t, "succeeded",
		call(t, connect(t, r, inboundtest.AdminKey), "order", `{"region":"欧洲"}`).Get("status").Str)

	older := r.Do(t, inboundtest.AdminKey, "POST /mcp",
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"order","arguments":{"region":"eu"}}}`,
		"Mcp-Protocol-Version", "2025-11-25")
	assert.Equal(t, "succeeded", older.Get("result.structuredContent.status").Str, "it has no such headers")
}

func TestAToolWithAnInvalidHeaderMarkStaysUsable(t *testing.T) {
	r, _ := startWithSchema(t, `{"type":"object","properties":{"price":{"type":"number","x-mcp-header":"Price"}}}`)
	session := connect(t, r, inboundtest.AdminKey)
	assert.Contains(t, tools(t, session), "order")
	assert.Equal(t, "succeeded", call(t, session, "order", `{"price":1.5}`).Get("status").Str)
}

func TestMethodsOfUndeclaredCapabilitiesAreNotFound(t *testing.T) {
	r, _ := start(t, serve.Options{})
	for method, params := range map[string]string{
		"prompts/list": `"cursor":""`, "prompts/get": `"name":"a"`, "resources/list": `"cursor":""`,
		"resources/templates/list": `"cursor":""`, "resources/read": `"uri":"a"`, "resources/subscribe": `"uri":"a"`,
		"logging/setLevel":    `"level":"info"`,
		"completion/complete": `"ref":{"type":"ref/prompt","name":"a"},"argument":{"name":"a","value":""}`,
	} {
		request := `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":{` + params
		older := r.Do(t, inboundtest.AdminKey, "POST /mcp", request+`}}`)
		assert.Equal(t, "200 -32601", fmt.Sprint(older.Status, older.Get("error.code")), method)
		newest := r.Do(t, inboundtest.AdminKey, "POST /mcp", request+`,`+newestMeta+`}}`,
			"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", method, "Mcp-Name", "a")
		assert.Equal(t, "404 -32601", fmt.Sprint(newest.Status, newest.Get("error.code")), method)
	}
}
