// Package limiter holds an agent to its max_concurrency, across all instances, and keeps the line of tasks that wait.
//
// A place is taken before the task records it, and given up after the task stops recording it. So a crash can only
// leave a place that no task claims, and Tidy clears those.
package limiter

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/internal/wait"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Limiter hands out permits.
type Limiter struct {
	Records store.Store
	Agents  interface {
		Get(ctx context.Context, id string, fresh agents.Freshness) (agents.Agent, error)
	}
	Tasks interface {
		List(ctx context.Context, listing store.Listing, within store.Range) (taskstore.Entries, error)
		LoadAll(ctx context.Context, entries taskstore.Entries) ([]*taskstore.Handle, error)
	}
	Jobs interface {
		RunTask(ctx context.Context, id string, priority protocol.Priority, delay time.Duration)
	}
	Log *slog.Logger
	Now func() time.Time

	// locks holds a lock for each agent, so that this instance's requests take turns instead of racing to write.
	locks sync.Map
}

// Applies reports whether an agent has a limit on its concurrency or on its line.
func Applies(agent agents.Agent) bool { return agent.MaxConcurrency > 0 || agent.MaxQueue != nil }

// MaxQueue is how many tasks may wait for an agent.
func MaxQueue(agent agents.Agent) int { return *cmp.Or(agent.MaxQueue, new(1000)) }

func capacityOf(agent agents.Agent) int {
	if !agent.Online() {
		return 0
	}
	return cmp.Or(agent.MaxConcurrency, math.MaxInt)
}

func keyOf(agent string) store.Key { return store.Key{Partition: "room/" + agent} }

// Acquire gives the task a permit, or else a place in line. A new task gets BUFFER_OVERFLOW if the line is full.
// One that the router has already acknowledged always fits.
func (l *Limiter) Acquire(ctx context.Context, t *taskstore.Handle, agent agents.Agent) (Standing, error) {
	standing, _, err := l.acquire(ctx, t, agent, true)
	return standing, err
}

// TryAcquire gives the task a permit if one is free, and never adds it to the line. It also tells the line's length.
func (l *Limiter) TryAcquire(ctx context.Context, t *taskstore.Handle, agent agents.Agent) (Standing, int, error) {
	return l.acquire(ctx, t, agent, false)
}

func (l *Limiter) acquire(
	ctx context.Context, t *taskstore.Handle, agent agents.Agent, mayWait bool,
) (standing Standing, waiting int, err error) {
	high := t.Message().Priority == protocol.PriorityHigh
	err = l.update(ctx, agent.ID, t.ID, func(s *state) ([]place, error) {
		before := s.standing(t.ID)
		waiting = len(s.Line)
		s.join(t.ID, high, l.Now())
		granted := s.grant(capacityOf(agent))
		standing = s.standing(t.ID)
		joinsLine := before == Outside && standing == InLine
		switch {
		case joinsLine && !mayWait:
			standing = Outside
			return nil, store.ErrUnchanged
		case joinsLine && t.Version() == 0 && len(s.Line) > MaxQueue(agent):
			overflow := protocol.Errorf(protocol.CodeBufferOverflow,
				"agent %s cannot take more work now, and its max_queue of %d is full", agent.ID, MaxQueue(agent))
			overflow.RetryAfter = time.Second
			return nil, overflow
		case before == standing && len(granted) == 0 && t.Permit == agent.ID:
			return nil, store.ErrUnchanged
		}
		return granted, nil
	})
	return standing, waiting, err
}

// Release takes back a task's permit or place in line, and passes the permit on.
func (l *Limiter) Release(ctx context.Context, agentID, taskID string) {
	agent, _ := l.Agents.Get(ctx, agentID, agents.Cached) // An unknown agent has no permits to grant.
	capacity := capacityOf(agent)
	noLongerFull := false
	err := l.update(ctx, agentID, taskID, func(s *state) ([]place, error) {
		wasFull := len(s.Holders) == capacity
		if !s.remove(placeOf(taskID)) {
			return nil, store.ErrUnchanged
		}
		granted := s.grant(capacity)
		noLongerFull = wasFull && len(s.Holders) < capacity
		return granted, nil
	})
	if err != nil {
		l.Log.WarnContext(ctx, "permit not released; the sweep will",
			"agent", agentID, "task_id", taskID, "error", err)
	} else if noLongerFull {
		l.offerPermit(ctx, agent)
	}
}

