package adapter

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestEveryFormat(t *testing.T) {
	type agent func(*testing.T, protocol.Format) (*Set, delivery.Call)
	over := func(handler http.HandlerFunc) agent {
		return func(t *testing.T, f protocol.Format) (*Set, delivery.Call) { return agentOf(t, f, handler) }
	}
	on := func(err error) agent {
		return func(_ *testing.T, f protocol.Format) (*Set, delivery.Call) {
			return agentOn(f, func(context.Context, []byte) error { return err })
		}
	}
	stuck := func(_ *testing.T, f protocol.Format) (*Set, delivery.Call) {
		return agentOn(f, func(ctx context.Context, _ []byte) error { <-ctx.Done(); return ctx.Err() })
	}
	busy, declined := over(respond(503, "")), over(respond(422, `{"error":{"message":"no such order"}}`))

	// The answers of sqs and websocket agents, business errors included, come as events.
	for format, tc := range map[protocol.Format]struct {
		success, timeout, temporary, business agent
		opaque, raw                           bool
	}{
		protocol.FormatJSON: {
			over(respond(200, `{"payload":{"answer":"here"}}`)), over(hang), busy, declined, false, false,
		},
		protocol.FormatPlain: {over(respond(200, "here\n")), over(hang), busy, declined, true, true},
		protocol.FormatReAct: {
			over(respond(200, "Thought: look\nFinal Answer: here")), over(hang), busy, declined, true, true,
		},
		protocol.FormatOpenAI: {
			over(respond(200, `{"choices":[{"message":{"content":"here"}}]}`)), over(hang), busy, declined, true, true,
		},
		protocol.FormatA2A: {
			over(respond(200, `{"result":{"message":{"parts":[{"text":"here"}]}}}`)), over(hang), busy,
			over(respond(200, `{"error":{"code":-32602,"message":"no such order"}}`)), true, true,
		},
		protocol.FormatLambda: {
			over(respond(200, `{"payload":{"answer":"here"}}`)), over(hang), over(respond(429, "")),
			over(respond(200, `{"errorType":"KeyError","errorMessage":"no such order"}`,
				"X-Amz-Function-Error", "Unhandled")), false, false,
		},
		protocol.FormatSQS: {
			success: on(nil), timeout: stuck,
			temporary: on(&smithy.GenericAPIError{Code: "RequestThrottled", Fault: smithy.FaultClient}),
		},
		protocol.FormatWebSocket: {success: on(nil), timeout: stuck, temporary: on(ErrGone)},
	} {
		t.Run(string(format), func(t *testing.T) {
			t.Parallel()
			set, call := tc.success(t, format)
			reply := mustReply(t, set, call)
			if tc.business == nil {
				assert.Nil(t, reply.Envelope)
			} else {
				assert.JSONEq(t, `{"answer":"here"}`, string(reply.Envelope.Payload))
				assert.Equal(t, protocol.TypeResponse, reply.Envelope.MsgType)
				assert.Equal(t, tc.opaque, reply.Opaque)
				assert.Equal(t, tc.raw, reply.Envelope.RawPayload != nil)

				set, call = tc.business(t, format)
				failure := mustFail(t.Context(), t, set, call)
				assert.Equal(t, verdict{code: protocol.CodeExecutionFailed}, verdictOf(failure))
				assert.Contains(t, failure.Err.Message, "no such order")
			}

			set, call = tc.temporary(t, format)
			failure := mustFail(t.Context(), t, set, call)
			assert.True(t, failure.Err.Retryable && failure.Untouched && !failure.Ours, "%+v", verdictOf(failure))

			set, call = tc.timeout(t, format)
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			failure = mustFail(ctx, t, set, call)
			assert.Equal(t, protocol.CodeAgentTimeout, failure.Err.Code)
			assert.True(t, failure.Err.Retryable)
		})
	}
}

func TestJSONReplies(t *testing.T) {
	for name, tc := range map[string]struct {
		handler http.HandlerFunc
		kind    protocol.MsgType
		payload string
	}{
		"empty 202":    {respond(202, ""), protocol.TypeResponse, `{"status":"accepted"}`},
		"BOM":          {respond(200, "\uFEFF"+`{"payload":1.10}`), protocol.TypeResponse, `1.10`},
		"loose stamps": {respond(200, `{"timestamp":1700000000,"msg_id":7,"payload":1}`), protocol.TypeResponse, `1`},
		"error envelope": {
			respond(200, `{"msg_type":"error","payload":{"error_code":"NO"}}`),
			protocol.TypeError, `{"error_code":"NO"}`,
		},
	} {
		set, call := agentOf(t, protocol.FormatJSON, tc.handler)
		reply := mustReply(t, set, call)
		assert.Equal(t, tc.kind, reply.Envelope.MsgType, name)
		assert.Equal(t, tc.payload, string(reply.Envelope.Payload), name)
	}
}

func TestPlainReplies(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		`{"status":"failed","n":9007199254740993}`: respond(200, `{"status":"failed","n":9007199254740993}`),
		`42`:                   respond(200, `42`, "Content-Type", "application/json"),
		`{"answer":"42"}`:      respond(200, `42`),
		`{"answer":"a < b 好"}`: respond(200, "\uFEFFa < b 好\r\n", "Content-Type", "text/html"),
		`{}`:                   respond(204, ""),
	} {
		set, call := agentOf(t, protocol.FormatPlain, handler)
		assert.Equal(t, want, string(mustReply(t, set, call).Envelope.Payload))
	}
	for cause, handler := range map[string]http.HandlerFunc{
		"not UTF-8":      respond(200, "caf\xe9"),
		"not valid JSON": respond(200, `{"a":`, "Content-Type", "application/json"),
		"nesting":        respond(200, strings.Repeat("[", 200)+strings.Repeat("]", 200)),
		"1 MiB":          respond(200, strings.Repeat(`"`, 600_000)),
	} {
		set, call := agentOf(t, protocol.FormatPlain, handler)
		failure := mustFail(t.Context(), t, set, call)
		assert.Equal(t, protocol.CodeInvalidResponse, failure.Err.Code)
		assert.Contains(t, failure.Err.Message, cause)
	}

	set, call := agentOf(t, protocol.FormatPlain, respond(200, strings.Repeat("a", 600_000)))
	reply := mustReply(t, set, call)
	assert.Len(t, gjson.GetBytes(reply.Envelope.Payload, "answer").Str, 600_000)
	assert.Nil(t, reply.Envelope.RawPayload, "there is no room for the text twice")
}

