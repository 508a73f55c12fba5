package task

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Attempt is one numbered, leased delivery.
type Attempt struct {
	protocol.Attempt
	// Leg indexes Task.Legs, and Target the leg's Targets.
	Leg    int `json:"leg,omitempty"`
	Target int `json:"target,omitempty"`
	// Once says that the agent is not idempotent.
	Once bool `json:"once,omitempty"`
	// Trimmed says that the context was over the quota.
	Trimmed bool `json:"trimmed,omitempty"`
	// Connection is the WebSocket connection that the message went down.
	Connection string `json:"connection,omitempty"`
}

// Failure is why an attempt brought no answer.
type Failure struct {
	Err       *protocol.Error
	FromAgent bool
	// Untouched says that the agent certainly did not act.
	Untouched bool
	// Ours says that the router is to blame, which spends no attempt.
	Ours bool
}

// Retry is the policy for what follows a failure.
type Retry struct {
	MaxAttempts int
	Delay       time.Duration
	// Jitter is a random number from 0 to 1.
	Jitter float64
	// Alternative says that an agent not yet tried could serve at once.
	Alternative bool
}

const (
	// leaseMargin is the time that a worker has, after its call ends, to record how.
	leaseMargin = 5 * time.Second
	maxBackoff  = 15 * time.Minute
)

// Backoff is the wait after the given number of failures: base, doubling, give or take a fifth.
func Backoff(base time.Duration, failures int, jitter float64) time.Duration {
	wait := float64(base) * math.Pow(2, float64(min(max(failures, 1), 40)-1)) * (0.8 + 0.4*jitter)
	return time.Duration(min(wait, float64(maxBackoff)))
}

// Attempt is the newest attempt. Its Number is zero before the first.
func (t *Task) Attempt() Attempt {
	if len(t.Attempts) == 0 {
		return Attempt{}
	}
	return t.Attempts[len(t.Attempts)-1]
}

// Tried reports whether the agent has had an attempt on the present leg.
func (t *Task) Tried(agent string) bool {
	return slices.ContainsFunc(t.Attempts, func(a Attempt) bool { return a.Agent == agent && a.Leg == len(t.Legs)-1 })
}

// WorkedOnBy reports whether the agent has the task in hand.
func (t *Task) WorkedOnBy(agent string) bool {
	return t.live(t.Attempt().Number) && t.Attempt().Agent == agent
}

// live reports whether the numbered attempt still speaks for the task.
func (t *Task) live(number int) bool {
	return number == t.Attempt().Number && (t.Phase == Calling || t.Phase == Handed || t.Phase == Working || t.Phase == Asking)
}

// Claim starts the next attempt, for a call that will be over within the given time.
func (t *Task) Claim(attempt Attempt, within time.Duration, now time.Time) Attempt {
	attempt.Number, attempt.Leg, attempt.StartedAt = t.Attempt().Number+1, len(t.Legs)-1, now
	if attempt.Agent != t.Attempt().Agent {
		t.Remote = ""
	}
	t.Attempts = appendBounded(t.Attempts, attempt, maxAttempts)
	if !slices.Contains(t.Given, attempt.Agent) {
		t.Given = append(t.Given, attempt.Agent)
	}
	t.advance(protocol.TaskSent)
	t.enter(Calling, now.Add(within+leaseMargin))
	t.record(now, attempt.Agent, "", nil)
	return attempt
}

// Park sets the task aside, spending nothing, and reports whether it changed.
func (t *Task) Park(seat, why string, now time.Time) bool {
	if t.Phase == Parked && t.Seat == seat && now.Before(t.WakeAt) {
		return false
	}
	if t.Phase != Parked {
		t.record(now, "", why, nil)
	}
	t.Seat = seat
	t.enter(Parked, now.Add(t.patience(now)))
	return true
}

// Enqueue leaves the next call to the queue.
func (t *Task) Enqueue(seat string, now time.Time) {
	t.Queued, t.Seat = true, seat
	t.enter(Ready, now)
}

// HandedOver notes that the agent has the message and will answer with an event by the given time.
func (t *Task) HandedOver(number int, answerBy time.Time) bool {
	if !t.live(number) || t.Phase != Calling {
		return t.endCall(number)
	}
	t.enter(Handed, answerBy)
	return true
}

// CallRenewal is how often Prolong must be called.
const CallRenewal = 30 * time.Second

// Prolong renews the lease of an open call whose agent has accepted by an event.
func (t *Task) Prolong(number int, now time.Time) bool {
	if !t.live(number) || t.CallUntil.IsZero() {
		return false
	}
	t.CallUntil = now.Add(CallRenewal + leaseMargin)
	return true
}

