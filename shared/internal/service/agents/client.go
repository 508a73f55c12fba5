package agents

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/tracing"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// ConsultTimeout bounds a call to an agent that the router asks for itself.
const ConsultTimeout = 10 * time.Second

const probeTimeout = 5 * time.Second

// Formats reaches agents in all their formats.
type Formats interface {
	delivery.Caller
	// Check refuses an agent whose address the router may not call.
	Check(protocol.Registration) error
	// Describe fills in what an agent publishes about itself.
	Describe(context.Context, protocol.Registration) (protocol.Registration, error)
	// Card gives an A2A server's card, without the links that would reveal where the server is.
	Card(context.Context, protocol.Registration) (json.RawMessage, error)
	// ReplyTo checks a reply_to address, and describes it as an agent so that it can be called like one.
	ReplyTo(address string) (protocol.Registration, error)
}

// Client makes the router's calls to agents.
type Client struct {
	Directory *Directory
	Formats   delivery.Caller
	Auth      interface {
		SigningSecrets(ctx context.Context, agent string, generation auth.Generation) ([]string, error)
		NoticeSecrets(ctx context.Context, sender string) ([]string, error)
		AuthenticateDigest(ctx context.Context, digest string) (auth.Principal, error)
	}
	Tracer tracing.Tracer
	Log    *slog.Logger
	Now    func() time.Time
	// ExportsSpans says that the host sends spans by OTLP.
	ExportsSpans bool
}

// Call is one call to an agent. The Client fills in what follows from the agent.
type Call struct {
	Agent    Agent
	Purpose  delivery.Purpose
	Envelope protocol.Envelope
	// ToReplyTo says that Agent describes a reply_to address, under the name of the sender who gave it.
	ToReplyTo bool
	// Role is that of the step's target, if it has one.
	Role string
	// Remote is the task's Remote. Stage is only logged.
	Remote       string
	Stage        protocol.Stage
	Conversation delivery.Conversation
	Stream       delivery.Stream
}

// Call signs, traces, makes and logs one call. It never retries.
func (c *Client) Call(ctx context.Context, call Call) (delivery.Reply, error) {
	began, span := c.Now(), c.spanOf(ctx, call)
	reply, err := c.send(ctx, call, span)
	hop := telemetry.Hop{
		Message: call.Envelope, Stage: call.Stage, Agent: call.Agent.ID, Latency: c.Now().Sub(began), Err: err,
		Span: span, Began: began,
	}
	if reply.Envelope != nil && (call.Purpose == delivery.Work || call.Purpose == delivery.Poll) {
		report := task.Report{Envelope: *reply.Envelope, Opaque: reply.Opaque}
		hop.Status = cmp.Or(report.Status(), protocol.TaskRunning)
		if hop.Status == protocol.TaskFailed {
			hop.Failure = reply.Envelope.Failure().Code
		}
		if span.Sampled {
			hop.Usage, _ = reply.Envelope.Usage()
		}
	}
	if call.Purpose == delivery.Probe {
		telemetry.Record(ctx, c.Log, telemetry.Probed{Hop: hop})
	} else {
		called := telemetry.Called{Hop: hop, Purpose: call.Purpose, Format: call.Agent.Format, Model: call.Agent.Model}
		telemetry.Record(ctx, c.Log, called)
	}
	if call.Purpose == delivery.Work {
		c.noteOutcome(ctx, call.Agent, began, reply, err)
	}
	return reply, err
}

// spanOf gives the call's exported span, if it has one. An attempt's has an id that its sub-requests can work out.
func (c *Client) spanOf(ctx context.Context, call Call) task.SpanIDs {
	if !c.ExportsSpans {
		return task.SpanIDs{}
	}
	parent, attempt := tracing.TaskSpanOf(ctx), call.Envelope.Metadata.Attempt
	switch {
	case !parent.Exists():
		return parent
	case call.Purpose == delivery.Work && attempt > 0:
		return parent.OfAttempt(attempt)
	default:
		return parent.Child(task.RandomID(""))
	}
}

func (c *Client) send(ctx context.Context, call Call, exported task.SpanIDs) (reply delivery.Reply, err error) {
	out := delivery.Call{
		Purpose: call.Purpose, Agent: *call.Agent.Registration, Envelope: call.Envelope, Remote: call.Remote,
		Conversation: call.Conversation, ConnectTimeout: call.Agent.Config.Settings.ConnectTimeout, Stream: call.Stream,
		Role: call.Role,
	}
	if out.Secrets, err = c.secretsFor(ctx, call); err != nil {
		return reply, err
	}
	if out.Connection, err = c.trustedConnection(ctx, call.Agent); err != nil {
		return reply, err
	}
	span, end := c.Tracer.Call(ctx, call.Agent.ID)
	out.TraceHeader, out.TraceParent = tracing.Headers(ctx, span, call.Envelope.TraceID)
	if exported.Exists() {
		out.TraceParent = tracing.SpanOf(exported).W3C()
	}
	reply, err = c.Formats.Call(ctx, out)
	end(err)
	return reply, err
}

