package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/prose"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Task is a request in a handler's hands. Its methods are safe for concurrent use.
type Task struct {
	protocol.Envelope
	worker    *worker
	execution *execution
}

// Text is the payload's text as the router's classifier reads it: "question" or a field like it,
// else all its strings.
func (t *Task) Text() string { return jsontext.Question(t.Payload) }

// Prose is the request in plain words for a language model: who asks, the context, the payload.
func (t *Task) Prose() string { return prose.Render(t.Envelope) }

// Decode reads the payload into a value. Returned from the handler, its error is INVALID_PARAMS.
func (t *Task) Decode(into any) error {
	if err := json.Unmarshal(t.Payload, into); err != nil {
		return protocol.Errorf(protocol.CodeInvalidParams, "the payload cannot be read: %v", err)
	}
	return nil
}

// Accept makes this a long task: the sender stops waiting, and only the task's deadline applies,
// not the agent's timeout. The handler goes on, and returns its result as usual.
func (t *Task) Accept(ctx context.Context) error {
	if closed(t.execution.accepted) {
		return nil
	}
	if err := t.tell(ctx, acceptance(protocol.TypeEvent)); err != nil {
		return err
	}
	t.worker.mu.Lock()
	defer t.worker.mu.Unlock()
	if !closed(t.execution.accepted) {
		close(t.execution.accepted)
	}
	return nil
}

// Progress accepts the task and tells the sender how it is going. The report is a string, short for
// {"message": …}, or anything that makes a JSON object; its "status" is set to "running".
// A report that fails does not fail the task.
func (t *Task) Progress(ctx context.Context, report any) error {
	event, err := envelopeOf(report, "message")
	if err != nil {
		return fmt.Errorf("encode the progress report: %w", err)
	}
	if !gjson.ParseBytes(event.Payload).IsObject() {
		return fmt.Errorf("a progress report must be a string or a JSON object, not a %T", report)
	}
	event.MsgType = protocol.TypeEvent
	event.Payload, _ = sjson.SetBytes(event.Payload, "status", protocol.TaskRunning) // a fixed path into an object
	if err := t.Accept(ctx); err != nil {
		return err
	}
	if err := t.tell(ctx, event); err != nil {
		return err
	}
	if w := t.worker; w.freezes || w.KeepRegistration { // a cancel may have gone to another instance
		if now, err := w.member.current.Load().client.Task(ctx, t.TaskID); err == nil && now.Status == protocol.TaskCancelled {
			w.cancel(t.TaskID)
		}
	}
	return context.Cause(ctx)
}

func (t *Task) tell(ctx context.Context, event protocol.Envelope) error {
	return relay(t.worker.post(ctx, t.worker.address(event, t.worker.newestDelivery(t.execution))))
}

// Send makes a sub-request, in this task's trace and conversation, and waits as [client.Client.Send]
// does. The receiver is an agent, "role:<capability>", or "" for the router's choice. The request is
// a payload, a string that is short for {"question": …}, or a whole [protocol.Envelope].
func (t *Task) Send(ctx context.Context, receiver string, request any) (protocol.Envelope, error) {
	return t.delegate(ctx, (*client.Client).Send, receiver, request)
}

// Submit is Send without the wait. The progress and the outcome come to [Agent.OnNotice], under the
// TaskID of the receipt.
func (t *Task) Submit(ctx context.Context, receiver string, request any) (protocol.Envelope, error) {
	return t.delegate(ctx, (*client.Client).Submit, receiver, request)
}

func (t *Task) delegate(ctx context.Context, by sendMethod, receiver string, request any) (protocol.Envelope, error) {
	child, err := envelopeOf(request, "question")
	if err != nil {
		return protocol.Envelope{}, fmt.Errorf("encode the sub-request: %w", err)
	}
	child.MsgType, child.Receiver, child.ParentTaskID = protocol.TypeRequest, cmp.Or(receiver, child.Receiver), t.TaskID
	child.CorrelationID, child.TraceID = cmp.Or(child.CorrelationID, t.CorrelationID), cmp.Or(child.TraceID, t.TraceID)
	reply, err := t.worker.member.deliver(ctx, by, child)
	return reply, relay(err)
}

func relay(err error) error {
	if err == nil {
		return nil
	}
	return relayedError{err}
}
