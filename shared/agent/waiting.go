package agent

import (
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// A task whose sub-request waits for a person is accepted. People take longer than an agent's timeout, after which the
// router would run the handler again, and its new sub-request would need a second approval.

// waitsFor is the "waits_for" of such an acceptance. It tells the agent above, if there is one, to accept its task too.
const waitsFor = "sub_request"

// watchful returns a copy of the client that all tasks share. Its Send accepts this task if the request has to wait.
func (t *Task) watchful(ctx context.Context, shared *client.Client) *client.Client {
	router := *shared
	client.WithOnHeld(func(childID string, _ protocol.Approval) { t.acceptFor(ctx, childID) })(&router)
	client.WithOnAccepted(func(childID string) {
		if isClosed(t.execution.accepted) {
			return
		}
		child, err := shared.Task(ctx, childID)
		if err == nil && keepsParentWaiting(child) {
			t.acceptFor(ctx, childID)
		}
	})(&router)
	return &router
}

// keepsParentWaiting judges a sub-request for which the router has answered 202. If no agent has accepted it, it or a
// branch of it is held, or it has outlasted the sync budget. One that its agent has accepted of its own accord may end
// at once, and is the handler's affair.
func keepsParentWaiting(child protocol.Task) bool {
	if child.Status != protocol.TaskAccepted && child.Status != protocol.TaskRunning {
		return child.Status == protocol.TaskPending || child.Status == protocol.TaskSent
	}
	return child.Approval.Pending() || slices.ContainsFunc(child.History, func(entry protocol.HistoryEntry) bool {
		return gjson.GetBytes(entry.Payload, "waits_for").Str == waitsFor
	})
}

func (t *Task) acceptFor(ctx context.Context, childID string) {
	if isClosed(t.execution.accepted) {
		return
	}
	log := t.worker.Log.With("task_id", t.TaskID, "trace_id", t.TraceID)
	log.InfoContext(ctx, "a task is accepted, because its sub-request has to wait", "sub_request", childID)
	payload := jsontext.Raw(map[string]string{"status": string(protocol.TaskAccepted), "waits_for": waitsFor})
	event := protocol.Envelope{MsgType: protocol.TypeEvent, Payload: payload}
	// The sub-request may still end in time, so a failure does not end the wait.
	if err := t.patiently(ctx, func() error { return t.accept(ctx, event) }); err != nil {
		log.WarnContext(ctx, "a task could not be accepted", "error", err)
	}
}
