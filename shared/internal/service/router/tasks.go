package router

import (
	"context"
	"errors"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// loadFor reads a task that the principal sent or was given. To anyone else it does not exist.
func (r *Router) loadFor(ctx context.Context, by registry.Principal, id string) (*handle, error) {
	h, err := r.load(ctx, id)
	if err == nil && !by.Sees(h.Task) {
		return nil, taskNotFound(id)
	}
	return h, err
}

// viewFor leaves out where the notices go, which may hold a secret, for all but the sender and admins.
func viewFor(by registry.Principal, t *task.Task) protocol.Task {
	view := t.View()
	if !by.Controls(t) {
		view.Request.ReplyTo = ""
	}
	return view
}

// Task reads a task, after waiting up to wait, within the sync budget, for its outcome or question.
func (r *Router) Task(ctx context.Context, by registry.Principal, id string, wait time.Duration) (protocol.Task, error) {
	h, err := r.loadFor(ctx, by, id)
	if err != nil {
		return protocol.Task{}, err
	}
	waiting, cancel := context.WithTimeout(ctx, min(wait, r.syncBudget))
	defer cancel()
	defer context.AfterFunc(r.running, cancel)()
	watch := r.signals.watch(id, firstPoll, slowestPoll)
	defer watch.close()
	for {
		// The reader need not wait for the sweep to learn that time is up.
		if _, err := r.apply(ctx, h, (*task.Task).Expire); err != nil {
			return protocol.Task{}, err
		}
		r.schedule(ctx, h)
		if !h.Open() || h.Phase == task.Asking || !watch.next(waiting, slowestPoll) {
			return viewFor(by, h.Task), nil
		}
		if err := r.reload(ctx, h); err != nil {
			return protocol.Task{}, err
		}
	}
}

// Cancel ends an open task, and owes the news to its agent and children. Only its sender or an admin may.
func (r *Router) Cancel(ctx context.Context, by registry.Principal, id string) (protocol.Task, error) {
	h, err := r.loadOwn(ctx, by, id)
	if err == nil {
		err = r.cancel(context.WithoutCancel(ctx), h, "cancelled by "+by.Name)
	}
	if err != nil {
		return protocol.Task{}, err
	}
	if h.Status != protocol.TaskCancelled {
		return protocol.Task{}, protocol.Errorf(protocol.CodeConflict, "task %s has already %s", id, h.Status)
	}
	return h.View(), nil
}

func (r *Router) loadOwn(ctx context.Context, by registry.Principal, id string) (*handle, error) {
	h, err := r.loadFor(ctx, by, id)
	if err == nil && !by.Controls(h.Task) {
		return nil, protocol.Errorf(protocol.CodeForbidden, "only the sender of task %s or an admin may do this", id)
	}
	return h, err
}

func (r *Router) cancel(ctx context.Context, h *handle, why string) error {
	_, err := r.change(ctx, h, func() (bool, error) { return h.Cancel(why, r.now()), nil })
	if err == nil {
		r.schedule(ctx, h)
	}
	return err
}

// Retry runs a failed or cancelled task's request again, as a new task that is routed afresh. Asking
// twice gives the same new task; if that fails too, it is the one to retry.
func (r *Router) Retry(ctx context.Context, by registry.Principal, id string) (protocol.Task, error) {
	old, err := r.loadOwn(ctx, by, id)
	if err != nil {
		return protocol.Task{}, err
	}
	if old.Status != protocol.TaskFailed && old.Status != protocol.TaskCancelled {
		return protocol.Task{}, protocol.Errorf(protocol.CodeConflict, "task %s is %s; only a failed or cancelled task can be retried", id, old.Status)
	}
	request := old.Request
	request.MsgID, request.TaskID, request.ParentTaskID, request.Timestamp = id+".retry", "", "", time.Time{}
	a := r.newAdmission(ctx, by, request, worker{})
	a.retryOf = id
	h, err := r.submit(ctx, a)
	if err != nil {
		return protocol.Task{}, err
	}
	return h.View(), nil
}

// refusalIn gives the *protocol.Error in err, or nil if err is nil or an outage.
func refusalIn(err error) *protocol.Error {
	refusal, _ := errors.AsType[*protocol.Error](err)
	return refusal
}
