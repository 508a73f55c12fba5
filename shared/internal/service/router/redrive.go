package router

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/service/deadletter"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func letterOf(message queue.Received, reason string) deadletter.Letter {
	return deadletter.Letter{
		DeadLetter: protocol.DeadLetter{Source: string(message.Queue), Reason: reason, TaskID: errandTask(message.Body), Body: string(message.Body)},
		MessageID:  message.ID, SenderID: message.SenderID,
	}
}

func errandTask(body []byte) string {
	var e errand
	if json.Unmarshal(body, &e) != nil || e.Format == 0 {
		return ""
	}
	return e.Task
}

func (r *Router) bury(ctx context.Context, letter deadletter.Letter) error {
	if err := r.DeadLetters.Keep(ctx, letter, r.now()); err != nil {
		return fmt.Errorf("keep dead letter: %w", err)
	}
	r.log.WarnContext(ctx, "dead letter", "source", letter.Source, "message_id", letter.MessageID, "task_id", letter.TaskID)
	return nil
}

// Redrive has a dead letter tried again. It leaves the list, and returns if it fails again.
func (r *Router) Redrive(ctx context.Context, id string) error {
	letter, err := r.DeadLetters.Get(ctx, id)
	if err != nil {
		return err
	}
	if err := r.DeadLetters.Hide(ctx, letter, true); err != nil {
		return err
	}
	if err := r.queue.Send(ctx, queue.Requests, errand{Redrive: id}.message(ctx)); err != nil {
		return errors.Join(err, r.DeadLetters.Hide(context.WithoutCancel(ctx), letter, false))
	}
	return nil
}

// retryLetter handles a dead letter as it first came, with its first id and its producer's identity.
func (r *Router) retryLetter(ctx context.Context, id string, carrier queue.Received, w worker) error {
	letter, err := r.DeadLetters.Get(ctx, id)
	if refusalIn(err) != nil || err == nil && !letter.Redriven {
		return nil // already handled
	} else if err != nil {
		return err
	}
	if letter.Source == deadletter.Notices {
		var notice protocol.Envelope
		if err = json.Unmarshal([]byte(letter.Body), &notice); err == nil {
			calling, cancel := w.callContext(ctx, payingTime)
			defer cancel()
			err = r.tell(calling, delivery.Call{Purpose: delivery.Notify, Envelope: notice}, letter.ReplyTo)
		}
	} else {
		carrier.Queue, carrier.ID, carrier.SenderID, carrier.Body = queue.Name(letter.Source), letter.MessageID, letter.SenderID, []byte(letter.Body)
		err = r.process(ctx, carrier, w)
	}
	if err != nil {
		letter.Reason = err.Error()
		return r.bury(ctx, letter)
	}
	if err := r.DeadLetters.Discard(ctx, id); refusalIn(err) == nil {
		return err
	}
	return nil
}
