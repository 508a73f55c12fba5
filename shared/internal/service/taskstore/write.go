package taskstore

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/spend"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/service/internal/wait"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Durability says whether a write must be on disk before it returns.
type Durability bool

// A Lazy write may be lost with the machine, so nothing may be promised on it.
const (
	Durable Durability = false
	Lazy    Durability = true
)

// ErrLostRace says that someone else wrote the task first. The handle then holds what they wrote.
var ErrLostRace = errors.New("the task was changed by someone else")

// writePauses are the waits between tries of a write, which may hold a result that is lost otherwise.
// Together they stay within an attempt's lease margin.
var writePauses = [...]time.Duration{
	100 * time.Millisecond, 300 * time.Millisecond, 900 * time.Millisecond, 2700 * time.Millisecond,
}

// Transition changes a task and reports whether it did. It runs again after each lost race, so it must do no I/O.
type Transition func(t *task.Task, now time.Time) (changed bool)

// Update applies a transition and saves the task. It reports whether anything changed.
// After an error the handle must not be used again.
func (s *Store) Update(ctx context.Context, t *Handle, durability Durability, transition Transition) (bool, error) {
	for transition(t.Task, s.Now()) {
		if err := s.Save(ctx, t, durability); !errors.Is(err, ErrLostRace) {
			return err == nil, err
		}
	}
	return false, nil
}

// Apply is Update and then Schedule, for those who leave what follows to the queue.
func (s *Store) Apply(ctx context.Context, t *Handle, transition Transition) error {
	_, err := s.Update(ctx, t, Durable, transition)
	if err == nil {
		s.Schedule(ctx, t)
	}
	return err
}

// Schedule queues a job for the next work on a task, if the holder has changed the task.
func (s *Store) Schedule(ctx context.Context, t *Handle) {
	next := t.NextAt()
	if !t.unscheduled || t.Unrecorded || next.IsZero() {
		return
	}
	t.unscheduled = false
	// Work that is further off than the queue can wait is left to the sweep.
	if delay := next.Sub(s.Now()); delay <= queue.MaxDelay {
		s.Jobs.RunTask(ctx, t.ID, t.Message().Priority, delay)
	}
}

// Create makes a request's first write, or returns a *Duplicate.
func (s *Store) Create(ctx context.Context, t *Handle, durability Durability) error {
	err := s.write(ctx, t, durability)
	if conflict, taken := errors.AsType[*store.Conflict](err); taken {
		err = duplicateOf(conflict.Current)
	}
	if duplicate, ok := errors.AsType[*Duplicate](err); ok {
		s.releaseUnusedPermit(ctx, t, duplicate.Task)
	}
	return err
}

// Save writes the task, or returns ErrLostRace.
func (s *Store) Save(ctx context.Context, t *Handle, durability Durability) error {
	if t.IsTurn() && (t.enters(task.Asking) || t.enters(task.Done)) {
		s.rememberFirst(ctx, t)
	}
	err := s.write(ctx, t, durability)
	conflict, lost := errors.AsType[*store.Conflict](err)
	if !lost {
		return err
	}
	if conflict.Current.Version == 0 {
		return NotFound(t.ID)
	}
	winner, err := store.Decode[record](conflict.Current)
	if err != nil {
		return err
	}
	if winner.Task == nil {
		return NotFound(t.ID)
	}
	s.releaseUnusedPermit(ctx, t, &Handle{Task: winner.Task})
	t.set(winner.Task, conflict.Current.Version)
	return ErrLostRace
}

// rememberFirst adds a turn's answer to its conversation before the task is written. So whoever has seen the answer
// finds it in the next turn, and no crash comes between the two. The answer matters more than the memory of it, so a
// failure is left to the outbox.
func (s *Store) rememberFirst(ctx context.Context, t *Handle) {
	if err := s.Conversations.RememberAhead(ctx, t); err != nil {
		s.Log.WarnContext(ctx, "a turn will be added to its conversation later", "task_id", t.ID, "error", err)
		t.RememberLater(s.Now())
	}
}

