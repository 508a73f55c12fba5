// Package adapter calls agents, with one file for each agent format. It makes one exchange and classifies
// its failure; retries, ids and tracing are left to the caller. New has the table of formats.
package adapter

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/netguard"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Options configures a Set. If Lambda, Queues or Sockets is nil, agents of that format are refused.
type Options struct {
	Policy  netguard.Policy
	Lambda  LambdaInvoker
	Queues  QueueSender
	Sockets SocketPoster
	// AllowedARNs are the functions and queues that the deployer lists. One may end in *.
	AllowedARNs []string
	// OwnQueues are the URLs of the router's queues, which are always refused.
	OwnQueues []string
}

// format is one way of talking to an agent.
type format interface {
	// check reports, without using the network, whether the endpoint may be used.
	check(endpoint string) error
	// call makes one exchange, for any delivery.Purpose. It does nothing for a purpose that the format lacks.
	// Its errors are *delivery.Failure, or *protocol.Error if nothing was sent.
	call(ctx context.Context, call delivery.Call) (delivery.Reply, error)
}

// Set calls agents of every format. It is safe for concurrent use.
type Set struct {
	web     *httpSender
	a2a     *a2aFormat
	mcp     mcpFormat
	sqs     sqsFormat
	formats map[protocol.Format]format
}

var _ delivery.Caller = (*Set)(nil)

// New makes a Set.
func New(o Options) *Set {
	w := newHTTPSender(o.Policy)
	s := &Set{web: w, a2a: newA2A(w), mcp: newMCP(w), sqs: newSQS(o)}
	s.formats = map[protocol.Format]format{
		protocol.FormatJSON:      jsonFormat{w},
		protocol.FormatPlain:     plainFormat{w, readPlain, readPlainStream},
		protocol.FormatReAct:     plainFormat{w, readReAct, readReActStream},
		protocol.FormatOpenAI:    openAIFormat{w},
		protocol.FormatA2A:       s.a2a,
		protocol.FormatMCP:       s.mcp,
		protocol.FormatLambda:    lambdaFormat{o.Lambda, o.AllowedARNs},
		protocol.FormatSQS:       s.sqs,
		protocol.FormatWebSocket: socketFormat{o.Sockets},
	}
	return s
}

// Call implements delivery.Caller.
func (s *Set) Call(ctx context.Context, call delivery.Call) (delivery.Reply, error) {
	reply, err := s.call(netguard.WithConnectTimeout(ctx, call.ConnectTimeout), call)
	if err != nil {
		return delivery.Reply{}, asFailure(err, call)
	}
	return reply, nil
}

func (s *Set) call(ctx context.Context, call delivery.Call) (delivery.Reply, error) {
	// An agent may have been registered under another policy, so each call checks again.
	f, err := s.checkedFormat(call.Agent)
	if err != nil {
		return delivery.Reply{}, err
	}
	if call.Purpose == delivery.Probe && call.Agent.HealthURL != "" {
		probe := request{method: http.MethodGet, url: call.Agent.HealthURL, statusOnly: true}
		got, err := s.web.send(ctx, call, probe)
		return delivery.Reply{}, cmp.Or(err, got.probeError())
	}
	return f.call(ctx, call)
}

// Check says whether the agent's format, endpoint, health_url and headers may be used. It does not
// use the network. Its errors are *protocol.Error.
func (s *Set) Check(agent protocol.Registration) error {
	_, err := s.checkedFormat(agent)
	return err
}

func (s *Set) checkedFormat(agent protocol.Registration) (format, error) {
	f, ok := s.formats[cmp.Or(agent.Format, protocol.FormatJSON)]
	if !ok {
		return nil, unknownFormat(agent.Format)
	}
	if err := f.check(agent.Endpoint); err != nil {
		return nil, prefixError("endpoint", err)
	}
	if agent.HealthURL != "" {
		if err := s.web.check(agent.HealthURL); err != nil {
			return nil, prefixError("health_url", err)
		}
	}
	return f, checkHeaders(agent.Headers)
}

// ReplyTo describes a reply_to address as a json or sqs agent, so that Call can deliver notices to it.
// It checks the address without using the network.
func (s *Set) ReplyTo(address string) (protocol.Registration, error) {
	agent := protocol.Registration{ID: "reply_to", Endpoint: strings.TrimSpace(address), Format: protocol.FormatJSON}
	if s.sqs.recognizes(agent.Endpoint) {
		agent.Format = protocol.FormatSQS
	}
	if err := s.formats[agent.Format].check(agent.Endpoint); err != nil {
		return protocol.Registration{}, prefixError("reply_to", err)
	}
	return agent, nil
}

// Describe fills in from an A2A agent's card, or an MCP server's tools, what its registration leaves out. It returns
// other agents unchanged. Its errors are *protocol.Error.
func (s *Set) Describe(ctx context.Context, agent protocol.Registration) (protocol.Registration, error) {
	if !config.DescribesItself(agent.Format) {
		return agent, nil
	}
	if err := s.Check(agent); err != nil {
		return agent, err
	}
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	call := delivery.Call{Agent: agent}
	if agent.Format == protocol.FormatMCP {
		described, err := s.mcp.describe(ctx, agent)
		if err != nil {
			return agent, asFailure(err, call).Err
		}
		return described, nil
	}
	card, _, err := s.a2a.fetchCard(ctx, call)
	if err != nil {
		return agent, asFailure(err, call).Err
	}
	return card.describe(agent), nil
}

// prefixError puts a field's name before the message of the *protocol.Error in err. It changes err in place.
func prefixError(field string, err error) error {
	if e, ok := errors.AsType[*protocol.Error](err); ok {
		e.Message = field + ": " + e.Message
	}
	return err
}

func unknownFormat(name protocol.Format) error {
	names := config.Formats
	last := len(names) - 1
	return protocol.Errorf(protocol.CodeInvalidParams,
		"format %.40q must be %s or %s", name, strings.Join(names[:last], ", "), names[last])
}

func forbidden(reason string) error {
	return protocol.Errorf(protocol.CodeEndpointForbidden, "%s", reason)
}

func unsupported(name protocol.Format) error {
	return forbidden("this router is not set up to reach the " + string(name) + " format")
}
