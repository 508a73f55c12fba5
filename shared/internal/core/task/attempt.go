package task

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// CallRenewal is how often the lease of an open call must be renewed.
	CallRenewal = 30 * time.Second
	// leaseMargin is the time that a worker has, after its call ends, to record the result.
	leaseMargin = 5 * time.Second
	maxBackoff  = 15 * time.Minute
)

// Attempt is one numbered, leased delivery.
type Attempt struct {
	protocol.Attempt
	// Step is an index into Task.Steps, and Target an index into that step's Targets.
	Step   int `json:"leg,omitempty"`
	Target int `json:"target,omitempty"`
	// Once says that the agent is not idempotent, and must not be called twice.
	Once bool `json:"once,omitempty"`
	// Untouched says that the agent certainly did not act on the call.
	Untouched bool `json:"untouched,omitempty"`
	// Trimmed says that the context was over the quota.
	Trimmed bool `json:"trimmed,omitempty"`
	// Connection is the WebSocket connection over which the message was sent.
	Connection string `json:"connection,omitempty"`
	// Price is the agent's at the time of the call. With Usage and StatedUsage it makes up a spend.Meter.
	Price       protocol.Price `json:"price,omitzero"`
	StatedUsage protocol.Usage `json:"stated_usage,omitzero"`
	Streaming
}

// Attempts are a task's newest attempts, oldest first.
type Attempts []Attempt

// find gives the agent's attempt with the given number, or else its newest.
func (list Attempts) find(agent string, number int) (found Attempt, ok bool) {
	for _, attempt := range list {
		if attempt.Agent == agent && (!ok || found.Number != number) {
			found, ok = attempt, true
		}
	}
	return found, ok
}

// MayHaveReached reports whether the agent could have begun work. The attempts that are no longer kept leave that open.
func (list Attempts) MayHaveReached(agent string) bool {
	reached := func(attempt Attempt) bool { return attempt.Agent == agent && !attempt.Untouched }
	return len(list) > 0 && list[0].Number > 1 || slices.ContainsFunc(list, reached)
}

// endLast records how the newest attempt ended, unless it has ended already.
func (list Attempts) endLast(err *protocol.Error, now time.Time) {
	if last := len(list) - 1; last >= 0 && list[last].EndedAt.IsZero() {
		list[last].EndedAt, list[last].Error = now, err
	}
}

// Failure is why an attempt brought no answer.
type Failure struct {
	Err       *protocol.Error
	FromAgent bool
	// Untouched says that the agent certainly did not act.
	Untouched bool
	// Ours says that the router is to blame, so that no attempt is spent.
	Ours bool
	// Said is what the agent sent all the same, if anything. Only its usage is read.
	Said *protocol.Envelope
}

// Retry is the policy for what follows a failure.
type Retry struct {
	MaxAttempts int
	Delay       time.Duration
	// Jitter is a random number from 0 to 1.
	Jitter float64
	// Alternative says that an agent that has not been tried could serve at once.
	Alternative bool
}

func (r Retry) waitAfter(failure Failure, attemptsSpent int) time.Duration {
	switch {
	case r.Alternative && !failure.Ours:
		return 0
	case failure.Ours || failure.Err.RetryAfter > 0:
		return failure.Err.RetryAfter
	default:
		return Backoff(r.Delay, attemptsSpent, r.Jitter)
	}
}

// Backoff is the wait after the given number of failures. It starts at base and doubles, give or take a fifth.
func Backoff(base time.Duration, failures int, jitter float64) time.Duration {
	doublings := min(max(failures, 1), 40) - 1
	wait := float64(base) * math.Pow(2, float64(doublings)) * (0.8 + 0.4*jitter)
	return time.Duration(min(wait, float64(maxBackoff)))
}

// Attempt is the newest attempt. Its Number is zero before the first.
func (t *Task) Attempt() Attempt {
	if len(t.Attempts) == 0 {
		return Attempt{}
	}
	return t.Attempts[len(t.Attempts)-1]
}

// WorkedOnBy reports whether the agent is handling the task now.
func (t *Task) WorkedOnBy(agent string) bool {
	return t.live(t.Attempt().Number) && t.Attempt().Agent == agent
}

// live reports whether the numbered attempt is still under way, and has not been superseded.
func (t *Task) live(number int) bool {
	underWay := t.Phase == Calling || t.Phase == Handed || t.Phase == Working || t.Phase == Asking
	return underWay && number == t.Attempt().Number
}

// Claim starts the next attempt, for a call that will be over within the given time.
func (t *Task) Claim(attempt Attempt, within time.Duration, now time.Time) Attempt {
	attempt.Number = t.Attempt().Number + 1
	attempt.Step = len(t.Steps) - 1
	attempt.StartedAt = now
	if attempt.Agent != t.Attempt().Agent {
		t.Remote = ""
	}
	if t.Steps.Reason() != ToFollowUp {
		t.Mirror = Mirror{}
	}
	t.Attempts = appendBounded(t.Attempts, attempt, maxAttempts)
	if !slices.Contains(t.GivenTo, attempt.Agent) {
		t.GivenTo = append(t.GivenTo, attempt.Agent)
	}
	t.advance(protocol.TaskSent)
	t.enter(Calling, now.Add(within+leaseMargin))
	t.record(now, attempt.Agent, "", nil)
	return attempt
}

