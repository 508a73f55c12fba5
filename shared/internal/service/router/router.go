// Package router is the engine. It admits requests as tasks and drives each to its outcome, with the
// decisions of package routing and the transitions of package task, over the store, queue and
// delivery ports.
//
// Every step follows one pattern: read the task, change it, write it on condition that nobody else
// has, and only then act on the world. Queue messages and in-process signals only make things
// sooner. If one is lost, the task's due time brings the sweep.
package router

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/balance"
	"github.com/agent-reach/agent-reach/shared/internal/core/slots"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/embeddings"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
	"github.com/agent-reach/agent-reach/shared/internal/service/deadletter"
	"github.com/agent-reach/agent-reach/shared/internal/service/governance"
	"github.com/agent-reach/agent-reach/shared/internal/service/intents"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/tracing"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Agents reaches agents in all their formats.
type Agents interface {
	delivery.Caller
	// Check refuses an agent whose address the router may not call.
	Check(protocol.Registration) error
	// Describe fills in what an agent publishes about itself.
	Describe(context.Context, protocol.Registration) (protocol.Registration, error)
	// ReplyTo checks a reply_to address and dresses it as an agent.
	ReplyTo(address string) (protocol.Registration, error)
}

// Options are a Router's ports. Store, Queue and Agents are required.
type Options struct {
	Store     store.Store
	Queue     queue.Queue
	Agents    Agents
	Embedders map[string]embeddings.Embedder
	Tracer    tracing.Tracer
	Log       *slog.Logger
	Now       func() time.Time
	// SyncBudget is how long a caller of Route is kept waiting.
	SyncBudget time.Duration
}

// DefaultSyncBudget outlasts the default chain timeout, for a host with no gateway in front.
const DefaultSyncBudget = 2 * time.Minute

// Router is one instance of the engine. Any number may share a store and its queues.
type Router struct {
	Configs     *configs.Store
	Registry    *registry.Registry
	DeadLetters deadletter.Box

	store      store.Store
	queue      queue.Queue
	agents     Agents
	tracer     tracing.Tracer
	log        *slog.Logger
	clock      func() time.Time
	syncBudget time.Duration

	semantic *intents.Service
	counter  *governance.Counter
	schemas  *slots.Cache
	balancer balance.Balancer
	signals  signals
	// doors holds a one-place channel for each capped agent, so that this instance's own requests
	// take turns at its room instead of racing for the write.
	doors sync.Map

	running context.Context
	stop    context.CancelFunc
}

// New makes a Router. It starts nothing and calls nothing.
func New(o Options) *Router {
	r := &Router{
		store: o.Store, queue: o.Queue, agents: o.Agents, clock: o.Now, schemas: slots.NewCache(),
		tracer:      cmp.Or[tracing.Tracer](o.Tracer, tracing.Off{}),
		log:         cmp.Or(o.Log, slog.New(slog.DiscardHandler)),
		syncBudget:  cmp.Or(o.SyncBudget, DefaultSyncBudget),
		DeadLetters: deadletter.Box{Store: o.Store},
	}
	if r.clock == nil {
		r.clock = time.Now
	}
	r.running, r.stop = context.WithCancel(context.Background())
	r.Configs = configs.New(o.Store, r.now, r.log)
	r.Configs.Vet = r.vet
	r.Registry = registry.New(o.Store, r.now)
	r.semantic = intents.New(o.Store, o.Embedders, r.now, r.log)
	r.counter = governance.NewCounter(o.Store, r.now, r.log)
	return r
}

// Stop cuts the calls in flight short and sends waiting callers away with their task ids. The tasks
// go back to the queue, having spent no attempt.
func (r *Router) Stop() { r.stop() }

// SyncBudget is how long one caller may be kept waiting.
func (r *Router) SyncBudget() time.Duration { return r.syncBudget }

// Flush writes the rule counters that this instance still holds.
func (r *Router) Flush(ctx context.Context) error { return r.counter.Flush(ctx) }

func (r *Router) now() time.Time { return r.clock().UTC().Truncate(time.Microsecond) }

// sleep reports whether it slept the whole time.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
