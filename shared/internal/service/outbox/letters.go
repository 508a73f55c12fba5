package outbox

import (
	"context"
	"encoding/json"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/deadletter"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// giveUp ends the tries of an entry. A notice, or a cancel for an agent, is kept as a dead letter.
func (o *Outbox) giveUp(ctx context.Context, t *task.Task, entry task.OutboxEntry, cause error) error {
	var letter deadletter.Letter
	var message protocol.Envelope
	switch entry.Kind {
	case task.Notice:
		message = task.NoticeOf(t, entry)
		letter.Source, letter.ReplyTo = deadletter.Notices, t.Request.ReplyTo
	case task.CancelAgent:
		message = task.CancellationOf(t, entry.To)
		letter.Source, letter.Remote = deadletter.Cancels, t.Remote
	default:
		if entry.Kind == task.AskApprovers {
			entry.To = "" // The address may hold a secret.
		}
		o.Log.WarnContext(ctx, "gave up delivering",
			"kind", entry.Kind, "task_id", t.ID, "to", entry.To, "error_code", string(telemetry.Code(cause)))
		return nil
	}
	letter.TaskID, letter.Reason = t.ID, cause.Error()
	letter.MessageID, letter.Body = message.MsgID, string(jsontext.Raw(message))
	return o.DeadLetters.Keep(ctx, letter)
}

// Resend tries once to deliver a notice or a cancel that was given up. It needs no task, since that may have expired.
func (o *Outbox) Resend(ctx context.Context, letter deadletter.Letter) error {
	call := agents.Call{Purpose: delivery.Notify, Remote: letter.Remote}
	if letter.Source == deadletter.Cancels {
		call.Purpose = delivery.Cancel
	}
	if err := json.Unmarshal([]byte(letter.Body), &call.Envelope); err != nil {
		return err
	}
	hadTheName := func(agent task.Account) bool { return agent.Covers(call.Envelope.Timestamp) }
	return o.tell(ctx, call, letter.ReplyTo, hadTheName)
}
