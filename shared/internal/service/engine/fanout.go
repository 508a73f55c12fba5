package engine

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// parallelBranchWrites bounds the copies of a request that are in memory while its branches are stored.
const parallelBranchWrites = 8

// planFanOut fixes a fan-out's branches, and plans to start them.
func (r run) planFanOut(ctx context.Context) (plan, error) {
	t := r.task
	if !r.worker.mayCall() {
		return plan{write: true}, nil
	}
	if t.Unrecorded && t.Branch {
		return plan{}, protocol.Errorf(protocol.CodeStoreUnavailable,
			"the store is away, and fan-outs within fan-outs are counted there")
	}
	branches, err := r.Picker.Branches(ctx, t.Task)
	if err != nil {
		return plan{}, err
	}
	if err := r.Trees.Grow(ctx, t.Task, len(branches)); err != nil {
		return plan{}, err
	}
	t.FanOut(branches, r.Now())
	if r.runsBranches() {
		return plan{write: true, act: r.gather}, nil
	}
	return plan{write: true, act: func(ctx context.Context) error {
		return r.queueBranches(ctx, t.Step().Branches)
	}}, nil
}

// runsBranches reports whether the worker calls the branches' agents itself. Only a waiting caller does, and only for
// its own task, so that it holds one fan-out in memory and never a tree. Any other branch has a job of its own, and
// wakes its parent when it ends.
func (r run) runsBranches() bool { return r.worker.Waits() && !r.task.Branch }

// queueBranches stores the branches for these agents, and queues a job for each.
func (r run) queueBranches(ctx context.Context, agents []string) error {
	var writes errgroup.Group
	writes.SetLimit(parallelBranchWrites)
	for _, agent := range agents {
		create := func() error {
			branch := taskstore.NewHandle(task.NewBranch(r.task.Task, agent, r.Now()))
			// If the write is lost, the parent's next check makes the branch again.
			err := r.Tasks.Save(ctx, branch, taskstore.Lazy)
			if errors.Is(err, taskstore.ErrLostRace) {
				return nil // Another worker has made it.
			}
			r.Tasks.Schedule(ctx, branch)
			return err
		}
		writes.Go(func() error { return telemetry.Guard(ctx, r.Log, create, "task_id", r.task.ID) })
	}
	return writes.Wait()
}

// gather ends a fan-out if enough branches have answered. The branches' ids are fixed, so after a crash the finished
// ones are only read, and the missing ones are made.
func (r run) gather(ctx context.Context) error {
	due := task.Reached(task.Earliest(r.task.WakeAt, r.task.Expiry()), r.Now())
	switch {
	case r.runsBranches():
		return r.gatherHere(ctx)
	case r.worker.Waits() && !due:
		return nil // The caller is only watching. Consumers gather as the branches end.
	default:
		return r.gatherStored(ctx, due)
	}
}

// gatherStored reads the branches that run elsewhere. Unless the parent's regular check is due, it stops as soon as it
// is plain that the fan-out must go on waiting. Every branch that ends wakes the parent, and in a random order it takes
// few reads to find one that has not.
func (r run) gatherStored(ctx context.Context, due bool) error {
	step := r.task.Step()
	states := make([]task.BranchState, len(step.Branches))
	var open, failed int
	var missing []string
	for _, i := range rand.Perm(len(states)) {
		branch, err := r.loadBranch(ctx, step.Branches[i])
		if err == nil {
			err = r.gatherExpired(ctx, branch)
		}
		switch {
		case err != nil:
			return err
		case branch.Version() == 0:
			missing = append(missing, step.Branches[i]) // Whoever was making the branches may have died.
		case branch.Open():
			open++
		case branch.Status != protocol.TaskSucceeded:
			failed++
		}
		mayBeEnough := step.Enough(len(states)-open-failed, len(states)-open)
		if !mayBeEnough && !due && len(missing) == 0 {
			return nil
		}
		states[i] = task.StateOf(branch.Task)
	}
	if goesOn, err := r.recordBranches(ctx, states); !goesOn {
		return err
	}
	return r.queueBranches(ctx, missing)
}

