package task

import (
	"cmp"
	"slices"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Awaited lists the targets for which the task is waiting, or for lack of which it ended. It is empty if an agent has
// the task in hand, or has given it its outcome.
func (t *Task) Awaited() []protocol.Target {
	if t.Status == protocol.TaskSucceeded || t.taken() {
		return nil
	}
	return t.Wanted()
}

// taken reports whether the current step's newest attempt is under way, or is what the task ended with. An agent that
// was unavailable or unreachable has taken nothing.
func (t *Task) taken() bool {
	attempt := t.Attempt()
	switch {
	case attempt.Number == 0 || attempt.Step != len(t.Steps)-1:
		return false
	case attempt.Error == nil:
		return true
	default:
		endedTheTask := !t.Open() && !attempt.EndedAt.Before(t.FinishedAt)
		code := attempt.Error.Code
		return endedTheTask && code != protocol.CodeAgentUnavailable && code != protocol.CodeAgentUnreachable
	}
}

// Wanted lists the targets that could serve the task's current step.
func (t *Task) Wanted() []protocol.Target {
	approval := t.Approvals.Newest()
	ofThisStep := approval.Number > 0 && approval.Step == len(t.Steps)-1
	if ofThisStep && approval.State != protocol.ApprovalApproved {
		return []protocol.Target{{Agent: approval.Agent}}
	}
	step := t.Step()
	targets := slices.Concat(step.Targets(), step.Action.Targets)
	if step.Stage == "" {
		targets = append(targets, askedFor(t.Message()))
	}
	return slices.DeleteFunc(targets, protocol.Target.IsZero)
}

// askedFor is the target that a message names by itself, before any routing decision.
func askedFor(message protocol.Envelope) protocol.Target {
	if message.Receiver != "" && message.Receiver != RouterName {
		return protocol.ParseTarget(message.Receiver)
	}
	return protocol.Target{Role: cmp.Or(message.Labels[CapabilityLabel], message.Intent)}
}
