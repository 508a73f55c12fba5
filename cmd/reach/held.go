package main

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/view"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// hold names one approval of one task.
type hold struct {
	taskID string
	number int
}

// patientClient waits for a task however long that takes, and says so when that is for a person.
func (a *app) patientClient(ctx context.Context) *client.Client {
	onAccepted := func(taskID string) { a.lookForHolds(ctx, taskID) }
	return a.client(withTimeout(0), client.WithOnHeld(a.noteHold), client.WithOnAccepted(onAccepted))
}

// lookForHolds tells of the approvals that a task or its sub-requests wait for. What it cannot read, it leaves out.
func (a *app) lookForHolds(ctx context.Context, taskID string) {
	router := a.client(client.WithRetries(0))
	task, err := router.Task(ctx, taskID)
	if err != nil || task.Status.Terminal() {
		return
	}
	if task.Approval.Pending() {
		a.noteHold(taskID, *task.Approval)
		return
	}
	trace, _ := router.Trace(ctx, task.TraceID, client.TraceOptions{})
	family := map[string]bool{taskID: true} // Other requests may share the trace.
	for _, hop := range trace.Hops {
		if !family[hop.ParentTaskID] {
			continue
		}
		family[hop.TaskID] = true
		for _, approval := range hop.Approvals {
			a.noteHold(hop.TaskID, approval)
		}
	}
}

// noteHold tells a sender, once, why no answer comes yet.
func (a *app) noteHold(taskID string, approval protocol.Approval) {
	this := hold{taskID, approval.Number}
	if !approval.Pending() || slices.Contains(a.notedHolds, this) {
		return
	}
	a.notedHolds = append(a.notedHolds, this)
	view.Held(a.notes, approval)
	a.notes.Linef("  They can read it with `%s`.", a.commandLine("approvals show "+taskID))
	a.notes.Linef("  It keeps waiting if you leave. Follow it with `%s`.", a.commandLine("tasks show --watch "+taskID))
}

// noteHoldIn says what a task waits for, if its receipt names an approval.
func (a *app) noteHoldIn(receipt protocol.Envelope) {
	var payload struct{ Approval *protocol.Approval }
	if json.Unmarshal(receipt.Payload, &payload) == nil && payload.Approval != nil {
		view.Held(a.notes, *payload.Approval)
	}
}
