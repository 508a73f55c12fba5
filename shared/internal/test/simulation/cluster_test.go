package simulation

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/queue/localqueue"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/store/memstore"
	"github.com/agent-reach/agent-reach/shared/internal/store/storetest"
)

const (
	instances  = 6
	indexLag   = 1500 * time.Millisecond
	syncBudget = 27 * time.Second
	// invocationTime limits the handling of one queue message, as Lambda's timeout would.
	invocationTime = time.Minute
	visibility     = invocationTime + 10*time.Second
	sweepInterval  = time.Minute
)

// sim is a cluster of routers with all that surrounds it.
type sim struct {
	ctx    context.Context
	store  store.Store
	queue  queue.Queue
	ledger *ledger

	faultDice, agentDice *dice
	// faultsOff is set while the cluster is configured, and while it settles at the end.
	faultsOff atomic.Bool
	slots     [instances]atomic.Pointer[instance]
	running   sync.WaitGroup
}

// instance is one router process. Once crashed, nothing that it does reaches the world.
type instance struct {
	testRouter
	sim   *sim
	queue queue.Queue
	alive context.Context
	crash context.CancelFunc
}

func (in *instance) crashed() bool { return in.alive.Err() != nil }

// newSim starts a cluster without faults. sabotage wraps the store, to show what the checks would catch.
func newSim(ctx context.Context, seed uint64, sabotage func(store.Store) store.Store) *sim {
	s := &sim{
		ctx:       ctx,
		queue:     localqueue.InMemory(),
		ledger:    newLedger(),
		faultDice: newDice(seed, 1),
		agentDice: newDice(seed, 2),
	}
	s.store = sabotage(storetest.Stale(audited{memstore.New(time.Now), s.ledger}, indexLag, time.Now))
	s.faultsOff.Store(true)
	for slot := range s.slots {
		s.slots[slot].Store(s.boot())
		s.running.Go(func() { s.keepRunning(slot) })
	}
	s.running.Go(func() {
		for s.pause(sweepInterval) {
			s.later(0, func() { _ = s.anyInstance().sweep(ctx) })
		}
	})
	return s
}

func (s *sim) boot() *instance {
	in := &instance{sim: s}
	in.alive, in.crash = context.WithCancel(s.ctx)
	in.queue = faultyQueue{in, s.queue}
	in.testRouter = newTestRouter(faultyStore{in, s.store}, in.queue, agents{in}, syncBudget)
	return in
}

// keepRunning polls the queues for one instance, and replaces it with a cold one when it crashes.
func (s *sim) keepRunning(slot int) {
	for s.ctx.Err() == nil {
		in := s.slots[slot].Load()
		for _, name := range queue.Names {
			s.running.Go(func() { in.poll(name) })
		}
		<-in.alive.Done()
		in.stop()
		s.slots[slot].Store(s.boot())
	}
}

func (in *instance) poll(name queue.Name) {
	for !in.crashed() {
		messages, _ := in.queue.Receive(in.alive, name, 10, visibility, 20*time.Second)
		for _, message := range messages {
			in.sim.running.Go(func() {
				ctx, cancel := context.WithTimeout(in.alive, invocationTime)
				defer cancel()
				if in.consume(ctx, message) == nil {
					_ = in.queue.Delete(in.alive, message)
				} else {
					_ = in.queue.Release(in.alive, message, redeliveryDelay(message))
				}
			})
		}
	}
}

func (s *sim) anyInstance() *instance { return s.slots[int(s.faultDice.roll()*instances)].Load() }

// pause waits, and then reports whether the simulation still runs.
func (s *sim) pause(d time.Duration) bool { return wait(s.ctx, d) }

func wait(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *sim) later(d time.Duration, do func()) {
	s.running.Go(func() {
		if s.pause(d) {
			do()
		}
	})
}
