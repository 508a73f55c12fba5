package task

import (
	"time"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Cancel ends an open task, and owes the news to its agent and children.
func (t *Task) Cancel(why string, now time.Time) bool {
	if !t.Open() {
		return false
	}
	if attempt := t.Attempt(); attempt.Number > 0 && attempt.Leg == len(t.Legs)-1 {
		t.owe(Debt{Kind: CancelAgent, To: attempt.Agent}, now)
	}
	t.Latest = nil
	t.finish(protocol.TaskCancelled, protocol.Errorf(protocol.CodeTaskCancelled, "%s", why), now)
	return true
}

// gatherGrace lets a fan-out that is out of time end with the results that it has.
const gatherGrace = 3 * time.Minute

// Expire fails an open task whose time is up.
func (t *Task) Expire(now time.Time) bool {
	if !t.Open() || now.Before(t.Expiry()) || t.Phase == Gathering && now.Before(t.Expiry().Add(gatherGrace)) {
		return false
	}
	t.expire(t.Attempt().Error, now)
	return true
}

// Refuse fails an open task that cannot go on.
func (t *Task) Refuse(err *protocol.Error, now time.Time) {
	if sender := t.Message().Sender; sender != t.Request.Sender {
		explained := *err
		explained.Message += "; " + sender + " had replied with msg_type request, which hands the work on"
		err = &explained
	}
	t.fail(Failure{Err: err}, now)
}

func (t *Task) expire(last *protocol.Error, now time.Time) {
	allowed := t.Expiry().Sub(t.CreatedAt).Round(time.Millisecond)
	err := protocol.Errorf(protocol.CodeTaskExpired, "the task had no outcome within its %s", allowed)
	if t.Expiry().Equal(t.ChainDeadline) {
		err = protocol.Errorf(protocol.CodeChainTimeout, "the chain had no answer within the %s that it had left", allowed)
	}
	switch {
	case t.Phase == Parked:
		err.Message += "; no agent for " + t.Leg().Action.Target.String() + " was up and free"
	case t.Phase == Asking:
		err.Message += "; the sender never followed up"
	case last != nil:
		err.Message += "; the last attempt ended with " + last.Error()
	}
	t.fail(Failure{Err: err}, now)
}

func (t *Task) fail(failure Failure, now time.Time) {
	t.endAttempt(failure.Err, now)
	if t.Doubtful != nil {
		t.record(now, "", "the fallback failed with "+failure.Err.Error()+"; the doubtful answer stands", nil)
		t.succeed(t.Doubtful, now)
		return
	}
	t.Latest, t.AgentsError = nil, failure.FromAgent
	t.finish(protocol.TaskFailed, failure.Err, now)
}

func (t *Task) succeed(word *protocol.Envelope, now time.Time) {
	t.Latest = word
	t.finish(protocol.TaskSucceeded, nil, now)
}

// finish is the only way to a terminal state.
func (t *Task) finish(status protocol.TaskStatus, err *protocol.Error, now time.Time) {
	t.endAttempt(err, now)
	t.dismissBranches(now)
	if status == protocol.TaskCancelled {
		for _, child := range t.Children {
			t.owe(Debt{Kind: CancelChild, To: child}, now)
		}
	}
	t.Status, t.Error, t.FinishedAt = status, err, now
	t.Seat, t.Doubtful, t.Children = "", nil, nil
	t.Heard = t.Heard[max(0, len(t.Heard)-heardAfterOutcome):]
	t.enter(Done, time.Time{})

	agent, detail := "", ""
	if t.Latest != nil {
		agent = t.Latest.Sender
	}
	if err != nil {
		detail = string(err.Code)
	}
	t.record(now, agent, detail, nil)
	t.oweNotice(nil, now)
}