// endCall notes that only events can come from the attempt now, and reports whether that is news.
func (t *Task) endCall(number int) bool {
	if !t.live(number) || t.CallUntil.IsZero() {
		return false
	}
	t.CallUntil = time.Time{}
	return true
}

// Fail ends an attempt, and either plans the next or fails the task. A superseded attempt changes
// nothing. An agent that has accepted and may not be called again is left to report by events.
func (t *Task) Fail(number int, failure Failure, retry Retry, now time.Time) bool {
	accepted := t.Phase == Working || t.Phase == Asking
	callLost := failure.Ours || failure.Err.Code == protocol.CodeAgentTimeout && !failure.FromAgent
	if !t.live(number) || accepted && callLost && t.Attempt().Once || t.Phase == Asking && failure.Err.Retryable {
		return t.endCall(number)
	}
	attempt := t.endAttempt(failure.Err, now)
	if !failure.Ours {
		t.Spent++
	}
	switch {
	case !now.Before(t.Expiry()):
		t.expire(failure.Err, now)
	case !failure.Err.Retryable || t.Spent >= retry.MaxAttempts:
		t.fail(failure, now)
	case attempt.Once && !failure.Untouched:
		final := *failure.Err
		final.Message += "; the agent is not idempotent and may have acted, so it was not called again"
		final.Retryable, failure.Err = false, &final
		t.fail(failure, now)
	default:
		t.planRetry(attempt, failure, retry, now)
	}
	return true
}

func (t *Task) planRetry(attempt Attempt, failure Failure, retry Retry, now time.Time) {
	var wait time.Duration
	switch {
	case failure.Ours:
		wait = failure.Err.RetryAfter
	case retry.Alternative:
	case failure.Err.RetryAfter > 0:
		wait = failure.Err.RetryAfter
	default:
		wait = Backoff(retry.Delay, t.Spent, retry.Jitter)
	}
	if !now.Add(wait).Before(t.Expiry()) {
		if failure.Err.RetryAfter > 0 && !failure.Ours {
			t.fail(failure, now) // the sender may want to wait as long as the agent asks
		} else {
			t.expire(failure.Err, now)
		}
		return
	}
	t.enter(Ready, now.Add(wait))
	t.record(now, attempt.Agent, fmt.Sprintf("attempt %d ended with %s; next in %s", attempt.Number, failure.Err.Code, wait.Round(time.Millisecond)), nil)
}

// Lapse ends an attempt whose time has run out with no word.
func (t *Task) Lapse(retry Retry, now time.Time) bool {
	until := t.CallUntil
	if t.Phase == Calling || t.Phase == Handed {
		until = t.WakeAt
	}
	if until.IsZero() || now.Before(until) {
		return false
	}
	attempt := t.Attempt()
	failure := Failure{Err: protocol.Errorf(protocol.CodeAgentTimeout, "agent %s sent no answer in time", attempt.Agent)}
	if t.Phase != Handed {
		failure.Ours, failure.Err.Message = true, "the router stopped in the middle of its call to agent "+attempt.Agent
	}
	return t.Fail(attempt.Number, failure, retry, now)
}

// Reconnected delivers the task again if it went down an earlier connection of the agent, which may
// have died with it.
func (t *Task) Reconnected(agent, connection string, now time.Time) bool {
	attempt := t.Attempt()
	if !t.WorkedOnBy(agent) || t.Phase == Asking || attempt.Once || attempt.Connection == "" || attempt.Connection == connection {
		return false
	}
	lost := Failure{Ours: true, Err: protocol.Errorf(protocol.CodeAgentUnreachable, "the connection to agent %s dropped", agent)}
	return t.Fail(attempt.Number, lost, Retry{MaxAttempts: math.MaxInt}, now)
}

// ClaimPoll takes a poll that is due, and plans the next.
func (t *Task) ClaimPoll(now time.Time) bool {
	if t.Phase != Working || t.WakeAt.IsZero() || now.Before(t.WakeAt) {
		return false
	}
	t.planPoll(now)
	return true
}

// planPoll sets the next question to an agent that sends no events, later as the work drags on.
func (t *Task) planPoll(now time.Time) {
	t.enter(Working, now.Add(min(max(now.Sub(t.Attempt().StartedAt)/4, 250*time.Millisecond), 30*time.Second)))
}

func (t *Task) endAttempt(err *protocol.Error, now time.Time) Attempt {
	if len(t.Attempts) == 0 {
		return Attempt{}
	}
	last := &t.Attempts[len(t.Attempts)-1]
	if last.EndedAt.IsZero() {
		last.EndedAt, last.Error = now, err
	}
	return *last
}
