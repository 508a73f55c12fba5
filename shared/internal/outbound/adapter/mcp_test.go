package adapter

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestMCPServersOfEveryVersionAndKindAnswer(t *testing.T) {
	for _, version := range mcp.SupportedProtocolVersions() {
		for _, kind := range []mcp.StreamableHTTPOptions{
			{}, {JSONResponse: true}, {Stateless: true}, {Stateless: true, JSONResponse: true},
		} {
			if version >= "2026-07-28" && !kind.Stateless {
				continue // That version has no sessions.
			}
			t.Run(
				fmt.Sprintf("%s stateless=%t json=%t", version, kind.Stateless, kind.JSONResponse),
				func(t *testing.T) {
					var log requestLog
					server := toolServer(anyArguments, echoTool, version)
					call := toolWork(serve(t, log.around(overHTTP(server, kind))))
					call.Envelope.Payload = []byte(`{"n":12345678901234567890123}`)
					reply := mustReply(t, New(options()), call)
					assert.JSONEq(t, `{"answer":"{\"n\":12345678901234567890123}"}`, string(reply.Envelope.Payload))
					assert.True(t, reply.Opaque)
					toolCall := log.all()[slices.Index(log.names(), "tools/call")]
					assert.Equal(t, version, toolCall.header.Get("Mcp-Protocol-Version"))
					assert.Equal(
						t,
						!kind.Stateless,
						slices.Contains(log.names(), http.MethodDelete),
						"a session is ended",
					)
				},
			)
		}
	}
}

func TestAnMCPServerMayRestartAsAnotherVersion(t *testing.T) {
	var log requestLog
	var server atomic.Pointer[http.Handler]
	set, call := New(options()), toolWork(serve(t, func(w http.ResponseWriter, r *http.Request) {
		log.around(*server.Load())(w, r)
	}))
	restart := func(version string, kind mcp.StreamableHTTPOptions) {
		server.Store(new(overHTTP(toolServer(anyArguments, echoTool, version), kind)))
	}
	restart("2025-06-18", mcp.StreamableHTTPOptions{})
	mustReply(t, set, call)
	before := len(log.names())
	restart("2025-06-18", mcp.StreamableHTTPOptions{})
	mustReply(t, set, call)
	assert.Equal(t, []string{"initialize", "notifications/initialized", "tools/call", "DELETE"}, log.names()[before:],
		"an older server is not asked for the newest version again")

	restart("2026-07-28", mcp.StreamableHTTPOptions{Stateless: true})
	mustReply(t, set, call)
}

func TestEachMCPRequestHasTheAgentsHeadersAndASignature(t *testing.T) {
	const secret = "whsec_c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0"
	var log requestLog
	call := toolWork(serve(t, log.around(overHTTP(toolServer(anyArguments, echoTool), mcp.StreamableHTTPOptions{}))))
	call.Agent.Headers = map[string]string{"Authorization": "Bearer agent-key", "Accept": "text/plain"}
	call.Secrets, call.TraceParent, call.Conversation.ID = []string{secret}, "00-trace", "conversation"
	mustReply(t, New(options()), call)

	verifier, err := webhooks.NewWebhook(secret)
	require.NoError(t, err)
	require.Contains(t, log.names(), "DELETE")
	for _, request := range log.all() {
		assert.NoError(t, verifier.Verify(request.body, request.header), request.name)
		assert.Equal(t, "Bearer agent-key", request.header.Get("Authorization"), request.name)
		assert.Equal(t, "00-trace", request.header.Get("Traceparent"), request.name)
		assert.Equal(t, "conversation", request.header.Get("X-Conversation-Id"), request.name)
		isToolCall := request.name == "tools/call"
		assert.Equal(t, isToolCall, request.header.Get("Webhook-Id") == webhookID(call.Envelope), request.name)
		assert.Equal(t, isToolCall, request.header.Get("Connection") == "close", request.name)
	}
}

func TestAnMCPServerAtAForbiddenAddressIsNotCalled(t *testing.T) {
	var log requestLog
	call := toolWork(serve(t, log.around(http.NotFoundHandler())))
	withoutLoopback := New(Options{})
	assert.Equal(t, protocol.CodeEndpointForbidden, mustFail(t.Context(), t, withoutLoopback, call).Err.Code)
	_, err := withoutLoopback.Describe(t.Context(), call.Agent)
	assert.Equal(t, protocol.CodeEndpointForbidden, protocol.CodeOf(err))
	assert.Empty(t, log.names())
}

func TestAnMCPToolGetsTheParamHeadersThatItWants(t *testing.T) {
	const schema = `{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`
	call := toolWork(
		serve(t, overHTTP(toolServer(schema, echoTool), mcp.StreamableHTTPOptions{Stateless: true}).ServeHTTP),
	)
	call.Agent.Schemas["run"], call.Envelope.Payload = []byte(schema), []byte(`{"region":"欧洲"}`)
	assert.Contains(t, string(mustReply(t, New(options()), call).Envelope.Payload), "欧洲")
}

