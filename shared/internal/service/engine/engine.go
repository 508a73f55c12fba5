// Package engine drives a task to its outcome. All that it does is one loop: load the task, decide, write, act.
//
// The write is conditional, and the action comes after it. So of two workers on one task only one acts, and a crash
// leaves a record of what was begun. Jobs and in-process signals only make things happen sooner: if one is lost, the
// task becomes overdue and the sweep takes it up.
package engine

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/balance"
	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/conversation"
	"github.com/agent-reach/agent-reach/shared/internal/core/routing"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
	"github.com/agent-reach/agent-reach/shared/internal/service/internal/wait"
	"github.com/agent-reach/agent-reach/shared/internal/service/limiter"
	"github.com/agent-reach/agent-reach/shared/internal/service/picker"
	"github.com/agent-reach/agent-reach/shared/internal/service/pieces"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/tracing"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Engine runs tasks. Any number of instances may share a store and its queues.
type Engine struct {
	Tasks   *taskstore.Store
	Configs configs.Source
	Picker  interface {
		Route(ctx context.Context, question routing.Question) (routing.Answer, error)
		Choose(ctx context.Context, t *task.Task) (picker.Choice, error)
		Everyone(ctx context.Context, t *task.Task) ([]picker.Candidate, error)
		CheckPayload(t *task.Task, agent agents.Agent) error
		TakeTurn(t *task.Task, choice picker.Choice, chosen picker.Candidate)
		Branches(ctx context.Context, t *task.Task) ([]string, error)
		RetryPolicy(ctx context.Context, cfg *config.Snapshot, t *task.Task) task.Retry
	}
	Conversations interface {
		ForTask(ctx context.Context, cfg *config.Snapshot, t *taskstore.Handle) (routing.Conversation, error)
		Brief(ctx context.Context, t *taskstore.Handle, agent agents.Agent) (conversation.Briefing, error)
		WithoutEcho(ctx context.Context, t *taskstore.Handle, replied json.RawMessage) (json.RawMessage, error)
	}
	Unrouted interface {
		Record(ctx context.Context, text string, closest []protocol.IntentScore)
	}
	Limiter interface {
		Acquire(ctx context.Context, t *taskstore.Handle, agent agents.Agent) (limiter.Standing, error)
		TryAcquire(ctx context.Context, t *taskstore.Handle, agent agents.Agent) (limiter.Standing, error)
		Waiting(ctx context.Context, agent string) (int, error)
		Release(ctx context.Context, taskID string, place task.Place)
		Observe(ctx context.Context, call limiter.Call)
		Resume(ctx context.Context, agent agents.Agent, waitingElsewhere int) error
		Serve(ctx context.Context, id string, agent agents.Agent) error
	}
	Deadlocks interface {
		Check(ctx context.Context, t *task.Task, place task.Place, agents []string) error
	}
	Crowding interface {
		Enter(ctx context.Context, agent string, until time.Time) (crowded bool)
		Leave(ctx context.Context, agent string)
	}
	Parked taskstore.Parked
	Agents interface {
		Get(ctx context.Context, id string, fresh agents.Freshness) (agents.Agent, error)
	}
	Client interface {
		Call(ctx context.Context, call agents.Call) (delivery.Reply, error)
		Consult(ctx context.Context, cfg *config.Snapshot, question protocol.Envelope) ([]byte, error)
	}
	Drops interface {
		Admit(ctx context.Context, agent agents.Agent, t *task.Task) (waitUntil time.Time, err error)
		Settle(ctx context.Context, agent agents.Agent) error
	}
	Outbox interface {
		Send(ctx, stop context.Context, t *taskstore.Handle, until time.Time) error
	}
	Jobs interface {
		RunTask(ctx context.Context, id string, priority protocol.Priority, delay time.Duration)
		WakeParked(ctx context.Context, agent, after string)
	}
	Pieces interface {
		NewWriter(ctx context.Context, taskID string, attempt task.Attempt) *pieces.Writer
	}
	Budgets interface {
		Check(ctx context.Context, t *task.Task) error
	}
	Trees Trees
	Drain interface {
		Admit(ctx context.Context, t *task.Task) error
		Track(agent string, startedAt time.Time) (done func())
	}
	Balancer *balance.Balancer
	Tracer   tracing.Tracer
	Log      *slog.Logger
	Now      func() time.Time
	// SyncBudget is how long a caller may be kept waiting.
	SyncBudget time.Duration
}

// run is one worker's turn at one task.
type run struct {
	*Engine
	task   *taskstore.Handle
	worker Worker
}

// Action is what the engine does in the world after a write, such as a call to an agent.
type Action func(context.Context) error

// plan is the result of deciding. The zero plan says that nothing is due.
type plan struct {
	// write says that the task has been changed in memory, and must be stored before act.
	write      bool
	durability taskstore.Durability
	act        Action
	// yield says that this worker leaves the rest to another.
	yield bool
}

