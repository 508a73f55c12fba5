package tree

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// childrenPerPage fit easily in one round of an outbox.
	childrenPerPage = 200
	parallelCancels = 16
)

// linksOf names the partition that has an empty record for each of a task's sub-requests, under the child's id.
// Unlike a listing, a partition is never stale.
func linksOf(parentID string) string { return "children/" + parentID }

// Link ties a sub-request to its parent. It is done before the child is stored, so that no cancel can miss the child.
// It returns TASK_CANCELLED if the parent or one of its ancestors was cancelled.
func (s *Trees) Link(ctx context.Context, parent *taskstore.Handle, childID string) error {
	if parent.Status == protocol.TaskCancelled {
		return protocol.Errorf(protocol.CodeTaskCancelled, "the parent task %s was cancelled", parent.ID)
	}
	for ancestor, err := range s.Ancestors(ctx, parent.Task) {
		if err != nil {
			return err
		}
		if ancestor.Status == protocol.TaskCancelled {
			return protocol.Errorf(protocol.CodeTaskCancelled, "%s", cancelledAbove(ancestor.ID))
		}
	}
	cfg, err := s.Configs.Current(ctx)
	if err != nil {
		return err
	}
	_, err = s.Tasks.Update(ctx, parent, taskstore.Durable, func(t *task.Task, _ time.Time) bool {
		first := !t.HasLinks
		t.HasLinks = true
		return first
	})
	if err != nil {
		return err
	}
	link := store.Record{
		Key:     store.Key{Partition: linksOf(parent.ID), Sort: childID},
		Expires: s.keepUntil(parent.Task, cfg.Settings.TaskRetention),
	}
	if err := store.Save(ctx, s.Records, link, struct{}{}); err != nil && !store.IsConflict(err) {
		return fmt.Errorf("link task %s to its parent: %w", childID, err)
	}
	return nil
}

func cancelledAbove(id string) string { return "task " + id + ", which led to this one, was cancelled" }

// ReasonToCancel says why a stored task must not start, or is empty if it may. If it is empty, any later cancel of an
// ancestor finds the task on its way down.
func (s *Trees) ReasonToCancel(ctx context.Context, t *task.Task) (string, error) {
	for ancestor, err := range s.Ancestors(ctx, t) {
		switch {
		case err != nil:
			return "", err
		case ancestor.Status == protocol.TaskCancelled:
			return cancelledAbove(ancestor.ID), nil
		case t.Branch && ancestor.ID == t.Request.ParentTaskID && !task.Awaits(ancestor.Task, t.ID):
			return task.NoLongerNeededBy(ancestor.ID), nil
		}
	}
	return "", nil
}

// CancelChildren passes a cancel on to one page of a task's children: those whose ids come after the given one.
// It returns the id at which to go on, or nothing after the last page.
func (s *Trees) CancelChildren(ctx context.Context, parent *task.Task, after string) (next string, err error) {
	page := store.Range{Above: after, Limit: childrenPerPage}
	ids := slices.DeleteFunc(task.UnlinkedChildren(parent), func(id string) bool { return !page.Contains(id) })
	if parent.HasLinks {
		links, err := s.Records.Scan(ctx, linksOf(parent.ID), page)
		if err != nil {
			return "", fmt.Errorf("list the children of task %s: %w", parent.ID, err)
		}
		for _, link := range links {
			ids = append(ids, link.Key.Sort)
		}
	}
	ids = store.Page(ids, page, func(id string) string { return id })

	var cancels errgroup.Group
	cancels.SetLimit(parallelCancels)
	for _, id := range ids {
		cancel := func() error { return s.cancelChild(ctx, parent.ID, id) }
		cancels.Go(func() error { return telemetry.Guard(ctx, s.Log, cancel, "task_id", id) })
	}
	if err := cancels.Wait(); err != nil || !page.Full(len(ids)) {
		return "", err
	}
	return ids[len(ids)-1], nil
}

func (s *Trees) cancelChild(ctx context.Context, parentID, id string) error {
	child, err := s.Tasks.Load(ctx, id)
	switch {
	case taskstore.IsNotFound(err):
		return nil // It was refused. Or it is about to be stored, and then it reads its ancestors.
	case err != nil:
		return err
	case child.Request.ParentTaskID != parentID:
		return nil // The sub-request repeated the msg_id of a task that is not this parent's.
	}
	child.HeldByParent = true
	return s.Tasks.Apply(context.WithoutCancel(ctx), child, func(t *task.Task, now time.Time) bool {
		return t.CancelFromAbove(task.NoLongerNeededBy(parentID), now)
	})
}
