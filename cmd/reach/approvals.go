package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
	"github.com/agent-reach/agent-reach/cmd/reach/internal/view"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// firstApproval is what a decision without --number is about. So the short form of the command can never fall on an
// approval that came up after the one that was read.
const firstApproval = 1

func approvalsCommand(a *app) *cobra.Command {
	parent := &cobra.Command{
		Use:     "approvals",
		Aliases: []string{"approval"},
		Short:   "List the requests that wait for a person, and approve or deny them",
		Example: `  reach approvals
  reach approvals show TASK
  reach approvals approve TASK --reason "the photos show the damage"
  reach approvals deny TASK --reason "refunded last week"`,
	}
	list := listing[protocol.Task]{
		name: "tasks", limit: 20, empty: "Nothing waits for your approval.", layout: a.printApprovals,
	}.command(a, "List what waits, with who asks and what the agent would get", (*client.Client).Approvals)
	list.Flag("limit").Usage = "show the first `N`; 0 for all"
	find := func(router *client.Client, ctx context.Context, id string) (protocol.Task, error) {
		return findApproval(ctx, router, id)
	}
	return withList(parent, list,
		showCommand(a, "show TASK", "Show one waiting request in full", find, a.printApproval),
		decisionCommand(a, "approve TASK", "Let a waiting request go to its agent", (*client.Client).Approve),
		decisionCommand(a, "deny TASK", "Refuse a waiting request; its sender reads the reason", (*client.Client).Deny))
}

func (a *app) printApprovals(p *display.Printer, tasks []protocol.Task) {
	for _, task := range tasks {
		view.ApprovalInBrief(p, task, time.Now())
		p.Linef("  %s", a.decisionLine("approve", task))
		p.Blank()
	}
	p.Linef("%s waiting. To refuse one, write deny in place of approve. Both take --reason.",
		display.Count(len(tasks), "request"))
}

func (a *app) printApproval(p *display.Printer, task protocol.Task) {
	view.Approval(p, task, time.Now())
	p.Blank()
	p.Linef("  %s", a.decisionLine("approve", task))
	p.Linef("  %s", a.decisionLine("deny", task))
}

// decisionLine is the command that decides on the very approval that was shown.
func (a *app) decisionLine(verb string, task protocol.Task) string {
	words := "approvals " + verb + " " + shellWord(task.TaskID)
	if task.Approval != nil && task.Approval.Number != firstApproval {
		words += fmt.Sprintf(" --number %d", task.Approval.Number)
	}
	return a.commandLine(words)
}

// findApproval looks in the list, because only there does a task hold what its agent would get.
func findApproval(ctx context.Context, router *client.Client, id string) (protocol.Task, error) {
	for task, err := range router.Approvals(ctx) {
		if err != nil || task.TaskID == id {
			return task, err
		}
	}
	err := fmt.Errorf("no task %q waits for your approval", id)
	task, _ := router.Task(ctx, id) // An approver may have no right to read it.
	if task.Approval != nil && !task.Approval.Pending() {
		err = fmt.Errorf("the task waits no more: %s", display.OneLine(view.Decision(*task.Approval)))
	}
	return protocol.Task{}, advisedError{err, "`reach approvals` lists what waits."}
}

type decider func(*client.Client, context.Context, string, protocol.Decision) (protocol.Task, error)

func decisionCommand(a *app, use, short string, decide decider) *cobra.Command {
	var decision protocol.Decision
	cmd := &cobra.Command{Use: use, Short: short, Args: arguments(1, 1)}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		task, err := decide(a.client(), cmd.Context(), args[0], decision)
		return show(a, task, a.adviseOnDecision(args[0], err), view.Decided)
	}
	cmd.Flags().StringVarP(&decision.Reason, "reason", "r", "", "why, as `TEXT` for the sender and the audit log")
	cmd.Flags().IntVar(&decision.Number, "number", firstApproval,
		"decide only if the task waits for its `N`th approval; 0 for whichever it is")
	return cmd
}

func (a *app) adviseOnDecision(taskID string, err error) error {
	switch protocol.CodeOf(err) {
	case protocol.CodeConflict:
		const advice = "`%s` says how it stands, and gives the command for an approval that has come up since."
		return advisedError{err, fmt.Sprintf(advice, a.commandLine("approvals show "+shellWord(taskID)))}
	case protocol.CodeForbidden:
		return advisedError{err, "It takes an approver or an admin who had no part in the request. " +
			"To try approvals alone on an open router, send with --from NAME."}
	case protocol.CodeTaskNotFound:
		return advisedError{err, "`reach approvals` lists what waits for you."}
	default:
		return err
	}
}
