//go:build aws

package stack

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/test/otlptest"
)

const (
	callersTrace = "4bf92f3577b34da6a3ce929d0e0e4736"
	callersSpan  = "00f067aa0ba902b7"
	fromCaller   = "00-" + callersTrace + "-" + callersSpan + "-01"
	toOrders     = `{"receiver":"orders","payload":{}}`
)

// deployExporting turns the SDK's timer off, which a frozen instance could not rely on.
func deployExporting(t *testing.T, endpoint string) *stack {
	s := deploy(t, map[string]string{"OtlpEndpoint": endpoint, "OtlpHeaders": "x-api-key=secret"})
	s.overrides["OTEL_BSP_SCHEDULE_DELAY"] = "3600000"
	return s
}

// awaitSpans allows for a machine so slow that an export outlasts the time that a function waits for it.
func awaitSpans(t *testing.T, spans *otlptest.Receiver, n int) {
	require.Eventually(t, func() bool { return len(spans.Spans("")) >= n }, patience, moment)
}

func TestSpansOfTwoFunctionsMakeOneTraceBesideXRay(t *testing.T) {
	t.Parallel()
	spans := otlptest.Start(t)
	s := deployExporting(t, spans.URL)
	orders := s.serveAgent(always(`{"answer":"today"}`))
	s.register("orders", orders)

	s.must(adminKey, "POST /route", toOrders, "traceparent", fromCaller)
	awaitSpans(t, spans, 2)
	s.must(adminKey, "POST /tasks", toOrders, "traceparent", fromCaller)
	s.workUntil(func() bool { return orders.received() == 2 })
	awaitSpans(t, spans, 4)
	const call = "task > invoke_agent orders"
	assert.Equal(t, []string{"task", call, "task", call}, spans.Paths(callersTrace, callersSpan))

	s.produce(queue.Requests, `{"sender":"producer","receiver":"orders","payload":{}}`)
	s.workUntil(func() bool { return orders.received() == 3 })
	awaitSpans(t, spans, 6)
	assert.Subset(t, spans.Paths(sampleRoot[2:10]+sampleRoot[11:], ""), []string{"task", call})
	subsegment := s.segments.await(t, "name", "orders", "trace_id", sampleRoot)
	orders.inbox.await(t, "xray", fmt.Sprintf("Root=%s;Parent=%s;Sampled=1", sampleRoot, subsegment.Get("id").Str))
}

func TestSpansOfAStreamAreSentAtItsEnd(t *testing.T) {
	t.Parallel()
	spans := otlptest.Start(t)
	s := deployExporting(t, spans.URL)
	pieces := s.registerWriter()
	response := s.startBehindGateway("stream").send("POST /stream", toWriter, "traceparent", fromCaller)
	defer response.Body.Close()
	pieces <- "Once"
	close(pieces)
	_, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	awaitSpans(t, spans, 2)
	assert.Equal(t, []string{"task", "task > invoke_agent writer"}, spans.Paths(callersTrace, callersSpan))
}

func TestSpansThatNobodyTakesFailNoRequest(t *testing.T) {
	t.Parallel()
	var key atomic.Value
	release := make(chan struct{})
	hanging := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		key.Store(r.Header.Get("X-Api-Key"))
		<-release
	}))
	defer hanging.Close()
	defer close(release)
	s := deployExporting(t, hanging.URL)
	s.overrides["OTEL_EXPORTER_OTLP_TIMEOUT"], s.overrides["OTEL_BSP_EXPORT_TIMEOUT"] = "3600000", "3600000"
	s.register("orders", s.serveAgent(always(`{"answer":"today"}`)))
	for range 3 {
		s.must(adminKey, "POST /route", toOrders)
	}
	require.Eventually(t, func() bool { return key.Load() == "secret" }, patience, moment)
}

func TestMetricsAreNotScrapedOnLambda(t *testing.T) {
	t.Parallel()
	got := deploy(t, nil).call(adminKey, "GET /metrics", "")
	assert.Equal(t, http.StatusNotFound, got.status)
	assert.Contains(t, got.Get("payload.error_message").Str, "CloudWatch")
}
