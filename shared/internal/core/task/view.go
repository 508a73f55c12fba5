package task

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Agent is who has or had the task last; before any attempt, its target.
func (t *Task) Agent() string {
	if t.Status == protocol.TaskSucceeded && t.Latest.Sender != RouterName {
		return t.Latest.Sender
	}
	if attempt := t.Attempt(); attempt.Number > 0 {
		return attempt.Agent
	}
	return cmp.Or(t.Leg().Action.Target.String(), t.Request.Receiver)
}

// Summary is the task as the API shows it, without its envelopes.
func (t *Task) Summary() protocol.Task {
	message := t.Message()
	view := protocol.Task{
		TaskID: t.ID, Status: t.Status, Sender: t.Request.Sender, Receiver: t.Agent(),
		CorrelationID: message.CorrelationID, TraceID: message.TraceID, XRayTraceID: t.XRayTraceID,
		ParentTaskID: message.ParentTaskID, RetryOf: t.RetryOf, Intent: intentOf(message), Error: t.Error,
		Attempts: t.attempts(func(Attempt) bool { return true }), History: slices.Clone(t.History),
		CreatedAt: t.CreatedAt, Deadline: t.Deadline, FinishedAt: t.FinishedAt,
	}
	for _, leg := range t.Legs {
		if leg.Stage != "" {
			view.Stage, view.Rule = leg.Stage, leg.Rule
		}
	}
	for i := range view.History {
		view.History[i].Payload = nil
	}
	return view
}

// View is the whole task as the API shows it.
func (t *Task) View() protocol.Task {
	view := t.Summary()
	view.Request, view.History = new(t.Request), t.History
	if t.Phase == Done || t.Phase == Asking {
		view.Result = new(t.Answer())
	}
	return view
}

// Hops are the task's legs as a trace shows them, envelopes included. Depth counts from the task.
func (t *Task) Hops(now time.Time) []protocol.Hop {
	var hops []protocol.Hop
	depth := 0
	for i, leg := range t.Legs {
		if leg.Changes.Sender != "" {
			depth++
		}
		if leg.Stage == "" && i < len(t.Legs)-1 {
			continue // it only carries changes to the decision that follows
		}
		hops = append(hops, t.hop(i, depth, now))
	}
	if len(hops) == 0 {
		hops = append(hops, t.hop(-1, 0, now)) // refused before any decision
	}
	last := &hops[len(hops)-1]
	last.Status, last.Error, last.Result = t.Status, t.Error, t.View().Result
	return hops
}

func (t *Task) hop(index, depth int, now time.Time) protocol.Hop {
	var leg Leg
	if index >= 0 {
		leg = t.Legs[index]
	}
	message := t.messageAfter(t.Legs[:index+1])
	start, end := cmp.Or(leg.StartedAt, t.CreatedAt), cmp.Or(t.FinishedAt, now)
	if index+1 < len(t.Legs) {
		end = t.Legs[index+1].StartedAt
	}
	hop := protocol.Hop{
		TaskID: t.ID, ParentTaskID: message.ParentTaskID, Depth: depth, Sender: message.Sender,
		Agent: cmp.Or(leg.Action.Target.String(), message.Receiver), Stage: leg.Stage, Rule: leg.Rule, Intent: intentOf(message),
		Reason: leg.Reason(message), Status: protocol.TaskSucceeded, StartedAt: start, LatencyMS: Milliseconds(end.Sub(start)),
		Attempts: t.attempts(func(a Attempt) bool { return a.Leg == index }), XRayTraceID: t.XRayTraceID, Request: &message,
	}
	if len(hop.Attempts) > 0 {
		hop.Agent, hop.QueuedMS = hop.Attempts[len(hop.Attempts)-1].Agent, Milliseconds(hop.Attempts[0].StartedAt.Sub(start))
	} else if leg.Branches == nil {
		hop.QueuedMS = hop.LatencyMS
	}
	return hop
}

func (t *Task) attempts(keep func(Attempt) bool) []protocol.Attempt {
	list := []protocol.Attempt{}
	for _, attempt := range t.Attempts {
		if keep(attempt) {
			list = append(list, attempt.Attempt)
		}
	}
	return list
}

// Reason says in words why message, as the decision left it, went where it did.
func (d Decision) Reason(message protocol.Envelope) string {
	var reason string
	switch d.Stage {
	case protocol.StageFollowUp:
		reason = "the agent had asked this sender for input"
	case protocol.StageDirect:
		reason = "the sender named the agent"
	case protocol.StageRole:
		reason = "the sender asked for " + d.Action.Target.String()
	case protocol.StageRule:
		reason = "rule " + d.Rule + " matched"
	case protocol.StageCapability:
		reason = "the request needs capability " + d.Action.Target.Role
	case protocol.StageSemantic:
		reason = fmt.Sprintf("the text was classified as %s (score %.2f)", message.Metadata.Intent, message.Metadata.IntentScore)
		if d.Rule != "" {
			reason += ", then rule " + d.Rule + " matched"
		}
	case protocol.StageConversation:
		reason = "nothing else matched, and the agent last answered this conversation"
	case protocol.StageDefault:
		reason = "nothing matched, so it went to router.default_target"
	default:
		return d.Note
	}
	if d.Action.Type == protocol.ActionPreprocess {
		reason += ", to preprocess"
	}
	if d.Note != "" {
		reason += "; " + d.Note
	}
	return reason
}

func intentOf(message protocol.Envelope) string {
	return cmp.Or(message.Intent, message.Metadata.Intent)
}

// Milliseconds is how the API and the log write a duration.
func Milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
