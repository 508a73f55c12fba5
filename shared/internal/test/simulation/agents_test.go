package simulation

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	longestCall = 400 * time.Millisecond
	// These are the chances that any agent never answers a call, and that a notice or a cancel finds no connection.
	hangs, refusesNotices = 0.01, 0.05
)

// agents is the network through which one instance calls agents and senders.
type agents struct{ from *instance }

func (agents) Check(protocol.Registration) error { return nil }

func (agents) Describe(_ context.Context, agent protocol.Registration) (protocol.Registration, error) {
	return agent, nil
}

func (agents) Card(context.Context, protocol.Registration) (json.RawMessage, error) { return nil, nil }

func (agents) ReplyTo(address string) (protocol.Registration, error) {
	return protocol.Registration{Endpoint: address}, nil
}

func (a agents) Call(ctx context.Context, call delivery.Call) (delivery.Reply, error) {
	s := a.from.sim
	callee := s.agents[call.Agent.ID] // It is nil for a reply_to address.
	switch {
	case a.from.crashed():
		return delivery.Reply{}, noConnection()
	case call.Purpose == delivery.Work:
		return callee.serve(ctx, call.Envelope, call.Stream)
	case call.Purpose == delivery.Probe && (callee.probesPass || callee.isUp()):
		return delivery.Reply{}, nil
	case callee != nil && !callee.isUp(), s.agentDice.roll() < refusesNotices:
		return delivery.Reply{}, noConnection()
	}
	if call.Purpose == delivery.Notify {
		s.ledger.noticed(call.Envelope)
	}
	if !wait(ctx, s.callTime()) {
		return delivery.Reply{}, noAnswer()
	}
	return delivery.Reply{}, nil
}

func (s *sim) callTime() time.Duration {
	if s.agentDice.roll() < hangs {
		return time.Hour
	}
	return s.agentDice.upTo(longestCall)
}

// The failures below are those that the HTTP adapter makes.

func noConnection() error {
	return &delivery.Failure{Untouched: true, Err: protocol.Errorf(protocol.CodeAgentUnreachable, "connection refused")}
}

func noAnswer() error {
	return &delivery.Failure{Err: protocol.Errorf(protocol.CodeAgentTimeout, "no answer")}
}

func brokenConnection() error {
	return &delivery.Failure{Err: protocol.Errorf(protocol.CodeAgentUnreachable, "the connection broke")}
}

func tooBusy(retryAfter time.Duration) error {
	err := protocol.Errorf(protocol.CodeAgentUnavailable, "the agent answered HTTP 429 or 503")
	err.RetryAfter = retryAfter
	return &delivery.Failure{Untouched: true, Err: err}
}

// agent is one of the cast as it runs.
type agent struct {
	character
	id  string
	sim *sim

	mu sync.Mutex
	// process ends when the agent goes away, and is replaced when it comes back.
	process context.Context
	kill    context.CancelFunc
	// open counts the calls in flight, and taken holds the times of those in the last second.
	open  int
	taken []time.Time
}

// serve handles one call with a request, and tells the ledger how it went.
func (a *agent) serve(
	ctx context.Context, request protocol.Envelope, stream delivery.Stream,
) (delivery.Reply, error) {
	s := a.sim
	seen := s.ledger.called(a.id, request)
	process := a.currentProcess()
	if process.Err() != nil || s.agentDice.roll() < a.refuses {
		s.ledger.ended(seen, unreachable)
		return delivery.Reply{}, noConnection()
	}
	if !a.admit() {
		s.ledger.ended(seen, overloaded)
		return delivery.Reply{}, tooBusy(a.retryAfter)
	}
	defer a.leave()
	if s.agentDice.roll() < a.errs {
		s.ledger.ended(seen, erred)
		return delivery.Reply{
			Envelope: new(protocol.Errorf(protocol.CodeAgentUnavailable, "try again").Envelope()),
		}, nil
	}

	s.ledger.ended(seen, taken)
	reply := new(a.perform(process, seen, request))
	if a.streams != doesNotStream {
		var err error
		if reply, err = a.rehearse(seen, request, *reply).play(ctx, process, stream); err != nil {
			return delivery.Reply{}, err
		}
	}
	return a.respond(ctx, process, seen, request, reply)
}

// respond ends a call with its reply, unless the agent hangs or dies first.
func (a *agent) respond(
	ctx, process context.Context, seen *call, request protocol.Envelope, reply *protocol.Envelope,
) (delivery.Reply, error) {
	s, began := a.sim, time.Now()
	select {
	case <-time.After(s.callTime()):
		return delivery.Reply{Envelope: reply}, nil
	case <-process.Done():
		s.ledger.ended(seen, died)
		return delivery.Reply{}, brokenConnection()
	case <-ctx.Done():
	}
	if time.Since(began) >= longestCall {
		s.ledger.ended(seen, hung)
	}
	if a.work == answers && reply != nil {
		s.ledger.willAnswerLate(seen)
		a.report(s.agentDice.upTo(5*time.Second), request, *reply)
	}
	return delivery.Reply{}, noAnswer()
}

// admit takes a call in, unless the agent is past its capacity or its rate.
func (a *agent) admit() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.taken = slices.DeleteFunc(a.taken, func(at time.Time) bool { return time.Since(at) >= time.Second })
	if a.capacity > 0 && a.open >= a.capacity || a.perSecond > 0 && len(a.taken) >= a.perSecond {
		return false
	}
	a.open++
	a.taken = append(a.taken, time.Now())
	return true
}

func (a *agent) leave() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open--
}
