package taskstore

import (
	"context"
	"errors"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// Alias leads from the task id that a msg_id gives to the task that the message went to. A follow-up has one, and so
// does a request that was repeated under a new msg_id.
type Alias struct {
	To          string `json:"to"`
	Fingerprint string `json:"fingerprint"`
	FollowUp    bool   `json:"follow_up,omitempty"`
}

// Duplicate is the error for a msg_id that has been used before. It says what for.
type Duplicate struct {
	Alias
	// Task is set if the earlier message made a task of its own.
	Task *Handle
}

func (d *Duplicate) Error() string { return "the msg_id already leads to task " + d.To }

// duplicateOf gives the *Duplicate for a record that is in the way.
func duplicateOf(existing store.Record) error {
	earlier, err := store.Decode[record](existing)
	if err != nil {
		return err
	}
	if earlier.Alias != nil {
		return &Duplicate{Alias: *earlier.Alias}
	}
	alias := Alias{To: earlier.Task.ID, Fingerprint: task.Fingerprint(earlier.Task.Request)}
	return &Duplicate{Alias: alias, Task: handleOf(earlier.Task, existing.Version)}
}

// CheckUnused returns a *Duplicate if a task or an alias has the id.
func (s *Store) CheckUnused(ctx context.Context, id string) error {
	existing, err := s.Records.Get(ctx, keyOf(id))
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil
	case err != nil:
		return err
	}
	return duplicateOf(existing)
}

// CreateAlias stores an alias, or returns a *Duplicate.
func (s *Store) CreateAlias(ctx context.Context, id string, alias Alias, expires time.Time) error {
	err := store.Save(ctx, s.Records, store.Record{Key: keyOf(id), Expires: expires}, record{Alias: &alias})
	if conflict, taken := errors.AsType[*store.Conflict](err); taken {
		return duplicateOf(conflict.Current)
	}
	return err
}

// DeleteAlias frees an id again.
func (s *Store) DeleteAlias(ctx context.Context, id string) error {
	return s.Records.Delete(ctx, keyOf(id))
}
