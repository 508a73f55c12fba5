package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/view"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func tasksCommand(a *app) *cobra.Command {
	parent := &cobra.Command{
		Use:     "tasks",
		Aliases: []string{"task"},
		Short:   "List, follow, cancel and retry tasks",
		Example: `  reach tasks --status failed --agent orders --since 30m
  reach tasks --watch
  reach tasks show TASK
  reach tasks show --stream TASK`,
	}
	return withList(parent, tasksListCommand(a), tasksShowCommand(a), tasksCancelCommand(a), tasksRetryCommand(a))
}

func tasksListCommand(a *app) *cobra.Command {
	var filter protocol.TaskFilter
	var watch bool
	list := listing[protocol.Task]{name: "tasks", empty: "No tasks found. `reach send` starts one.", layout: view.Tasks}
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List tasks, newest first",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if watch {
				return a.watchTasks(cmd.Context(), filter, list.limit)
			}
			return list.show(a, a.client().FindTasks(cmd.Context(), filter))
		},
	}
	addTaskFilterFlags(cmd, &filter)
	cmd.Flags().UintVarP(&list.limit, "limit", "n", 50, "show the newest `N`; 0 for all")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "print a line for each change, until interrupted")
	return cmd
}

func addTaskFilterFlags(cmd *cobra.Command, filter *protocol.TaskFilter) {
	choiceFlag(cmd, &filter.Status, "status", "only tasks in this state",
		protocol.TaskPending, protocol.TaskSent, protocol.TaskAccepted, protocol.TaskRunning,
		protocol.TaskInputRequired, protocol.TaskSucceeded, protocol.TaskFailed, protocol.TaskCancelled)
	flags, now := cmd.Flags(), time.Now()
	flags.StringVar(&filter.Agent, "agent", "", "only tasks that went to, or waited for, the agent with this `ID`")
	flags.StringVar(&filter.Sender, "from", "", "only tasks of the sender with this `ID`")
	flags.StringVar(&filter.MsgID, "msg-id", "", "only tasks of a request or follow-up with this `ID`")
	flags.StringVarP(&filter.CorrelationID, "conversation", "c", "", "only tasks of the conversation with this `ID`")
	flags.BoolVar(&filter.Open, "open", false, "only tasks that have no outcome yet")
	flags.BoolVar(&filter.Root, "root", false, "only tasks that are no sub-request or branch")
	flags.StringVar((*string)(&filter.ErrorCode), "error-code", "", "only tasks that ended with this `CODE`")
	flags.Var(moment{value: &filter.Since, now: now}, "since",
		"only tasks created since: a span back from now such as 30m or 7d, a date or a time")
	flags.Var(moment{value: &filter.Until, now: now, endOfDay: true}, "until",
		"only tasks created before, in the same forms; a date includes its day")
}

var taskIDForm = regexp.MustCompile(`^t_[a-z2-7]{24}$`)

// findTaskID gives the id of the task that a name means: its own id, or a msg_id that leads to it alone. A name that
// means nothing is left for the router to refuse.
func (a *app) findTaskID(ctx context.Context, name string) (string, error) {
	if name = strings.TrimSpace(name); taskIDForm.MatchString(name) {
		return name, nil
	}
	const mostShown = 20
	tasks, _, err := take(a.client().FindTasks(ctx, protocol.TaskFilter{MsgID: name}), mostShown)
	switch {
	case err != nil || len(tasks) == 0:
		return name, err
	case len(tasks) == 1:
		return tasks[0].TaskID, nil
	default:
		view.Tasks(a.notes, tasks)
		return "", advisedError{
			fmt.Errorf("more than one task has the msg_id %q", name),
			"Which one? Give its task id.",
		}
	}
}

func tasksShowCommand(a *app) *cobra.Command {
	var watch, stream bool
	cmd := &cobra.Command{
		Use:   "show TASK",
		Short: "Show a task's history, attempts, request and result",
		Long:  "Show a task's history, attempts, request and result. TASK is its id, or a msg_id.",
		Args:  arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := a.findTaskID(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if stream {
				return a.followTask(cmd.Context(), id)
			}
			read := a.client().Task
			if watch {
				read = a.watchTask
			}
			task, err := read(cmd.Context(), id)
			if err := show(a, task, err, view.Task); err != nil {
				return err
			}
			if watch && endedBadly(task) {
				return fmt.Errorf("the task ended as %s", task.Status)
			}
			return nil
		},
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false,
		"follow the task until it ends or needs input; exit 1 if it fails")
	cmd.Flags().BoolVar(&stream, "stream", false,
		"show only the answer, as it is written, or with --json each event; exit 1 if the task fails")
	cmd.MarkFlagsMutuallyExclusive("watch", "stream")
	return cmd
}

func traceCommand(a *app) *cobra.Command {
	var opts client.TraceOptions
	cmd := &cobra.Command{
		Use:   "trace ID",
		Short: "Show a request's call tree, with timings and reasons",
		Long:  "Show a request's call tree. ID is a trace_id, or the id or msg_id of any task in the trace.",
		Example: `  reach trace checkout-1042
  reach trace TASK --envelopes`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			trace, err := a.findTrace(cmd.Context(), args[0], opts)
			return show(a, trace, err, view.Trace)
		},
	}
	cmd.Flags().BoolVar(&opts.Envelopes, "envelopes", false, "show each hop's request and result")
	return cmd
}

// findTrace reads a trace by its own id, or by the id or msg_id of one of its tasks.
func (a *app) findTrace(ctx context.Context, id string, opts client.TraceOptions) (protocol.Trace, error) {
	router := a.client()
	trace, err := router.Trace(ctx, id, opts)
	if protocol.CodeOf(err) != protocol.CodeNotFound {
		return trace, err
	}
	taskID, err := a.findTaskID(ctx, id)
	if err != nil {
		return trace, err
	}
	task, err := router.Task(ctx, taskID)
	if protocol.CodeOf(err) == protocol.CodeTaskNotFound {
		err = protocol.Errorf(protocol.CodeTaskNotFound, "no trace or task has the id %q", id)
	}
	if err != nil {
		return trace, err
	}
	return router.Trace(ctx, task.TraceID, opts)
}
