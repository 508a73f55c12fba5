// Package delivery is the port through which the router reaches agents, whatever their format.
package delivery

import (
	"context"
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
	// Notify delivers a notice; only whether it arrived counts. Formats that take no envelopes do nothing.
	Notify
	// Cancel says that a task was cancelled. Formats that cannot hear it do nothing.
	Cancel
	// Poll asks after work whose Reply had Poll set.
	Poll
	// Probe checks that the agent works. It never costs a model call.
	Probe
	// Push posts the envelope's payload alone to a task's hook; only whether it arrived counts.
	Push
)

// Call is one exchange with an agent, or with a reply_to address dressed as one.
type Call struct {
	Purpose  Purpose
	Agent    protocol.Registration
	Envelope protocol.Envelope
	// Secrets sign the call, each in the form "whsec_<base64>". There are two during a rotation.
	Secrets []string
	// Connection is a WebSocket agent's present connection.
	Connection string
	// Remote is the Remote of the agent's last reply on this task.
	Remote         string
	ConnectTimeout time.Duration
	// TraceHeader and TraceParent are the values of X-Amzn-Trace-Id and traceparent.
	TraceHeader, TraceParent string
}

// Reply is what an agent answered. An error envelope is a Reply, not a Failure.
type Reply struct {
	// Envelope is nil when the message was handed over and the answer will come as an event.
	Envelope *protocol.Envelope
	// Opaque says that the payload is a foreign body, whose "status" field means nothing to the router.
	Opaque bool
	// Remote is what the adapter needs to find this work again, such as an A2A server's own ids.
	Remote string
	// Poll says that the agent sends no events, so the router must ask.
	Poll bool
}

// Failure is a call that brought no usable answer, or a refusal by HTTP status.
type Failure struct {
	// Err.Retryable is true only for a failed connection, a timeout, or "temporarily unavailable".
	Err *protocol.Error
	// FromAgent says that the agent itself wrote Err's code.
	FromAgent bool
	// Untouched says that the agent certainly did not act.
	Untouched bool
	// Ours says that the router's own infrastructure failed, which spends none of the agent's attempts.
	Ours bool
}

func (f *Failure) Error() string { return f.Err.Error() }

func (f *Failure) Unwrap() error { return f.Err }
