// Package tree keeps the rules that span a task and its descendants: a cancel reaches them all, and fan-outs make
// only so many. A task with neither parent nor children never comes here.
//
// A cancel travels both ways. Downwards, each task's outbox passes it to the task's children, which ends the work that
// is under way. Upwards, a task reads its ancestors before it starts anything, so nothing starts in the meantime.
package tree

import (
	"context"
	"iter"
	"log/slog"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// Trees reads and changes trees of tasks.
type Trees struct {
	Records store.Store
	Configs configs.Source
	Tasks   interface {
		Load(ctx context.Context, id string) (*taskstore.Handle, error)
		Update(context.Context, *taskstore.Handle, taskstore.Durability, taskstore.Transition) (bool, error)
		Apply(ctx context.Context, t *taskstore.Handle, transition taskstore.Transition) error
	}
	Log *slog.Logger
	Now func() time.Time

	failing singleflight.Group
}

// Ancestors yields a task's parent, then that one's parent, and so on. It ends at the root, at a task that is past its
// retention, or after an error.
func (s *Trees) Ancestors(ctx context.Context, t *task.Task) iter.Seq2[*taskstore.Handle, error] {
	return func(yield func(*taskstore.Handle, error) bool) {
		// An id can be used again once its task is gone, so the parents could form a circle.
		seen := map[string]bool{t.ID: true}
		for id := t.Request.ParentTaskID; id != "" && !seen[id]; {
			seen[id] = true
			parent, err := s.Tasks.Load(ctx, id)
			if taskstore.IsNotFound(err) || !yield(parent, err) || err != nil {
				return
			}
			id = parent.Request.ParentTaskID
		}
	}
}

// keepUntil is when a record about a task's descendants may go: not before the task's own record does.
func (s *Trees) keepUntil(t *task.Task, retention time.Duration) time.Time {
	return s.Now().Add(max(t.Deadline.Sub(s.Now()), 0) + retention)
}
