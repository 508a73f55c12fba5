// Package deadlock finds sub-requests that would wait for ever, because every permit that they could get is held by
// a task that is itself waiting for such a sub-request.
//
// A sub-request that has to wait records this against each ancestor that holds a permit, and only then looks for a
// cycle. So of two that close a cycle at the same moment, at least one sees it. Both agree that the younger gives way.
package deadlock

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Detector finds deadlocks.
type Detector struct {
	Records store.Store
	Tasks   interface {
		Load(ctx context.Context, id string) (*taskstore.Handle, error)
	}
	Agents interface {
		Get(ctx context.Context, id string, fresh agents.Freshness) (agents.Agent, error)
	}
	Limiter interface {
		Holders(ctx context.Context, agent string) ([]string, error)
		InLine(ctx context.Context, place task.Place) (bool, error)
	}
	Jobs interface {
		RunTask(ctx context.Context, id string, priority protocol.Priority, delay time.Duration)
	}
}

// wait is the stored record of a sub-request that stands in a line. It counts for as long as its place does.
type wait struct {
	Task    string     `json:"task"`
	Created time.Time  `json:"created"`
	Place   task.Place `json:"place"`
	// Agents are all those whose permit would do.
	Agents []string `json:"agents"`
}

func waitsOf(holder string) string { return "blocked/" + holder }

// Check is called for a task that is about to wait at the given place, for a permit of any of the agents. It returns
// ROUTING_LOOP if the task is the one to give way in a deadlock.
func (d *Detector) Check(ctx context.Context, t *task.Task, place task.Place, agents []string) error {
	// Only a sub-request with a caller waiting certainly holds its parent up.
	if !t.Sync || t.IsRoot() {
		return nil
	}
	own := wait{Task: t.ID, Created: t.CreatedAt, Place: place, Agents: agents}
	blocked, err := d.record(ctx, t, own)
	if err != nil || len(blocked) == 0 {
		return err
	}
	g, err := d.explore(ctx, agents)
	if err != nil {
		return err
	}
	cycle := g.cycleThrough(own, blocked)
	if cycle == nil {
		return nil
	}
	if youngest := g.youngest(blocked); youngest.Task != t.ID {
		d.Jobs.RunTask(ctx, youngest.Task, protocol.PriorityHigh, 0) // It will make this same check.
		return nil
	}
	refusal := protocol.Errorf(protocol.CodeRoutingLoop,
		"deadlock: each of these agents is at its max_concurrency, and waits for a sub-request to the next: %s",
		strings.Join(cycle, " -> "))
	refusal.Path = cycle
	return refusal
}

// record notes the wait against each waiting ancestor that holds a permit, and gives those ancestors' agents.
func (d *Detector) record(ctx context.Context, t *task.Task, own wait) (blocked []string, _ error) {
	for child := t; child.Sync && !child.IsRoot(); {
		parent, err := d.Tasks.Load(ctx, child.Request.ParentTaskID)
		if taskstore.IsNotFound(err) {
			break
		} else if err != nil {
			return nil, err
		}
		if !parent.Open() {
			break
		}
		child = parent.Task
		if parent.Permit == "" {
			continue
		}
		key := store.Key{Partition: waitsOf(parent.ID), Sort: t.ID + "/" + own.Place.Permit + "/" + own.Place.Ticket}
		err = store.Save(ctx, d.Records, store.Record{Key: key, Expires: t.Expiry().Add(time.Second)}, own)
		if err != nil && !store.IsConflict(err) {
			return nil, err
		}
		blocked = append(blocked, parent.Permit)
	}
	return blocked, nil
}

// explore reads the graph that can be reached from the given agents.
func (d *Detector) explore(ctx context.Context, from []string) (graph, error) {
	g, seen := graph{}, map[string]bool{}
	for next := slices.Clone(from); len(next) > 0; next = next[1:] {
		agent := next[0]
		if seen[agent] {
			continue
		}
		seen[agent] = true
		holders, err := d.blockedHolders(ctx, agent)
		if err != nil {
			return nil, err
		}
		if holders != nil {
			g[agent] = holders
		}
		for _, w := range slices.Concat(holders...) {
			next = append(next, w.Agents...)
		}
	}
	g.dropThoseThatCanMove()
	return g, nil
}

// blockedHolders gives the waits of each of an agent's holders. It gives nil unless the agent is full, and every
// holder waits.
func (d *Detector) blockedHolders(ctx context.Context, id string) (blocked [][]wait, _ error) {
	agent, err := d.Agents.Get(ctx, id, agents.Cached)
	if !agent.Exists() || agent.MaxConcurrency == 0 {
		return nil, err
	}
	holders, err := d.Limiter.Holders(ctx, id)
	if err != nil || len(holders) < agent.MaxConcurrency {
		return nil, err
	}
	for _, holder := range holders {
		waits, err := d.liveWaits(ctx, holder)
		if err != nil || len(waits) == 0 {
			return nil, err
		}
		blocked = append(blocked, waits)
	}
	return blocked, nil
}

func (d *Detector) liveWaits(ctx context.Context, holder string) (waits []wait, _ error) {
	records, err := d.Records.Scan(ctx, waitsOf(holder), store.Range{})
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		w, err := store.Decode[wait](record)
		if err != nil {
			return nil, err
		}
		live, err := d.Limiter.InLine(ctx, w.Place)
		if err != nil {
			return nil, err
		}
		if live {
			waits = append(waits, w)
		}
	}
	return waits, nil
}
