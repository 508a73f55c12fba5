package conversations

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/conversation"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// rememberTime bounds the wait for a slow store, or for turns that race. The task's own write comes next, and must
// still be within its attempt's lease.
const rememberTime = 3 * time.Second

// errContested says that two workers are ending one task in different ways.
var errContested = errors.New("another worker has proposed another end for this turn")

// durability says when a write must be on disk.
type durability int

const (
	synced durability = iota
	// aheadOfTask shares the sync of the task's write, which comes next. Until then nothing has been promised.
	aheadOfTask
)

// Remember makes a task's conversation agree with the task as it is stored. It is safe to repeat.
func (s *Service) Remember(ctx context.Context, t *taskstore.Handle) error {
	return s.change(ctx, t, synced, func(snapshot *conversation.Snapshot, settings config.Settings) error {
		snapshot.Update(t.Task, t.Version(), settings)
		return nil
	})
}

// RememberAhead is Remember for a task that is about to be written. After an error, Remember must follow that write.
func (s *Service) RememberAhead(ctx context.Context, t *taskstore.Handle) error {
	return s.change(ctx, t, aheadOfTask, func(snapshot *conversation.Snapshot, settings config.Settings) error {
		if !snapshot.Propose(t.Task, t.Version()+1, settings) {
			return errContested
		}
		return nil
	})
}

// edit changes a conversation in memory. It runs again after each lost race.
type edit func(*conversation.Snapshot, config.Settings) error

// change makes an edit to a task's conversation, and stores it.
func (s *Service) change(ctx context.Context, t *taskstore.Handle, when durability, apply edit) error {
	ctx, cancel := context.WithTimeout(ctx, rememberTime)
	defer cancel()
	cfg, err := s.Configs.Current(ctx)
	if err != nil {
		return err
	}
	snapshot, err := s.of(ctx, t)
	if err != nil {
		return err
	}
	return s.writers.holding(ctx, snapshot.ID.Digest(), func() error {
		for conflicts := 1; ; conflicts++ {
			t.Conversation = snapshot.Clone() // A fan-out's branches may still be reading the original.
			if err := apply(t.Conversation, cfg.Settings); err != nil {
				return err
			}
			err := s.save(ctx, cfg, t.Conversation, when)
			conflict, lost := errors.AsType[*store.Conflict](err)
			if !lost {
				return err
			}
			if snapshot, err = s.afterConflict(ctx, cfg, snapshot.ID, conflict.Current, conflicts); err != nil {
				return err
			}
		}
	})
}

// afterConflict gives the snapshot for the next try.
func (s *Service) afterConflict(
	ctx context.Context, cfg *config.Snapshot, id conversation.ID, current store.Record, conflicts int,
) (*conversation.Snapshot, error) {
	// The first conflict may only say that another turn has ended since this one began. Further ones are a race.
	if conflicts == 1 && current.Version > 0 {
		return snapshotOf(cfg, id, current)
	}
	if err := store.PauseAfter(ctx, conflicts); err != nil {
		return nil, err
	}
	return s.Read(ctx, id, s.listed(id.CorrelationID))
}

// save writes a snapshot that has changed.
func (s *Service) save(
	ctx context.Context, cfg *config.Snapshot, snapshot *conversation.Snapshot, when durability,
) error {
	if !snapshot.Unsaved {
		return nil
	}
	expires := snapshot.KeepUntil(cfg.Settings.TaskRetention, s.Now())
	record := store.Record{
		Key: keyOf(snapshot.ID), Version: snapshot.Version, Expires: expires, Ahead: when == aheadOfTask,
	}
	if err := store.Save(ctx, s.Records, record, &snapshot.Conversation); err != nil {
		return fmt.Errorf("write a conversation: %w", err)
	}
	snapshot.Version, snapshot.Unsaved = snapshot.Version+1, false
	return nil
}
