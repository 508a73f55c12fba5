package task

import "time"

// queueGrace is how long a background job may take to arrive before the sweep takes it for lost.
const queueGrace = 10 * time.Second

// Expiry is when the task fails for lack of time.
func (t *Task) Expiry() time.Time { return Earliest(t.Deadline, t.ChainDeadline) }

// ActAt is when the engine is next to act on the task, or zero if the task waits for someone else.
func (t *Task) ActAt() time.Time {
	switch t.Phase {
	case Deciding, Ready, Handed, Working, Asking:
		return t.WakeAt
	default:
		return time.Time{}
	}
}

// NextAt is when the task next needs a worker, for itself or for its outbox. It is zero if it needs none.
func (t *Task) NextAt() time.Time { return Earliest(t.ActAt(), t.OutboxDueAt()) }

// OverdueAt is when the sweep takes the task up if nobody else has. It is zero only for a task that has its outcome
// and an empty outbox.
func (t *Task) OverdueAt() time.Time {
	due := t.NextAt()
	if !due.IsZero() {
		due = due.Add(queueGrace)
	}
	if t.ActAt().IsZero() {
		due = Earliest(due, Earliest(t.WakeAt, t.CallUntil))
	}
	if !due.IsZero() && due.Before(t.RequeuedUntil) {
		due = t.RequeuedUntil
	}
	if t.Open() {
		return Earliest(due, t.Expiry())
	}
	return due
}

// Recover is the sweep's transition. It ends the task or the attempt whose time is up. Otherwise it notes that the
// sweep is about to queue a job. It reports false for a task that is not overdue.
func (t *Task) Recover(retry Retry, now time.Time) bool {
	if !Reached(t.OverdueAt(), now) {
		return false
	}
	if !t.Expire(now) && !t.Lapse(retry, now) {
		t.RequeuedUntil = nextCheck(t.CreatedAt, now)
	}
	return true
}

// nextCheck is when to look again at a task that waits. The older the task, the later, so that a long wait costs few
// writes.
func nextCheck(createdAt, now time.Time) time.Time {
	return now.Add(min(max(now.Sub(createdAt)/4, 15*time.Second), 5*time.Minute))
}

// Reached reports whether a time is set and has come.
func Reached(at, now time.Time) bool { return !at.IsZero() && !now.Before(at) }

// Earliest is the earlier of two times, of which a zero one does not count.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
