package router

import (
	"context"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/tracing"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// errand is the router's own queue message. It carries one id and no state, so one that comes twice,
// late or from a stranger does no harm.
type errand struct {
	// Format is the format version. It also tells an errand from a producer's envelope.
	Format int `json:"reach_errand"`
	// Task asks for a task's due steps.
	Task string `json:"task,omitempty"`
	// Agent asks to wake the tasks that wait for an agent.
	Agent string `json:"agent,omitempty"`
	// Redrive asks to try a dead letter again.
	Redrive string `json:"redrive,omitempty"`
}

// schedule sends for a worker for the next step of a task that this holder has changed.
func (r *Router) schedule(ctx context.Context, h *handle) {
	next := h.NextAt()
	if !h.unscheduled || h.unrecorded || next.IsZero() {
		return
	}
	h.unscheduled = false
	// A step further off than the queue can wait is the sweep's.
	if delay := next.Sub(r.now()); delay <= queue.MaxDelay {
		r.send(ctx, errand{Task: h.ID}, h.Message().Priority, delay)
	}
}

// send queues an errand that the sweep would make up for.
func (r *Router) send(ctx context.Context, e errand, priority protocol.Priority, delay time.Duration) {
	to := queue.Requests
	if priority == protocol.PriorityHigh {
		to = queue.Priority
	}
	message := e.message(ctx)
	message.Delay, message.Lazy = max(delay, 0), true
	if err := r.queue.Send(ctx, to, message); err != nil {
		r.log.WarnContext(ctx, "queue message not sent; the sweep will make up for it", "task_id", e.Task, "agent", e.Agent, "error", err)
	}
}

func (e errand) message(ctx context.Context) queue.Message {
	e.Format = store.FormatVersion
	return queue.Message{Body: jsontext.Raw(e), TraceHeader: tracing.OriginOf(ctx).XRay.XRay()}
}
