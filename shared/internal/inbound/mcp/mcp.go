// Package mcp lets MCP clients in at /mcp: each capability that the caller may see is a tool.
// It keeps no session and opens no stream, so any instance can answer any request.
package mcp

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const instructions = "Agent-Reach routes requests to AI agents. Call a capability's own tool if one fits, else " + askTool + ". " +
	"Every call is a task: if it is still running, read it with " + taskTool + "; if it asks a question, answer through " + askTool + " with its task_id."

// Mount adds POST /mcp.
func Mount(api *httpapi.API) {
	api.Handle("POST /mcp", func(w http.ResponseWriter, r *http.Request, by auth.Principal) error {
		body, err := httpapi.ReadBody(r, protocol.MaxEnvelopeBytes)
		if err != nil {
			return err
		}
		body = bytes.TrimPrefix(body, []byte("\uFEFF"))
		// Each call of a batch could wait out a sync budget, and all would count once against a rate limit.
		if bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) {
			return protocol.Errorf(protocol.CodeInvalidParams, "send one JSON-RPC message in a request, not a batch")
		}
		r = r.Clone(r.Context())
		r.Body = io.NopCloser(bytes.NewReader(body))
		// The SDK insists on both, though the answer is always JSON and the body is read as that anyway.
		r.Header.Set("Accept", "application/json, text/event-stream")
		r.Header.Set("Content-Type", "application/json")
		c, answer := caller{api: api, by: by}, &response{ResponseWriter: w}
		mcp.NewStreamableHTTPHandler(c.server, &mcp.StreamableHTTPOptions{
			Stateless: true, JSONResponse: true,
			// The API checks Host itself where it has no key, and with one it may stand behind a proxy.
			DisableLocalhostProtection: true,
		}).ServeHTTP(answer, r)
		return answer.finish(body)
	})
}

// caller serves the one request of one principal.
type caller struct {
	api *httpapi.API
	by  auth.Principal
}

// server answers for tools in a middleware: to register them would read every agent on every request.
func (c caller) server(r *http.Request) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "agent-reach", Title: "Agent-Reach", Version: protocol.Version}, &mcp.ServerOptions{
		Instructions: instructions, Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (_ mcp.Result, err error) {
			defer c.recoverPanic(ctx, &err)
			// The SDK's context outlives a caller who has gone; the request's does not.
			switch req := req.(type) {
			case *mcp.ListToolsRequest:
				return c.listTools(r.Context(), req.Params)
			case *mcp.CallToolRequest:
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