// gatherHere runs the branches while the caller waits, and leaves to the queue those that outlast it.
func (r run) gatherHere(ctx context.Context) (err error) {
	agents := r.task.Step().Branches
	branches := make([]*taskstore.Handle, len(agents))
	for i, agent := range agents {
		if branches[i], err = r.loadBranch(ctx, agent); err != nil {
			return err
		}
	}
	if err := r.runBranches(ctx, branches); err != nil {
		return err
	}
	states := make([]task.BranchState, len(branches))
	for i, branch := range branches {
		if err := r.gatherExpired(ctx, branch); err != nil {
			return err
		}
		states[i] = task.StateOf(branch.Task)
	}
	goesOn, err := r.recordBranches(ctx, states)
	if err != nil {
		return err
	}
	var missing []string
	for i, branch := range branches {
		if goesOn && branch.Version() == 0 && !branch.Unrecorded {
			missing = append(missing, agents[i])
		}
		if goesOn || !branch.Open() {
			r.Tasks.Schedule(ctx, branch)
		}
	}
	return r.queueBranches(ctx, missing)
}

// gatherExpired ends a branch that is a fan-out itself and is out of time. A sweep may find such a branch and its
// parent overdue at once, and the parent would otherwise end without the results that the branch has.
func (r run) gatherExpired(ctx context.Context, branch *taskstore.Handle) error {
	if branch.Phase != task.Gathering || !task.Reached(branch.Expiry(), r.Now()) {
		return nil
	}
	err := run{r.Engine, branch, r.worker}.gather(ctx)
	if err == nil {
		r.Tasks.Schedule(ctx, branch)
	}
	return err
}

// recordBranches stores what follows for the parent from how its branches stand, and reports whether the fan-out
// goes on.
func (r run) recordBranches(ctx context.Context, states []task.BranchState) (goesOn bool, err error) {
	// Branches that saw an ancestor's cancel first must not make their parent look as if it had failed.
	why, err := r.Trees.ReasonToCancel(ctx, r.task.Task)
	if err != nil {
		return false, err
	}
	steps := len(r.task.Steps)
	sameFanOut := func(t *task.Task) bool { return t.Phase == task.Gathering && len(t.Steps) == steps }
	err = r.record(ctx, func(t *task.Task, now time.Time) bool {
		if why != "" {
			return t.Cancel(why, now)
		}
		return sameFanOut(t) && t.Gather(states, now)
	})
	return err == nil && sameFanOut(r.task.Task), err
}

// loadBranch reads an agent's branch. One that is not stored is made in memory.
func (r run) loadBranch(ctx context.Context, agent string) (branch *taskstore.Handle, err error) {
	parent := r.task
	if !parent.Unrecorded {
		branch, err = r.Tasks.Load(ctx, task.BranchID(parent.Task, agent))
	}
	if err != nil && !taskstore.IsNotFound(err) {
		return nil, err
	}
	if branch == nil {
		branch = taskstore.NewHandle(task.NewBranch(parent.Task, agent, r.Now()))
	}
	branch.HeldByParent, branch.Unrecorded = true, parent.Unrecorded
	branch.Conversation = parent.Conversation // A branch only reads it.
	return branch, nil
}

// runBranches attends to each open branch in a goroutine, and stops them all as soon as enough have finished. It
// leaves the handles up to date.
func (r run) runBranches(ctx context.Context, branches []*taskstore.Handle) error {
	worker := r.worker
	stop, stopAll := context.WithCancel(worker.Stop)
	defer stopAll()
	worker.Stop = stop
	var succeeded, finished int
	count := func(branch *taskstore.Handle) {
		finished++
		if branch.Status == protocol.TaskSucceeded {
			succeeded++
		}
		if r.task.Step().Enough(succeeded, finished) {
			stopAll()
		}
	}
	var open []*taskstore.Handle
	for _, branch := range branches {
		if branch.Open() {
			open = append(open, branch)
		} else {
			count(branch)
		}
	}
	failures := make([]error, len(open))
	ended := make(chan int)
	for i, branch := range open {
		turn := func() error { return run{r.Engine, branch, worker}.attend(ctx) }
		go func() {
			failures[i] = telemetry.Guard(ctx, r.Log, turn, "task_id", branch.ID)
			ended <- i
		}()
	}
	for range open {
		if i := <-ended; failures[i] == nil && !open[i].Open() {
			count(open[i])
		}
	}
	for _, branch := range open {
		if branch.Open() && branch.Version() > 0 {
			failures = append(failures, r.Tasks.Reload(ctx, branch))
		}
	}
	return errors.Join(failures...)
}
