package intake

import (
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/tracing"
)

// newSpan places the request in an exported trace. The parent is nil unless it is a sub-request.
func (a *admission) newSpan(parent *taskstore.Handle) task.SpanIDs {
	var cause task.SpanIDs
	switch {
	case a.Sampler == nil:
		return task.SpanIDs{}
	case a.retryOf != nil:
		cause = a.retryOf.Span
	case parent != nil:
		cause = parent.Span.OfAttempt(parent.Attempt().Number)
	}
	return tracing.Place(a.Sampler, cause, a.origin.W3C, a.request.TraceID)
}

// refusalSpan is the span that the task would have had, since a classifier's call may already be under it.
func (a *admission) refusalSpan() task.SpanIDs {
	if !a.span.Exists() {
		return a.newSpan(nil)
	}
	return a.span
}
