package adapter

import (
	"compress/gzip"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func pour(w io.Writer) {
	block := []byte(strings.Repeat(" ", 64<<10))
	for {
		if _, err := w.Write(block); err != nil {
			return
		}
	}
}

func TestUnusableAnswers(t *testing.T) {
	for name, tc := range map[string]struct {
		handler http.HandlerFunc
		cause   string
	}{
		"html":     {respond(200, "<!DOCTYPE html><html>Sign in</html>"), "HTML"},
		"redirect": {respond(307, "", "Location", "/elsewhere"), "redirect"},
		"100 MB": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100000000")
			pour(w)
		}, "1 MiB"},
		"endless": {func(w http.ResponseWriter, _ *http.Request) { pour(w) }, "1 MiB"},
		"gzip bomb": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			zipped := gzip.NewWriter(w)
			_, _ = zipped.Write(make([]byte, 2*protocol.MaxEnvelopeBytes))
			zipped.Close()
		}, "1 MiB"},
	} {
		for _, format := range httpFormats {
			t.Run(name+"/"+string(format), func(t *testing.T) {
				set, call := agentOf(t, format, tc.handler)
				failure := mustFail(t.Context(), t, set, call)
				assert.Equal(t, verdict{code: protocol.CodeInvalidResponse}, verdictOf(failure))
				assert.Contains(t, failure.Err.Message, tc.cause)
			})
		}
	}
}

func TestStatuses(t *testing.T) {
	const unavailable = protocol.CodeAgentUnavailable
	for _, tc := range []struct {
		status int
		body   string
		want   verdict
	}{
		{200, `{"answer":"no envelope"}`, verdict{code: protocol.CodeInvalidResponse}},
		{204, ``, verdict{code: protocol.CodeInvalidResponse}},
		{429, ``, verdict{code: unavailable, retryable: true, untouched: true}},
		{502, `<html>`, verdict{code: unavailable, retryable: true}},
		{503, `{"msg_type":"error","payload":"busy"}`, verdict{code: unavailable, retryable: true, untouched: true}},
		{504, ``, verdict{code: unavailable, retryable: true}},
		{500, ``, verdict{code: protocol.CodeExecutionFailed}},
		{400, `{"msg_type":"error","payload":{"error_code":"NO"}}`, verdict{code: "NO", fromAgent: true}},
		{502, `{"payload":{"error_code":"NO"}}`, verdict{code: "NO", fromAgent: true, retryable: true}},
		{502, `{"payload":{"error_code":"NO","retryable":false}}`, verdict{code: "NO", fromAgent: true}},
		{500, `{"payload":{"error_code":"NO","retryable":true}}`,
			verdict{code: "NO", fromAgent: true, retryable: true}},
	} {
		set, call := agentOf(t, protocol.FormatJSON, respond(tc.status, tc.body, "Retry-After", "7"))
		failure := mustFail(t.Context(), t, set, call)
		assert.Equal(t, tc.want, verdictOf(failure), "%d %s", tc.status, tc.body)
		assert.Equal(t, tc.status >= 400, failure.Err.RetryAfter == 7*time.Second)
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"3": 3 * time.Second, "": 0, "soon": 0, "-1": 0, "NaN": 0, "1e99": 30 * 24 * time.Hour,
		"Thu, 01 Jan 2026 00:01:00 GMT": time.Minute, "Wed, 31 Dec 2025 00:00:00 GMT": 0,
	} {
		assert.Equal(t, want, retryAfter(value, now), value)
	}
}

func TestFailedConnectionsAreUntouched(t *testing.T) {
	closed := httptest.NewServer(nil)
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	closed.Close()

	for endpoint, code := range map[string]protocol.Code{
		closed.URL:                          protocol.CodeAgentUnreachable,
		untrusted.URL:                       protocol.CodeAgentUnreachable,
		"https://" + silent.Addr().String(): protocol.CodeConnectTimeout,
	} {
		call := work(protocol.FormatJSON, endpoint+"/?key=hush")
		if code == protocol.CodeConnectTimeout {
			call.ConnectTimeout = 20 * time.Millisecond
		}
		failure := mustFail(t.Context(), t, New(options()), call)
		assert.Equal(t, verdict{code: code, retryable: true, untouched: true}, verdictOf(failure))
		assert.NotContains(t, failure.Error(), "hush")
	}
}

