// Package inbound holds what the A2A and MCP front doors share: both name the task that a message
// continues, wait for an outcome, and offer capabilities where the HTTP API lists agents.
package inbound

import (
	"context"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/internal/service/router"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Ask sends a request and waits for its outcome or question, for one sync budget in all. Unlike
// POST /route, it waits on after an agent has said "accepted". A task_id means what it does to Submit.
func Ask(ctx context.Context, r *router.Router, by registry.Principal, request protocol.Envelope) (_ protocol.Task, err error) {
	until, taskID := time.Now().Add(r.SyncBudget()), request.TaskID
	if taskID != "" {
		err = r.FollowUp(ctx, by, request)
	} else {
		var answer router.Answer
		answer, err = r.Route(ctx, by, request)
		taskID = answer.Envelope.TaskID
	}
	if err != nil {
		return protocol.Task{}, err
	}
	return r.Task(ctx, by, taskID, time.Until(until))
}

// Submit leaves a request to the queue. One with a task_id answers that task's question, or is refused.
func Submit(ctx context.Context, r *router.Router, by registry.Principal, request protocol.Envelope) (taskID string, err error) {
	if request.TaskID != "" {
		return request.TaskID, r.FollowUp(ctx, by, request)
	}
	receipt, err := r.Submit(ctx, by, request)
	return receipt.TaskID, err
}
