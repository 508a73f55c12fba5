// Package servicetest runs the router's services in memory, for their own tests. The clock is that of a
// testing/synctest bubble, and no queue message is handled until the test hands it over.
package servicetest

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/queue/localqueue"
	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/store/memstore"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Router is one instance of the services, on fake ports.
type Router struct {
	*service.Services
	// Options make another instance on the same ports, by service.New.
	Options service.Options
	// OnCall plays every agent. By default, each call succeeds.
	OnCall func(context.Context, delivery.Call) (delivery.Reply, error)
	// OnPut stands in for each write to the store. It calls write to let the write through.
	OnPut func(record store.Record, write func() error) error

	t     *testing.T
	log   bytes.Buffer
	mu    sync.Mutex
	calls []delivery.Call
}

// Run runs a test against a new router, which has applied the given config file.
func Run(t *testing.T, config string, test func(*testing.T, *Router)) {
	synctest.Test(t, func(t *testing.T) {
		r := &Router{t: t, OnCall: Says(`"done"`)}
		r.Options = service.Options{
			Store: hookedStore{memstore.New(time.Now), r}, Queue: localqueue.InMemory(), Agents: fakeAgents{router: r},
			Log: slog.New(slog.NewJSONHandler(&r.log, nil)), Now: time.Now,
		}
		r.Services = service.New(r.Options)
		_, err := r.ConfigEditor.ApplyFile(t.Context(), []byte(config), "test")
		require.NoError(t, err)
		test(t, r)
	})
}

// Request is a small request for a receiver.
func Request(receiver string) protocol.Envelope {
	return protocol.Envelope{Receiver: receiver, Payload: []byte(`"hello"`)}
}

// Says is an OnCall that responds with the given JSON payload.
func Says(payload string) func(context.Context, delivery.Call) (delivery.Reply, error) {
	return func(context.Context, delivery.Call) (delivery.Reply, error) {
		response := protocol.Envelope{MsgType: protocol.TypeResponse, Payload: []byte(payload)}
		return delivery.Reply{Envelope: &response}, nil
	}
}

// Advance moves the bubble's clock forward. It takes no real time.
func (r *Router) Advance(d time.Duration) { time.Sleep(d) }

// Submit leaves a request to the queue, as an admin, and gives its task's id.
func (r *Router) Submit(request protocol.Envelope) string {
	r.t.Helper()
	receipt, err := r.Intake.Submit(r.t.Context(), auth.Anonymous, request)
	require.NoError(r.t, err)
	return receipt.TaskID
}

// Task reads a task as it stands.
func (r *Router) Task(id string) protocol.Task {
	r.t.Helper()
	task, err := r.Query.Task(r.t.Context(), auth.Anonymous, id, 0)
	require.NoError(r.t, err)
	return task
}

// Take receives the messages that are due, those of high priority first. They do not come again.
func (r *Router) Take() (taken []queue.Received) {
	for _, name := range []queue.Name{queue.Priority, queue.Requests, queue.Events} {
		due, err := r.Options.Queue.Receive(r.t.Context(), name, 1000, 365*24*time.Hour, 0)
		require.NoError(r.t, err)
		taken = append(taken, due...)
	}
	return taken
}

// Drain hands the consumer every message that is due, until there is none.
func (r *Router) Drain() {
	r.t.Helper()
	for due := r.Take(); len(due) > 0; due = r.Take() {
		for _, message := range due {
			require.NoError(r.t, r.Consumer.Consume(r.t.Context(), message))
		}
	}
}

// Calls lists the calls that were made for a purpose, oldest first.
func (r *Router) Calls(purpose delivery.Purpose) []delivery.Call {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.calls), func(call delivery.Call) bool { return call.Purpose != purpose })
}

// Logged lists the log's lines with the given message. Call it only while the services are idle.
func (r *Router) Logged(message string) []gjson.Result {
	return gjson.Get(r.log.String(), `..#(msg=="`+message+`")#`).Array()
}

type hookedStore struct {
	store.Store
	router *Router
}

func (s hookedStore) Put(ctx context.Context, record store.Record) error {
	write := func() error { return s.Store.Put(ctx, record) }
	if s.router.OnPut == nil {
		return write()
	}
	return s.router.OnPut(record, write)
}

// fakeAgents allows every address, and reaches none. It cannot describe an A2A agent.
type fakeAgents struct {
	agents.Formats
	router *Router
}

func (a fakeAgents) Call(ctx context.Context, call delivery.Call) (delivery.Reply, error) {
	a.router.mu.Lock()
	a.router.calls = append(a.router.calls, call)
	a.router.mu.Unlock()
	return a.router.OnCall(ctx, call)
}

func (fakeAgents) Check(protocol.Registration) error { return nil }

func (fakeAgents) ReplyTo(address string) (protocol.Registration, error) {
	return protocol.Registration{Endpoint: address, Format: protocol.FormatJSON}, nil
}
