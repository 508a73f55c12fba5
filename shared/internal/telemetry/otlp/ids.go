package otlp

import (
	"context"

	"go.opentelemetry.io/otel/trace"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/tracing"
)

// Samples implements tracing.Sampler. The SDK does not hand out its sampler, so this starts a span, which is never
// ended and so never exported.
func (e *Exporter) Samples(parent tracing.Span) bool {
	ids := task.SpanIDs{Trace: parent.Trace, Parent: parent.ID, Sampled: parent.Sampled}
	_, span := e.tracer.Start(contextFor(ids), "")
	return span.SpanContext().IsSampled()
}

type idsKey struct{}

// contextFor gives the context in which the SDK starts a span with these ids. Ids that are not valid become zero,
// which to the SDK is none.
func contextFor(ids task.SpanIDs) context.Context {
	ctx := context.WithValue(context.Background(), idsKey{}, ids)
	traceID, _ := trace.TraceIDFromHex(ids.Trace)
	parentID, err := trace.SpanIDFromHex(ids.Parent)
	if err != nil {
		return ctx
	}
	return trace.ContextWithRemoteSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: traceID, SpanID: parentID, TraceFlags: trace.TraceFlags(0).WithSampled(ids.Sampled),
	}))
}

// settledIDs gives the SDK the ids that contextFor has attached, in place of random ones.
type settledIDs struct{}

func (settledIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	ids, _ := ctx.Value(idsKey{}).(task.SpanIDs)
	traceID, _ := trace.TraceIDFromHex(ids.Trace)
	spanID, _ := trace.SpanIDFromHex(ids.ID)
	return traceID, spanID
}

func (g settledIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	_, spanID := g.NewIDs(ctx)
	return spanID
}
