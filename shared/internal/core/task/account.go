package task

import (
	"cmp"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Account says whose a task is. A name alone does not, because a key may take a free name that was in use before: by
// an admin, a queue producer or an agent that the config declared. Whatever is kept for one sender, such as a
// conversation, is kept for an Account.
type Account struct {
	Name string `json:"name"`
	// Since is when a key took the name. It is zero for a name that an admin gave out, which comes with its past.
	Since time.Time `json:"since,omitzero"`
}

// Covers reports whether what was done under the name at the given time is the account's.
func (a Account) Covers(at time.Time) bool { return !at.Before(a.Since) }

// Sent reports whether the account is the task's sender.
func (a Account) Sent(t *Task) bool { return t.Request.Sender == a.Name && a.Covers(t.SenderTime()) }

// WasGiven reports whether the task was ever given to the account's agent, however long it had waited for that.
func (a Account) WasGiven(t *Task) bool {
	own := func(attempt Attempt) bool { return attempt.Agent == a.Name && a.Covers(attempt.StartedAt) }
	return slices.Contains(t.GivenTo, a.Name) && (a.Covers(t.CreatedAt) || slices.ContainsFunc(t.Attempts, own))
}

// WorksOn reports whether the account's agent is handling the task now.
func (a Account) WorksOn(t *Task) bool {
	return t.WorkedOnBy(a.Name) && a.Covers(t.Attempt().StartedAt)
}

// CheckFollowUp refuses to give the account's agent the answer to a question that an earlier agent of its name asked.
func (a Account) CheckFollowUp(t *Task) error {
	if t.Step().Stage != protocol.StageFollowUp || a.Covers(t.Attempt().StartedAt) {
		return nil
	}
	gone := protocol.Errorf(protocol.CodeAgentUnavailable,
		"agent %s, which asked, is gone, and another key has taken its name; send a new request", a.Name)
	gone.Retryable = false
	return gone
}

// SenderTime is the time that decides which account of the sender's name has the task.
func (t *Task) SenderTime() time.Time { return cmp.Or(t.SenderAsOf, t.CreatedAt) }

// branchSenderAsOf is the SenderAsOf of the task's branches. After a hand-off, their sender is the agent that made it.
func (t *Task) branchSenderAsOf() time.Time {
	if t.Message().Sender != t.Request.Sender {
		return t.Attempt().StartedAt
	}
	return t.SenderTime()
}