// Go resends a POST that has an Idempotency-Key when a reused connection breaks.
func TestBrokenConnectionIsNotResent(t *testing.T) {
	var calls atomic.Int32
	set, call := agentOf(t, protocol.FormatJSON, func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) > 1 {
			panic(http.ErrAbortHandler)
		}
		_, _ = io.WriteString(w, `{"payload":1}`)
	})
	call.Agent.Headers = map[string]string{"Idempotency-Key": "k"}
	mustReply(t, set, call)
	assert.Equal(t, verdict{code: protocol.CodeAgentUnreachable, retryable: true},
		verdictOf(mustFail(t.Context(), t, set, call)))
	assert.EqualValues(t, 2, calls.Load())
}

func TestCutOffCallMayHaveActed(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	set, call := agentOf(t, protocol.FormatJSON, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, `{"payload":`)
		w.(http.Flusher).Flush()
		cancel()
		hang(w, r)
	})
	assert.Equal(t, verdict{code: protocol.CodeAgentTimeout, retryable: true}, verdictOf(mustFail(ctx, t, set, call)))
}

func TestEveryCallIsSignedAndTraced(t *testing.T) {
	secrets := []string{"whsec_b2xkIHNlY3JldA==", "whsec_bmV3IHNlY3JldA=="}
	for _, format := range httpFormats {
		ids := make(chan string, 3)
		set, call := agentOf(t, format, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			for _, secret := range secrets {
				verifier, _ := webhooks.NewWebhook(secret)
				assert.NoError(t, verifier.Verify(body, r.Header), format)
			}
			assert.Equal(t, "Root=1-a-b", r.Header.Get("X-Amzn-Trace-Id"))
			assert.Equal(t, "00-a-b-01", r.Header.Get("Traceparent"))
			ids <- r.Header.Get("Webhook-Id")
			key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
			http.Error(w, "bad key "+key, http.StatusUnauthorized)
		})
		call.Secrets, call.TraceHeader, call.TraceParent = secrets, "Root=1-a-b", "00-a-b-01"
		call.Agent.Headers = map[string]string{"authorization": "Bearer sk-hush-hush\n"}

		assert.Equal(t, "the agent answered HTTP 401: bad key [redacted]",
			mustFail(t.Context(), t, set, call).Err.Message)
		call.Envelope.Metadata.Attempt = 2
		_ = mustFail(t.Context(), t, set, call)
		call.Envelope.Sender = "another"
		_ = mustFail(t.Context(), t, set, call)
		first := <-ids
		assert.Equal(t, first, <-ids, "a retry keeps its id")
		assert.NotEqual(t, first, <-ids, "another sender's msg_id is another message")
	}
}

func TestPurposesThatAFormatCannotHearSendNothing(t *testing.T) {
	for _, format := range append([]protocol.Format{protocol.FormatLambda}, httpFormats...) {
		var calls atomic.Int32
		var want int32
		set, call := agentOf(t, format, func(http.ResponseWriter, *http.Request) { calls.Add(1) })
		for _, call.Purpose = range []delivery.Purpose{delivery.Notify, delivery.Cancel} {
			assert.Zero(t, mustReply(t, set, call))
		}
		if format == protocol.FormatJSON || format == protocol.FormatLambda {
			want = 2
		}
		assert.Equal(t, want, calls.Load(), format)
	}
}

func TestProbe(t *testing.T) {
	for _, format := range []protocol.Format{
		protocol.FormatJSON, protocol.FormatPlain, protocol.FormatReAct, protocol.FormatOpenAI,
	} {
		pings := format == protocol.FormatJSON
		for status, passes := range map[int]bool{
			200: true, 302: true, 401: true, 405: true, 429: true, 404: false, 500: false, 503: false, 501: !pings,
		} {
			set, call := agentOf(t, format, func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				assert.Equal(t, pings, r.Method == http.MethodPost)
				assert.Equal(t, pings, strings.Contains(string(body), `"intent":"ping"`))
				w.WriteHeader(status)
			})
			call.Purpose = delivery.Probe
			_, err := set.Call(t.Context(), call)
			assert.Equal(t, passes, err == nil, "%s %d", format, status)
		}
	}
	for _, format := range []protocol.Format{protocol.FormatSQS, protocol.FormatWebSocket} {
		set, call := agentOn(format, func(context.Context, []byte) error { return ErrGone })
		call.Purpose = delivery.Probe
		mustReply(t, set, call)
		call.Agent.HealthURL = serve(t, respond(503, ""))
		assert.Equal(t, protocol.CodeAgentUnavailable, mustFail(t.Context(), t, set, call).Err.Code)
	}
}

func TestProbeFindsARouteThatTakesOnlyPost(t *testing.T) {
	set, call := agentOf(t, protocol.FormatPlain, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			http.NotFound(w, r)
		}
	})
	call.Purpose = delivery.Probe
	assert.Zero(t, mustReply(t, set, call))
}
