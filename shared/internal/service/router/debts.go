package router

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/service/deadletter"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// payingTime bounds one round of paying a task's debts, and so the lease on them.
const payingTime = 30 * time.Second

// payDebts sends the notices, pushes and cancellations that a task owes. Notices go in order, so the
// first that fails holds back the rest.
func (r *Router) payDebts(ctx context.Context, h *handle, w worker) error {
	var debts []task.Debt
	mine, err := r.change(ctx, h, func() (bool, error) {
		debts, h.lazy = h.ClaimDebts(payingTime, r.now()), true
		return len(debts) > 0, nil
	})
	if !mine {
		h.lazy = false
		return err
	}
	now := r.now()
	paying, cancel := w.callContext(ctx, task.Earliest(now.Add(payingTime), w.until).Sub(now))
	defer cancel()
	var paid, failed []task.Debt
	noticesStuck, gaveUp := false, false
	for i, debt := range debts {
		if paying.Err() != nil || debt.Kind == task.Notice && noticesStuck {
			continue
		}
		err := r.pay(paying, h.Task, debt)
		switch ours := err != nil && failureOf(err).Ours && !missing(err); {
		case err == nil:
			paid = append(paid, debt)
			continue
		case paying.Err() != nil && (i > 0 || w.stop.Err() != nil): // the round ran out, not this debt's time
		case (debt.LastTry(failureOf(err).Err.Retryable) || gaveUp && debt.Progress()) && !ours && r.writeOff(ctx, h.Task, debt, err) == nil:
			// The progress behind it has waited as long, and gets one try each.
			paid, gaveUp = append(paid, debt), gaveUp || debt.Progress()
			continue
		default:
			failed = append(failed, debt)
		}
		noticesStuck = noticesStuck || debt.Kind == task.Notice
	}
	_, err = r.change(ctx, h, func() (bool, error) {
		h.Settle(paid, failed, task.Retry{Jitter: rand.Float64()}, r.now())
		h.lazy = true // at worst a notice goes out twice
		return true, nil
	})
	return err
}

func (r *Router) pay(ctx context.Context, t *task.Task, debt task.Debt) error {
	switch debt.Kind {
	case task.CancelChild:
		child, err := r.load(ctx, debt.To)
		if err != nil {
			return err // a missing child may be about to be created
		}
		child.parentPresent = true
		return r.cancel(context.WithoutCancel(ctx), child, "the parent task "+t.ID+" no longer needs it")
	case task.Push:
		return r.push(ctx, t, debt)
	case task.CancelAgent:
		return r.tell(ctx, delivery.Call{Purpose: delivery.Cancel, Envelope: t.CancelEvent(debt.To), Remote: t.Remote}, "")
	default:
		return r.tell(ctx, delivery.Call{Purpose: delivery.Notify, Envelope: t.Notice(debt)}, t.Request.ReplyTo)
	}
}

// tell delivers a message that needs no answer: to replyTo, else to its receiver if that is an agent.
func (r *Router) tell(ctx context.Context, call delivery.Call, replyTo string) error {
	cfg, err := r.Configs.Current(ctx)
	if err != nil {
		return err
	}
	name := call.Envelope.Receiver
	agent, known, err := r.Registry.Lookup(ctx, cfg, name, registry.Cached)
	if err == nil && replyTo == "" && (!known || agent.Format == protocol.FormatWebSocket) {
		if cfg, err = r.Configs.Fresh(ctx); err == nil {
			agent, known, err = r.Registry.Lookup(ctx, cfg, name, registry.Fresh)
		}
	}
	if err != nil || !known && replyTo == "" {
		return err
	}
	if replyTo != "" {
		address, err := r.agents.ReplyTo(replyTo)
		if err != nil {
			return &delivery.Failure{Err: protocol.Errorf(protocol.CodeEndpointForbidden, "reply_to is no longer allowed")}
		}
		address.ID = name // so that it is signed with the sender's secret
		agent.Registration = &address
	}
	ctx, cancel := context.WithTimeout(ctx, timeoutOf(cfg, agent))
	defer cancel()
	_, err = r.exchange(ctx, cfg, agent, call, "")
	return err
}

// writeOff gives up on a debt. A notice is kept as a dead letter.
func (r *Router) writeOff(ctx context.Context, t *task.Task, debt task.Debt, cause error) error {
	if debt.Kind != task.Notice {
		r.log.WarnContext(ctx, "gave up delivering", "kind", debt.Kind, "task_id", t.ID, "to", debt.To, "error_code", codeOf(cause))
		return nil
	}
	notice := t.Notice(debt)
	return r.bury(ctx, deadletter.Letter{
		DeadLetter: protocol.DeadLetter{Source: deadletter.Notices, Reason: cause.Error(), TaskID: t.ID, Body: string(jsontext.Raw(notice))},
		MessageID:  notice.MsgID, ReplyTo: t.Request.ReplyTo,
	})
}
