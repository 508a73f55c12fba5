package consumer

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/internal/wrapping"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// handleEnvelope handles what a producer put on a queue. Its msg_type says what it is. Only if it has none does the
// queue that it came from decide.
func (c *Consumer) handleEnvelope(ctx context.Context, message queue.Received) error {
	body, id := wrapping.Unwrap(message.Body, message.ID)
	envelope, err := protocol.ParseEnvelope(body)
	if err != nil {
		return poison{err}
	}
	// The transport's id stays the same when the message comes again, which makes that a duplicate.
	envelope.MsgID = cmp.Or(envelope.MsgID, id)
	cfg, err := c.Configs.Current(ctx)
	if err != nil {
		return err
	}
	by, err := producerOf(cfg, message.SenderID, &envelope)
	if err != nil {
		if cfg, err = c.Configs.Fresh(ctx); err != nil {
			return err
		}
		if by, err = producerOf(cfg, message.SenderID, &envelope); err != nil {
			return poison{err}
		}
	}
	if envelope.MsgType == protocol.TypeRequest || envelope.MsgType == "" && message.Queue != queue.Events {
		if message.Queue == queue.Priority {
			envelope.Priority = cmp.Or(envelope.Priority, protocol.PriorityHigh)
		}
		return c.Intake.SubmitQueued(ctx, by, envelope, id)
	}
	_, err = c.Intake.Ingest(ctx, by, envelope)
	// An event can overtake its request, but not by long.
	early := taskstore.IsNotFound(err) && message.Receives <= 2
	if protocol.CodeOf(err) != "" && !early {
		return poison{err}
	}
	return err
}

// producerOf trusts whoever IAM let write to the queue, unless router.producers says who may send as whom.
func producerOf(cfg *config.Snapshot, senderID string, envelope *protocol.Envelope) (auth.Principal, error) {
	producers := cfg.Config.Router.Producers
	if len(producers) == 0 {
		return auth.Anonymous, nil
	}
	role, _, _ := strings.Cut(senderID, ":") // What follows the colon is a name of the caller's choosing.
	senders := producers[role]
	if envelope.Sender == "" && len(senders) > 0 {
		envelope.Sender = senders[0]
	}
	if !slices.Contains(senders, envelope.Sender) {
		return auth.Principal{}, protocol.Errorf(protocol.CodeForbidden,
			"router.producers does not let %q send as %q", role, envelope.Sender)
	}
	return auth.Principal{Name: envelope.Sender, Role: protocol.RoleAgent}, nil
}
