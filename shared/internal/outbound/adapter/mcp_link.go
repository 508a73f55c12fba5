package adapter

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/mcpclient"
)

// mcpLink makes the HTTP requests of one MCP session as the router makes any other: guarded, signed and bounded.
// It keeps what went wrong, which the SDK would give only as text.
type mcpLink struct {
	sender *httpSender
	call   delivery.Call

	mu sync.Mutex
	// endpoint is the agent's, with or without its final slash as the server wants it.
	endpoint string
	// once says that the tool is not idempotent, and mayHaveActed that it may have been run.
	once, mayHaveActed bool
	// last is how the last JSON-RPC request has fared.
	last mcpExchange
}

// mcpExchange is what is known of one JSON-RPC request.
type mcpExchange struct {
	failure *delivery.Failure
	// refused is the response, if its status was not 2xx.
	refused response
	// streamed says that the answer is a stream of events.
	streamed bool
}

func newMCPLink(sender *httpSender, call delivery.Call) *mcpLink {
	return &mcpLink{sender: sender, call: call, endpoint: call.Agent.Endpoint}
}

func (l *mcpLink) callsOnce(once bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.once = once
}

func (l *mcpLink) refusal() response {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last.refused
}

// RoundTrip implements http.RoundTripper.
func (l *mcpLink) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		defer req.Body.Close()
		body, _ = io.ReadAll(req.Body) // The SDK's bodies are in memory.
	}
	method := gjson.GetBytes(body, "method").Str
	switch {
	case req.Method == http.MethodDelete, method == "notifications/cancelled":
		return l.sendFarewell(req, body)
	case method == "":
		return l.sendWithinCall(req, body)
	}
	mayHaveActedBefore, err := l.begin(method)
	if err != nil {
		return nil, err
	}
	resp, err := l.send(req, body)
	var outcome mcpExchange
	if err == nil {
		outcome, err = l.receive(req, resp)
	}
	if err != nil {
		outcome.failure = asFailure(err, l.call)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last = outcome
	if outcome.failure != nil && outcome.failure.Untouched {
		l.mayHaveActed = mayHaveActedBefore
	}
	if err != nil {
		return nil, err
	}
	return resp, nil
}

// begin notes the start of a request. After a request that found the server away or busy it fails, since the SDK would
// take that for an older server and go on with another handshake.
func (l *mcpLink) begin(method string) (mayHaveActedBefore bool, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if failure := l.last.failure; failure != nil && failure.Untouched {
		return l.mayHaveActed, failure
	}
	mayHaveActedBefore = l.mayHaveActed
	l.mayHaveActed = mayHaveActedBefore || method == "tools/call"
	l.last = mcpExchange{}
	return mayHaveActedBefore, nil
}

// sendFarewell sends a message whose answer does not matter, and does not wait long for it.
func (l *mcpLink) sendFarewell(req *http.Request, body []byte) (*http.Response, error) {
	ctx, cancel := context.WithTimeout(req.Context(), mcpclient.FarewellTimeout)
	defer cancel()
	resp, err := l.send(req.WithContext(ctx), body)
	if err != nil {
		return nil, err
	}
	_, _ = readResponse(ctx, resp, true) // This frees the connection.
	resp.Body.Close()
	resp.Body = http.NoBody
	return resp, nil
}

// sendWithinCall sends the answer to a request of the server's, or resumes a stream. If that fails, the stream ends
// without its result, and that is the failure.
func (l *mcpLink) sendWithinCall(req *http.Request, body []byte) (*http.Response, error) {
	resp, err := l.send(req, body)
	if err == nil {
		_, err = l.receive(req, resp)
	}
	if err != nil {
		return nil, err
	}
	return resp, nil
}

// send follows one redirect, if that only adds or removes the final slash, as Starlette's do.
func (l *mcpLink) send(req *http.Request, body []byte) (*http.Response, error) {
	l.mu.Lock()
	endpoint := l.endpoint
	l.mu.Unlock()
	resp, err := l.sendTo(endpoint, req, body)
	if err != nil {
		return nil, err
	}
	moved, ok := slashRedirect(endpoint, resp)
	if !ok {
		return resp, nil
	}
	resp.Body.Close()
	l.mu.Lock()
	l.endpoint = moved
	l.mu.Unlock()
	return l.sendTo(moved, req, body)
}

func (l *mcpLink) sendTo(endpoint string, req *http.Request, body []byte) (*http.Response, error) {
	call := l.call
	if gjson.GetBytes(body, "method").Str == "tools/call" {
		l.mu.Lock()
		call.Agent.Idempotent = new(!l.once)
		l.mu.Unlock()
	} else {
		// Only the tool call has the message's webhook-id, or a server that deduplicates would drop it.
		call.Envelope.MsgID, call.Agent.Idempotent = task.RandomID("m_"), nil
	}
	r := request{method: req.Method, url: endpoint, body: body}
	header, err := callHeader(call, r)
	if err != nil {
		return nil, err
	}
	maps.Copy(header, req.Header)
	if call.Stream != nil {
		askForStream(header)
	}
	return sendWatched(req.Context(), l.sender.roundTripOf(call, r, header))
}

// slashRedirect takes only the slash from the redirect, and never its host or scheme. Behind a proxy those are often
// wrong, and the agent's headers must go nowhere else.
func slashRedirect(endpoint string, resp *http.Response) (moved string, ok bool) {
	if resp.StatusCode != http.StatusTemporaryRedirect && resp.StatusCode != http.StatusPermanentRedirect {
		return "", false
	}
	to, err := resp.Location()
	from, _ := url.Parse(endpoint) // It has been checked.
	if err != nil || to.Path == from.Path || strings.TrimSuffix(to.Path, "/") != strings.TrimSuffix(from.Path, "/") {
		return "", false
	}
	from.Path, from.RawPath = to.Path, to.RawPath
	return from.String(), true
}
