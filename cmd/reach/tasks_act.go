package main

import (
	"context"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/view"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func tasksCancelCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cancel [TASK...]",
		Short: "Cancel tasks and their children, by id or by filter",
		Example: `  reach tasks cancel TASK
  reach tasks cancel --from importer --since 1h`,
	}
	many := bulkAction{verb: "cancel", layout: view.Cancelled, call: (*client.Client).CancelTasks}
	return a.actOnTasks(cmd, many, func(ctx context.Context, id string) error {
		_, err := a.client().Cancel(ctx, id)
		if err == nil {
			a.confirm("Cancelled", id)
		}
		return err
	})
}

func tasksRetryCommand(a *app) *cobra.Command {
	var alone bool
	cmd := &cobra.Command{
		Use:   "retry [TASK...]",
		Short: "Run failed or cancelled tasks again, by id or by filter",
		Long: `Run failed or cancelled tasks again, each as a new task. A task is retried once,
so running the command again starts nothing.

A filter takes only roots. For a sub-request or a branch whose parent failed too,
the parent is retried, since that does the child's work again.`,
		Example: `  reach tasks retry TASK
  reach tasks retry --status failed --agent orders --since 30m --dry-run`,
	}
	cmd.Flags().BoolVar(&alone, "alone", false, "retry a child itself, although its parent failed too")
	many := bulkAction{verb: "retry", layout: view.Retried, call: (*client.Client).RetryTasks}
	return a.actOnTasks(cmd, many, func(ctx context.Context, id string) error {
		retry := a.retryChain
		if alone {
			retry = a.client().Retry
		}
		task, err := retry(ctx, id)
		return show(a, task, err, view.Retry)
	})
}

// actOnTasks completes a command that takes either tasks, and stops at the first failure, or a filter.
func (a *app) actOnTasks(cmd *cobra.Command, many bulkAction, one func(context.Context, string) error) *cobra.Command {
	many.addFlags(cmd)
	cmd.Args = arguments(0, math.MaxInt)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if err := many.check(cmd, names); err != nil {
			return err
		}
		if len(names) == 0 {
			return many.run(cmd.Context(), a)
		}
		for _, name := range names {
			id, err := a.findTaskID(cmd.Context(), name)
			if err == nil {
				err = one(cmd.Context(), id)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return nil
	}
	return cmd
}

// retryChain retries the highest task that failed together with the given one. So retrying each failed task of a chain,
// in any order, does its work once.
func (a *app) retryChain(ctx context.Context, id string) (protocol.Task, error) {
	router := a.client()
	top, err := topOfFailure(ctx, router, id)
	if err != nil {
		return protocol.Task{}, err
	}
	if top == id {
		return router.Retry(ctx, id)
	}
	retry, err := router.Retry(ctx, top)
	if protocol.CodeOf(err) == protocol.CodeForbidden {
		return router.Retry(ctx, id) // An agent sees the task that it was given, but may retry only what it sent.
	}
	if err == nil {
		a.notes.Linef("%s is a part of %s, which did not succeed either, so the retry is of that whole task.", id, top)
	}
	return retry, err
}

// topOfFailure climbs from a task through the parents that failed or were cancelled, as far as the caller may see.
func topOfFailure(ctx context.Context, router *client.Client, id string) (string, error) {
	task, err := router.Task(ctx, id)
	if err != nil || !endedBadly(task) || task.RetriedAs != "" {
		return id, err
	}
	for task.ParentTaskID != "" {
		parent, err := router.Task(ctx, task.ParentTaskID)
		if err != nil && protocol.CodeOf(err) != protocol.CodeTaskNotFound {
			return "", err
		}
		// A parent that is newer than its child has only taken the id of one that is gone.
		if err != nil || !endedBadly(parent) || parent.CreatedAt.After(task.CreatedAt) {
			break
		}
		task = parent
	}
	return task.TaskID, nil
}

func endedBadly(task protocol.Task) bool {
	return task.Status == protocol.TaskFailed || task.Status == protocol.TaskCancelled
}
