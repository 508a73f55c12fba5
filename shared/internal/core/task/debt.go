package task

import (
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Debt is a message that a transition owes. It is written with the transition, and the task stays
// due until it is paid.
type Debt struct {
	Kind DebtKind `json:"kind"`
	// To is the agent or the child task to cancel, or the hook to push to.
	To string `json:"to,omitempty"`
	// Number orders notices, and Word is what one says. The outcome's has no Word: it is the task's.
	Number int                `json:"number,omitempty"`
	Word   *protocol.Envelope `json:"word,omitempty"`
	Tries  int                `json:"tries,omitempty"`
}

// DebtKind says who is owed.
type DebtKind string

// The kinds of debt.
const (
	Notice      DebtKind = "notice"
	Push        DebtKind = "push"
	CancelAgent DebtKind = "cancel_agent"
	CancelChild DebtKind = "cancel_child"
)

// A sender that is away while progress pours in loses the oldest progress, never the outcome.
const (
	maxOwedNotices     = 100
	maxOwedNoticeBytes = 2 << 20
)

// LastTry reports whether a failure now ends the debt. Twelve tries span half an hour.
// Progress that its receiver is there to refuse gets half a minute, since the outcome waits behind it.
func (d Debt) LastTry(temporary bool) bool {
	if d.Kind == Push || d.Kind == Notice && (temporary || !d.Progress()) {
		return d.Tries+1 >= 12
	}
	return d.Tries+1 >= 6
}

// Progress reports whether the debt is a notice of anything but the outcome.
func (d Debt) Progress() bool { return d.Word != nil }

func (d Debt) is(other Debt) bool {
	return d.Kind == other.Kind && d.To == other.To && d.Number == other.Number
}

// urgent is true of a debt that need not wait behind another receiver's failures.
func (d Debt) urgent() bool { return d.Kind != Notice && d.Tries == 0 }

func (t *Task) owe(debt Debt, now time.Time) {
	if len(t.Owed) == 0 || debt.urgent() && !t.Paying {
		t.OwedAt = now
	}
	t.Owed = append(t.Owed, debt)
}

func (t *Task) oweNotice(word *protocol.Envelope, now time.Time) {
	t.Said++
	for _, hook := range t.Hooks {
		t.owePush(hook.ID, now)
	}
	if !t.Notify {
		return
	}
	if word != nil {
		stamped := *word
		stamped.Timestamp, word = now, &stamped
	}
	t.owe(Debt{Kind: Notice, Number: t.Said, Word: word}, now)
	count, size := 0, 0
	for i, debt := range slices.Backward(t.Owed) {
		if debt.Word == nil {
			continue
		}
		count, size = count+1, size+Size(debt.Word)
		if count > maxOwedNotices || count > 1 && size > maxOwedNoticeBytes {
			t.Owed = slices.Delete(t.Owed, i, i+1)
		}
	}
}

// PayAt is when the task's debts are next to be paid, or zero if it has none.
func (t *Task) PayAt() time.Time {
	if len(t.Owed) == 0 {
		return time.Time{}
	}
	if t.WaiterUntil.After(t.OwedAt) && !slices.ContainsFunc(t.Owed, func(d Debt) bool { return d.Kind != Notice }) {
		return t.WaiterUntil
	}
	return t.OwedAt
}

// ClaimDebts leases the debts that are due to one payer, so that notices go out once and in order.
func (t *Task) ClaimDebts(within time.Duration, now time.Time) []Debt {
	if at := t.PayAt(); at.IsZero() || now.Before(at) {
		return nil
	}
	t.OwedAt, t.NudgedUntil, t.Paying = now.Add(within+leaseMargin), time.Time{}, true
	held := now.Before(t.WaiterUntil)
	var urgent, others []Debt
	for _, debt := range t.Owed {
		if debt.urgent() {
			urgent = append(urgent, debt)
		} else if !held || debt.Kind != Notice {
			others = append(others, debt)
		}
	}
	return append(urgent, others...)
}

// Settle strikes off the debts that were paid or given up, and plans another try of those that failed.
func (t *Task) Settle(paid, failed []Debt, retry Retry, now time.Time) {
	t.Owed = slices.DeleteFunc(t.Owed, func(d Debt) bool { return slices.ContainsFunc(paid, d.is) })
	t.OwedAt, t.Paying = now, false
	for i := range t.Owed {
		if debt := &t.Owed[i]; slices.ContainsFunc(failed, debt.is) {
			debt.Tries++
			t.OwedAt = now.Add(Backoff(time.Second, debt.Tries, retry.Jitter))
		}
	}
	if slices.ContainsFunc(t.Owed, Debt.urgent) {
		t.OwedAt = now
	}
	if len(t.Owed) == 0 {
		t.OwedAt = time.Time{}
	}
}

// Await notes that a caller waits for the answer, so that it is not told twice.
func (t *Task) Await(until time.Time) {
	if t.Notify && t.Request.ReplyTo == "" {
		t.WaiterUntil = until.Add(leaseMargin)
	}
}

// Release notes that the waiting caller has gone, with the task's present Answer or without it.
func (t *Task) Release(answered bool) bool {
	if t.WaiterUntil.IsZero() {
		return false
	}
	t.WaiterUntil = time.Time{}
	if answered {
		t.Owed = slices.DeleteFunc(t.Owed, func(d Debt) bool { return d.Kind == Notice })
	}
	if len(t.Owed) == 0 {
		t.OwedAt = time.Time{}
	}
	return true
}
