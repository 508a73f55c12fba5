package tracing

import (
	"context"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
)

// Sampler decides whether a span is exported. The parent has no ID if the span is the root of its trace.
type Sampler interface {
	Samples(parent Span) bool
}

// Place gives the ids of a request's span. The cause is the span of the router's earlier work that has led to the
// request, if there is any. The caller is the request's traceparent, and traceID is its trace_id.
func Place(sampler Sampler, cause task.SpanIDs, caller Span, traceID string) task.SpanIDs {
	own := Within(traceID)
	hasCaller := strings.Trim(caller.ID, "0") != ""
	parent := Span{Trace: own.Trace}
	switch {
	case hasCaller && (!cause.Exists() || cause.Trace == caller.Trace):
		parent = caller
	case cause.Exists():
		// An agent that passes no traceparent on, or has begun a trace of its own, does not break the chain.
		parent = SpanOf(cause)
	}
	return task.SpanIDs{Trace: parent.Trace, ID: own.ID, Parent: parent.ID, Sampled: sampler.Samples(parent)}
}

// SpanOf is an exported span as a header names it.
func SpanOf(ids task.SpanIDs) Span { return Span{Trace: ids.Trace, ID: ids.ID, Sampled: ids.Sampled} }

type taskKey struct{}

// Under makes the calls within the returned context children of a task's span.
func Under(ctx context.Context, span task.SpanIDs) context.Context {
	if !span.Exists() {
		return ctx
	}
	return context.WithValue(ctx, taskKey{}, span)
}

// TaskSpanOf returns what Under attached.
func TaskSpanOf(ctx context.Context) task.SpanIDs {
	span, _ := ctx.Value(taskKey{}).(task.SpanIDs)
	return span
}
