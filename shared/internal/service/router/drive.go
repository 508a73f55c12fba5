package router

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// worker is whoever is taking a task's steps: a waiting caller, or a queue consumer. The zero worker
// calls nobody and leaves everything to the queue.
type worker struct {
	// caller is the context of a waiting caller, or nil.
	caller context.Context
	// stop cuts the worker's calls short.
	stop context.Context
	// until, if set, is when the worker must have finished calling.
	until time.Time
}

func (w worker) inline() bool { return w.caller != nil }
func (w worker) calls() bool  { return w.stop != nil }

func (w worker) hasTime(d time.Duration, now time.Time) bool {
	return w.until.IsZero() || now.Add(d).Before(w.until)
}

func (w worker) present(now time.Time) bool {
	return w.stop.Err() == nil && w.hasTime(0, now) && (!w.inline() || w.caller.Err() == nil)
}

// drive takes every step that is due, until the task has to wait or the worker has to go.
func (r *Router) drive(ctx context.Context, h *handle, w worker) error {
	// A parked task or a fan-out is looked at once: whatever woke it will do so again.
	for woken := true; w.present(r.now()); woken = false {
		before := h.version
		again, err := r.step(ctx, h, w, woken)
		if err != nil || !again && h.version == before {
			return err
		}
		if h.Phase == task.Ready && h.Queued && !again {
			return nil // this worker has too little time left for the call
		}
	}
	return nil
}

// step takes the task's next step if one is due. It reports whether it acted on the world.
func (r *Router) step(ctx context.Context, h *handle, w worker, woken bool) (acted bool, err error) {
	now := r.now()
	due, payAt := !now.Before(h.WakeAt), h.PayAt()
	switch {
	case h.Phase == task.Gathering && (woken || h.justFannedOut):
		h.justFannedOut = false
		return true, r.gather(ctx, h, w)
	case h.Phase != task.Gathering && h.Open() && !now.Before(h.Expiry()):
		return r.apply(ctx, h, (*task.Task).Expire)
	case h.Phase == task.Deciding:
		return r.change(ctx, h, func() (bool, error) {
			if h.Phase != task.Deciding {
				return false, nil
			}
			return true, r.reroute(ctx, h)
		})
	case deliverable(h, w, woken, now):
		return r.attempt(ctx, h, w, woken)
	case (h.Phase == task.Calling || h.Phase == task.Handed) && due:
		return r.lapse(ctx, h)
	case h.Phase == task.Working && due && !h.WakeAt.IsZero():
		return true, r.poll(ctx, h, w)
	case !w.inline() && !payAt.IsZero() && !now.Before(payAt):
		return true, r.payDebts(ctx, h, w)
	}
	return false, nil
}

func deliverable(h *handle, w worker, woken bool, now time.Time) bool {
	if h.Phase == task.Parked {
		return woken && !w.inline()
	}
	return h.Phase == task.Ready && !now.Before(h.WakeAt) && (!h.Queued || !w.inline())
}

// attempt assigns the task and, if that gives this worker the call, makes it.
func (r *Router) attempt(ctx context.Context, h *handle, w worker, woken bool) (acted bool, err error) {
	var claimed *claim
	_, err = r.change(ctx, h, func() (changed bool, err error) {
		if claimed = nil; !deliverable(h, w, woken, r.now()) {
			return false, nil
		}
		claimed, changed, err = r.assign(ctx, h, w)
		if refusal, refused := errors.AsType[*protocol.Error](err); refused {
			h.Refuse(refusal, r.now())
			return true, nil
		}
		return changed, err
	})
	if err != nil || claimed == nil {
		h.justFannedOut = h.Phase == task.Gathering
		return false, err
	}
	return true, r.deliver(ctx, h, w, claimed)
}

func (r *Router) lapse(ctx context.Context, h *handle) (bool, error) {
	cfg, err := r.Configs.Current(ctx)
	if err != nil {
		return false, err
	}
	return r.change(ctx, h, func() (bool, error) { return h.Lapse(r.retryPolicy(ctx, cfg, h.Task), r.now()), nil })
}

// retryPolicy says what may follow a failure of the task's present attempt.
func (r *Router) retryPolicy(ctx context.Context, cfg *config.Snapshot, t *task.Task) task.Retry {
	retry := task.Retry{MaxAttempts: cfg.Settings.AsyncMaxAttempts, Delay: cfg.Settings.RetryDelay, Jitter: rand.Float64()}
	if t.Sync {
		retry.MaxAttempts = cfg.Settings.MaxRetries + 1
	}
	if action := t.Leg().Action; !action.Target.IsZero() && (action.Target.Agent == "" || len(action.Fallback) > 0) {
		choice, _ := r.chooseBy(ctx, cfg, t, registry.Cached) // without an answer, the retry just waits its turn
		retry.Alternative = len(choice.online) > 0 && choice.online[0].fresh()
	}
	return retry
}

// attend keeps a caller with its task until there is an answer, taking the steps that are the caller's
// to take and watching for those that others take.
func (r *Router) attend(ctx context.Context, h *handle, w worker) error {
	if err := r.drive(ctx, h, w); err != nil || h.Answered() {
		return err
	}
	waiting, cancel := context.WithTimeout(w.caller, w.until.Sub(r.now()))
	defer cancel()
	defer context.AfterFunc(w.stop, cancel)()
	watch := r.signals.watch(h.ID, firstPoll, slowestPoll)
	defer watch.close()
	for !h.Answered() {
		wakeAt := task.Earliest(h.StepAt(), h.Expiry())
		if h.Queued && h.Phase == task.Ready {
			r.schedule(ctx, h)
			wakeAt = h.Expiry()
		}
		if !watch.next(waiting, max(wakeAt.Sub(r.now()), time.Millisecond)) {
			return nil
		}
		if err := r.reload(ctx, h); err != nil {
			return err
		}
		if err := r.drive(ctx, h, w); err != nil {
			return err
		}
	}
	return nil
}
