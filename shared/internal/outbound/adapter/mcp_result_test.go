package adapter

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestAToolsResultBecomesAPayload(t *testing.T) {
	const image = `{"type":"image","mimeType":"image/png","data":"AQI="}`
	const imageFile = `{"name":"image-1","media_type":"image/png","data":"AQI="}`
	for name, c := range map[string]struct{ result, payload string }{
		"nothing": {`{"content":[]}`, `{}`},
		"texts":   {`{"content":[{"type":"text","text":"a<"},{"type":"text","text":"b"}]}`, `{"answer":"a<\nb"}`},
		"structured content": {
			`{"content":[{"type":"text","text":"ok"}],"structuredContent":{"id":12345678901234567890123,"n":1.10}}`,
			`{"id":12345678901234567890123,"n":1.10,"answer":"ok"}`},
		"an answer of its own": {
			`{"content":[{"type":"text","text":"{}"}],"structuredContent":{"answer":42}}`, `{"answer":42}`},
		"a list": {`{"structuredContent":[1,2]}`, `{"result":[1,2]}`},
		"files of its own": {
			`{"content":[` + image + `],"structuredContent":{"files":3}}`,
			`{"result":{"files":3},"files":[` + imageFile + `]}`},
		"files": {
			`{"content":[` + image + `,{"type":"resource_link","uri":"https://example.com/1","name":"a.pdf"},` +
				`{"type":"resource","resource":{"uri":"file:///b.txt","text":"hi"}},` +
				`{"type":"resource","resource":{"uri":"file:///c.bin","mimeType":"x/y","blob":""}}]}`,
			`{"files":[` + imageFile + `,{"name":"a.pdf","url":"https://example.com/1"},` +
				`{"name":"b.txt","media_type":"text/plain","data":"aGk="},` +
				`{"name":"c.bin","media_type":"x/y","data":""}]}`},
		"an unknown kind": {`{"content":[{"type":"video"},{"type":"text","text":"a"}],"more":1}`, `{"answer":"a"}`},
	} {
		for _, asEvent := range []bool{false, true} {
			reply := mustReply(t, New(options()), intercept(t, "tools/call", answerRPC(`"result":`+c.result, asEvent)))
			assert.Equal(t, c.payload, string(reply.Envelope.Payload), name)
			assert.Equal(t, c.result, string(reply.Envelope.RawPayload), name)
		}
	}
}

func TestAToolsOwnErrorIsAnErrorEnvelope(t *testing.T) {
	const result = `{"isError":true,"content":[{"type":"text","text":"no such order"}]}`
	reply := mustReply(t, New(options()), intercept(t, "tools/call", answerRPC(`"result":`+result, false)))
	assert.Equal(t, protocol.TypeError, reply.Envelope.MsgType)
	assert.Equal(t, protocol.Errorf(protocol.CodeExecutionFailed, "no such order"), reply.Envelope.Failure())
	assert.Equal(t, result, string(reply.Envelope.RawPayload))
}

