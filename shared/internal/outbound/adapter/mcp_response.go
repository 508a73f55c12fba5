package adapter

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/mcpclient"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// These JSON-RPC errors say that the request was at fault, and not the server.
const (
	mcpInvalidParams     = -32602
	mcpMissingCapability = -32021
	mcpURLElicitation    = -32042
)

// receive bounds a response's body for the SDK, and says how the request has fared so far. A refusal is no error here,
// because the SDK acts on some: it falls back to an older handshake, or adds headers that the tool wants.
func (l *mcpLink) receive(req *http.Request, resp *http.Response) (mcpExchange, error) {
	if l.call.Stream != nil {
		inflate(resp)
	}
	decodeCharset(resp)
	if resp.StatusCode/100 == 2 && isEventStream(resp.Header) {
		opened := &openResponse{ctx: req.Context()}
		resp.Body = &watchedEvents{ReadCloser: resp.Body, broke: func(err error) { l.fail(opened.readFailure(err)) }}
		return mcpExchange{streamed: true}, nil
	}
	got, err := readResponse(req.Context(), resp, false)
	resp.Body.Close()
	resp.Body = io.NopCloser(bytes.NewReader(got.body))
	switch {
	case err != nil:
		return mcpExchange{}, err
	case got.status/100 == 2:
		return mcpExchange{}, got.rejectHTML()
	case got.status/100 == 3:
		return mcpExchange{}, got.refusal() // The SDK must not see it, or it would follow it.
	case hasLostSession(req, got):
		failure := untouched(protocol.CodeAgentUnavailable, "the MCP server lost the session that it had just opened; "+
			"it has restarted, or its replicas do not share sessions")
		return mcpExchange{failure: failure}, nil
	}
	return mcpExchange{failure: asFailure(got.refusal(), l.call), refused: got}, nil
}

// hasLostSession knows the 404 of the specification, and the 400 of servers that follow the TypeScript SDK's example.
func hasLostSession(req *http.Request, got response) bool {
	blamesSession := got.status == http.StatusBadRequest && bytes.Contains(bytes.ToLower(got.body), []byte("session"))
	return req.Header.Get("Mcp-Session-Id") != "" && (got.status == http.StatusNotFound || blamesSession)
}

func (l *mcpLink) fail(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.last.streamed && l.last.failure == nil {
		l.last.failure = asFailure(err, l.call)
	}
}

// explain gives the failure behind an error of the session.
func (l *mcpLink) explain(ctx context.Context, err error) *delivery.Failure {
	l.mu.Lock()
	defer l.mu.Unlock()
	var failure *delivery.Failure
	reported, isReported := errors.AsType[*mcpclient.ServerError](err)
	fault := gjson.GetBytes(l.last.refused.body, "error")
	switch {
	case isReported:
		failure = failureOfServerError(reported)
	case l.last.refused.status == http.StatusBadRequest && fault.Get("code").Type == gjson.Number:
		// The newest version of the protocol gives some errors this status.
		reported = &mcpclient.ServerError{Code: fault.Get("code").Int(), Message: fault.Get("message").Str}
		failure = failureOfServerError(reported)
	case errors.Is(err, mcpclient.ErrListTooLong):
		failure = failed(protocol.CodeInvalidResponse, "%v", err)
	case ctx.Err() != nil:
		failure = interrupted(ctx, false)
	case l.last.failure != nil:
		failure = l.last.failure
	case l.last.streamed:
		failure = asFailure(endedEarly("a result that can be read"), l.call)
	default:
		// The SDK's error is not quoted, because it may hold the URL, which may hold a secret.
		failure = failed(protocol.CodeInvalidResponse, "the answer is not that of an MCP server over Streamable HTTP")
	}
	return &delivery.Failure{
		Err: new(*failure.Err), FromAgent: failure.FromAgent, Ours: failure.Ours, Untouched: !l.mayHaveActed,
	}
}

func failureOfServerError(reported *mcpclient.ServerError) *delivery.Failure {
	failure := failed(protocol.CodeExecutionFailed, "the agent answered %v", reported)
	switch reported.Code {
	case mcpInvalidParams:
		failure.Err.Code, failure.FromAgent = protocol.CodeInvalidParams, true
	case mcpMissingCapability, mcpURLElicitation:
		failure.Err.Message += "; " + noInputForTools
		failure.FromAgent = true
	}
	return failure
}

// watchedEvents reports why a stream of events broke, and breaks it at a line that is too long for a reply.
type watchedEvents struct {
	io.ReadCloser
	broke     func(error)
	lineBytes int
}

func (w *watchedEvents) Read(p []byte) (int, error) {
	n, err := w.ReadCloser.Read(p)
	w.lineBytes += n
	if end := bytes.LastIndexByte(p[:n], '\n'); end >= 0 {
		w.lineBytes = n - end
	}
	if w.lineBytes > maxEventBytes {
		n, err = 0, bufio.ErrTooLong
	}
	if err != nil && !errors.Is(err, io.EOF) {
		w.broke(err)
	}
	return n, err
}
