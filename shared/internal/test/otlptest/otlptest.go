// Package otlptest receives spans by OTLP on loopback. If REACH_TEST_COLLECTOR names the program that
// scripts/test-telemetry builds, they pass through the OpenTelemetry Collector's own receiver first.
package otlptest

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// Span is a span that has arrived.
type Span struct {
	Name, Trace, ID, Parent string
	Kind                    tracepb.Span_SpanKind
	Failed                  bool
	Began, Ended            time.Time
	// Attributes include those of the resource.
	Attributes map[string]string
}

// TraceParent is the header that names the span.
func (s Span) TraceParent() string { return "00-" + s.Trace + "-" + s.ID + "-01" }

// Receiver keeps what it is sent.
type Receiver struct {
	// URL is the value for OTEL_EXPORTER_OTLP_ENDPOINT.
	URL string

	t     testing.TB
	mu    sync.Mutex
	spans []Span
	raw   []byte
}

// Start runs a receiver until the test ends.
func Start(t testing.TB) *Receiver {
	r := &Receiver{t: t}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/traces", r.receive)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	r.URL = server.URL
	if collector := os.Getenv("REACH_TEST_COLLECTOR"); collector != "" {
		r.URL = StartProgram(t, collector, func(address string) []string {
			return []string{address, server.URL + "/v1/traces"}
		})
	}
	return r
}

func (r *Receiver) receive(_ http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	var data tracepb.TracesData
	if err != nil || !assert.NoError(r.t, proto.Unmarshal(body, &data)) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.raw = append(r.raw, body...)
	for _, resource := range data.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				r.spans = append(r.spans, spanOf(span, resource.GetResource().GetAttributes()))
			}
		}
	}
}

func spanOf(sent *tracepb.Span, resource []*commonpb.KeyValue) Span {
	span := Span{
		Name: sent.GetName(), Trace: hex.EncodeToString(sent.GetTraceId()), ID: hex.EncodeToString(sent.GetSpanId()),
		Parent: hex.EncodeToString(sent.GetParentSpanId()), Kind: sent.GetKind(),
		Failed: sent.GetStatus().GetCode() == tracepb.Status_STATUS_CODE_ERROR,
		Began:  time.Unix(0, int64(sent.GetStartTimeUnixNano())), Ended: time.Unix(0, int64(sent.GetEndTimeUnixNano())),

		Attributes: map[string]string{},
	}
	for _, attribute := range slices.Concat(resource, sent.GetAttributes()) {
		span.Attributes[attribute.GetKey()] = textOf(attribute.GetValue())
	}
	return span
}

func textOf(value *commonpb.AnyValue) string {
	switch typed := value.GetValue().(type) {
	case *commonpb.AnyValue_IntValue:
		return strconv.FormatInt(typed.IntValue, 10)
	case *commonpb.AnyValue_DoubleValue:
		return fmt.Sprint(typed.DoubleValue)
	default:
		return value.GetStringValue()
	}
}

// Spans lists the spans with a name, or all, by their start.
func (r *Receiver) Spans(name string) []Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	spans := slices.DeleteFunc(slices.Clone(r.spans), func(s Span) bool { return name != "" && s.Name != name })
	slices.SortStableFunc(spans, func(a, b Span) int { return a.Began.Compare(b.Began) })
	return spans
}

// Raw is every byte that has arrived.
func (r *Receiver) Raw() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return string(r.raw)
}

// Paths lists each span of a trace that is below the given one, as the names that lead down to it. A span that has
// failed has its error.type after its name.
func (r *Receiver) Paths(trace, parent string) (paths []string) {
	for _, span := range r.Spans("") {
		if span.Trace != trace || span.Parent != parent {
			continue
		}
		name := strings.TrimSpace(span.Name + " " + span.Attributes["error.type"])
		paths = append(paths, name)
		for _, below := range r.Paths(trace, span.ID) {
			paths = append(paths, name+" > "+below)
		}
	}
	return paths
}
