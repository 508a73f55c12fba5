// Package mcpclient talks to an MCP server over Streamable HTTP through the official SDK. It adds what a router needs:
// results as the server wrote them, progress in order, and a cancel that has gone out by the time that Close returns.
package mcpclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agent-reach/agent-reach/shared/internal/core/toolcall"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// FarewellTimeout bounds each message that only tidies up: a cancel, and the end of a session. Both may follow a
	// call's deadline, and must leave the worker time to record the outcome.
	FarewellTimeout = time.Second
	// maxResumptions is how often in a row a stream whose events have ids is asked for again.
	maxResumptions = 2
	// maxListBytes bounds all pages of a list of tools together, and so ends a list whose cursors go in a circle.
	maxListBytes = protocol.MaxConfigBytes
)

// ErrListTooLong says that the list of tools has passed its limit.
var ErrListTooLong = fmt.Errorf("the list of tools is over the limit of %d bytes", maxListBytes)

// ServerError is a JSON-RPC error with which the server answered.
type ServerError struct {
	Code    int64
	Message string
}

func (e *ServerError) Error() string { return fmt.Sprintf("MCP error %d: %s", e.Code, e.Message) }

// Options say how to reach a server.
type Options struct {
	Endpoint string
	// Transport makes every request.
	Transport http.RoundTripper
	// Version is the version of the protocol to try first. Empty means the newest.
	Version string
	// Listener is nil unless progress is wanted.
	Listener Listener
}

// Listener hears what a server sends during a call. Its methods are called one at a time, and not after Close.
type Listener interface {
	// Progress takes the parameters of a progress notification.
	Progress(params json.RawMessage)
	// Alive is called for any other notification, such as a log line.
	Alive()
}

// Session is an open session. It makes one request at a time.
type Session struct {
	sdk *mcp.ClientSession
	tap *tap
}

// Open makes the handshake. The client declares no capability, so a server knows that there is nobody to ask for
// elicitation, sampling or roots.
func Open(ctx context.Context, o Options) (*Session, error) {
	t := newTap(o)
	about := &mcp.Implementation{Name: "agent-reach", Title: "Agent-Reach", Version: protocol.Version}
	client := mcp.NewClient(about, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
	client.AddReceivingMiddleware(refuseRequests)
	sdk, err := client.Connect(ctx, t, &mcp.ClientSessionOptions{ProtocolVersion: o.Version})
	if err != nil {
		if answer := t.lastAnswer(); answer.err != nil {
			return nil, answer.err
		}
		return nil, err
	}
	return &Session{sdk: sdk, tap: t}, nil
}

// refuseRequests tells a server that asks all the same that there is no such method. The SDK's own refusal says
// "invalid params", which servers pass on as their answer, and which would then blame the sender's arguments.
func refuseRequests(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		if method == "ping" || strings.HasPrefix(method, "notifications/") {
			return next(ctx, method, req)
		}
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "the router does not offer " + method}
	}
}

// Version is the version of the protocol that was agreed on.
func (s *Session) Version() string { return s.sdk.InitializeResult().ProtocolVersion }

// About gives the server's name, and what it says of itself. Either may be empty.
func (s *Session) About() (name, description string) {
	hello := s.sdk.InitializeResult()
	info := cmp.Or(hello.ServerInfo, &mcp.Implementation{})
	return info.Name, cmp.Or(info.Description, hello.Instructions, info.Title, info.Name)
}

// Tools reads every page of the server's tools.
func (s *Session) Tools(ctx context.Context) ([]toolcall.Tool, error) {
	var tools []toolcall.Tool
	var cursor string
	for size := 0; size <= maxListBytes; {
		_, err := s.sdk.ListTools(ctx, &mcp.ListToolsParams{Cursor: cursor})
		result, err := s.tap.outcome(err)
		if err != nil {
			return nil, err
		}
		var page struct {
			Tools      []toolcall.Tool
			NextCursor string
		}
		if err := json.Unmarshal(result, &page); err != nil {
			return nil, fmt.Errorf("reading the list of tools: %w", err)
		}
		tools = append(tools, page.Tools...)
		if page.NextCursor == "" {
			return tools, nil
		}
		cursor, size = page.NextCursor, size+len(result)
	}
	return nil, ErrListTooLong
}

// Call calls a tool, and gives its result as the server wrote it.
func (s *Session) Call(ctx context.Context, tool string, arguments json.RawMessage) (json.RawMessage, error) {
	params := &mcp.CallToolParams{Name: tool, Arguments: arguments}
	if s.tap.options.Listener != nil {
		params.SetProgressToken("call") // A session has only one call.
	}
	_, err := s.sdk.CallTool(ctx, params)
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		// The SDK cancels in a goroutine, which Close would cut short and Lambda would freeze.
		select {
		case <-s.tap.cancelSent:
		case <-time.After(FarewellTimeout):
		}
	}
	return s.tap.outcome(err)
}

// Close ends the session, also at the server.
func (s *Session) Close() {
	_ = s.sdk.Close() // A server that missed this lets the session expire.
}
