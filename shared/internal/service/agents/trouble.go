package agents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/trouble"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	maxTroubledIDs = 100
	// noteTimeout keeps a store that hangs from holding up the outcome of the call.
	noteTimeout = time.Second
)

// trouble says since when the agent has not been well, and why. It is nil for one that is well, or is still starting.
func (a Agent) trouble(now time.Time) *protocol.Trouble {
	h := a.heartbeat
	// A record from an earlier release lacks the time until the next heartbeat or sweep.
	since := func(at time.Time, reason string) *protocol.Trouble {
		return &protocol.Trouble{Since: cmp.Or(at, now), Reason: reason}
	}
	switch {
	case a.Status == protocol.AgentRegistering:
		return nil
	case a.Status == protocol.AgentFaulted && h.Detail == "":
		return since(cmp.Or(h.FaultAt, h.HeartbeatAt), "it reports a fault")
	case a.Status == protocol.AgentFaulted:
		return since(cmp.Or(h.FaultAt, h.HeartbeatAt), "it reports a fault: "+h.Detail)
	case h.silent(a.Config, now):
		return since(h.HeartbeatAt, "its heartbeats have stopped")
	case h.FailedProbes >= probesToFail:
		return since(h.Failures.Since, cmp.Or(h.Failures.Reason, "its probes fail"))
	case a.Status == protocol.AgentOffline:
		return since(cmp.Or(h.DisconnectedAt, h.RegisteredAt), "it is not connected")
	case h.Failures.Ongoing(now):
		return since(h.Failures.Since, h.Failures.Reason)
	default:
		return nil
	}
}

// TroubledIDs lists the first agents that are not well.
func (d *Directory) TroubledIDs(ctx context.Context, cfg *config.Snapshot, fresh Freshness) ([]string, error) {
	all, err := d.Find(ctx, cfg, protocol.Target{}, fresh)
	var ids []string
	for _, agent := range all {
		if len(ids) < maxTroubledIDs && agent.trouble(d.now()) != nil {
			ids = append(ids, agent.ID)
		}
	}
	return ids, err
}

// noteOutcome keeps what a call says about its agent's health. The call's ctx tells why it ended.
func (c *Client) noteOutcome(ctx context.Context, agent Agent, began time.Time, reply delivery.Reply, err error) {
	now := c.Now()
	note := func(s *trouble.Streak) bool { return s.Succeed(began, now) }
	switch {
	case err == nil && !asksForRetry(reply):
	case err == nil:
		note = func(s *trouble.Streak) bool { return s.Fail(retryableError, now) }
	case showsTrouble(err) && !cutShort(ctx, agent, now.Sub(began)):
		note = func(s *trouble.Streak) bool { return s.Fail(reasonOf(err), now) }
	default:
		return
	}
	if err := c.Directory.updateFailures(ctx, agent, note); err != nil {
		c.Log.WarnContext(ctx, "an agent's trouble was not recorded", "agent", agent.ID, "error", err)
	}
}

func asksForRetry(reply delivery.Reply) bool {
	return reply.Envelope != nil && reply.Envelope.MsgType == protocol.TypeError && reply.Envelope.Failure().Retryable
}

// cutShort reports whether a call was ended by something other than its agent's own timeout: a cancel, the router's
// stop, or a sender that allowed less time.
func cutShort(ctx context.Context, agent Agent, took time.Duration) bool {
	cause := context.Cause(ctx)
	switch {
	case cause == nil || errors.Is(cause, delivery.ErrSilence):
		return false
	case errors.Is(cause, delivery.ErrStreamTooLong) || !errors.Is(cause, context.DeadlineExceeded):
		return true
	default:
		return took < agent.CallTimeout()*9/10 // The timer starts a moment before the call.
	}
}

// showsTrouble reports whether a failure is of the agent as a whole, rather than of one request or of the router.
func showsTrouble(err error) bool {
	failure, ok := errors.AsType[*delivery.Failure](err)
	if !ok || failure.Ours {
		return false
	}
	lockedOut := failure.HTTPStatus == 401 || failure.HTTPStatus == 403
	broken := failure.HTTPStatus >= 500
	return failure.Err.Retryable || !failure.FromAgent && (lockedOut || broken)
}

const retryableError = "it answers with an error that may be retried"

// reasonOf puts a failure in the router's own words. Everyone who may list agents reads them, so they hold nothing that
// the agent wrote, and no address.
func reasonOf(err error) string {
	failure, ok := errors.AsType[*delivery.Failure](err)
	switch {
	case !ok:
		return "it cannot be called"
	case failure.HTTPStatus != 0:
		return fmt.Sprintf("it answers HTTP %d", failure.HTTPStatus)
	case failure.FromAgent && failure.Err.Retryable:
		return retryableError
	case failure.FromAgent:
		return "it answers with an error"
	}
	switch code := failure.Err.Code; {
	case code == protocol.CodeConnectTimeout, code == protocol.CodeAgentUnreachable && failure.Untouched:
		return "it cannot be connected to"
	case code == protocol.CodeAgentUnreachable:
		return "its connections break"
	case code == protocol.CodeAgentTimeout:
		return "it does not answer in time"
	default:
		return "calls to it end with " + string(code)
	}
}

// updateFailures stores a change to an agent's streak of failures. It tries the change on the cache first, so that a
// call which tells nothing new costs no store call. Of the calls that end together, one writes for all.
func (d *Directory) updateFailures(ctx context.Context, seen Agent, change func(*trouble.Streak) bool) error {
	trial := seen.heartbeat.Failures
	if e := d.cached(seen.ID); e != nil {
		trial = e.heartbeat.Failures
	}
	if !change(&trial) {
		return nil
	}
	if _, busy := d.noting.LoadOrStore(seen.ID, true); busy {
		return nil
	}
	defer d.noting.Delete(seen.ID)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), noteTimeout)
	defer cancel()
	_, err := d.updateExisting(ctx, seen.Config, seen.ID, func(h *heartbeatRecord) error {
		if h.Revision != seen.heartbeat.Revision || !change(&h.Failures) {
			return store.ErrUnchanged
		}
		return nil
	})
	if protocol.CodeOf(err) == protocol.CodeAgentNotFound {
		return nil // It has just been removed.
	}
	return err
}

// noteProbe counts a probe. The reason of an agent that its probes have put offline stays until one passes, so a
// further failure need not be stored.
func (h *heartbeatRecord) noteProbe(result ProbeResult, now time.Time) {
	switch {
	case !result.Ran:
	case result.Failure == "" && h.FailedProbes > 0:
		h.FailedProbes, h.Failures = 0, trouble.Streak{}
	case result.Failure == "": // An agent may pass its probes and yet refuse work.
	default:
		if h.FailedProbes < probesToFail || h.Failures.Since.IsZero() {
			h.Failures.Fail(result.Failure, now)
		}
		h.Failures.Reason = "its probes fail: " + result.Failure
		h.FailedProbes = min(h.FailedProbes+1, probesToFail)
	}
}
