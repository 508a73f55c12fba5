// Package mcp lets MCP clients in at /mcp: each capability that the caller may see is a tool.
// It keeps no session, and no stream outlasts its request, so any instance can answer any request.
package mcp

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/slots"
	"github.com/agent-reach/agent-reach/shared/internal/inbound"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/streams"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const instructions = "Agent-Reach routes requests to AI agents. " +
	"Call a capability's own tool if one fits, else " + askTool + ". " +
	"Every call is a task: if it is still running, read it with " + taskTool + "; " +
	"if it asks a question, answer through " + askTool + " with its task_id."

var about = &mcp.Implementation{Name: "agent-reach", Title: "Agent-Reach", Version: protocol.Version}

// undeclared are the groups of methods that belong to capabilities that this server does not declare. The SDK would
// answer some of them all the same.
var undeclared = []string{"prompts", "resources", "completion", "logging"}

// Mount adds POST /mcp. Many clients add a slash, and few follow a redirect of a POST.
func Mount(api *httpapi.API) {
	schemas := slots.NewCache()
	handler := func(w http.ResponseWriter, r *http.Request, by auth.Principal) error {
		return caller{api: api, by: by, schemas: schemas}.serve(w, r)
	}
	api.Handle("POST /mcp", handler)
	api.Handle("POST /mcp/{$}", handler)
}

// caller serves the one request of one principal.
type caller struct {
	api     *httpapi.API
	by      auth.Principal
	schemas *slots.Cache
	// offer is the capability whose tool the request calls, if any, and lookupErr says why it could not be read.
	offer     *inbound.Capability
	lookupErr error
	// progress is nil unless the client asks for it.
	progress *progress
}

func (c caller) serve(w http.ResponseWriter, r *http.Request) error {
	body, err := httpapi.ReadBody(r, protocol.MaxEnvelopeBytes)
	if err != nil {
		return err
	}
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	// Each call of a batch could wait out a sync budget, and all would count once against a rate limit.
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) {
		return httpapi.Invalid("send one JSON-RPC message in a request, not a batch")
	}
	if gjson.GetBytes(body, "method").Str == "tools/call" {
		c.offer, c.lookupErr = c.capabilityOf(r.Context(), gjson.GetBytes(body, "params.name").Str)
	}
	c.progress = progressFor(r, body, c.api.SyncBudget)
	// The SDK's handler returns only after the tool has, also when the client hangs up.
	defer c.progress.close()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	r = r.Clone(ctx)
	r.Body = io.NopCloser(bytes.NewReader(body))
	// The SDK insists on both headers, though most answers are JSON and the body is read as that anyway.
	r.Header.Set("Accept", "application/json, text/event-stream")
	r.Header.Set("Content-Type", "application/json")
	answer := &response{ResponseWriter: w}
	mcp.NewStreamableHTTPHandler(c.server, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: c.progress == nil, StreamKeepAlive: streams.KeepAliveInterval,
		// An open API checks Host itself, and one with a key may be behind a proxy.
		DisableLocalhostProtection: true,
	}).ServeHTTP(answer, r)
	return answer.finish(body)
}

// server handles tools in a middleware, because registering them would read every agent on every request.
func (c caller) server(r *http.Request) *mcp.Server {
	server := mcp.NewServer(about, &mcp.ServerOptions{
		Instructions: instructions, Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	if c.offer != nil {
		checkHeadersOf(toolFor(*c.offer), server)
	}
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (_ mcp.Result, err error) {
			defer c.recoverPanic(ctx, &err)
			if group, _, _ := strings.Cut(method, "/"); slices.Contains(undeclared, group) {
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "this server has only tools"}
			}
			// Use the request's context: the SDK's is not cancelled when the caller disconnects.
			switch req := req.(type) {
			case *mcp.ListToolsRequest:
				return c.listTools(r.Context(), req.Params)
			case *mcp.CallToolRequest:
				if c.progress != nil {
					// A notification fails only if the client has gone, and then the request's context ends.
					c.progress.send = func(p *mcp.ProgressNotificationParams) { _ = req.Session.NotifyProgress(ctx, p) }
				}
				return c.callTool(r.Context(), req.Params)
			default:
				return next(ctx, method, req)
			}
		}
	})
	return server
}

// recoverPanic is needed because the SDK calls from a goroutine of its own, which the API does not guard.
func (c caller) recoverPanic(ctx context.Context, err *error) {
	if cause := recover(); cause != nil {
		failure := telemetry.Panicked(ctx, c.api.Log, cause, "route", "POST /mcp")
		*err = &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: failure.Message}
	}
}