// offerPermit wakes the oldest tasks that stand in another agent's line, but could use this agent.
func (l *Limiter) offerPermit(ctx context.Context, agent agents.Agent) {
	const offers = 3 // Some of them may have moved on since they were listed.
	for _, listing := range taskstore.ParkedForAnyOf(agent.Capabilities) {
		entries, _ := l.Tasks.List(ctx, listing, store.Range{Limit: offers}) // The sweep finds them too.
		for _, entry := range entries {
			l.Jobs.RunTask(ctx, entry.ID, protocol.PriorityNormal, 0)
		}
	}
}

// Tidy checks the places whose lease has run out against their tasks, and grants the free permits.
func (l *Limiter) Tidy(ctx context.Context, agent agents.Agent) error {
	if !Applies(agent) {
		return nil
	}
	seen, _, err := store.Load[state](ctx, l.Records, keyOf(agent.ID))
	if err != nil || len(seen.Holders)+len(seen.Line) == 0 {
		return err
	}
	expired := map[place]bool{}
	var entries taskstore.Entries
	for _, p := range seen.expired(l.Now()) {
		expired[p] = true
		entries = append(entries, taskstore.Entry{ID: p.Task})
	}
	tasks, err := l.Tasks.LoadAll(ctx, entries)
	if err != nil {
		return err
	}
	claimed := map[string]bool{}
	for _, t := range tasks {
		claimed[t.ID] = t.Permit == agent.ID
		if claimed[t.ID] && t.Phase == task.Parked && seen.standing(t.ID) == Permitted {
			l.Jobs.RunTask(ctx, t.ID, t.Message().Priority, 0) // The job that announced its permit was lost.
		}
	}
	return l.update(ctx, agent.ID, "", func(s *state) ([]place, error) {
		s.remove(func(p place) bool { return expired[p] && !claimed[p.Task] })
		s.renew(func(p place) bool { return claimed[p.Task] }, l.Now())
		granted := s.grant(capacityOf(agent))
		if len(expired)+len(granted) == 0 {
			return nil, store.ErrUnchanged
		}
		return granted, nil
	})
}

// change edits an agent's state, and returns the tasks to which it granted a permit. It must do no I/O.
type change func(*state) (granted []place, err error)

// update applies a change, and wakes the tasks that got a permit, apart from the caller's own. It rides out a hiccup
// of the store, which would otherwise leave a permit unused until the sweep.
func (l *Limiter) update(ctx context.Context, agent, ownTask string, edit change) error {
	granted, err := l.write(ctx, agent, edit)
	for _, pause := range [...]time.Duration{100 * time.Millisecond, 300 * time.Millisecond} {
		if err == nil || protocol.CodeOf(err) != "" || !wait.Sleep(ctx, pause) {
			break
		}
		// The write that seemed to fail may have gone through, so its grants count too.
		var more []place
		more, err = l.write(ctx, agent, edit)
		granted = append(granted, more...)
	}
	if err != nil {
		return err
	}
	for _, p := range granted {
		priority := protocol.PriorityNormal
		if p.High {
			priority = protocol.PriorityHigh
		}
		if p.Task != ownTask {
			l.Jobs.RunTask(ctx, p.Task, priority, 0)
		}
	}
	return nil
}

func (l *Limiter) write(ctx context.Context, agent string, edit change) (granted []place, err error) {
	// The lock is a channel, because a test's fake clock stands still while a goroutine waits for a mutex.
	stored, _ := l.locks.LoadOrStore(agent, make(chan struct{}, 1))
	lock := stored.(chan struct{})
	lock <- struct{}{}
	defer func() { <-lock }()
	_, _, err = store.Update(ctx, l.Records, keyOf(agent), func(s *state) (err error) {
		granted, err = edit(s)
		return err
	})
	return granted, err
}
