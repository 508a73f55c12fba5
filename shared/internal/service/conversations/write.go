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
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// rememberTime bounds the wait for a slow store, or for turns that race. The task's own write comes next, and must
// still be within its attempt's lease.
const rememberTime = 3 * time.Second

// Remember makes a task's conversation agree with the task, which has or is about to get the given version.
// It is safe to repeat.
func (s *Service) Remember(ctx context.Context, t *taskstore.Handle, version int64) error {
	ctx, cancel := context.WithTimeout(ctx, rememberTime)
	defer cancel()
	cfg, err := s.Configs.Current(ctx)
	if err != nil {
		return err
	}
	if t.Error != nil {
		t.Conversation = nil // A failure mostly changes nothing, and only a fresh read can show that.
	}
	snapshot, err := s.of(ctx, t)
	for conflicts := 1; err == nil; conflicts++ {
		t.Conversation = snapshot.Clone() // A fan-out's branches may still be reading the original.
		t.Conversation.Update(t.Task, version, cfg.Settings)
		err = s.save(ctx, cfg, t.Conversation)
		conflict, lost := errors.AsType[*store.Conflict](err)
		if !lost {
			break
		}
		snapshot, err = s.afterConflict(ctx, cfg, snapshot.ID, conflict.Current, conflicts)
	}
	return err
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
func (s *Service) save(ctx context.Context, cfg *config.Snapshot, snapshot *conversation.Snapshot) error {
	if !snapshot.Unsaved {
		return nil
	}
	expires := snapshot.LastActive().Add(cfg.Settings.TaskRetention)
	if len(snapshot.Exchanges) == 0 {
		// Such a record holds no text. It outlasts every task from which a forgotten conversation could be made again.
		expires = s.Now().Add(protocol.MaxTaskTimeout.Duration() + cfg.Settings.TaskRetention)
	}
	record := store.Record{Key: keyOf(snapshot.ID), Version: snapshot.Version, Expires: expires}
	if err := store.Save(ctx, s.Records, record, &snapshot.Conversation); err != nil {
		return fmt.Errorf("write a conversation: %w", err)
	}
	snapshot.Version, snapshot.Unsaved = snapshot.Version+1, false
	return nil
}
