package simulation

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const cappedPermits = 7

var configFile = fmt.Sprintf(`
router: {default_timeout: 10}
rules:
  - {name: ask_everyone, match: {intent: survey}, action: {type: fanout, targets: [twin_a, twin_b, reporter]}}
agents:
  - {id: twin_a, endpoint: "http://sim", capabilities: [work]}
  - {id: twin_b, endpoint: "http://sim", capabilities: [work]}
  - {id: capped, endpoint: "http://sim", max_concurrency: %d}
  - {id: reporter, endpoint: "http://sim"}
  - {id: refunds, endpoint: "http://sim", idempotent: false}
  - {id: asker, endpoint: "http://sim"}
  - {id: dispatcher, endpoint: "http://sim"}
  - {id: flapping, endpoint: "http://sim"}
  - {id: planner, endpoint: "http://sim"}
`, cappedPermits)

// agents stands in for all the agents that one instance calls.
type agents struct{ from *instance }

func (agents) Check(protocol.Registration) error { return nil }

func (agents) Describe(_ context.Context, agent protocol.Registration) (protocol.Registration, error) {
	return agent, nil
}

func (agents) ReplyTo(address string) (protocol.Registration, error) {
	return protocol.Registration{Endpoint: address}, nil
}

func (a agents) Call(ctx context.Context, call delivery.Call) (delivery.Reply, error) {
	s := a.from.sim
	roll := s.agentDice.roll()
	switch {
	case call.Purpose == delivery.Probe:
		return delivery.Reply{}, nil
	case a.from.crashed() || roll < 0.05:
		refused := protocol.Errorf(protocol.CodeAgentUnreachable, "connection refused")
		return delivery.Reply{}, &delivery.Failure{Untouched: true, Err: refused}
	}
	var reply protocol.Envelope
	switch call.Purpose {
	case delivery.Work:
		reply = s.work(call.Agent.ID, call.Envelope)
	case delivery.Notify:
		s.ledger.noticed(call.Envelope)
	}
	took := s.agentDice.upTo(400 * time.Millisecond)
	if roll > 0.99 {
		took = time.Hour
	}
	if !wait(ctx, took) {
		answersAtOnce := call.Agent.ID != "reporter" && call.Agent.ID != "asker"
		if call.Purpose == delivery.Work && reply.MsgType == protocol.TypeResponse && answersAtOnce {
			s.report(s.agentDice.upTo(5*time.Second), call.Agent.ID, call.Envelope, reply) // its answer comes late
		}
		return delivery.Reply{}, &delivery.Failure{Err: protocol.Errorf(protocol.CodeAgentTimeout, "no answer")}
	}
	return delivery.Reply{Envelope: &reply}, nil
}

// markedMessage makes an agent's message with a unique payload, so that two results can be told apart.
func (s *sim) markedMessage(kind protocol.MsgType, status protocol.TaskStatus) protocol.Envelope {
	payload := fmt.Appendf(nil, `{"status":%q,"mark":%v}`, status, s.agentDice.roll())
	return protocol.Envelope{MsgType: kind, Payload: payload}
}

func (s *sim) work(agent string, request protocol.Envelope) protocol.Envelope {
	s.ledger.delivered(agent, request)
	switch {
	case agent == "reporter":
		// These may overtake each other, and the reply.
		s.report(s.agentDice.upTo(3*time.Second), agent, request,
			s.markedMessage(protocol.TypeEvent, protocol.TaskRunning))
		s.report(s.agentDice.upTo(5*time.Second), agent, request,
			s.markedMessage(protocol.TypeEvent, protocol.TaskSucceeded))
		return s.markedMessage(protocol.TypeResponse, protocol.TaskAccepted)
	case agent == "asker" && string(request.Payload) != string(followUp):
		return s.markedMessage(protocol.TypeResponse, protocol.TaskInputRequired)
	case agent == "dispatcher":
		return protocol.Envelope{MsgType: protocol.TypeRequest, Receiver: "role:work", Payload: request.Payload}
	}
	return s.markedMessage(protocol.TypeResponse, protocol.TaskSucceeded)
}

var followUp = json.RawMessage(`"the missing detail"`)

// report sends an event until the router or the queue has it, sometimes twice.
func (s *sim) report(after time.Duration, agent string, request, event protocol.Envelope) {
	event.Sender, event.TaskID, event.Metadata.Attempt = agent, request.TaskID, request.Metadata.Attempt
	event.MsgID = fmt.Sprint("event-", s.agentDice.roll())
	send := func() {
		if s.agentDice.roll() < 0.5 {
			_ = s.queue.Send(s.ctx, queue.Events, queue.Message{Body: jsontext.Raw(event)}) // fails only at the end
			return
		}
		_ = s.insist(func(in *instance) error { return in.ingest(s.ctx, event) })
	}
	s.later(after, send)
	if s.agentDice.roll() < 0.1 {
		s.later(after+s.agentDice.upTo(3*time.Second), send)
	}
}

// flapHealth takes one agent down and up again, so that its tasks are parked and woken.
func (s *sim) flapHealth() {
	for beat := 0; s.pause(10 * time.Second); beat++ {
		health := protocol.HealthOK
		if beat%6 == 2 {
			health = protocol.HealthFault
		}
		_ = s.insist(func(in *instance) error {
			return in.heartbeat(s.ctx, protocol.Heartbeat{ID: "flapping", Status: health})
		})
	}
}
