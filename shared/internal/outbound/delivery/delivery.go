// Package delivery is the port through which the router reaches agents, whatever their format.
package delivery

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Caller talks to agents. The context's deadline is the call's timeout.
type Caller interface {
	// Call makes one exchange and never retries. Every error is a *Failure.
	Call(ctx context.Context, call Call) (Reply, error)
}

// Purpose says why an agent is called.
type Purpose int

const (
	// Work delivers a request, or a follow-up to one.
	Work Purpose = iota
	// Notify delivers a notice. The answer's body is ignored. Formats that take no envelopes do nothing.
	Notify
	// Cancel tells the agent that a task was cancelled. Formats that have no way to say so do nothing.
	Cancel
	// Poll asks for the state of a task whose last Reply had Poll set.
	Poll
	// Probe checks that the agent works. It never costs a model call.
	Probe
	// Push posts only the envelope's payload to a task's push URL. The answer's body is ignored.
	Push
)

// String is the purpose's name in metrics and spans.
func (p Purpose) String() string {
	return [...]string{Work: "work", Notify: "notify", Cancel: "cancel", Poll: "poll", Probe: "probe", Push: "push"}[p]
}

// Call is one exchange with an agent. A reply_to address or a push URL is described as an agent too.
type Call struct {
	Purpose  Purpose
	Agent    protocol.Registration
	Envelope protocol.Envelope
	// Role is the capability to which the message was routed, if it was routed to a role.
	Role string
	// Secrets sign the call, each in the form "whsec_<base64>". There are two during a rotation.
	Secrets []string
	// Connection is a WebSocket agent's present connection.
	Connection string
	// Remote is copied from the agent's last Reply on this task.
	Remote         string
	Conversation   Conversation
	ConnectTimeout time.Duration
	// TraceHeader and TraceParent are the values of X-Amzn-Trace-Id and traceparent.
	TraceHeader, TraceParent string
	// Stream is set if the agent is asked to stream.
	Stream Stream
}

// Stream takes what an agent sends before its reply is whole. Its methods are called one at a time, and not after the
// call has returned. Each of them shows that the agent lives, which puts off its timeout.
type Stream interface {
	// Piece takes the next piece of the answer, as valid UTF-8. It is empty for what is not part of the answer, such as
	// a model's reasoning. The adapter ends the call before the pieces pass the limit of a reply.
	Piece(text string)
	// Progress takes the payload of a progress report.
	Progress(payload json.RawMessage)
	// Accepted takes what a Poll needs to find this work. From then on, a call that times out or dies with the router
	// is followed by polls, and not by a second call.
	Accepted(remote string)
}

// These are the causes with which the context of a streamed call ends when its time is up.
var (
	ErrSilence       = fmt.Errorf("the agent was silent for too long: %w", context.DeadlineExceeded)
	ErrStreamTooLong = fmt.Errorf("the stream has had its time: %w", context.DeadlineExceeded)
)

// Conversation is what an agent that keeps a memory of its own needs in order to find it.
type Conversation struct {
	// ID is the same on every turn. Unlike a correlation_id, it differs between senders.
	ID string
	// Remote is copied from the agent's Reply on its last turn.
	Remote string
}

// Reply is what an agent answered. An error envelope is a Reply, not a Failure.
type Reply struct {
	// Envelope is nil when the message was handed over and the answer will come as an event, and when a poll
	// has found nothing new.
	Envelope *protocol.Envelope
	// Opaque is true if the agent wrote no envelope, so the router must not act on the payload's "status".
	Opaque bool
	// Remote is what the adapter needs to find this work again, such as an A2A server's own ids.
	Remote string
	// Poll says that the agent sends no events, so the router must ask. After a question, it says that the agent
	// may go on without an answer.
	Poll bool
	// Mirror is an A2A server's own answer, for a sender that speaks A2A too.
	Mirror json.RawMessage
}

// Failure is a call that brought no usable answer, or a refusal by HTTP status.
type Failure struct {
	// Err.Retryable is true only for a failed connection, a timeout, or "temporarily unavailable".
	Err *protocol.Error
	// FromAgent says that the agent itself wrote Err's code.
	FromAgent bool
	// Untouched says that the agent certainly did not act.
	Untouched bool
	// Ours says that the router's own infrastructure failed. Such a failure does not count as an attempt.
	Ours bool
	// HTTPStatus is the status with which the agent refused the call, if it did.
	HTTPStatus int
	// Said is what the agent sent all the same, if anything. Only its usage is read.
	Said *protocol.Envelope
}

func (f *Failure) Error() string { return f.Err.Error() }

func (f *Failure) Unwrap() error { return f.Err }
