package taskstore

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/conversation"
	"github.com/agent-reach/agent-reach/shared/internal/core/spend"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/store"
)

const keyPrefix = "task/"

func keyOf(id string) store.Key { return store.Key{Partition: keyPrefix + id} }

// record is what is stored under a task id: a task, or an alias. The copy of a bill has the same form.
type record struct {
	Task  *task.Task `json:"task,omitempty"`
	Alias *Alias     `json:"alias,omitempty"`
	Bill  spend.Bill `json:"bill,omitzero"`
	// WriteID is random for each write. If the store's reply is lost, the writer reads it to learn whether its own
	// write went through.
	WriteID uint32 `json:"write,omitempty"`
}

// Handle is a task together with the version at which it was read. It belongs to one goroutine.
type Handle struct {
	*task.Task
	// Unrecorded keeps the task in memory alone, for router.forward_unrecorded.
	Unrecorded bool
	// RandomID says that the task's id has just been drawn at random, so that no record can be in its way.
	RandomID bool
	// HeldByParent says that the holder is working on the task's parent, which therefore needs no waking.
	HeldByParent bool
	// Conversation is that of a turn, once it has been read. Keeping it here lets a turn read it only once.
	Conversation *conversation.Snapshot

	version int64
	// oldPhase, oldPlace and oldLedger are as stored, so that a write can see what it changes.
	oldPhase  task.Phase
	oldPlace  task.Place
	oldLedger spend.Ledger
	// unscheduled says that the holder has written a state for which no job has been queued.
	unscheduled bool
	// request caches the JSON of Task.Request.
	request []byte
}

// NewHandle wraps a task that is not stored yet.
func NewHandle(t *task.Task) *Handle { return handleOf(t, 0) }

func handleOf(t *task.Task, version int64) *Handle {
	h := &Handle{}
	h.set(t, version)
	return h
}

// Version counts the task's writes. It is zero for a task that is not stored yet.
func (h *Handle) Version() int64 { return h.version }

func (h *Handle) set(t *task.Task, version int64) {
	if t != h.Task {
		h.request = nil
	}
	h.Task, h.version = t, version
	h.oldPhase, h.oldPlace, h.oldLedger = t.Phase, t.Place, t.Ledger
}

// Copy gives a handle to the same version of a stored task, which shares no memory with this one.
func (h *Handle) Copy() (*Handle, error) {
	data, err := h.encode(0)
	if err != nil {
		return nil, err
	}
	copied, err := store.Decode[record](store.Record{Key: keyOf(h.ID), Data: data})
	if err != nil {
		return nil, err
	}
	return handleOf(copied.Task, h.version), nil
}

// enters reports whether the next write is the one that brings the task into a phase.
func (h *Handle) enters(phase task.Phase) bool { return h.Phase == phase && h.oldPhase != phase }

// encode gives what store.Encode would give for the task's record. The request is most of the record and never
// changes, so it is encoded once and spliced in.
func (h *Handle) encode(writeID uint32) (data []byte, err error) {
	if h.request == nil {
		if h.request, err = h.Request.MarshalJSON(); err != nil {
			return nil, err
		}
	}
	type withoutRequest struct {
		*task.Task
		Request *struct{} `json:"request,omitempty"`
	}
	const name, closing = `,"request":`, "}}"
	data, err = store.EncodeWithRoom(struct {
		WriteID uint32         `json:"write"`
		Task    withoutRequest `json:"task"`
	}{writeID, withoutRequest{Task: h.Task}}, len(name)+len(h.request))
	data = bytes.TrimSuffix(data, []byte(closing))
	data = append(data, name...)
	data = append(data, h.request...)
	return append(data, closing...), err
}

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
