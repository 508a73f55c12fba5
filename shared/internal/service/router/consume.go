package router

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/tracing"
)

const (
	// wrapUpTime is kept free at the end of a consumer's time, for recording the last call.
	wrapUpTime = 10 * time.Second
	// clockSkew is how early an errand may come and still be waited out.
	clockSkew = time.Second
)

// RedeliveryDelay is how long a message that Consume failed on should wait, by how often it has come.
// Together the waits ride out an outage of a quarter of an hour.
func RedeliveryDelay(receives int) time.Duration {
	delays := [...]time.Duration{time.Second, 15 * time.Second, 2 * time.Minute, 13 * time.Minute, 0}
	return delays[min(max(receives, 1), len(delays))-1]
}

// poison is a fault of the message itself, which no redelivery would cure.
type poison struct{ error }

// Consume handles one message from any of the queues. After nil the message must be deleted; after an
// error it must come again. One that can never work is kept as a dead letter. Agents are called only
// while ctx's deadline leaves time, and cancelling ctx cuts the calls short.
func (r *Router) Consume(ctx context.Context, message queue.Received) error {
	w := worker{stop: ctx}
	if deadline, ok := ctx.Deadline(); ok {
		w.until = r.now().Add(time.Until(deadline) - wrapUpTime)
	}
	ctx = context.WithoutCancel(ctx)
	if span := tracing.ParseXRay(message.TraceHeader); span.Trace != "" {
		ctx = tracing.WithOrigin(ctx, tracing.Origin{XRay: span})
	}
	err := r.process(ctx, message, w)
	if err == nil {
		return nil
	}
	if _, hopeless := errors.AsType[poison](err); hopeless || message.Receives >= queue.MaxReceives {
		return r.bury(ctx, letterOf(message, err.Error()))
	}
	r.log.WarnContext(ctx, "queue message will come again", "queue", message.Queue, "message_id", message.ID, "error", err)
	return err
}

func (r *Router) process(ctx context.Context, message queue.Received, w worker) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			r.log.ErrorContext(ctx, "panic", "message_id", message.ID, "cause", cause, "stack", string(debug.Stack()))
			err = poison{fmt.Errorf("the router panicked on this message: %v", cause)}
		}
	}()
	var e errand
	if !gjson.GetBytes(message.Body, "reach_errand").Exists() || json.Unmarshal(message.Body, &e) != nil || gjson.GetBytes(message.Body, "payload").Exists() {
		return r.consumeEnvelope(ctx, message)
	}
	switch {
	case e.Format != store.FormatVersion:
		return fmt.Errorf("the errand is in format %d: a newer release may have written it", e.Format)
	case e.Agent != "":
		return r.wakeFor(ctx, e.Agent)
	case e.Redrive != "":
		return r.retryLetter(ctx, e.Redrive, message, w)
	}
	err = r.work(ctx, e.Task, w)
	if missing(err) && message.Receives > 2 {
		return nil // a seat can wake a task that is not written yet, but by now it never will be
	}
	return err
}

// work takes a task's due steps, and sends for the next.
func (r *Router) work(ctx context.Context, id string, w worker) error {
	h, err := r.load(ctx, id)
	if err != nil {
		return err
	}
	ctx = r.tracer.Annotate(ctx, h.Request.TraceID)
	if early := h.NextAt().Sub(r.now()); early > 0 && early < clockSkew {
		sleep(w.stop, early)
	}
	if !w.present(r.now()) {
		return errors.New("the consumer is out of time")
	}
	if err := r.drive(ctx, h, w); err != nil {
		return err
	}
	r.schedule(ctx, h)
	return nil
}
