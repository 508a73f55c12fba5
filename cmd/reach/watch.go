package main

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/view"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const watchInterval = 500 * time.Millisecond

// watchTask prints a task's changes to stderr, and returns the task once it has ended or needs input.
func (a *app) watchTask(ctx context.Context, id string) (protocol.Task, error) {
	router := a.client()
	var seen time.Time
	for {
		task, err := router.Task(ctx, id)
		if err != nil || task.Status.Terminal() || task.Status == protocol.TaskInputRequired {
			return task, err
		}
		before := seen
		for _, entry := range task.History {
			if entry.At.After(before) {
				view.Progress(a.notes, entry)
				seen = entry.At
			}
		}
		if !tick(ctx) {
			return task, ctx.Err()
		}
	}
}

// watchTasks prints each task that is new or has changed state, until ctx ends.
func (a *app) watchTasks(ctx context.Context, filter protocol.TaskFilter, limit uint) error {
	router := a.client()
	var shown statusByTask
	for a.out.Err() == nil {
		tasks, _, err := take(router.FindTasks(ctx, filter), limit)
		if err == nil {
			tasks, err = appendUnlisted(ctx, router, tasks, shown)
		}
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		if shown == nil && len(tasks) == 0 {
			a.notes.Linef("No tasks yet. Waiting; Ctrl-C stops.")
		}
		current := statusByTask{}
		for _, task := range slices.Backward(tasks) {
			current[task.TaskID] = shownStatus{task.Status, task.Stalled}
			switch {
			case shown[task.TaskID] == current[task.TaskID]:
			case a.json:
				a.out.JSONLine(task)
			default:
				view.TaskChange(a.out, task)
			}
		}
		shown = current
		if !tick(ctx) {
			return nil
		}
	}
	return nil
}

type shownStatus struct {
	status  protocol.TaskStatus
	stalled bool
}

type statusByTask map[string]shownStatus

// appendUnlisted appends the open tasks that were shown before but are no longer among the listed tasks, so
// that each is followed to its outcome.
func appendUnlisted(
	ctx context.Context, router *client.Client, tasks []protocol.Task, shown statusByTask,
) ([]protocol.Task, error) {
	left := maps.Clone(shown)
	for _, task := range tasks {
		delete(left, task.TaskID)
	}
	for _, id := range slices.Sorted(maps.Keys(left)) {
		if left[id].status.Terminal() {
			continue
		}
		task, err := router.Task(ctx, id)
		if err != nil {
			return nil, err
		}
		task.Request, task.Result = nil, nil // as in the list
		tasks = append(tasks, task)
	}
	return tasks, nil
}

// tick waits until the next poll is due. It returns false if ctx ended first.
func tick(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(watchInterval):
		return true
	}
}
