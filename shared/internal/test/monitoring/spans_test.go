package monitoring

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
	"github.com/agent-reach/agent-reach/shared/internal/test/otlptest"
)

const (
	callersTrace = "4bf92f3577b34da6a3ce929d0e0e4736"
	callersSpan  = "00f067aa0ba902b7"
	fromCaller   = "00-" + callersTrace + "-" + callersSpan + "-01"
	quickRetries = `router: {retry_delay: 0.01}`
)

// export has the next routers export to a new receiver. They send nothing before they stop, so a restart is the
// signal that every span has come.
func export(t *testing.T) *otlptest.Receiver {
	receiver := otlptest.Start(t)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.URL)
	t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "3600000")
	return receiver
}

// noting is an agent that passes on the traceparent of each call.
func noting(parents chan<- string) behaviour {
	return func(_ gjson.Result, header http.Header) (int, string) {
		parents <- header.Get("Traceparent")
		return http.StatusOK, answered
	}
}

func TestACallIsAGenAISpanInTheCallersTrace(t *testing.T) {
	spans := export(t)
	t.Setenv("OTEL_SERVICE_NAME", "front-desk")
	t.Setenv("OTEL_RESOURCE_ATTRIBUTES", "deployment.environment.name=test")
	r := start(t, `{}`, serve.Options{})
	parents := make(chan string, 1)
	r.register("shop", serveAgent(t, noting(parents)))
	const request = `{"receiver":"shop","correlation_id":"chat-1","trace_id":"order 7","payload":"PRIVATE"}`
	taskID := r.must(admin, "POST /route", request, "traceparent", fromCaller).Get("task_id").Str
	r.Restart(t)

	require.Equal(t, []string{"task", "task > invoke_agent shop"}, spans.Paths(callersTrace, callersSpan))
	task, call := spans.Spans("task")[0], spans.Spans("invoke_agent shop")[0]
	assert.Equal(t, call.TraceParent(), <-parents)
	assert.Equal(t, tracepb.Span_SPAN_KIND_CLIENT, call.Kind)
	assert.Subset(t, call.Attributes, map[string]string{
		string(semconv.GenAIOperationNameKey):     semconv.GenAIOperationNameInvokeAgent.Value.AsString(),
		string(semconv.GenAIProviderNameKey):      "agent-reach",
		string(semconv.GenAIAgentIDKey):           "shop",
		string(semconv.GenAIAgentNameKey):         "shop",
		string(semconv.GenAIConversationIDKey):    "chat-1",
		string(semconv.GenAIUsageInputTokensKey):  "120",
		string(semconv.GenAIUsageOutputTokensKey): "8",
		string(semconv.ServiceNameKey):            "front-desk",
		"deployment.environment.name":             "test",
	})
	assert.Subset(t, task.Attributes, map[string]string{
		"reach.task_id": taskID, "reach.trace_id": "order 7", "reach.status": "succeeded", "reach.usage.cost": "0.25",
	})
	assert.False(t, task.Failed || call.Failed)
	assert.WithinRange(t, call.Began, task.Began, call.Ended)
	assert.WithinRange(t, call.Ended, call.Began, task.Ended)
	assert.NotContains(t, spans.Raw(), private)
}

func TestAChainIsOneTraceWhateverItsAgentsPassOn(t *testing.T) {
	const unrelated = "00-11111111111111111111111111111111-2222222222222222-01"
	for name, passOn := range map[string]func(got string) string{
		"the header":           func(got string) string { return got },
		"nothing":              func(string) string { return "" },
		"a trace of their own": func(string) string { return unrelated },
	} {
		t.Run(name, func(t *testing.T) {
			spans := export(t)
			r := start(t, quickRetries, serve.Options{})
			var calls atomic.Int32
			r.register("flaky", serveAgent(t, func(gjson.Result, http.Header) (int, string) {
				if calls.Add(1) == 1 {
					return http.StatusBadGateway, private
				}
				return http.StatusOK, answered
			}))
			r.register("planner", serveAgent(t, func(envelope gjson.Result, header http.Header) (int, string) {
				const request = `{"sender":"planner","receiver":"flaky","parent_task_id":%q,"payload":{}}`
				sub := fmt.Sprintf(request, envelope.Get("task_id").Str)
				receipt := r.must(admin, "POST /tasks", sub, "traceparent", passOn(header.Get("Traceparent")))
				r.awaitOutcome(receipt.Get("task_id").Str)
				return http.StatusOK, answered
			}))
			r.must(admin, "POST /route", to("planner"), "traceparent", fromCaller)
			r.Restart(t)

			assert.Subset(t, spans.Paths(callersTrace, callersSpan), []string{
				"task > invoke_agent planner > task > invoke_agent flaky AGENT_UNAVAILABLE",
				"task > invoke_agent planner > task > invoke_agent flaky",
			})
			assert.Len(t, spans.Paths(callersTrace, callersSpan), len(spans.Spans("")))
			assert.NotContains(t, spans.Raw(), private)
		})
	}
}

func TestATaskThatEndsOnAnotherInstanceAndItsRetryStayInTheTrace(t *testing.T) {
	spans := export(t)
	r := start(t, `{}`, serve.Options{})
	var calls atomic.Int32
	token := r.register("slow", serveAgent(t, func(gjson.Result, http.Header) (int, string) {
		if calls.Add(1) == 1 {
			return http.StatusOK, `{"payload":{"status":"accepted"}}`
		}
		return http.StatusOK, answered
	}))
	taskID := r.must(admin, "POST /route", to("slow"), "traceparent", fromCaller).Get("task_id").Str
	r.Restart(t)
	r.must(token, "POST /events", `{"task_id":"`+taskID+`",`+failure(private)[1:])
	r.awaitOutcome(r.must(admin, "POST /tasks/"+taskID+"/retry", "").Get("task_id").Str)
	r.Restart(t)

	assert.Equal(t, []string{
		"task _OTHER",
		"task _OTHER > invoke_agent slow",
		"task _OTHER > task",
		"task _OTHER > task > invoke_agent slow",
	}, spans.Paths(callersTrace, callersSpan))
	assert.True(t, spans.Spans("task")[0].Failed)
	assert.NotContains(t, spans.Raw(), private)
}

