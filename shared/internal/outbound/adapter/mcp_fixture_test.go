package adapter

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const anyArguments = `{"type":"object"}`

// toolServer is a server of the official SDK with one tool, which is called "run".
func toolServer(schema string, tool mcp.ToolHandler, versions ...string) *mcp.Server {
	options := &mcp.ServerOptions{SupportedProtocolVersions: versions}
	server := mcp.NewServer(&mcp.Implementation{Name: "Test Tools", Version: "1"}, options)
	server.AddTool(&mcp.Tool{Name: "run", InputSchema: json.RawMessage(schema)}, tool)
	return server
}

func overHTTP(server *mcp.Server, options mcp.StreamableHTTPOptions) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &options)
}

func echoTool(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	return textResult(string(req.Params.Arguments)), nil
}

func textResult(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

// toolWork is a call of the tool "run", by an agent whose registration knows its schema.
func toolWork(endpoint string) delivery.Call {
	call := work(protocol.FormatMCP, endpoint)
	call.Agent.Capabilities = []string{"run"}
	call.Agent.Schemas = map[string]json.RawMessage{"run": []byte(anyArguments)}
	return call
}

// peekBody reads a request's body and leaves it for the next reader.
func peekBody(r *http.Request) []byte {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body
}

// intercept gives the requests for one JSON-RPC method to a handler, and the rest to a server with sessions.
func intercept(t *testing.T, method string, handler http.HandlerFunc) delivery.Call {
	server := overHTTP(toolServer(anyArguments, echoTool, "2025-11-25"), mcp.StreamableHTTPOptions{})
	return toolWork(serve(t, func(w http.ResponseWriter, r *http.Request) {
		if gjson.GetBytes(peekBody(r), "method").Str == method {
			handler(w, r)
		} else {
			server.ServeHTTP(w, r)
		}
	}))
}

// answerRPC answers with a member, such as "result":{}, under the request's id: as JSON, or as an event.
func answerRPC(member string, asEvent bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		message := fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,%s}`, gjson.GetBytes(peekBody(r), "id").Raw, member)
		if asEvent {
			respond(200, "data: "+message+"\n\n", "Content-Type", asEvents)(w, r)
		} else {
			respond(200, message, "Content-Type", "application/json")(w, r)
		}
	}
}

// requestLog keeps the requests that reach a server.
type requestLog struct {
	mu       sync.Mutex
	requests []loggedRequest
}

type loggedRequest struct {
	// name is the JSON-RPC method, or else the HTTP one.
	name   string
	header http.Header
	body   []byte
}

func (l *requestLog) around(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request := loggedRequest{name: r.Method, header: r.Header.Clone(), body: peekBody(r)}
		if method := gjson.GetBytes(request.body, "method"); method.Exists() {
			request.name = method.Str
		}
		l.mu.Lock()
		l.requests = append(l.requests, request)
		l.mu.Unlock()
		next.ServeHTTP(w, r)
	}
}

func (l *requestLog) all() []loggedRequest {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.requests)
}

func (l *requestLog) names() (names []string) {
	for _, request := range l.all() {
		names = append(names, request.name)
	}
	return names
}
