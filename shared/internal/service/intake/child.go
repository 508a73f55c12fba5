package intake

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/sharedctx"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// newChild makes the task of a sub-request.
func (a *admission) newChild(parent *taskstore.Handle, terms task.Terms, now time.Time) *task.Task {
	inherited := parent.Message()
	a.inherit(inherited)
	terms.Continue(parent.Task)
	terms.Sides = parent.Sides
	terms.Path = append(slices.Clip(inherited.Metadata.Path), a.request.Sender)
	if terms.Sync {
		terms.Deadline = task.Earliest(terms.Deadline, parent.Deadline)
		terms.ChainDeadline = task.Earliest(terms.ChainDeadline, parent.ChainDeadline)
		terms.ChainInherited = !parent.ChainDeadline.IsZero()
	}
	child := task.New(a.request, sharedctx.Merge(parent.Context, a.request.Context, a.request.Sender), terms, now)
	child.For, child.Carried = parent.Initiator(), parent.Carried
	return child
}

// inherit takes from the parent's message what a sub-request left out, and what it may not loosen.
func (a *admission) inherit(parent protocol.Envelope) {
	e := &a.request
	e.ParentTaskID = parent.TaskID
	e.Priority = cmp.Or(a.sent.Priority, parent.Priority)
	e.CorrelationID = cmp.Or(a.sent.CorrelationID, parent.CorrelationID)
	e.TraceID = cmp.Or(a.sent.TraceID, parent.TraceID)
	if !parent.ToolsAllowed() {
		e.AllowTools = parent.AllowTools
	}
	if e.Metadata.Intent == "" {
		e.Metadata.Intent, e.Metadata.IntentScore = parent.Metadata.Intent, parent.Metadata.IntentScore
	}
}

// linkToParent is done before the child is created, so that no cancel can miss the child.
func (a *admission) linkToParent(ctx context.Context, parent *taskstore.Handle) error {
	if parent == nil {
		return nil
	}
	return a.Trees.Link(ctx, parent, a.request.TaskID)
}
