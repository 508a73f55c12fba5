package router

import (
	"context"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// callContext ends after the given time, or when the worker is stopped.
func (w worker) callContext(ctx context.Context, limit time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	detach := context.AfterFunc(w.stop, cancel)
	return ctx, func() {
		detach()
		cancel()
	}
}

// limitCall ends a call at the agent's timeout, with context.DeadlineExceeded as the cause. But an agent
// that has accepted by an event may still answer on the call, and then only the task's deadline applies.
func (r *Router) limitCall(ctx context.Context, id string, c *claim) (context.Context, func()) {
	timeout := timeoutOf(c.config, c.agent)
	if c.agent.Format != protocol.FormatJSON && c.agent.Format != protocol.FormatLambda {
		return context.WithTimeout(ctx, timeout)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(timeout, func() {
		for r.prolong(ctx, id, c.attempt.Number) && sleep(ctx, task.CallRenewal) {
			continue
		}
		cancel(context.DeadlineExceeded)
	})
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}

// prolong renews the lease on a call whose agent has accepted, and reports whether it did.
func (r *Router) prolong(ctx context.Context, id string, attempt int) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	h, err := r.load(ctx, id)
	if err != nil {
		return false
	}
	renewed, _ := r.change(ctx, h, func() (bool, error) { return h.Prolong(attempt, r.now()), nil })
	return renewed
}

// abandonIfFinished ends a long call once its task has an outcome from elsewhere, such as a cancel.
// A quick call pays only for the timer. The returned function waits for the watching to stop.
func (r *Router) abandonIfFinished(calling context.Context, h *handle, abandon func()) (stop func()) {
	const quickCall, slowestLook = time.Second, 10 * time.Second
	id, done := h.ID, make(chan struct{})
	timer := time.AfterFunc(quickCall, func() {
		defer close(done)
		watch := r.signals.watch(id, quickCall, slowestLook)
		defer watch.close()
		for watch.next(calling, slowestLook) {
			if current, err := r.load(calling, id); err == nil && !current.Open() {
				abandon()
			}
		}
	})
	return func() {
		if !timer.Stop() {
			abandon()
			<-done
		}
	}
}
