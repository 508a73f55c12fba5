package conversations

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/conversation"
	"github.com/agent-reach/agent-reach/shared/internal/core/enduser"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/store"
)

func keyOf(id conversation.ID) store.Key { return store.Key{Partition: "conversation/" + id.Digest()} }

// Find is Read for the conversation in which a principal acts under a sender's name. If a key has taken that name, an
// admin goes on with a conversation from before that, unseen by the key, and otherwise joins the key's.
func (s *Service) Find(
	ctx context.Context, by auth.Principal, id conversation.ID, listed *taskstore.Related,
) (*conversation.Snapshot, error) {
	snapshot, err := s.Read(ctx, id, listed)
	if err != nil || snapshot.Begun || !by.ReadsAll() {
		return snapshot, err
	}
	if id.Sender, err = s.holderOf(ctx, id.Sender.Name); err != nil || id.Sender.Since.IsZero() {
		return snapshot, err
	}
	return s.Read(ctx, id, listed)
}

// holderOf gives the account of whoever has a name now.
func (s *Service) holderOf(ctx context.Context, name string) (task.Account, error) {
	if name == auth.AdminName || name == auth.AnonymousName || enduser.IsSender(name) {
		return task.Account{Name: name}, nil // No key can take these.
	}
	cfg, err := s.Configs.Current(ctx)
	if err != nil {
		return task.Account{}, err
	}
	agent, err := s.Agents.Lookup(ctx, cfg, name, agents.Cached)
	return task.Account{Name: name, Since: agent.Account.Since}, err
}

// Read gives a conversation, and writes nothing. One without a record is made from its tasks, which it finds in listed.
func (s *Service) Read(
	ctx context.Context, id conversation.ID, listed *taskstore.Related,
) (*conversation.Snapshot, error) {
	cfg, err := s.Configs.Current(ctx)
	if err != nil {
		return nil, err
	}
	record, err := s.Records.Get(ctx, keyOf(id))
	if errors.Is(err, store.ErrNotFound) {
		return s.rebuild(ctx, cfg, id, listed)
	}
	if err != nil {
		return nil, fmt.Errorf("read a conversation: %w", err)
	}
	snapshot, err := snapshotOf(cfg, id, record)
	if err != nil {
		return nil, err
	}
	for _, taskID := range slices.Clone(snapshot.Awaited) {
		if _, err := s.Refresh(ctx, cfg, snapshot, taskID); err != nil {
			return nil, err
		}
	}
	return snapshot, nil
}

func snapshotOf(cfg *config.Snapshot, id conversation.ID, record store.Record) (*conversation.Snapshot, error) {
	stored, err := store.Decode[conversation.Conversation](record)
	if !cfg.Settings.Memory {
		stored.EraseText() // It may date from when memory was on.
	}
	return &conversation.Snapshot{Conversation: stored, ID: id, Version: record.Version, Begun: true}, err
}

// Refresh reads one of a conversation's tasks, and makes the snapshot agree with it. The task is nil if it is gone.
func (s *Service) Refresh(
	ctx context.Context, cfg *config.Snapshot, snapshot *conversation.Snapshot, taskID string,
) (*taskstore.Handle, error) {
	t, err := s.Tasks.Load(ctx, taskID)
	switch {
	case err == nil && snapshot.ID.Includes(t.Task):
		snapshot.Update(t.Task, t.Version(), cfg.Settings)
		return t, nil
	case err == nil || taskstore.IsNotFound(err):
		snapshot.Drop(taskID)
		return nil, nil
	default:
		return nil, err
	}
}

// rebuild makes a conversation that has no record. Its first turn had no correlation_id, and so wrote none; or its
// turns are from a release that kept no such records; or it is new.
func (s *Service) rebuild(
	ctx context.Context, cfg *config.Snapshot, id conversation.ID, listed *taskstore.Related,
) (*conversation.Snapshot, error) {
	snapshot := &conversation.Snapshot{ID: id}
	tasks, err := s.earlierTasks(ctx, id, listed)
	if err != nil || len(tasks) == 0 {
		return snapshot, err
	}
	holder, err := s.holderOf(ctx, id.Sender.Name)
	if err != nil {
		return nil, err
	}
	for _, t := range slices.Backward(tasks) {
		ofLaterAccount := holder.Since.After(id.Sender.Since) && holder.Sent(t.Task)
		if id.Includes(t.Task) && !ofLaterAccount {
			snapshot.Update(t.Task, t.Version(), cfg.Settings)
		}
	}
	return snapshot, nil
}

// earlierTasks gives the newest tasks that may belong to a conversation, newest first.
func (s *Service) earlierTasks(
	ctx context.Context, id conversation.ID, listed *taskstore.Related,
) ([]*taskstore.Handle, error) {
	// The listing may be stale, and the second turn may come at once. So the first is read by its key.
	if firstID, generated := task.FirstTurnID(id.CorrelationID); generated {
		first, err := s.Tasks.Load(ctx, firstID)
		if taskstore.IsNotFound(err) {
			return nil, nil
		}
		return []*taskstore.Handle{first}, err
	}
	return listed.Latest(ctx, id.Sender, id.CorrelationID)
}
