package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// scarceAgent takes 10 ms over each call, and answers 503 to those past its capacity.
type scarceAgent struct {
	address  string
	capacity int64

	open, calls atomic.Int64
	// answered gets a signal for each call that it has served.
	answered chan struct{}
}

func newScarceAgent(capacity int64, tasks int) *scarceAgent {
	return &scarceAgent{address: freeAddress(), capacity: capacity, answered: make(chan struct{}, 2*tasks)}
}

func (a *scarceAgent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	if r.URL.Path == "/health" {
		return
	}
	a.calls.Add(1)
	defer a.open.Add(-1)
	if a.open.Add(1) > a.capacity {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	time.Sleep(10 * time.Millisecond)
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(reply)
	a.answered <- struct{}{}
}

func (b *bench) bringUp(a *scarceAgent) {
	listener := must(net.Listen("tcp", a.address))
	server := &http.Server{Handler: a}
	go func() { _ = server.Serve(listener) }()
	b.cleanups = append(b.cleanups, func() { _ = server.Close() })
}

func (b *bench) registerScarce(s server, a *scarceAgent, maxConcurrency int) {
	endpoint := "http://" + a.address
	registration := protocol.Registration{ID: "scarce", Endpoint: endpoint, HealthURL: endpoint + "/health"}
	if maxConcurrency > 0 {
		registration.MaxConcurrency, registration.MaxQueue = maxConcurrency, new(protocol.MaxQueue)
	}
	must(s.admin().Register(b.ctx, registration))
}

func (b *bench) awaitAnswer(a *scarceAgent) {
	select {
	case <-a.answered:
	case <-time.After(2 * time.Minute):
		check(fmt.Errorf("the agent at %s has had no call for two minutes", a.address))
	case <-b.ctx.Done():
		check(b.ctx.Err())
	}
}

var toScarce = smallRequest("scarce")

func longLine(b *bench) {
	const tasks, permits, shortLine = 3000, 8, 10
	long := func() float64 {
		s, agent := b.startRouter(baseCount, baseCount), newScarceAgent(permits, tasks)
		defer s.stop()
		b.registerScarce(s, agent, permits)
		b.submitAll(s, tasks, toScarce)
		b.bringUp(agent)
		began := time.Now()
		b.registerScarce(s, agent, permits) // An agent registers at each start.
		for range tasks {
			b.awaitAnswer(agent)
		}
		return tasks / time.Since(began).Seconds()
	}
	short := func() float64 {
		s, agent := b.startRouter(baseCount, baseCount), newScarceAgent(permits, tasks)
		defer s.stop()
		b.bringUp(agent)
		b.registerScarce(s, agent, permits)
		began := time.Now()
		var senders errgroup.Group
		for i := range tasks + permits + shortLine {
			if i >= permits+shortLine {
				b.awaitAnswer(agent) // Each answer makes room for one more task.
			}
			if i < tasks {
				senders.Go(func() error {
					_, err := s.admin().Submit(b.ctx, toScarce)
					return err
				})
			}
		}
		check(senders.Wait())
		return tasks / time.Since(began).Seconds()
	}
	m := b.medians(long, short)
	ratioRow("3,000 queued for an agent with `max_concurrency: 8` that comes up later, against a queue of 10",
		m[0], m[1], 0.8)
}

func overloadedAgent(b *bench) {
	const tasks, capacity, mostCallsPerTask = 10_000, 8, 1.5
	s, agent := b.startRouter(baseCount, baseCount), newScarceAgent(capacity, tasks)
	b.bringUp(agent)
	b.registerScarce(s, agent, 0)
	began := time.Now()
	succeeded := b.awaitOutcomes(s, b.submitAll(s, tasks, toScarce))
	callsPerTask := float64(agent.calls.Load()) / tasks
	measured := fmt.Sprintf("%d succeeded, with %.2f calls a task, in %.0f s",
		succeeded, callsPerTask, time.Since(began).Seconds())
	row("10,000 queued for an agent that answers 503 past 8 calls at once", measured,
		"all succeed, with under 1.5 calls a task", succeeded == tasks && callsPerTask < mostCallsPerTask)
}