// HandedOver notes that the agent has the message and will answer with an event by the given time.
func (t *Task) HandedOver(number int, answerBy time.Time) bool {
	if !t.live(number) || t.Phase != Calling {
		return t.endCall(number)
	}
	if nextPieceBy := t.Attempt().NextPieceBy; nextPieceBy.After(answerBy) {
		answerBy = nextPieceBy
	}
	t.enter(Handed, answerBy)
	return true
}

// RenewCall renews the lease of an open call whose agent has accepted by an event.
func (t *Task) RenewCall(number int, now time.Time) bool {
	if !t.live(number) || t.CallUntil.IsZero() {
		return false
	}
	t.CallUntil = now.Add(CallRenewal + leaseMargin)
	return true
}

// endCall notes that only events can come from the attempt now, and reports whether the task changed.
func (t *Task) endCall(number int) bool {
	if !t.live(number) || t.CallUntil.IsZero() {
		return false
	}
	t.CallUntil = time.Time{}
	return true
}

// Fail ends an attempt, and either plans the next or fails the task. A superseded attempt only adds its usage.
// An agent that has accepted and may not be called again is left to report by events.
func (t *Task) Fail(number int, failure Failure, retry Retry, now time.Time) bool {
	consumed := failure.Said != nil && t.noteUsage(number, *failure.Said)
	return t.failAttempt(number, failure, retry, now) || consumed
}

func (t *Task) failAttempt(number int, failure Failure, retry Retry, now time.Time) bool {
	attempt := t.Attempt()
	accepted := t.Phase == Working || t.Phase == Asking
	callLost := failure.Ours || failure.Err.Code == protocol.CodeAgentTimeout && !failure.FromAgent
	if !t.live(number) || accepted && callLost && attempt.Once || t.Phase == Asking && failure.Err.Retryable {
		return t.endCall(number)
	}
	if attempt.Pollable && callLost && t.Phase == Calling && now.Before(t.Expiry()) {
		t.PlanPoll(now) // The agent is still at work, and another call would start that a second time.
		return true
	}
	t.Attempts.endLast(failure.Err, now)
	t.Attempts[len(t.Attempts)-1].Untouched = failure.Untouched
	if failure.Refusal() && Patient(t) && now.Before(t.Expiry()) {
		waitOutRefusal(t, failure, retry, now)
		return true
	}
	if !failure.Ours {
		t.AttemptsSpent++
	}
	wait := retry.waitAfter(failure, t.AttemptsSpent)
	switch {
	case !now.Before(t.Expiry()):
		t.fail(expiryFailure(t, failure.Err), now)
	case !failure.Err.Retryable || t.AttemptsSpent >= retry.MaxAttempts:
		t.fail(failure, now)
	case attempt.Once && !failure.Untouched:
		final := *failure.Err
		final.Message += "; the agent is not idempotent and may have acted, so it was not called again"
		final.Retryable = false
		t.fail(Failure{Err: &final, FromAgent: failure.FromAgent}, now)
	case now.Add(wait).Before(t.Expiry()):
		t.enter(Ready, now.Add(wait))
		why := fmt.Sprintf("attempt %d ended with %s; next in %s",
			number, failure.Err.Code, wait.Round(time.Millisecond))
		t.record(now, attempt.Agent, why, nil)
	case failure.Err.RetryAfter > 0 && !failure.Ours:
		t.fail(failure, now) // The sender may want to wait as long as the agent asks.
	default:
		t.fail(expiryFailure(t, failure.Err), now)
	}
	return true
}

// Lapse ends an attempt whose lease has run out with no answer.
func (t *Task) Lapse(retry Retry, now time.Time) bool {
	lease := t.CallUntil
	if t.Phase == Calling || t.Phase == Handed {
		lease = t.WakeAt
	}
	if lease.IsZero() || now.Before(lease) {
		return false
	}
	attempt := t.Attempt()
	err := protocol.Errorf(protocol.CodeAgentTimeout, "agent %s sent no answer in time", attempt.Agent)
	ours := t.Phase != Handed
	if ours {
		err.Message = "the router stopped in the middle of its call to agent " + attempt.Agent
	}
	// An agent that has lost its connection could not answer. ConnectionEnded has counted that.
	return t.Fail(attempt.Number, Failure{Err: err, Ours: ours || t.dropped()}, retry, now)
}

// PlanPoll sets when to ask an agent that sends no events about its work. The longer the work takes, the rarer.
func (t *Task) PlanPoll(now time.Time) {
	elapsed := now.Sub(t.Attempt().StartedAt)
	phase := Working
	if t.Phase == Asking {
		phase = Asking // The question stays open until the agent goes on.
	}
	t.enter(phase, now.Add(min(max(elapsed/4, 250*time.Millisecond), 30*time.Second)))
}

// HastenPoll brings the next poll forward for a caller who is waiting, and reports whether the task changed.
func (t *Task) HastenPoll(now time.Time) bool {
	soon := now.Add(3 * time.Second)
	if t.Phase != Working || !t.WakeAt.After(soon) {
		return false
	}
	t.enter(Working, soon)
	return true
}
