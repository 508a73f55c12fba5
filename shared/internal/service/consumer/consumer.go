// Package consumer handles the messages on the router's queues: its own background jobs, and producers' envelopes.
package consumer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
	"github.com/agent-reach/agent-reach/shared/internal/service/deadletter"
	"github.com/agent-reach/agent-reach/shared/internal/service/drain"
	"github.com/agent-reach/agent-reach/shared/internal/service/engine"
	"github.com/agent-reach/agent-reach/shared/internal/service/internal/wait"
	"github.com/agent-reach/agent-reach/shared/internal/service/jobs"
	"github.com/agent-reach/agent-reach/shared/internal/service/outbox"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/service/workers"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/tracing"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// wrapUpTime is kept free at the end of a consumer's time, for recording the last call.
const wrapUpTime = 10 * time.Second

// Consumer handles queue messages.
type Consumer struct {
	Configs configs.Source
	Engine  interface {
		Work(ctx context.Context, id string, w engine.Worker) error
		WakeAgent(ctx context.Context, job jobs.Job) error
	}
	Intake interface {
		SubmitQueued(ctx context.Context, by auth.Principal, request protocol.Envelope, messageID string) error
		Ingest(ctx context.Context, by auth.Principal, event protocol.Envelope) (protocol.Envelope, error)
	}
	Outbox interface {
		Resend(ctx context.Context, letter deadletter.Letter) error
	}
	DeadLetters interface {
		Keep(ctx context.Context, letter deadletter.Letter) error
		Claim(ctx context.Context, id, job string) (deadletter.Letter, bool, error)
		Discard(ctx context.Context, id string) error
	}
	Log *slog.Logger
	Now func() time.Time
}

// RedeliveryDelay is how long a message that Consume failed on should wait, by how often it has come.
// Together the waits ride out an outage of a quarter of an hour.
func RedeliveryDelay(receives int) time.Duration {
	delays := [...]time.Duration{time.Second, 15 * time.Second, 2 * time.Minute, 13 * time.Minute, 0}
	return delays[min(max(receives, 1), len(delays))-1]
}

// Postponed reports whether a message was only put off: until the pool has a slot for it, or until the next start.
// Nothing has failed, so that delivery must not count against the message.
func Postponed(err error) bool {
	return errors.Is(err, workers.ErrNoSlot) || errors.Is(err, drain.ErrStopping)
}

// poison is a fault of the message itself, which no redelivery would cure.
type poison struct{ error }

// Consume handles one message from any of the queues. After nil the message must be deleted, and after an error it
// must come again. One that can never work is kept as a dead letter. Agents are called only while ctx's deadline
// leaves time, and cancelling ctx cuts the calls short.
func (c *Consumer) Consume(ctx context.Context, message queue.Received) error {
	return c.ConsumeInTurn(ctx, message, nil)
}

// ConsumeInTurn is Consume for a host that runs its consumers in a pool. It may also return an error that is Postponed.
func (c *Consumer) ConsumeInTurn(ctx context.Context, message queue.Received, turn *workers.Turn) error {
	worker := engine.Worker{Stop: ctx, Turn: turn, Began: c.Now()}
	if deadline, ok := ctx.Deadline(); ok {
		worker.Until = c.Now().Add(time.Until(deadline) - wrapUpTime)
	}
	ctx = context.WithoutCancel(ctx)
	if span := tracing.ParseXRay(message.TraceHeader); span.Trace != "" {
		ctx = tracing.WithOrigin(ctx, tracing.Origin{XRay: span})
	}
	err := c.handle(ctx, message, worker)
	if err == nil || errors.Is(err, workers.ErrDuplicate) {
		return nil
	}
	if Postponed(err) {
		return err
	}
	_, poisoned := errors.AsType[poison](err)
	if poisoned || protocol.CodeOf(err) == protocol.CodeInternal || message.Receives >= queue.MaxReceives {
		return c.DeadLetters.Keep(ctx, deadletter.LetterOf(message, err.Error()))
	}
	c.Log.WarnContext(ctx, "queue message will come again",
		"queue", message.Queue, "message_id", message.ID, "error", err)
	return err
}

func (c *Consumer) handle(ctx context.Context, message queue.Received, worker engine.Worker) error {
	work := func() error { return c.dispatch(ctx, message, worker) }
	return telemetry.Guard(ctx, c.Log, work, "message_id", message.ID)
}

func (c *Consumer) dispatch(ctx context.Context, message queue.Received, worker engine.Worker) error {
	job, isJob := jobs.Parse(message.Body)
	switch {
	case !isJob:
		return c.handleEnvelope(ctx, message)
	case job.Format != store.FormatVersion:
		return fmt.Errorf("the job is in format %d: a newer release may have written it", job.Format)
	case job.Agent != "":
		return c.Engine.WakeAgent(ctx, job)
	case job.Redrive != "":
		return c.redrive(ctx, job.Redrive, message, worker)
	}
	worker.Granted = job.Permit
	err := c.Engine.Work(ctx, job.Task, worker)
	if taskstore.IsNotFound(err) && message.Receives > 2 {
		return nil // A permit can wake a task that is not written yet, but by now it never will be.
	}
	return err
}

// redrive handles a dead letter as it first came, with its first id and its producer's identity.
func (c *Consumer) redrive(ctx context.Context, id string, message queue.Received, worker engine.Worker) error {
	letter, claimed, err := c.DeadLetters.Claim(ctx, id, message.ID)
	if !claimed {
		return unlessGone(err) // Another consumer has the letter, or has handled it.
	}
	if letter.Outgoing() {
		err = c.resend(ctx, letter, worker)
	} else {
		message.Queue, message.Body = queue.Name(letter.Source), []byte(letter.Body)
		message.ID, message.SenderID = letter.MessageID, letter.SenderID
		err = c.handle(ctx, message, worker)
	}
	if Postponed(err) {
		return err
	}
	if err != nil && !errors.Is(err, workers.ErrDuplicate) {
		letter.Reason = err.Error()
		return c.DeadLetters.Keep(ctx, letter)
	}
	return unlessGone(c.DeadLetters.Discard(ctx, id))
}

func (c *Consumer) resend(ctx context.Context, letter deadletter.Letter, worker engine.Worker) error {
	share := engine.NoticeShare(gjson.Get(letter.Body, "receiver").Str, letter.ReplyTo)
	if err := worker.Turn.Take(workers.Need{Share: share, ID: letter.ID, Bytes: len(letter.Body)}); err != nil {
		return err
	}
	calling, cancel := wait.Within(ctx, worker.Stop, outbox.RoundTime)
	defer cancel()
	return c.Outbox.Resend(calling, letter)
}

func unlessGone(err error) error {
	if protocol.CodeOf(err) == protocol.CodeNotFound {
		return nil
	}
	return err
}
