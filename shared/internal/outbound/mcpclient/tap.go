package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

const versionHeader = "Mcp-Protocol-Version"

// tap sits between the SDK's client and its connection, and sees every message before it is decoded. Decoding would
// round the numbers in schemas, drop unknown fields, and refuse a whole result for one unknown kind of content.
type tap struct {
	mcp.Connection
	options Options
	// cancelSent is closed once a cancel has gone out, or has failed to.
	cancelSent chan struct{}
	cancelOnce sync.Once

	mu sync.Mutex
	// asked is the last request, and answer what has come for it.
	asked  *jsonrpc.Request
	answer answer
	// version is what an initialize request has agreed on.
	version string
}

// answer is empty until the server has answered.
type answer struct {
	result json.RawMessage
	err    *ServerError
}

func newTap(o Options) *tap {
	return &tap{options: o, cancelSent: make(chan struct{})}
}

// Connect implements mcp.Transport.
func (t *tap) Connect(ctx context.Context) (_ mcp.Connection, err error) {
	transport := &mcp.StreamableClientTransport{
		Endpoint: t.options.Endpoint, HTTPClient: &http.Client{Transport: t},
		DisableStandaloneSSE: true, MaxRetries: maxResumptions, MaxEventSize: 2 * protocol.MaxEnvelopeBytes,
	}
	t.Connection, err = transport.Connect(ctx)
	return t, err
}

// RoundTrip states the agreed version, which the SDK cannot tell its connection through the tap.
func (t *tap) RoundTrip(req *http.Request) (*http.Response, error) {
	t.mu.Lock()
	version := t.version
	t.mu.Unlock()
	if version != "" {
		req = req.Clone(req.Context())
		req.Header.Set(versionHeader, version)
	}
	return t.options.Transport.RoundTrip(req)
}

// Write implements mcp.Connection.
func (t *tap) Write(ctx context.Context, message jsonrpc.Message) error {
	request, isRequest := message.(*jsonrpc.Request)
	switch {
	case isRequest && request.IsCall():
		t.mu.Lock()
		t.asked, t.answer = request, answer{}
		t.mu.Unlock()
	case isRequest && request.Method == "notifications/cancelled":
		defer t.cancelOnce.Do(func() { close(t.cancelSent) })
	}
	return t.Connection.Write(ctx, message)
}

// Read implements mcp.Connection.
func (t *tap) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := t.Connection.Read(ctx)
	switch message := message.(type) {
	case *jsonrpc.Response:
		t.keep(message)
	case *jsonrpc.Request:
		t.announce(message)
	}
	return message, err
}

func (t *tap) keep(response *jsonrpc.Response) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.asked == nil || t.asked.ID != response.ID {
		return
	}
	t.answer.result = response.Result
	if fault, ok := errors.AsType[*jsonrpc.Error](response.Error); ok {
		t.answer.err = &ServerError{Code: fault.Code, Message: fault.Message}
	}
	if t.asked.Method == "initialize" {
		t.version = gjson.GetBytes(response.Result, "protocolVersion").Str
	}
}

func (t *tap) announce(request *jsonrpc.Request) {
	switch {
	case t.options.Listener == nil:
	case request.Method == "notifications/progress":
		t.options.Listener.Progress(request.Params)
	case !request.IsCall():
		t.options.Listener.Alive()
	}
}

func (t *tap) lastAnswer() answer {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.answer
}

// outcome gives the server's answer to the last request, whatever the SDK has made of it, or else the SDK's error.
func (t *tap) outcome(sdkErr error) (json.RawMessage, error) {
	answer := t.lastAnswer()
	switch {
	case answer.err != nil:
		return nil, answer.err
	case answer.result != nil:
		return answer.result, nil
	case sdkErr == nil:
		return nil, errors.New("the answer has no result")
	}
	return nil, sdkErr
}
