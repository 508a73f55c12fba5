package adapter

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2amodel"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// This file has what a call adds for a sender that speaks A2A too.

// callFor gives the call for one request, with the client's extensions among the agent's headers.
func (c *a2aCall) callFor(purpose delivery.Purpose) delivery.Call {
	call := c.call
	call.Purpose = purpose
	if c.client == nil || len(c.client.Extensions) == 0 {
		return call
	}
	if !sameOrigin(c.service.url, call.Agent.Endpoint) {
		// Headers go only to the registered origin. The extensions must go elsewhere too, and the credentials must not.
		call.Agent.Endpoint, call.Agent.Headers, call.Secrets = c.service.url, nil, nil
	}
	name := c.service.ExtensionsHeader()
	headers, wanted := map[string]string{}, slices.Clone(c.client.Extensions)
	maps.Copy(headers, call.Agent.Headers)
	for own, value := range call.Agent.Headers {
		if strings.EqualFold(own, name) {
			wanted = append(wanted, value)
			delete(headers, own)
		}
	}
	headers[name] = strings.Join(a2amodel.ReadExtensions(wanted...), ", ")
	call.Agent.Headers = headers
	return call
}

// noteExtensions keeps the extensions that a response names as activated.
func (c *a2aCall) noteExtensions(header http.Header) {
	for _, uri := range a2amodel.ExtensionsIn(header.Values) {
		if c.client != nil && !slices.Contains(c.activated, uri) && len(c.activated) < maxActivated {
			c.activated = append(c.activated, uri)
		}
	}
}

const maxActivated = 100

func (c *a2aCall) reply(result a2aResult) (delivery.Reply, error) {
	reply, err := result.reply()
	if err == nil && c.client != nil {
		reply.Mirror = c.mirror(result, nil)
	}
	return reply, err
}

// failure makes a reply of an error with which the server has refused a client's message, so that the client gets that
// very error. The task fails as it would for any other sender.
func (c *a2aCall) failure(result a2aResult, err error) (delivery.Reply, error) {
	reported, _ := errors.AsType[a2aError](err)
	refused := reported.said != nil && protocol.CodeOf(err) == protocol.CodeExecutionFailed
	if !refused || c.client == nil || c.call.Purpose != delivery.Work {
		return delivery.Reply{}, err
	}
	said := *reported.said
	said.Message = redact(said.Message, c.call.Agent)
	if details := string(said.Details); redact(details, c.call.Agent) != details {
		said.Details = nil
	}
	failure := &protocol.Envelope{MsgType: protocol.TypeError, Payload: jsontext.Raw(asFailure(err, c.call).Err)}
	return delivery.Reply{Envelope: failure, Mirror: c.mirror(result, &said)}, nil
}

func (c *a2aCall) mirror(result a2aResult, fault *a2amodel.Error) json.RawMessage {
	return a2amodel.Mirror{
		Task: result.said.Task, Message: result.said.Message, Error: fault,
		Extensions: c.activated, StreamOpen: result.streamOpen,
	}.Encode()
}

// relay passes an event of the server's stream on to the client.
func (c *a2aCall) relay(entry a2amodel.Entry) {
	if relay, ok := c.call.Stream.(delivery.Relay); ok && c.client != nil {
		relay.Event(entry.Line())
	}
}
