package router

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// branchesOf lists whom a fan-out asks: every online agent of a role or of labels. A target with none
// stays on the list under its own name, so that the results show it failing.
func (r *Router) branchesOf(ctx context.Context, t *task.Task) ([]string, error) {
	cfg, err := r.Configs.Current(ctx)
	if err != nil {
		return nil, err
	}
	var branches []string
	for _, target := range t.Leg().Action.Targets {
		var agents []registry.Agent
		if target.Agent == "" {
			if agents, err = r.Registry.Find(ctx, cfg, target, registry.Cached); err != nil {
				return nil, err
			}
		}
		before := len(branches)
		for _, agent := range agents {
			if agent.Online() {
				branches = append(branches, agent.ID)
			}
		}
		if len(branches) == before {
			branches = append(branches, target.String())
		}
	}
	slices.Sort(branches)
	if branches = slices.Compact(branches); len(branches) > config.MaxBranches {
		return nil, protocol.Errorf(protocol.CodeTooLarge, "rule %s fans out to %d agents; the limit is %d", t.Leg().Rule, len(branches), config.MaxBranches)
	}
	return branches, nil
}

// gather drives a fan-out's branches side by side, and ends it if enough have answered. Branch ids are
// fixed, so after a crash the finished ones are only read.
func (r *Router) gather(ctx context.Context, h *handle, w worker) error {
	legs := len(h.Legs)
	branches, err := r.loadBranches(ctx, h)
	if err != nil {
		return err
	}
	if err := r.driveBranches(ctx, h, branches, w); err != nil {
		return err
	}
	results := make([]*task.Task, len(branches))
	for i, branch := range branches {
		if branch.Open() && branch.version > 0 {
			if err := r.reload(ctx, branch); err != nil {
				return err
			}
		}
		results[i] = branch.Task
	}
	_, err = r.change(ctx, h, func() (bool, error) {
		changed := h.Phase == task.Gathering && len(h.Legs) == legs && h.Gather(results, r.now())
		if changed && w.inline() && h.Answered() && w.caller.Err() == nil {
			h.Release(true)
		}
		return changed, nil
	})
	if err != nil || h.Phase != task.Gathering {
		return err
	}
	for _, branch := range branches {
		r.schedule(ctx, branch)
	}
	if slices.ContainsFunc(branches, func(branch *handle) bool { return branch.version == 0 }) {
		r.send(ctx, errand{Task: h.ID}, h.Request.Priority, 0) // this worker had to go before it could start them all
	}
	return nil
}

func (r *Router) loadBranches(ctx context.Context, h *handle) ([]*handle, error) {
	var branches []*handle
	for _, agent := range h.Leg().Branches {
		branch, err := (*handle)(nil), taskNotFound(agent)
		if !h.unrecorded {
			branch, err = r.load(ctx, h.BranchID(agent))
		}
		if missing(err) {
			branch = newHandle(h.NewBranch(agent, r.now()))
		} else if err != nil {
			return nil, err
		}
		branch.parentPresent, branch.unrecorded = true, h.unrecorded
		branches = append(branches, branch)
	}
	return branches, nil
}

func (r *Router) driveBranches(ctx context.Context, h *handle, branches []*handle, w worker) error {
	var enough context.CancelFunc
	w.stop, enough = context.WithCancel(w.stop)
	defer enough()
	var (
		running             sync.WaitGroup
		mu                  sync.Mutex
		succeeded, finished int
		failures            []error
	)
	tally := func(branch *handle, err error) {
		mu.Lock()
		defer mu.Unlock()
		if failures = append(failures, err); err != nil || branch.Open() {
			return
		}
		if finished++; branch.Status == protocol.TaskSucceeded {
			succeeded++
		}
		if h.Enough(succeeded, finished) {
			enough()
		}
	}
	open := slices.DeleteFunc(slices.Clone(branches), func(branch *handle) bool {
		if !branch.Open() {
			tally(branch, nil)
		}
		return !branch.Open()
	})
	for _, branch := range open {
		running.Go(func() {
			if w.inline() {
				tally(branch, r.attend(ctx, branch, w))
			} else {
				tally(branch, r.drive(ctx, branch, w))
			}
		})
	}
	running.Wait()
	return errors.Join(failures...)
}
