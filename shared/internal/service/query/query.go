// Package query answers questions about tasks and about the router: single tasks, lists, traces and reports.
package query

import (
	"context"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/cursor"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/core/taskview"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
	"github.com/agent-reach/agent-reach/shared/internal/service/internal/wait"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Query reads.
type Query struct {
	Tasks     *taskstore.Store
	Records   store.Store
	Configs   *configs.Store
	Directory interface {
		TroubledIDs(ctx context.Context, cfg *config.Snapshot, fresh agents.Freshness) ([]string, error)
		Get(ctx context.Context, id string, fresh agents.Freshness) (agents.Agent, error)
	}
	Rules interface {
		StrandedRules(ctx context.Context, cfg *config.Snapshot) ([]string, error)
	}
	RuleCounter interface {
		Flush(ctx context.Context) error
	}
	DeadLetters interface {
		Count(ctx context.Context) (int, error)
	}
	Sweeper interface {
		LastSweep(ctx context.Context) (finished time.Time, fault string, err error)
	}
	Now func() time.Time
	// SyncBudget is how long a caller may be kept waiting. Running ends when the host stops.
	SyncBudget time.Duration
	Running    context.Context
}

// Task reads a task. It waits for the task's outcome or question as long as it is asked to, within the sync budget.
func (q *Query) Task(ctx context.Context, by auth.Principal, id string, patience time.Duration) (protocol.Task, error) {
	t, err := q.Await(ctx, by, id, min(patience, q.SyncBudget), cursor.AtResult)
	if err == nil {
		err = q.Tasks.FindRetries(ctx, t)
	}
	if err != nil {
		return protocol.Task{}, err
	}
	return by.View(t), nil
}

// Await reads a task's record, again and again until it is as wanted or the patience has run out.
func (q *Query) Await(
	ctx context.Context, by auth.Principal, id string, patience time.Duration, wanted func(*task.Task) bool,
) (*task.Task, error) {
	t, err := q.Tasks.LoadVisible(ctx, by, id)
	if err != nil {
		return nil, err
	}
	waiting, cancel := wait.Within(ctx, q.Running, patience)
	defer cancel()
	watch, stop := q.Tasks.Watch(id, taskstore.FirstPoll, taskstore.SlowestPoll)
	defer stop()
	for {
		// The reader need not wait for the sweep to learn that time is up.
		if err := q.Tasks.Apply(ctx, t, (*task.Task).Expire); err != nil {
			return nil, err
		}
		if wanted(t.Task) || waiting.Err() != nil {
			return t.Task, nil
		}
		if err := q.Tasks.Apply(ctx, t, (*task.Task).HastenPoll); err != nil {
			return nil, err
		}
		if !watch.Next(waiting, taskstore.SlowestPoll) {
			return t.Task, nil
		}
		if err := q.Tasks.Reload(ctx, t); err != nil {
			return nil, err
		}
	}
}

// List gives a page of the tasks that the principal may see, newest first.
func (q *Query) List(ctx context.Context, by auth.Principal, filter taskstore.Filter) (protocol.TaskList, error) {
	filter, err := q.WithOffering(ctx, by, filter)
	if err != nil {
		return protocol.TaskList{}, err
	}
	filter.WithRetries = true
	tasks := []protocol.Task{}
	next, err := q.Tasks.Search(ctx, by, filter, func(t *task.Task) { tasks = append(tasks, taskview.Summary(t)) })
	return protocol.TaskList{Tasks: tasks, Next: next}, err
}

// WithOffering adds to a filter what its agent offers, online or not. In place of an agent it takes
// "role:<capability>", which also serves for an agent that has been removed.
func (q *Query) WithOffering(ctx context.Context, by auth.Principal, f taskstore.Filter) (taskstore.Filter, error) {
	if f.Agent == "" {
		return f, nil
	}
	f.Offering = &protocol.Registration{ID: f.Agent}
	if role := protocol.ParseTarget(f.Agent).Role; role != "" {
		f.Offering.Capabilities = []string{role}
		return f, nil
	}
	agent, err := q.Directory.Get(ctx, f.Agent, agents.Cached)
	// A key learns nothing here about an agent that it may not see.
	if err == nil && agent.Exists() && by.Reach().Allows(agent.Registration) {
		f.Offering = agent.Registration
	}
	return f, err
}
