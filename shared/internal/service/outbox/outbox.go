// Package outbox sends what a task's outbox holds: notices to its sender, pushes to its hooks, requests for approval,
// and cancellations to its agent and its children. It also makes sure that a turn is in its conversation, and a
// decision in the audit log.
package outbox

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/deadletter"
	"github.com/agent-reach/agent-reach/shared/internal/service/internal/wait"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// RoundTime bounds one round of sending a task's entries, and so the lease on them.
const RoundTime = 30 * time.Second

// Outbox sends outbox entries.
type Outbox struct {
	Tasks interface {
		Load(ctx context.Context, id string) (*taskstore.Handle, error)
		LoadOwn(ctx context.Context, by auth.Principal, id string) (*taskstore.Handle, error)
		Update(context.Context, *taskstore.Handle, taskstore.Durability, taskstore.Transition) (bool, error)
		Apply(ctx context.Context, t *taskstore.Handle, transition taskstore.Transition) error
	}
	Trees interface {
		CancelChildren(ctx context.Context, parent *task.Task, after string) (next string, err error)
	}
	Conversations interface {
		Remember(ctx context.Context, t *taskstore.Handle) error
	}
	Decisions interface {
		Record(ctx context.Context, t *task.Task, number int) error
	}
	Agents interface {
		Get(ctx context.Context, id string, fresh agents.Freshness) (agents.Agent, error)
	}
	Client interface {
		Call(ctx context.Context, call agents.Call) (delivery.Reply, error)
	}
	Addresses interface {
		Check(protocol.Registration) error
		ReplyTo(address string) (protocol.Registration, error)
	}
	DeadLetters interface {
		Keep(ctx context.Context, letter deadletter.Letter) error
	}
	Log *slog.Logger
	Now func() time.Time
}

// Send claims the entries that are due, sends them, and records which are done. It stops early when stop ends or
// until, if set, has come. Both writes are lazy: if one is lost, a message goes out twice at worst.
func (o *Outbox) Send(ctx, stop context.Context, t *taskstore.Handle, until time.Time) error {
	var entries []task.OutboxEntry
	claimed, err := o.Tasks.Update(ctx, t, taskstore.Lazy, func(t *task.Task, now time.Time) bool {
		entries = t.ClaimOutbox(RoundTime, now)
		return len(entries) > 0
	})
	if !claimed {
		return err
	}
	now := o.Now()
	sending, cancel := wait.Within(ctx, stop, task.Earliest(now.Add(RoundTime), until).Sub(now))
	defer cancel()
	r := round{Outbox: o, task: t, stop: stop, claimed: entries}
	for _, entry := range entries {
		if sending.Err() == nil {
			r.try(sending, entry)
		}
	}

	jitter := rand.Float64()
	_, err = o.Tasks.Update(ctx, t, taskstore.Lazy, func(t *task.Task, now time.Time) bool {
		t.ResumeCancelling(r.cancelledUpTo)
		for _, agent := range r.neverCancelled {
			t.NoteCancelNotTaken(agent, now)
		}
		t.Settle(r.done, r.failed, jitter, now)
		return true
	})
	return err
}

func (o *Outbox) send(ctx context.Context, t *task.Task, entry task.OutboxEntry) error {
	switch entry.Kind {
	case task.CancelChild:
		child, err := o.Tasks.Load(ctx, entry.To)
		if err != nil {
			return err // A child that is missing may be about to be created.
		}
		child.HeldByParent = true
		why := task.NoLongerNeededBy(t.ID)
		cancel := func(child *task.Task, now time.Time) bool { return child.Cancel(why, now) }
		return o.Tasks.Apply(context.WithoutCancel(ctx), child, cancel)
	case task.CancelAgent:
		event := task.CancellationOf(t, entry.To)
		wasGiven := func(agent task.Account) bool { return agent.WasGiven(t) }
		return o.tell(ctx, agents.Call{Purpose: delivery.Cancel, Envelope: event, Remote: t.Remote}, "", wasGiven)
	case task.AskApprovers:
		return o.askApprovers(ctx, t, entry)
	case task.AuditDecision:
		return o.Decisions.Record(ctx, t, entry.Number)
	case task.Push:
		return o.push(ctx, t, entry)
	default:
		notice := agents.Call{Purpose: delivery.Notify, Envelope: task.NoticeOf(t, entry)}
		return o.tell(ctx, notice, t.Request.ReplyTo, func(agent task.Account) bool { return agent.Sent(t) })
	}
}

// tell delivers a message: to replyTo if that is set, or else to its receiver if that is the agent that was meant.
func (o *Outbox) tell(
	ctx context.Context, call agents.Call, replyTo string, meant func(task.Account) bool,
) (err error) {
	name := call.Envelope.Receiver
	if call.Agent, err = o.Agents.Get(ctx, name, agents.Cached); err != nil {
		return err
	}
	if replyTo != "" {
		address, err := o.Addresses.ReplyTo(replyTo)
		if err != nil {
			refusal := protocol.Errorf(protocol.CodeEndpointForbidden, "reply_to is no longer allowed")
			return &delivery.Failure{Err: refusal}
		}
		address.ID = name
		call.Agent.Registration, call.ToReplyTo = &address, true
	} else if !call.Agent.Exists() || call.Agent.Format == protocol.FormatWebSocket {
		// The agent may be newer than the cache, or have a newer connection.
		call.Agent, err = o.Agents.Get(ctx, name, agents.Fresh)
		if !call.Agent.Exists() {
			return err
		}
	}
	if replyTo == "" && !meant(call.Agent.Account) {
		return nil // Another key has taken the name since.
	}
	ctx, cancel := context.WithTimeout(ctx, call.Agent.CallTimeout())
	defer cancel()
	_, err = o.Client.Call(ctx, call)
	return err
}

// askApprovers tells a policy's notify address of an approval, unless that has been decided meanwhile.
func (o *Outbox) askApprovers(ctx context.Context, t *task.Task, entry task.OutboxEntry) error {
	if t.Phase != task.Held || t.Approvals.Newest().Number != entry.Number {
		return nil
	}
	notice := agents.Call{Purpose: delivery.Notify, Envelope: task.ApprovalRequestOf(t)}
	return o.tell(ctx, notice, entry.To, nil)
}