func TestBranchesAndRefusalsHaveSpans(t *testing.T) {
	spans := export(t)
	r := start(t, fmt.Sprintf(`
agents: [{id: left, endpoint: %q}, {id: right, endpoint: %[1]q}]
rules: [{name: both, match: {intent: both}, action: {type: fanout, targets: [left, right]}}]
`, serveAgent(t, says(http.StatusOK, answered))), serve.Options{})
	r.must(admin, "POST /route", `{"intent":"both","payload":{}}`, "traceparent", fromCaller)
	r.route("nobody", "traceparent", fromCaller)
	assert.Equal(t, "1", r.scrape()[`reach_tasks_finished_total{code="",status="succeeded"}`])
	r.Restart(t)

	assert.ElementsMatch(t, []string{
		"task", "task > task", "task > task > invoke_agent left", "task > task", "task > task > invoke_agent right",
		"refusal AGENT_NOT_FOUND",
	}, spans.Paths(callersTrace, callersSpan))
}

func TestARequestWithoutATraceparentIsTheRootOfItsTraceID(t *testing.T) {
	spans := export(t)
	r := start(t, `{}`, serve.Options{})
	r.register("shop", serveAgent(t, says(http.StatusOK, answered)))
	r.must(admin, "POST /route", `{"receiver":"shop","trace_id":"`+callersTrace+`","payload":{}}`)
	r.Restart(t)

	require.Equal(t, []string{"task", "task > invoke_agent shop"}, spans.Paths(callersTrace, ""))
	assert.Equal(t, "agent-reach", spans.Spans("task")[0].Attributes["service.name"])
}

func TestTheStandardVariablesTurnSpansOff(t *testing.T) {
	unsampled := fromCaller[:len(fromCaller)-1] + "0"
	for _, c := range []struct {
		name, value, traceparent, agentGets string
		spans                               int
	}{
		{"OTEL_SDK_DISABLED", "TRUE", fromCaller, "01", 0},
		{"OTEL_TRACES_EXPORTER", "none", fromCaller, "01", 0},
		{"OTEL_TRACES_SAMPLER", "always_off", fromCaller, "00", 0},
		{"OTEL_TRACES_SAMPLER", "parentbased_always_on", unsampled, "00", 0},
		{"OTEL_TRACES_SAMPLER", "always_on", unsampled, "01", 2},
	} {
		t.Run(c.name+"="+c.value, func(t *testing.T) {
			spans := export(t)
			t.Setenv(c.name, c.value)
			r := start(t, `{}`, serve.Options{})
			parents := make(chan string, 1)
			r.register("shop", serveAgent(t, noting(parents)))
			require.Equal(t, http.StatusOK, r.route("shop", "traceparent", c.traceparent))
			r.Restart(t)
			assert.Regexp(t, "^00-"+callersTrace+"-[0-9a-f]{16}-"+c.agentGets+"$", <-parents)
			assert.Len(t, spans.Spans(""), c.spans)
		})
	}
}

func TestTheTracesEndpointHeadersAndProtocolAreUsed(t *testing.T) {
	requests := make(chan *http.Request, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { requests <- r }))
	t.Cleanup(receiver.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", receiver.URL+"/spans")
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Basic YQ==, x-team=a%20b")
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
	r := start(t, `{}`, serve.Options{})
	r.route("nobody")
	r.Restart(t)

	request := inboundtest.Next(t, requests)
	assert.Equal(t, "/spans", request.URL.Path)
	assert.Subset(t, request.Header, http.Header{
		"Authorization": {"Basic YQ=="}, "X-Team": {"a b"}, "Content-Type": {"application/json"},
	})
}

func TestAnUnsupportedProtocolIsNamedAndTheRouterServes(t *testing.T) {
	spans := export(t)
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = log.Close() })
	r := start(t, `{}`, serve.Options{Log: slog.New(slog.NewTextHandler(log, nil))})
	assert.Equal(t, http.StatusNotFound, r.route("nobody"))
	r.Restart(t)

	logged, err := os.ReadFile(log.Name())
	require.NoError(t, err)
	assert.Contains(t, string(logged), "OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or http/json")
	assert.Empty(t, spans.Spans(""))
}

func TestAReceiverThatHangsHoldsUpNoRequestAndNoStop(t *testing.T) {
	hanging, release := make(chan struct{}, 100), make(chan struct{})
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		hanging <- struct{}{}
		<-release
	}))
	defer receiver.Close()
	defer close(release)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.URL)
	hour := fmt.Sprint(time.Hour.Milliseconds())
	for name, value := range map[string]string{
		"OTEL_EXPORTER_OTLP_TIMEOUT": hour, "OTEL_BSP_EXPORT_TIMEOUT": hour,
		"OTEL_BSP_MAX_QUEUE_SIZE": "2", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "1",
	} {
		t.Setenv(name, value)
	}
	r := start(t, `{}`, serve.Options{})
	r.register("shop", serveAgent(t, says(http.StatusOK, answered)))
	r.route("shop")
	inboundtest.Next(t, hanging)
	for range 5 {
		assert.Equal(t, http.StatusOK, r.route("shop"))
	}
	r.Restart(t)
}
