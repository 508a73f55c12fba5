package demo

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
	"github.com/agent-reach/agent-reach/cmd/reach/internal/view"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// approverName is among the approvers of the policy in config.yaml.
	approverName = "finance"
	// patience is how long the last refund waits for the user.
	patience = 24 * time.Hour
)

// showApproval sends a small refund and a large one, approves the large one, and shows what its chain has cost.
func (s *Shop) showApproval(ctx context.Context, out *display.Printer) error {
	out.Blank()
	out.Linef("A small refund passes. A large one waits for a person, whichever agent asks for it")
	var task protocol.Task
	for _, question := range []string{
		"The kettle from order 1042 is broken, I want a refund",
		"The espresso machine from order 7001 arrived damaged, I want a refund",
	} {
		out.Blank()
		out.Linef("  > %s", question)
		request := protocol.Envelope{Sender: "webshop"}.WithOnBehalfOf(protocol.User{ID: "ann"})
		request.Payload, _ = json.Marshal(map[string]string{"question": question}) // strings always encode
		var err error
		if task, err = s.ask(ctx, out, request); err != nil || task.TaskID == "" {
			return err
		}
		if err := s.showTrace(ctx, out, task.TraceID, view.Route); err != nil {
			return err
		}
	}
	out.Blank()
	out.Linef("Its trace has the bill, hop by hop (the agents are scripted, so their tokens and prices are made up)")
	out.Blank()
	return s.showTrace(ctx, out, task.TraceID, view.TraceUsage)
}

// approveWaiting shows and approves whatever in a trace waits for approval.
func (s *Shop) approveWaiting(ctx context.Context, out *display.Printer, traceID string) error {
	for task, err := range s.Client.Approvals(ctx) {
		if err != nil {
			return err
		}
		if task.TraceID != traceID {
			continue
		}
		var card strings.Builder
		view.ApprovalInBrief(display.New(&card), task, time.Now())
		out.Block("    ", card.String())
		approved, err := s.approve(ctx, task)
		if err != nil {
			return err
		}
		out.Linef("  … %s", view.Decision(*approved.Approval))
	}
	return nil
}

// approve decides with a key of its own, which exists only for this one decision.
func (s *Shop) approve(ctx context.Context, task protocol.Task) (protocol.Task, error) {
	decision := protocol.Decision{Reason: "the photos show the damage", Number: task.Approval.Number}
	key, err := s.Client.CreateKey(ctx, protocol.Key{Name: approverName, Role: protocol.RoleClient})
	if protocol.CodeOf(err) == protocol.CodeConflict { // The name is in use in --data, and an admin may decide too.
		return s.Client.Approve(ctx, task.TaskID, decision)
	}
	if err != nil {
		return protocol.Task{}, err
	}
	approved, err := client.New(s.url, key.Key).Approve(ctx, task.TaskID, decision)
	return approved, errors.Join(err, s.Client.RevokeKey(context.WithoutCancel(ctx), approverName))
}

// LeaveRefundWaiting sends a refund for the user to decide on. It reports false if the router does not hold it, as
// with a config of the user's own.
func (s *Shop) LeaveRefundWaiting(ctx context.Context) (bool, error) {
	request := protocol.Envelope{
		Sender:   "help_desk",
		Receiver: "payments",
		Timeout:  protocol.Seconds(patience.Seconds()),
	}
	request.Payload, _ = json.Marshal(refund{Order: "7002", Amount: 640, Why: "The chair came without its wheels"})
	receipt, err := s.Client.Submit(ctx, request.WithOnBehalfOf(protocol.User{ID: "bo"}))
	if protocol.CodeOf(err) != "" {
		return false, nil
	}
	for ; err == nil; time.Sleep(pollInterval) {
		var task protocol.Task
		task, err = s.Client.Task(ctx, receipt.TaskID)
		if task.Approval.Pending() || task.Status.Terminal() {
			return task.Approval.Pending(), nil
		}
	}
	return false, err
}
