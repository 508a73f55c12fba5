// Package inbound holds what A2A and MCP share: their clients name the task that a message continues, wait for an
// outcome, and are offered capabilities where the HTTP API lists agents. Each way in is a package below this one.
package inbound

import (
	"context"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/intake"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Ask sends a request and waits for its outcome or question, for one sync budget in all. Unlike POST /route, it goes
// on waiting after an agent has said "accepted". A request with a task_id answers that task's question.
func Ask(ctx context.Context, s *service.Services, by auth.Principal, e protocol.Envelope) (protocol.Task, error) {
	until := time.Now().Add(s.SyncBudget)
	if e.TaskID != "" {
		if err := s.Intake.FollowUp(ctx, by, e); err != nil {
			return protocol.Task{}, err
		}
		return s.Query.Task(ctx, by, e.TaskID, time.Until(until))
	}
	answer, err := s.Intake.Route(ctx, by, e)
	if err != nil {
		return protocol.Task{}, err
	}
	return s.Query.Task(ctx, by, answer.Envelope.TaskID, time.Until(until))
}

// Submit leaves a request to the queue, and gives its task's id. One with a task_id answers that task's question.
func Submit(ctx context.Context, in *intake.Intake, by auth.Principal, e protocol.Envelope) (string, error) {
	if e.TaskID != "" {
		return e.TaskID, in.FollowUp(ctx, by, e)
	}
	receipt, err := in.Submit(ctx, by, e)
	return receipt.TaskID, err
}
