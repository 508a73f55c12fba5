package router

import (
	"context"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Answer is how a task stood when its sender stopped waiting.
type Answer struct {
	Envelope protocol.Envelope
	// Pending says that the task has neither an outcome nor a question yet.
	Pending bool
	// Err is set for a task that failed or was cancelled. AgentsError says that the agent wrote its code.
	Err         *protocol.Error
	AgentsError bool
}

// Route makes a request a task and waits, for the sync budget at most. An error is a refusal: no task
// was made, or none is known to have been. If the caller goes away, the call in flight is still seen
// through.
func (r *Router) Route(caller context.Context, by registry.Principal, request protocol.Envelope) (Answer, error) {
	w := worker{caller: caller, stop: r.running, until: r.now().Add(r.syncBudget)}
	a := r.newAdmission(caller, by, request, w)
	ctx := r.tracer.Annotate(context.WithoutCancel(caller), a.request.TraceID)
	h, claimed, err := a.admit(ctx)
	if err != nil {
		return Answer{Envelope: a.refusalIDs()}, err
	}
	if claimed != nil {
		err = r.deliver(ctx, h, w, claimed)
	}
	if err == nil {
		err = r.attend(ctx, h, w)
	}
	if err == nil {
		err = r.seeOff(ctx, h, w)
	}
	if err != nil {
		return Answer{Envelope: a.refusalIDs()}, err
	}
	return Answer{Envelope: h.Answer(), Pending: h.Open() && h.Phase != task.Asking, Err: h.Error, AgentsError: h.AgentsError}, nil
}

// seeOff leaves a task to the queue as its caller stops waiting.
func (r *Router) seeOff(ctx context.Context, h *handle, w worker) error {
	if h.unrecorded && h.Open() {
		return protocol.Errorf(protocol.CodeStoreUnavailable, "the store is away, and the agent did not finish while you waited")
	}
	answered := h.Answered() && w.caller.Err() == nil
	shown := h.Said
	// A write also puts on disk a claim that was not yet there, before the caller is told to rely on it.
	_, err := r.change(ctx, h, func() (bool, error) {
		return h.Release(answered && (h.Said == shown || h.Answered())) || h.Phase == task.Calling, nil
	})
	if err == nil {
		r.schedule(ctx, h)
	}
	return err
}

// Submit makes a request a task, leaves it to the queue, and gives the receipt.
func (r *Router) Submit(ctx context.Context, by registry.Principal, request protocol.Envelope) (protocol.Envelope, error) {
	a := r.newAdmission(ctx, by, request, worker{})
	h, err := r.submit(ctx, a)
	if err != nil {
		return a.refusalIDs(), err
	}
	return h.Receipt(), nil
}

func (r *Router) submit(ctx context.Context, a *admission) (*handle, error) {
	ctx = r.tracer.Annotate(context.WithoutCancel(ctx), a.request.TraceID)
	h, _, err := a.admit(ctx)
	if err != nil {
		return nil, err
	}
	// The task may be another caller's, whose first write is not on disk yet.
	if _, err := r.change(ctx, h, func() (bool, error) { return h.version == 1 && h.Phase == task.Calling, nil }); err != nil {
		return nil, err
	}
	r.schedule(ctx, h)
	return h, nil
}
