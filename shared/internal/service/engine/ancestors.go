package engine

import (
	"context"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
)

// Trees keeps the rules that span a task and its descendants.
type Trees interface {
	ReasonToCancel(ctx context.Context, t *task.Task) (string, error)
	Grow(ctx context.Context, t *task.Task, branches int) error
}

// cancelIfUnwanted cancels a task in memory if a cancel is on its way down to it, and reports whether it did. A task
// that is not stored yet is left alone: its ancestors have just been read.
func (r run) cancelIfUnwanted(ctx context.Context) (bool, error) {
	if r.task.Version() == 0 || r.task.Unrecorded {
		return false, nil
	}
	why, err := r.Trees.ReasonToCancel(ctx, r.task.Task)
	return why != "" && r.task.Cancel(why, r.Now()), err
}

// unlessUnwanted has a new sub-request read its ancestors again before its first action. A cancel that came while the
// task was being stored may have passed it by.
func (r run) unlessUnwanted(first Action) Action {
	if first == nil || r.task.IsRoot() {
		return first
	}
	return func(ctx context.Context) error {
		why, err := r.Trees.ReasonToCancel(ctx, r.task.Task)
		switch {
		case err != nil:
			return err
		case why != "":
			return r.record(ctx, func(t *task.Task, now time.Time) bool { return t.Cancel(why, now) })
		default:
			return first(ctx)
		}
	}
}
