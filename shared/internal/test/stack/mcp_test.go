//go:build aws

package stack

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"
)

func TestTheFunctionsCallTheToolsOfAnMCPServer(t *testing.T) {
	t.Parallel()
	type place struct {
		City string `json:"city"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "travel", Version: "1"}, nil)
	echo := func(_ context.Context, _ *mcp.CallToolRequest, in place) (*mcp.CallToolResult, place, error) {
		return nil, in, nil
	}
	mcp.AddTool(server, &mcp.Tool{Name: "weather", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, echo)
	mcp.AddTool(server, &mcp.Tool{Name: "book"}, echo)
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(web.Close)
	s := deploy(t, nil)
	s.must(adminKey, "POST /register", fmt.Sprintf(`{"id":"travel","format":"mcp","endpoint":%q}`, web.URL))

	forecast := s.must(adminKey, "POST /route", `{"intent":"weather","payload":{"question":"Oslo"}}`)
	assert.Equal(t, "Oslo", forecast.Get("payload.city").Str)

	id := s.must(adminKey, "POST /tasks", `{"intent":"book","payload":{"city":"Rome"}}`).Get("task_id").Str
	s.workUntil(func() bool {
		return s.must(adminKey, "GET /tasks/"+id, "").Get("result.payload.city").Str == "Rome"
	})

	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call",
		"params":{"name":"weather","arguments":{"city":"Bern"}}}`
	response := s.startBehindGateway("bridge").send("POST /mcp/", call)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	assert.Equal(t, "Bern", gjson.GetBytes(body, "result.structuredContent.payload.city").Str, "%s", body)
}
