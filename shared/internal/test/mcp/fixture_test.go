package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	noArguments  = `{"type":"object"}`
	textArgument = `{"type":"object","required":["query"],"additionalProperties":false,` +
		`"properties":{"query":{"type":"string"}}}`
	orderArgument = `{"type":"object","required":["order"],"properties":{"order":{"type":"integer"}}}`
	oddName       = "print\tlabel"
)

// shop is a server of the official Go SDK, with sessions. Its tools answer with their name and their arguments.
type shop struct {
	url string
	// down makes it answer 503. breaks is how many tool calls it will still carry out, and then answer with 502.
	down   atomic.Bool
	breaks atomic.Int32
	// called has the name of each tool that ran, and cancelled that of each that was stopped.
	called, cancelled chan string
}

func startShop(t *testing.T) *shop {
	s := &shop{called: make(chan string, 100), cancelled: make(chan string, 100)}
	server := mcp.NewServer(&mcp.Implementation{Name: "The Shop", Version: "1"},
		&mcp.ServerOptions{PageSize: 2, Instructions: "Runs the shop."})
	add := func(name, description, schema string, readOnly bool) {
		server.AddTool(&mcp.Tool{
			Name: name, Description: description, InputSchema: json.RawMessage(schema),
			Annotations: &mcp.ToolAnnotations{ReadOnlyHint: readOnly},
		}, s.run)
	}
	add("search_catalog", "Search the catalog for products", textArgument, true)
	add("weather", "Tell the weather forecast for a city", textArgument, true)
	add("track", "Track an order", orderArgument, true)
	add("refund", "Refund an order", orderArgument, false)
	add("count_stock", "Count the stock", noArguments, false)
	add(oddName, "", noArguments, false)
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	web := httptest.NewServer(s.withFaults(handler))
	t.Cleanup(web.Close)
	s.url = web.URL + "/mcp"
	return s
}

func (s *shop) withFaults(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if s.down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if gjson.GetBytes(body, "method").Str == "tools/call" && s.breaks.Add(-1) >= 0 {
			next.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		next.ServeHTTP(w, r)
	}
}

// run answers at once, but for count_stock, which reports progress and then waits to be cancelled.
func (s *shop) run(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	name := req.Params.Name
	s.called <- name
	if name == "count_stock" {
		_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
			ProgressToken: req.Params.GetProgressToken(), Progress: 1, Total: 9, Message: "aisle 1",
		})
		<-ctx.Done()
		s.cancelled <- name
		return nil, ctx.Err()
	}
	text := name + " " + string(req.Params.Arguments)
	unknownOrder := gjson.GetBytes(req.Params.Arguments, "order").Raw == "404"
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: unknownOrder}, nil
}

// startWithShop starts a router, and registers a shop with what the registration adds.
func startWithShop(t *testing.T, registration protocol.Registration) (*inboundtest.Router, *shop) {
	s := startShop(t)
	r := inboundtest.Start(t, serve.Options{})
	registration.ID, registration.Format, registration.Endpoint = "shop", protocol.FormatMCP, s.url
	_, err := r.Admin.Register(t.Context(), registration)
	require.NoError(t, err)
	return r, s
}

// route gives the answer to a request, or its error's code and message.
func route(t *testing.T, r *inboundtest.Router, key, request string) string {
	t.Helper()
	payload := r.Do(t, key, "POST /route", request).Get("payload")
	if code := payload.Get("error_code"); code.Exists() {
		return code.Str + ": " + payload.Get("error_message").Str
	}
	return payload.Get("answer").Str
}

// cancelAtProgress calls a tool as a stream, and cancels its task when it reports that it has reached aisle 1 of 9.
func cancelAtProgress(t *testing.T, r *inboundtest.Router, tool string) {
	var id, report string
	for event, err := range r.Admin.Stream(t.Context(), protocol.Envelope{Intent: tool, Payload: []byte(`{}`)}) {
		require.NoError(t, err)
		id, report = cmp.Or(id, event.Task.TaskID), string(event.Status.Payload)
		if strings.Contains(report, "aisle") {
			break
		}
	}
	assert.JSONEq(t, `{"status":"running","message":"aisle 1","progress":1,"total":9}`, report)
	_, err := r.Admin.Cancel(t.Context(), id)
	require.NoError(t, err)
}
