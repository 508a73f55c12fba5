package router

import (
	"context"
	"errors"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/balance"
	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/tracing"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// outagePause is the wait after a failure of the router's own infrastructure.
const outagePause = 2 * time.Second

// deliver makes a claimed attempt and records how it went.
func (r *Router) deliver(ctx context.Context, h *handle, w worker, c *claim) error {
	message := h.Delivery(c.attempt)
	working, cancel := w.callContext(ctx, task.Earliest(h.Expiry(), w.until).Sub(r.now()))
	defer cancel()
	if c.attempt.Trimmed {
		message.Context, message.Metadata.ContextTrimmed = r.condense(working, c.config, message), true
	}
	began, timeout := r.now(), timeoutOf(c.config, c.agent)
	answerBy, expiry := began.Add(timeout), h.Expiry()
	message.Timeout = protocol.Seconds(max(h.Deadline.Sub(began).Round(time.Millisecond), time.Millisecond).Seconds())

	calling, cancelCall := r.limitCall(working, h.ID, c)
	defer cancelCall()
	stopWatching := r.abandonIfFinished(calling, h, cancelCall)
	r.balancer.Begin(c.agent.ID)
	reply, err := r.exchange(calling, c.config, c.agent, delivery.Call{Envelope: message, Remote: h.Remote}, h.Leg().Stage)
	timedOut := errors.Is(context.Cause(calling), context.DeadlineExceeded)
	stopped := calling.Err() != nil && !timedOut
	// The outer limit is the task's expiry or the worker's own, whichever comes first.
	overran := timedOut && errors.Is(working.Err(), context.DeadlineExceeded)
	stopWatching()

	now := r.now()
	var failure *task.Failure
	if err != nil {
		failure = failureOf(err)
		outOfBudget := overran && !w.until.IsZero() && w.until.Before(expiry)
		if stopped || outOfBudget {
			failure = &task.Failure{Ours: true, Untouched: failure.Untouched, Err: protocol.Errorf(protocol.CodeAgentUnavailable,
				"the router cut its call to agent %s short", c.agent.ID)}
		} else if overran && now.Before(expiry) {
			now = expiry // the timer and the clock disagree by a hair
		}
	}
	r.balancer.End(c.agent.ID, verdictOn(reply, failure), now.Sub(began), now)

	_, err = r.change(ctx, h, func() (changed bool, _ error) {
		switch {
		case failure != nil:
			changed = h.Fail(c.attempt.Number, *failure, r.retryPolicy(ctx, c.config, h.Task), now)
		case reply.Envelope == nil:
			changed = h.HandedOver(c.attempt.Number, answerBy)
		default:
			changed = r.hear(ctx, c.config, h, reportOf(reply, c.attempt), now)
		}
		if changed && w.inline() && h.Answered() && w.caller.Err() == nil {
			h.Release(true) // in this write, to spare another
		}
		return changed, nil
	})
	return err
}

func (r *Router) hear(ctx context.Context, cfg *config.Snapshot, h *handle, report task.Report, now time.Time) bool {
	var retry task.Retry
	if report.Status() == protocol.TaskFailed {
		retry = r.retryPolicy(ctx, cfg, h.Task)
	}
	return h.Hear(report, retry, now)
}

func reportOf(reply delivery.Reply, attempt task.Attempt) task.Report {
	return task.Report{Agent: attempt.Agent, Attempt: attempt.Number, Envelope: *reply.Envelope, Opaque: reply.Opaque, Remote: reply.Remote, Poll: reply.Poll}
}

func failureOf(err error) *task.Failure {
	failure, ok := errors.AsType[*delivery.Failure](err)
	if !ok {
		failure = &delivery.Failure{Ours: true, Untouched: true, Err: protocol.Errorf(protocol.CodeStoreUnavailable, "the router could not prepare the call")}
	}
	if failure.Ours {
		failure.Err.RetryAfter = outagePause
	}
	return &task.Failure{Err: failure.Err, FromAgent: failure.FromAgent, Untouched: failure.Untouched, Ours: failure.Ours}
}

// verdictOn judges an agent's health by one call. A business error is a healthy answer.
func verdictOn(reply delivery.Reply, failure *task.Failure) balance.Verdict {
	switch {
	case failure != nil && failure.Ours, failure == nil && reply.Envelope == nil:
		return balance.Unknown
	case failure != nil && (failure.Err.Retryable || !failure.FromAgent),
		failure == nil && reply.Envelope.MsgType == protocol.TypeError && reply.Envelope.Failure().Retryable:
		return balance.Failing
	default:
		return balance.Healthy
	}
}

// poll asks an agent that sends no events how the task stands.
func (r *Router) poll(ctx context.Context, h *handle, w worker) error {
	cfg, err := r.Configs.Current(ctx)
	if err != nil {
		return err
	}
	attempt := h.Attempt()
	agent, known, err := r.Registry.Lookup(ctx, cfg, attempt.Agent, registry.Cached)
	if err != nil {
		return err
	}
	// Planning the next poll first keeps two workers from both carrying the series on.
	mine, err := r.apply(ctx, h, (*task.Task).ClaimPoll)
	if !mine || !known {
		return err
	}
	now := r.now()
	calling, cancel := w.callContext(ctx, task.Earliest(now.Add(timeoutOf(cfg, agent)), w.until).Sub(now))
	defer cancel()
	reply, err := r.exchange(calling, cfg, agent, delivery.Call{Purpose: delivery.Poll, Envelope: h.Delivery(attempt), Remote: h.Remote}, h.Leg().Stage)
	switch {
	case err == nil && reply.Envelope != nil:
		_, err = r.change(ctx, h, func() (bool, error) { return r.hear(ctx, cfg, h, reportOf(reply, attempt), r.now()), nil })
	case err != nil && calling.Err() == nil && !failureOf(err).Err.Retryable:
		failure := *failureOf(err)
		_, err = r.change(ctx, h, func() (bool, error) { return h.Fail(attempt.Number, failure, task.Retry{}, r.now()), nil })
	default:
		err = nil // the next poll may have better luck
	}
	return err
}

// exchange signs, traces, makes and logs one call.
func (r *Router) exchange(ctx context.Context, cfg *config.Snapshot, agent registry.Agent, call delivery.Call, stage protocol.Stage) (reply delivery.Reply, err error) {
	call.Agent, call.ConnectTimeout = *agent.Registration, cfg.Settings.ConnectTimeout
	began := r.now()
	defer func() { r.logCall(ctx, call, stage, reply, err, r.now().Sub(began)) }()
	if call.Secrets, err = r.Registry.Secrets(ctx, agent); err != nil {
		return reply, err
	}
	if call.Connection, err = r.Registry.TrustedConnection(ctx, cfg, agent); err != nil {
		return reply, err
	}
	span, end := r.tracer.Call(ctx, agent.ID)
	call.TraceHeader, call.TraceParent = tracing.Headers(ctx, span, call.Envelope.TraceID)
	reply, err = r.agents.Call(ctx, call)
	end(err)
	return reply, err
}
