// Package taskview turns a stored task into what the API shows of it.
package taskview

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Summary is the task without its envelopes.
func Summary(t *task.Task) protocol.Task {
	message := t.Message()
	view := protocol.Task{
		TaskID:        t.ID,
		Status:        t.Status,
		Sender:        t.Request.Sender,
		Receiver:      t.Agent(),
		CorrelationID: message.CorrelationID,
		TraceID:       message.TraceID,
		XRayTraceID:   t.XRayTraceID,
		ParentTaskID:  message.ParentTaskID,
		RetryOf:       t.RetryOf,
		RetriedAs:     t.RetriedAs,
		Intent:        intentOf(message),
		Error:         t.ErrorAt(t.FinishedAt),
		Attempts:      attempts(t, func(task.Attempt) bool { return true }),
		History:       slices.Clone(t.History),
		CreatedAt:     t.CreatedAt,
		Deadline:      t.Deadline,
		FinishedAt:    t.FinishedAt,
		Stalled:       t.Stalled(),
		Approval:      newestApproval(t),
		Usage:         t.Ledger.Total(),
	}
	if user := t.EndUser(); user.ID != "" {
		view.OnBehalfOf = &user
	}
	for _, step := range t.Steps {
		if step.Stage != "" {
			view.Stage, view.Rule = step.Stage, step.Rule
		}
	}
	for i := range view.History {
		view.History[i].Payload = nil
	}
	return view
}

// Full is the whole task.
func Full(t *task.Task) protocol.Task {
	view := Summary(t)
	view.Request, view.Result, view.History = new(t.Request), result(t), t.History
	return view
}

func result(t *task.Task) *protocol.Envelope {
	if t.Phase != task.Done && t.Phase != task.Asking {
		return nil
	}
	return new(task.AnswerOf(t))
}

// Hops are the task's steps as a trace shows them, envelopes included. Depth counts from the task.
func Hops(t *task.Task, now time.Time) []protocol.Hop {
	var hops []protocol.Hop
	depth := 0
	for i, step := range t.Steps {
		if step.Changes.Sender != "" {
			depth++
		}
		// A step without a stage only carries changes to the decision that follows it.
		if step.Stage != "" || i == len(t.Steps)-1 {
			hops = append(hops, hop(t, step, i, depth, now))
		}
	}
	if len(hops) == 0 {
		hops = append(hops, hop(t, task.Step{}, -1, 0, now)) // The task was refused before any decision.
	}
	last := &hops[len(hops)-1]
	last.Status, last.Error = t.Status, t.Error
	if stepOfResult(t) < len(t.Steps)-1 {
		last.Reason += "; it gave no answer, so the doubtful one stands"
	}
	return hops
}

func hop(t *task.Task, step task.Step, index, depth int, now time.Time) protocol.Hop {
	message := t.Steps[:index+1].Message(t)
	message.Context = t.ContextAt(max(index, 0))
	start, end := cmp.Or(step.StartedAt, t.CreatedAt), cmp.Or(t.FinishedAt, now)
	if index+1 < len(t.Steps) {
		end = t.Steps[index+1].StartedAt
	}
	hop := protocol.Hop{
		TaskID: t.ID, ParentTaskID: message.ParentTaskID, XRayTraceID: t.XRayTraceID, Depth: depth,
		Sender: message.Sender, Agent: cmp.Or(step.Action.Target.String(), message.Receiver), Request: &message,
		Stage: step.Stage, Rule: step.Rule, Intent: intentOf(message), Reason: Explain(step.Decision, message),
		Status: protocol.TaskSucceeded, StartedAt: start, LatencyMS: Milliseconds(end.Sub(start)),
		Attempts:  attempts(t, func(a task.Attempt) bool { return a.Step == index }),
		Approvals: approvalsOfStep(t, index), Usage: t.Ledger.OfStep(index),
		RetryOf: t.RetryOf, RetriedAs: t.RetriedAs,
	}
	if len(hop.Attempts) > 0 {
		last := hop.Attempts[len(hop.Attempts)-1]
		hop.Agent = last.Agent
		if !last.FirstPieceAt.IsZero() {
			hop.FirstPieceMS = Milliseconds(last.FirstPieceAt.Sub(start))
		}
		hop.QueuedMS = Milliseconds(hop.Attempts[0].StartedAt.Sub(start))
	} else if step.Branches == nil {
		hop.QueuedMS = hop.LatencyMS
	}
	if last := len(hop.Approvals) - 1; last >= 0 && hop.Approvals[last].State != protocol.ApprovalApproved {
		hop.Agent = hop.Approvals[last].Agent
	}
	hop.Result = resultOfStep(t, index, hop)
	return hop
}

func attempts(t *task.Task, keep func(task.Attempt) bool) []protocol.Attempt {
	list := []protocol.Attempt{}
	for _, attempt := range t.Attempts {
		if keep(attempt) {
			list = append(list, attempt.Attempt)
		}
	}
	return list
}

// Explain says in words why a decision sent a message where it did.
func Explain(d task.Decision, message protocol.Envelope) string {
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
		found := message.Metadata
		reason = fmt.Sprintf("the text was classified as %s (score %.2f)", found.Intent, found.IntentScore)
		if d.Rule != "" {
			reason += ", then rule " + d.Rule + " matched"
		}
	case protocol.StageConversation:
		reason = "the turn stays with the agent that last answered this conversation"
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
