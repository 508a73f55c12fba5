package task

import "time"

// queueGrace is how long a step may wait for its queue message before the sweep thinks it lost.
const queueGrace = 10 * time.Second

// Expiry is when the task fails for lack of time.
func (t *Task) Expiry() time.Time { return Earliest(t.Deadline, t.ChainDeadline) }

// StepAt is when the task's next step is planned, or zero if it waits for someone else.
func (t *Task) StepAt() time.Time {
	switch t.Phase {
	case Deciding, Ready, Handed, Working:
		return t.WakeAt
	default:
		return time.Time{}
	}
}

// NextAt is when a worker should next take the task up, or zero if none need be sent for.
func (t *Task) NextAt() time.Time { return Earliest(t.StepAt(), t.PayAt()) }

// Due is when the sweep takes the task up if nobody else has. It is zero only for a task that has
// its outcome and owes nothing.
func (t *Task) Due() time.Time {
	due := t.NextAt()
	if !due.IsZero() {
		due = due.Add(queueGrace)
	}
	if t.StepAt().IsZero() {
		due = Earliest(due, Earliest(t.WakeAt, t.CallUntil))
	}
	if !due.IsZero() && due.Before(t.NudgedUntil) {
		due = t.NudgedUntil
	}
	if t.Open() {
		return Earliest(due, t.Expiry())
	}
	return due
}

// Nudge puts Due off while a message from the sweep is on its way.
func (t *Task) Nudge(now time.Time) { t.NudgedUntil = now.Add(t.patience(now)) }

// patience grows with a task's age, so that a long wait costs few writes.
func (t *Task) patience(now time.Time) time.Duration {
	return min(max(now.Sub(t.CreatedAt)/4, 15*time.Second), 5*time.Minute)
}

// Earliest is the earlier of two times, of which a zero one does not count.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