// Start assigns a new task, and makes its first write. If the worker is to make the first call, the task is stored
// with that attempt already claimed, which saves a write. The caller passes the Action on to Await.
func (e *Engine) Start(ctx context.Context, t *taskstore.Handle, w Worker) (Action, error) {
	if err := e.Drain.Admit(ctx, t.Task); err != nil {
		return nil, err
	}
	plan, err := run{e, t, w}.assign(ctx)
	if err == nil {
		err = e.Tasks.Create(ctx, t, plan.durability)
	}
	if err != nil {
		return nil, err
	}
	return run{e, t, w}.unlessUnwanted(plan.act), nil
}

// Await does the first action, if there is one, and keeps a caller with its task until there is an answer or the
// caller's time is up. Then it leaves what remains to the queue.
func (e *Engine) Await(ctx context.Context, t *taskstore.Handle, w Worker, first Action) error {
	ctx = tracing.Under(ctx, t.Span)
	r := run{e, t, w}
	if first != nil {
		if err := r.begin(ctx, first); err != nil {
			return err
		}
	}
	if err := r.attend(ctx); err != nil {
		return err
	}
	return r.leave(ctx)
}

// attend is a waiting caller's turn: it runs the loop whenever the task changes or is due, until there is an answer.
func (r run) attend(ctx context.Context) error {
	t := r.task
	if err := r.loop(ctx); err != nil || t.Answered() {
		return err
	}
	waiting, cancel := wait.Within(r.worker.Caller, r.worker.Stop, r.worker.Until.Sub(r.Now()))
	defer cancel()
	watch, stop := r.Tasks.Watch(t.ID, taskstore.FirstPoll, taskstore.SlowestPoll)
	defer stop()
	for !t.Answered() {
		wakeAt := task.Earliest(t.ActAt(), t.Expiry())
		if t.Queued && t.Phase == task.Ready {
			r.Tasks.Schedule(ctx, t)
			wakeAt = t.Expiry()
		}
		if !watch.Next(waiting, max(wakeAt.Sub(r.Now()), time.Millisecond)) {
			return nil
		}
		if err := r.Tasks.Reload(ctx, t); err != nil {
			return err
		}
		if err := r.loop(ctx); err != nil {
			return err
		}
	}
	return nil
}

// loop does all that is due on a loaded task, until the task has to wait or the worker has to go.
func (r run) loop(ctx context.Context) error {
	ctx = tracing.Under(ctx, r.task.Span)
	for woken := true; r.worker.present(r.Now()); {
		plan, err := r.decide(ctx, woken)
		if err == nil {
			err = r.carryOut(ctx, plan)
		}
		if errors.Is(err, taskstore.ErrLostRace) {
			continue // The handle now holds the newer task, so decide again.
		}
		if err != nil || plan.yield || !plan.write && plan.act == nil {
			return err
		}
		woken = false
	}
	return nil
}

// decide finds what is due on the task. A parked task or a fan-out is looked at only when the worker has just been
// woken for it: whatever changes its lot will wake it again.
func (r run) decide(ctx context.Context, woken bool) (plan, error) {
	t, now := r.task, r.Now()
	due := !now.Before(t.WakeAt)
	consumer := !r.worker.Waits()
	switch {
	case t.Phase == task.Gathering && woken:
		return plan{act: r.gather}, nil
	case t.Phase != task.Gathering && t.Expire(now):
		return plan{write: true}, nil
	case t.Phase == task.Deciding:
		return plan{write: true}, r.reroute(ctx)
	case t.Phase == task.Ready && due && (consumer || !t.Queued), t.Phase == task.Parked && woken && consumer:
		plan, err := r.assign(ctx)
		if refusal, refused := errors.AsType[*protocol.Error](err); refused {
			t.Refuse(refusal, r.Now())
			plan.write, err = true, nil
		}
		return plan, err
	case (t.Phase == task.Calling || t.Phase == task.Handed) && due:
		cfg, err := r.Configs.Current(ctx)
		if err != nil {
			return plan{}, err
		}
		return plan{write: t.Lapse(r.Picker.RetryPolicy(ctx, cfg, t.Task), now)}, nil
	case (t.Phase == task.Working || t.Phase == task.Asking && consumer) && task.Reached(t.WakeAt, now):
		return r.planPoll(ctx)
	case !consumer && t.HastenPoll(now):
		return plan{write: true}, nil
	case consumer && task.Reached(t.OutboxDueAt(), now):
		return plan{act: r.sendOutbox}, nil
	default:
		return plan{}, nil
	}
}

func (r run) sendOutbox(ctx context.Context) error {
	return r.Outbox.Send(ctx, r.worker.Stop, r.task, r.worker.Until)
}
