package router

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// consumeEnvelope handles what a producer put on a queue. Its type, not the queue, says what it is;
// only one without a type is read by where it came.
func (r *Router) consumeEnvelope(ctx context.Context, message queue.Received) error {
	body, id := unwrap(message.Body, message.ID)
	envelope, err := protocol.ParseEnvelope(body)
	if err != nil {
		return poison{err}
	}
	// The transport's id stays the same when the message comes again, which makes that a duplicate.
	envelope.MsgID = cmp.Or(envelope.MsgID, id)
	cfg, err := r.Configs.Current(ctx)
	if err != nil {
		return err
	}
	by, err := producerOf(cfg, message.SenderID, &envelope)
	if err != nil {
		if cfg, err = r.Configs.Fresh(ctx); err != nil {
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
		return r.consumeRequest(ctx, cfg, r.newAdmission(ctx, by, envelope, worker{}), id)
	}
	_, err = r.Ingest(ctx, by, envelope)
	if refusal := refusalIn(err); refusal != nil && (!missing(err) || message.Receives > 2) {
		return poison{err} // an event can overtake its request, but not by long
	}
	return err
}

// unwrap takes an envelope out of an SNS notification or an EventBridge event, or one inside the other.
// The innermost id is the one that a duplicate shares.
func unwrap(body []byte, id string) ([]byte, string) {
	for range 2 {
		fields := gjson.GetManyBytes(body, "payload", "Type", "Message", "MessageId", "detail-type", "detail", "id")
		switch {
		case fields[0].Exists():
		case fields[1].Str == "Notification" && fields[2].Exists():
			body, id = []byte(fields[2].Str), cmp.Or(fields[3].Str, id)
		case fields[4].Exists() && fields[5].IsObject():
			body, id = []byte(fields[5].Raw), cmp.Or(fields[6].Str, id)
		}
	}
	if (protocol.Envelope{MsgID: id, Payload: []byte("0")}).Validate() != nil {
		id = task.Digest(id)
	}
	return body, id
}

// producerOf trusts whoever IAM let write to the queue, unless router.producers says who may be whom.
func producerOf(cfg *config.Snapshot, senderID string, envelope *protocol.Envelope) (registry.Principal, error) {
	producers := cfg.Config.Router.Producers
	if len(producers) == 0 {
		return registry.Anonymous, nil
	}
	role, _, _ := strings.Cut(senderID, ":") // what follows is a session name of the caller's choosing
	senders := producers[role]
	if envelope.Sender == "" && len(senders) > 0 {
		envelope.Sender = senders[0]
	}
	if !slices.Contains(senders, envelope.Sender) {
		return registry.Principal{}, protocol.Errorf(protocol.CodeForbidden, "router.producers does not let %q send as %q", role, envelope.Sender)
	}
	return registry.Principal{Name: envelope.Sender, Role: protocol.RoleAgent}, nil
}

// consumeRequest admits a producer's request. Nobody is there to hear a refusal, so that becomes a
// failed task, with its notice. The task's id comes from the message, and the msg_id stays free.
func (r *Router) consumeRequest(ctx context.Context, cfg *config.Snapshot, a *admission, messageID string) error {
	refusedID := "t_" + task.Digest(a.request.TaskID, "refused", messageID)
	if _, err := r.load(ctx, refusedID); !missing(err) {
		return err
	}
	_, err := r.submit(ctx, a)
	refusal := refusalIn(err)
	if refusal == nil {
		return err
	}
	a.request.TaskID = refusedID
	if _, err := r.agents.ReplyTo(a.request.ReplyTo); err != nil {
		a.request.ReplyTo = ""
	}
	h := newHandle(a.newTask(cfg, kin{}))
	h.Refuse(refusal, r.now())
	if err := r.commit(ctx, h); store.IsConflict(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("record refusal: %w", err)
	}
	r.schedule(ctx, h)
	return nil
}