func (c *Client) secretsFor(ctx context.Context, call Call) ([]string, error) {
	if call.ToReplyTo {
		return c.Auth.NoticeSecrets(ctx, call.Agent.ID)
	}
	return c.Auth.SigningSecrets(ctx, call.Agent.ID, call.Agent.secrets)
}

// trustedConnection is the agent's WebSocket connection, unless the credential that opened it has lapsed: then the
// connection is forgotten. A connection that sends no frames is checked nowhere else.
func (c *Client) trustedConnection(ctx context.Context, agent Agent) (string, error) {
	if agent.Connection() == "" || agent.heartbeat.ConnectedWith == "" {
		return agent.Connection(), nil
	}
	_, err := c.Auth.AuthenticateDigest(ctx, agent.heartbeat.ConnectedWith)
	if protocol.CodeOf(err) == protocol.CodeUnauthenticated {
		return "", c.Directory.disconnect(ctx, agent.Config, agent.ID, agent.Connection(), EndedByRouter)
	}
	return agent.Connection(), err
}

// Consult asks an agent something for the router itself, such as to classify a text. It asks once, and records no
// task. The question needs only its receiver, intent, payload and the ids of the request that it is about.
func (c *Client) Consult(ctx context.Context, cfg *config.Snapshot, question protocol.Envelope) ([]byte, error) {
	agent, err := c.Directory.Lookup(ctx, cfg, question.Receiver, Cached)
	if err != nil || !agent.Online() {
		return nil, protocol.Errorf(protocol.CodeAgentUnavailable, "agent %s is not online", question.Receiver)
	}
	ctx, cancel := context.WithTimeout(ctx, min(agent.CallTimeout(), ConsultTimeout))
	defer cancel()
	question.AllowTools = new(false)
	reply, err := c.Call(ctx, Call{Agent: agent, Envelope: c.fromRouter(question)})
	switch {
	case err != nil:
		return nil, err
	case reply.Envelope == nil:
		return nil, protocol.Errorf(protocol.CodeInvalidResponse, "agent %s does not answer within the call", agent.ID)
	case reply.Envelope.MsgType == protocol.TypeError:
		return nil, reply.Envelope.Failure()
	}
	return reply.Envelope.Payload, nil
}

// Probe checks that an agent works, if that could change its state.
func (c *Client) Probe(ctx context.Context, agent Agent) ProbeResult {
	if !agent.probeable(c.Now()) {
		return ProbeResult{}
	}
	ctx, cancel := context.WithTimeout(ctx, min(agent.CallTimeout(), probeTimeout))
	defer cancel()
	ping := c.fromRouter(protocol.Envelope{
		Receiver: agent.ID, Intent: protocol.IntentPing, Payload: json.RawMessage("{}"),
		CorrelationID: task.RandomID("c_"), TraceID: tracing.NewRoot(c.Now()),
	})
	_, err := c.Call(ctx, Call{Agent: agent, Purpose: delivery.Probe, Envelope: ping})
	switch {
	case err == nil:
		return ProbeResult{Ran: true}
	case FailureOf(err).Ours:
		return ProbeResult{}
	default:
		return ProbeResult{Ran: true, Failure: reasonOf(err)}
	}
}

func (c *Client) fromRouter(e protocol.Envelope) protocol.Envelope {
	e.ProtocolVersion, e.MsgType = protocol.Version, protocol.TypeRequest
	e.MsgID, e.Sender, e.Timestamp = task.RandomID("m_"), task.RouterName, c.Now()
	return e
}

// FailureOf says what the error of a call means for a task.
func FailureOf(err error) task.Failure {
	const outagePause = 2 * time.Second
	failure, ok := errors.AsType[*delivery.Failure](err)
	if !ok {
		cause := protocol.Errorf(protocol.CodeStoreUnavailable, "the router could not prepare the call")
		failure = &delivery.Failure{Err: cause, Ours: true, Untouched: true}
	}
	if failure.Ours {
		failure.Err.RetryAfter = outagePause
	}
	return task.Failure{
		Err: failure.Err, FromAgent: failure.FromAgent, Untouched: failure.Untouched, Ours: failure.Ours,
		Said: failure.Said,
	}
}