func TestOpenAI(t *testing.T) {
	const calls = `[{"id":"c1","function":{"name":"track","arguments":"{}"}}]`
	sent := make(chan gjson.Result, 1)
	set, call := agentOf(t, protocol.FormatOpenAI, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		sent <- gjson.ParseBytes(body)
		_, _ = io.WriteString(w, `{"choices":[{"message":{"content":null,"tool_calls":`+calls+`}}]}`)
	})
	call.Agent.Model, call.Agent.System, call.Agent.Tools = "small", "Be brief.", []byte(`[{"type":"function"}]`)

	assert.JSONEq(t, `{"answer":"","tool_calls":`+calls+`}`, string(mustReply(t, set, call).Envelope.Payload))
	assert.JSONEq(t, `{"model":"small","tools":[{"type":"function"}],
		"messages":[{"role":"system","content":"Be brief."},
		{"role":"user","content":"This is a request from shop.\n\nwhere is it?"}]}`, (<-sent).Raw)

	call.Envelope.AllowTools = new(false)
	assert.JSONEq(t, `{"answer":""}`, string(mustReply(t, set, call).Envelope.Payload))
	assert.False(t, (<-sent).Get("tools").Exists())

	for endpoint, want := range map[string]string{
		"http://h":                          "http://h/v1/chat/completions",
		"http://h/api/v1/?v=1":              "http://h/api/v1/chat/completions?v=1",
		"http://h/d/x/chat/completions?v=1": "http://h/d/x/chat/completions?v=1",
	} {
		assert.Equal(t, want, chatURL(endpoint, completionsPath))
	}
}

func TestLambdaFailures(t *testing.T) {
	for want, handler := range map[verdict]http.HandlerFunc{
		{code: protocol.CodeAgentUnreachable, retryable: true, untouched: true}: respond(404, ""),
		{code: protocol.CodeEndpointForbidden, untouched: true}:                 respond(403, ""),
		{code: protocol.CodeAgentUnavailable, retryable: true, untouched: true}: respond(409, ""),
		{code: protocol.CodeAgentUnavailable, retryable: true}:                  respond(500, ""),
		{code: protocol.CodeInvalidResponse}:                                    respond(200, "null"),
		{code: protocol.CodeAgentTimeout, retryable: true}: respond(200,
			`{"errorType":"Sandbox.Timedout"}`, "X-Amz-Function-Error", "Unhandled"),
	} {
		set, call := agentOf(t, protocol.FormatLambda, handler)
		assert.Equal(t, want, verdictOf(mustFail(t.Context(), t, set, call)))
	}
}

func TestOversizeSQSNoticeLinksToItsTask(t *testing.T) {
	var sent []byte
	set, call := agentOn(protocol.FormatSQS, func(_ context.Context, body []byte) error { sent = body; return nil })
	text := strings.Repeat("a", protocol.MaxEnvelopeBytes-40)
	call.Envelope.Payload = []byte(`{"status":"succeeded","text":"` + text + `"}`)
	assert.Equal(t, verdict{code: protocol.CodeTooLarge, untouched: true},
		verdictOf(mustFail(t.Context(), t, set, call)))
	require.Nil(t, sent)

	call.Purpose = delivery.Notify
	mustReply(t, set, call)
	assert.JSONEq(t, `{"status":"succeeded","truncated":true,"link":"/tasks/t1"}`, gjson.GetBytes(sent, "payload").Raw)
}

func TestOurOutageIsNotTheAgents(t *testing.T) {
	for _, format := range []protocol.Format{protocol.FormatSQS, protocol.FormatWebSocket} {
		set, call := agentOn(format, func(context.Context, []byte) error { return errors.New("no route to AWS") })
		assert.Equal(t, verdict{code: protocol.CodeStoreUnavailable, retryable: true, ours: true},
			verdictOf(mustFail(t.Context(), t, set, call)))
	}
}

func TestWebSocketSendsChunksAndNeedsAConnection(t *testing.T) {
	var types []string
	set, call := agentOn(protocol.FormatWebSocket, func(_ context.Context, frame []byte) error {
		types = append(types, gjson.GetBytes(frame, "type").Str)
		return nil
	})
	mustReply(t, set, call)
	call.Envelope.Payload = []byte(`"` + strings.Repeat("a", 40_000) + `"`)
	mustReply(t, set, call)
	assert.Equal(t, []string{"envelope", "chunk", "chunk"}, types)

	call.Connection = ""
	assert.Equal(t, verdict{code: protocol.CodeAgentUnreachable, retryable: true, untouched: true},
		verdictOf(mustFail(t.Context(), t, set, call)))
}

func BenchmarkJSONCall(b *testing.B) {
	set, call := agentOf(b, protocol.FormatJSON, respond(200, `{"payload":{"answer":"here"}}`))
	call.Secrets = []string{"whsec_c2VjcmV0"}
	b.ReportAllocs()
	for b.Loop() {
		if _, err := set.Call(b.Context(), call); err != nil {
			b.Fatal(err)
		}
	}
}