func TestOnlyAnMCPRedirectThatChangesTheFinalSlashIsFollowed(t *testing.T) {
	var elsewhere requestLog
	other := serve(t, elsewhere.around(http.NotFoundHandler()))
	server := overHTTP(toolServer(anyArguments, echoTool), mcp.StreamableHTTPOptions{})
	mux := http.NewServeMux()
	mux.Handle("/added/", server)
	mux.Handle("/removed", server)
	for from, to := range map[string]string{
		"/added": other + "/added/", "/removed/": "/removed", "/moved": other + "/removed",
		"/loop": "/loop/", "/loop/": "/loop",
	} {
		mux.Handle(from, http.RedirectHandler(to, http.StatusTemporaryRedirect))
	}
	set, base := New(options()), serve(t, mux.ServeHTTP)
	mustReply(t, set, toolWork(base+"/added"))
	mustReply(t, set, toolWork(base+"/removed/"))
	for _, path := range []string{"/moved", "/loop"} {
		assert.Contains(t, mustFail(t.Context(), t, set, toolWork(base+path)).Err.Message, "register the final URL")
	}
	assert.Empty(t, elsewhere.names())
}

func TestMCPProgressIsPassedOnInOrder(t *testing.T) {
	server := toolServer(
		anyArguments,
		func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			for i, message := range []string{"reading", "writing"} {
				assert.NoError(t, req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
					ProgressToken: req.Params.GetProgressToken(), Progress: float64(i + 1), Total: 2, Message: message,
				}))
			}
			return textResult("done"), nil
		},
	)
	for _, stateless := range []bool{false, true} {
		log := &streamLog{}
		call := toolWork(serve(t, overHTTP(server, mcp.StreamableHTTPOptions{Stateless: stateless}).ServeHTTP))
		call.Stream = log
		mustReply(t, New(options()), call)
		assert.Equal(t, []string{
			`{"status":"running","message":"reading","progress":1,"total":2}`,
			`{"status":"running","message":"writing","progress":2,"total":2}`,
		}, log.reports)
	}
}

func TestEndingACallCancelsTheMCPToolBeforeItReturns(t *testing.T) {
	for _, stateless := range []bool{false, true} {
		ctx, hangUp := context.WithCancel(t.Context())
		cancelled := make(chan struct{})
		server := toolServer(
			anyArguments,
			func(tool context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				hangUp()
				<-tool.Done()
				close(cancelled)
				return nil, tool.Err()
			},
		)
		var log requestLog
		kind := mcp.StreamableHTTPOptions{Stateless: stateless, PropagateRequestCancellation: true}
		failure := mustFail(ctx, t, New(options()), toolWork(serve(t, log.around(overHTTP(server, kind)))))
		assert.Equal(t, verdict{code: protocol.CodeAgentTimeout, retryable: true}, verdictOf(failure))
		if !stateless {
			assert.Contains(t, strings.Join(log.names(), " "), "tools/call notifications/cancelled DELETE")
		}
		<-cancelled
	}
}

func TestAnMCPToolThatAsksForInputIsToldNo(t *testing.T) {
	older := toolServer(anyArguments, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		_, err := req.Session.Elicit(ctx, &mcp.ElicitParams{Message: "Sure?"})
		assert.NoError(t, req.Session.Ping(ctx, nil))
		return textResult(fmt.Sprint(err)), nil
	})
	reply := mustReply(t, New(options()), toolWork(serve(t, overHTTP(older, mcp.StreamableHTTPOptions{}).ServeHTTP)))
	assert.Contains(t, gjson.GetBytes(reply.Envelope.Payload, "answer").Str, "does not support")

	const asks = `"result":{"resultType":"input_required",` +
		`"inputRequests":{"sure":{"method":"elicitation/create","params":{"message":"Sure?"}}}}`
	reply = mustReply(t, New(options()), intercept(t, "tools/call", answerRPC(asks, false)))
	assert.Equal(t, protocol.TypeError, reply.Envelope.MsgType)
	assert.Contains(t, reply.Envelope.Failure().Message, "no elicitation")
}

func TestAnMCPProbeIsAHandshakeAndCallsNoTool(t *testing.T) {
	var log requestLog
	probe := func(handler http.HandlerFunc) error {
		call := toolWork(serve(t, handler))
		call.Purpose = delivery.Probe
		_, err := New(options()).Call(t.Context(), call)
		return err
	}
	server := overHTTP(toolServer(anyArguments, echoTool), mcp.StreamableHTTPOptions{Stateless: true})
	require.NoError(t, probe(log.around(server)))
	assert.Equal(t, []string{"server/discover"}, log.names())
	assert.NoError(t, probe(respond(429, "")))
	assert.Error(t, probe(respond(404, "")))
	assert.Error(t, probe(respond(500, "")))
	assert.Error(t, probe(respond(200, "<html>Welcome</html>")))
}