// releaseUnusedPermit gives back a permit or a place that was taken for a write that then lost. While the winner could
// still be about to use that same permit, it is left to the sweep.
func (s *Store) releaseUnusedPermit(ctx context.Context, loser, winner *Handle) {
	switch {
	case loser.Permit == "":
	case winner == nil || !task.MayUsePermit(winner.Task, loser.Permit):
		s.Permits.Release(ctx, loser.ID, loser.Place)
	case loser.Place != winner.Place:
		s.Permits.LeaveLine(ctx, loser.Place)
	}
}

// write stores the task, and then does what every write calls for, whoever made it.
func (s *Store) write(ctx context.Context, t *Handle, durability Durability) error {
	if !t.Unrecorded {
		if err := s.putWithBill(ctx, t, durability); err != nil {
			return err
		}
	}
	// The charge comes before anything that lets the next call begin.
	if added := spend.Since(t.oldLedger.Total(), t.Ledger.Total()); !spend.IsZero(added) {
		s.Budgets.Charge(ctx, t.Task, added)
		telemetry.Observe(s.Log, telemetry.Spent{Before: t.oldLedger, After: t.Ledger})
	}
	finished := t.enters(task.Done)
	oldPlace := t.oldPlace
	t.set(t.Task, t.version+1)
	t.unscheduled = true
	s.watchers.signal(t.ID)
	if oldPlace.Permit != "" && oldPlace.Permit != t.Permit {
		s.Permits.Release(ctx, t.ID, oldPlace)
	}
	if finished {
		s.recordOutcome(ctx, t.Task)
	}
	if finished && t.Branch && !t.HeldByParent {
		s.Jobs.RunTask(ctx, t.Request.ParentTaskID, t.Request.Priority, 0)
	}
	return nil
}

func (s *Store) recordOutcome(ctx context.Context, t *task.Task) {
	hop := telemetry.Hop{Message: t.Message(), Stage: t.Step().Stage, Agent: t.Agent(), Status: t.Status}
	hop.Latency = t.FinishedAt.Sub(t.CreatedAt)
	hop.Span, hop.Began, hop.Usage = t.Span, t.CreatedAt, t.Ledger.Total()
	hop.Message.MsgType = protocol.TypeResponse
	if t.Error != nil {
		hop.Message.MsgType, hop.Failure = protocol.TypeError, t.Error.Code
	}
	if t.Branch {
		telemetry.Observe(s.Log, telemetry.Finished{Hop: hop, Branch: true})
		return
	}
	s.RuleCounter.Record(ctx, t.Steps.Rules(), hop.Latency)
	telemetry.Record(ctx, s.Log, telemetry.Finished{Hop: hop})
}

func (s *Store) putWithBill(ctx context.Context, t *Handle, durability Durability) error {
	billed, err := s.prepareBill(ctx, t)
	if err == nil {
		err = s.put(ctx, t, durability)
	}
	if err == nil && billed {
		s.keepBillListed(ctx, t.Task)
	}
	return err
}

func (s *Store) put(ctx context.Context, t *Handle, durability Durability) error {
	writeID := rand.Uint32() | 1
	data, err := t.encode(writeID)
	if err != nil {
		return err
	}
	next := store.Record{
		Key: keyOf(t.ID), Version: t.version, Data: data, Lazy: durability == Lazy,
		Positions: positions(t.Task), Note: noteOf(t.Task), RandomKey: t.RandomID,
	}
	t.RandomID = false // Even a write that fails may have happened.
	if t.OverdueAt().IsZero() {
		cfg, err := s.Configs.Current(ctx)
		if err != nil {
			return err
		}
		next.Expires = s.Now().Add(cfg.Settings.TaskRetention)
	}
	for try := 0; ; try++ {
		err := s.Records.Put(ctx, next)
		conflict, lost := errors.AsType[*store.Conflict](err)
		switch {
		case lost && try > 0 && writeIDOf(conflict.Current) == writeID:
			return nil // An earlier try went through after all.
		case lost || err == nil:
			return err
		case t.version == 0 || try == len(writePauses) || !wait.Sleep(ctx, writePauses[try]):
			return fmt.Errorf("write task %s: %w", t.ID, err)
		}
	}
}

func writeIDOf(stored store.Record) uint32 {
	value, _ := store.Decode[record](stored) // A record that cannot be read is not this writer's.
	return value.WriteID
}
