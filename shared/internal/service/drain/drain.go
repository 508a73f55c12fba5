// Package drain lets an instance finish the calls that it has begun before it stops. While it drains, it takes no
// work except the sub-requests that those calls may be waiting for.
package drain

import (
	"container/list"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
	"github.com/agent-reach/agent-reach/shared/internal/service/internal/wait"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// settleTime is the pause between two looks at the calls. A drain ends after two quiet looks in a row, which gives the
// last outcomes time to reach those who wait for them.
const settleTime = 50 * time.Millisecond

// ErrStopping refuses work during a drain. Its code tells a sender that nothing was recorded, and to send again.
var ErrStopping = protocol.Errorf(protocol.CodeStoreUnavailable,
	"the router is stopping; send again under the same msg_id once it is back")

// Gate knows an instance's open calls, and says what may start.
type Gate struct {
	Configs configs.Source
	Agents  interface {
		Find(context.Context, *config.Snapshot, protocol.Target, agents.Freshness) ([]agents.Agent, error)
	}
	Tasks interface {
		List(ctx context.Context, listing store.Listing, within store.Range) (taskstore.Entries, error)
	}

	draining atomic.Bool
	mu       sync.Mutex
	// calls holds the start times of each agent's open calls, oldest first.
	calls map[string]*list.List
}

// Track counts a call to an agent as open, until done is called.
func (g *Gate) Track(agent string, startedAt time.Time) (done func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.calls == nil {
		g.calls = map[string]*list.List{}
	}
	if g.calls[agent] == nil {
		g.calls[agent] = list.New()
	}
	call := g.calls[agent].PushBack(startedAt)
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.calls[agent].Remove(call)
		if g.calls[agent].Len() == 0 {
			delete(g.calls, agent)
		}
	}
}

// Admit returns ErrStopping if the instance is draining, unless the task's sender is an agent that may need the task
// to finish an open call. It goes by the sender because a sub-request need not name its parent.
func (g *Gate) Admit(ctx context.Context, t *task.Task) error {
	sender := t.Request.Sender
	if !g.draining.Load() || g.calledBefore(sender, t.CreatedAt) {
		return nil
	}
	busy, err := g.busyOnSocket(ctx, protocol.Target{Agent: sender})
	if err != nil || busy {
		return err
	}
	return ErrStopping
}

// Close closes the gate for good.
func (g *Gate) Close() { g.draining.Store(true) }

// Drain closes the gate, and waits until the open calls have finished or ctx ends.
func (g *Gate) Drain(ctx context.Context) error {
	g.Close()
	for wasQuiet := false; ; {
		quiet, err := g.quiet(ctx)
		if err != nil || quiet && wasQuiet {
			return err
		}
		if !wait.Sleep(ctx, settleTime) {
			return ctx.Err()
		}
		wasQuiet = quiet
	}
}

func (g *Gate) quiet(ctx context.Context) (bool, error) {
	g.mu.Lock()
	calling := len(g.calls) > 0
	g.mu.Unlock()
	if calling {
		return false, nil
	}
	busy, err := g.busyOnSocket(ctx, protocol.Target{})
	return !busy, err
}

// calledBefore reports whether the agent has an open call that began by the given time.
func (g *Gate) calledBefore(agent string, at time.Time) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	calls := g.calls[agent]
	return calls != nil && !calls.Front().Value.(time.Time).After(at)
}

// busyOnSocket reports whether one of a target's agents is connected by WebSocket and owes an answer. No worker waits
// for such an answer, so only the store knows of it.
func (g *Gate) busyOnSocket(ctx context.Context, target protocol.Target) (bool, error) {
	cfg, err := g.Configs.Current(ctx)
	if err != nil {
		return false, err
	}
	found, err := g.Agents.Find(ctx, cfg, target, agents.Cached)
	if err != nil {
		return false, err
	}
	owed := func(e taskstore.Entry) bool { return !e.Asking }
	for _, agent := range found {
		if agent.Connection() == "" {
			continue
		}
		held, err := g.Tasks.List(ctx, taskstore.OnSocket(agent.ID), taskstore.Newest)
		if err != nil || slices.ContainsFunc(held, owed) {
			return err == nil, err
		}
	}
	return false, nil
}