func TestOnlyAFailureAfterTheToolCallMayHaveActed(t *testing.T) {
	drop := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	dropInStream := func(w http.ResponseWriter, r *http.Request) {
		respond(200, ": wait\n\n", "Content-Type", asEvents)(w, r)
		_ = http.NewResponseController(w).Flush()
		drop(w, r)
	}
	large := `"result":{"content":[{"type":"text","text":"` + strings.Repeat("a", 3<<20) + `"}]}`
	justOver := `"result":{"content":[],"more":"` + strings.Repeat("a", protocol.MaxEnvelopeBytes) + `"}`
	away := verdict{code: protocol.CodeAgentUnavailable, retryable: true}
	busy := verdict{code: protocol.CodeAgentUnavailable, retryable: true, untouched: true}
	invalid := verdict{code: protocol.CodeInvalidResponse}
	for name, c := range map[string]struct {
		method  string
		handler http.HandlerFunc
		want    verdict
		message string
	}{
		"a dropped handshake": {"initialize", drop,
			verdict{code: protocol.CodeAgentUnreachable, retryable: true, untouched: true}, "handshake"},
		"a 502 in the handshake": {"notifications/initialized", respond(502, ""), busy, "HTTP 502"},
		"a busy server":          {"server/discover", respond(429, ""), busy, "HTTP 429"},
		"a wrong key": {"initialize", respond(401, `{"error":"bad key"}`),
			verdict{code: protocol.CodeExecutionFailed, untouched: true}, "HTTP 401: bad key"},
		"the older transport": {"initialize", respond(405, ""),
			verdict{code: protocol.CodeExecutionFailed, untouched: true}, "often ends in /mcp"},
		"no MCP server": {"initialize", respond(200, `{"hello":1}`, "Content-Type", "application/json"),
			verdict{code: protocol.CodeInvalidResponse, untouched: true}, "not that of an MCP server"},
		"a lost session":         {"tools/call", respond(404, ""), busy, "restarted"},
		"a lost session, by 400": {"tools/call", respond(400, "No valid session ID"), busy, "restarted"},
		"a 503":                  {"tools/call", respond(503, ""), busy, "HTTP 503"},
		"a 502":                  {"tools/call", respond(502, ""), away, "HTTP 502"},
		"a dropped call":         {"tools/call", drop, brokenCall, "connection broke"},
		"a dropped stream":       {"tools/call", dropInStream, brokenCall, "middle of the agent's stream"},
		"no result":              {"tools/call", respond(200, "", "Content-Type", asEvents), brokenCall, "ended"},
		"large JSON":             {"tools/call", answerRPC(large, false), invalid, "1 MiB"},
		"a large event":          {"tools/call", answerRPC(large, true), invalid, "1 MiB"},
		"an event just too long": {"tools/call", answerRPC(justOver, true), invalid, "1 MiB"},
		"bad arguments": {"tools/call", answerRPC(`"error":{"code":-32602,"message":"n is odd"}`, true),
			verdict{code: protocol.CodeInvalidParams, fromAgent: true}, "n is odd"},
		"bad arguments, by 400": {"tools/call", respond(400, `{"error":{"code":-32602,"message":"n is odd"}}`),
			verdict{code: protocol.CodeInvalidParams, fromAgent: true}, "n is odd"},
		"a crash": {"tools/call", answerRPC(`"error":{"code":-32603,"message":"oops"}`, false),
			verdict{code: protocol.CodeExecutionFailed}, "MCP error -32603: oops"},
	} {
		t.Run(name, func(t *testing.T) {
			failure := mustFail(t.Context(), t, New(options()), intercept(t, c.method, c.handler))
			assert.Equal(t, c.want, verdictOf(failure))
			assert.Contains(t, failure.Err.Message, c.message)
		})
	}

	gone := httptest.NewServer(nil)
	gone.Close()
	failure := mustFail(t.Context(), t, New(options()), toolWork(gone.URL+"?key=a-secret"))
	assert.Equal(t, verdict{code: protocol.CodeAgentUnreachable, retryable: true, untouched: true}, verdictOf(failure))
	assert.NotContains(t, failure.Err.Message, "a-secret")
}

func TestAnMCPStreamThatTheServerClosesIsResumed(t *testing.T) {
	resumed := make(chan struct{})
	server := toolServer(anyArguments, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		req.Extra.CloseSSEStream(mcp.CloseSSEStreamArgs{RetryAfter: 1e6})
		<-resumed
		return textResult("at last"), nil
	})
	handler := overHTTP(server, mcp.StreamableHTTPOptions{EventStore: mcp.NewMemoryEventStore(nil)})
	call := toolWork(serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			close(resumed)
		}
		handler.ServeHTTP(w, r)
	}))
	assert.Equal(t, `{"answer":"at last"}`, string(mustReply(t, New(options()), call).Envelope.Payload))
}

func TestAnMCPStreamThatCannotBeResumedMayHaveActed(t *testing.T) {
	server := overHTTP(toolServer(anyArguments, echoTool), mcp.StreamableHTTPOptions{})
	call := toolWork(serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodGet:
			w.WriteHeader(http.StatusNotFound)
		case strings.Contains(string(peekBody(r)), "tools/call"):
			w.Header().Set("Content-Type", asEvents)
			_, _ = io.WriteString(w, "id: 1\nretry: 1\ndata:\n\n")
		default:
			server.ServeHTTP(w, r)
		}
	}))
	assert.Equal(t, brokenCall, verdictOf(mustFail(t.Context(), t, New(options()), call)))
}

func TestAListOfToolsThatNeverEndsIsRefused(t *testing.T) {
	page := `"result":{"nextCursor":"again","tools":[{"name":"a","description":"` + strings.Repeat(
		"a",
		900<<10,
	) + `"}]}`
	_, err := New(options()).Describe(t.Context(), intercept(t, "tools/list", answerRPC(page, false)).Agent)
	require.ErrorContains(t, err, "the list of tools is over the limit")
}
