package tracing

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/propagation"
	oteltrace "go.opentelemetry.io/otel/trace"
)

func FuzzTraceHeadersAgreeWithOpenTelemetry(f *testing.F) {
	f.Add("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01")
	f.Add("01-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-02-more")
	f.Add("Root=1-5759e988-bd862e3fe1be46a994272793;Parent=53995c3f42cd8ad8;Sampled=1")
	f.Add("00000000000000000000000000000000")
	f.Fuzz(func(t *testing.T, header string) {
		if want := asOpenTelemetryReads(header); want.Trace != "" {
			require.Equal(t, want, ParseW3C(header))
		}
		for _, span := range []Span{ParseW3C(header), ParseXRay(header)} {
			require.Equal(t, span, ParseXRay(span.XRay()))
		}
		// The same text may come as a trace_id, and the agent must get a header that it can read.
		_, w3c := Headers(t.Context(), Span{}, header)
		require.NotZero(t, asOpenTelemetryReads(w3c), w3c)
	})
}

func asOpenTelemetryReads(header string) Span {
	ctx := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": header})
	read := oteltrace.SpanContextFromContext(ctx)
	if !read.IsValid() {
		return Span{}
	}
	return Span{Trace: read.TraceID().String(), ID: read.SpanID().String(), Sampled: read.IsSampled()}
}
