package router

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// stored is what lies under a task id: a task, or an alias.
type stored struct {
	Task  *task.Task `json:"task,omitempty"`
	Alias *alias     `json:"alias,omitempty"`
	// Write tells a writer whose reply was lost that the record is its own.
	Write uint32 `json:"write,omitempty"`
}

// alias makes the msg_id of a follow-up or a resend lead to the task that it went to.
type alias struct {
	To          string `json:"to"`
	Fingerprint string `json:"fingerprint"`
	FollowUp    bool   `json:"follow_up,omitempty"`
}

// handle is a task with the version at which it was read.
type handle struct {
	*task.Task
	version int64
	// wasOpen and seat are as stored, to see what a write changes.
	wasOpen bool
	seat    string
	// unscheduled says that this holder has written a state that no queue message knows of.
	unscheduled bool
	// lazy lets the next write return before it is on disk, because nothing is promised on it.
	lazy bool
	// unrecorded keeps the task in memory alone: router.forward_unrecorded.
	unrecorded bool
	// justFannedOut says that the holder has fixed the branches, and has yet to start them.
	justFannedOut bool
	// parentPresent says that the holder works for the task's parent, which so needs no waking.
	parentPresent bool
	// request is the JSON of Task.Request, once it has been written.
	request []byte
}

// encode gives what store.Encode would for the task. The request, which is most of the record and never
// changes, is encoded once and put in as it is.
func (h *handle) encode(write uint32) (data []byte, err error) {
	if h.request == nil {
		if h.request, err = h.Request.MarshalJSON(); err != nil {
			return nil, err
		}
	}
	type withoutRequest struct {
		*task.Task
		Request *struct{} `json:"request,omitempty"`
	}
	data, err = store.Encode(struct {
		Write uint32         `json:"write"`
		Task  withoutRequest `json:"task"`
	}{write, withoutRequest{Task: h.Task}})
	const closing = "}}"
	return slices.Concat(bytes.TrimSuffix(data, []byte(closing)), []byte(`,"request":`), h.request, []byte(closing)), err
}

func newHandle(t *task.Task) *handle { return &handle{Task: t, wasOpen: true} }

func (h *handle) set(t *task.Task, version int64) {
	if t != h.Task {
		h.request = nil
	}
	h.Task, h.version, h.wasOpen, h.seat, h.lazy = t, version, t.Open(), t.Seat, false
}

func taskKey(id string) store.Key { return store.Key{Partition: "task/" + id} }

func taskNotFound(id string) error {
	return protocol.Errorf(protocol.CodeTaskNotFound, "no task has the id %.128q, or it is someone else's, or it is past its retention", id)
}

// load reads a task, or returns TASK_NOT_FOUND.
func (r *Router) load(ctx context.Context, id string) (*handle, error) {
	value, version, err := store.Load[stored](ctx, r.store, taskKey(id))
	if err != nil {
		return nil, fmt.Errorf("read task %s: %w", id, err)
	}
	if value.Task == nil {
		return nil, taskNotFound(id)
	}
	h := &handle{}
	h.set(value.Task, version)
	return h, nil
}

func missing(err error) bool { return protocol.CodeOf(err) == protocol.CodeTaskNotFound }

func (r *Router) reload(ctx context.Context, h *handle) error {
	if h.unrecorded {
		return nil
	}
	current, err := r.load(ctx, h.ID)
	if err == nil {
		h.set(current.Task, current.version)
	}
	return err
}

// change applies a transition and stores it, again on the newer task after each lost race. It reports
// whether anything changed. After an error the handle is of no more use.
func (r *Router) change(ctx context.Context, h *handle, transition func() (bool, error)) (bool, error) {
	for {
		if changed, err := transition(); !changed || err != nil {
			return false, err
		}
		err := r.commit(ctx, h)
		conflict, lost := errors.AsType[*store.Conflict](err)
		if !lost {
			return err == nil, err
		}
		if conflict.Current.Version == 0 {
			return false, taskNotFound(h.ID)
		}
		current, err := store.Decode[stored](conflict.Current)
		if err != nil {
			return false, err
		}
		if current.Task == nil {
			return false, taskNotFound(h.ID)
		}
		r.dropUnusedSeat(ctx, h, current.Task)
		h.set(current.Task, conflict.Current.Version)
	}
}

// apply is change for a transition that only needs the time.
func (r *Router) apply(ctx context.Context, h *handle, transition func(*task.Task, time.Time) bool) (bool, error) {
	return r.change(ctx, h, func() (bool, error) { return transition(h.Task, r.now()), nil })
}

// commit writes the task if nobody else has since it was read, and does what follows from the write.
func (r *Router) commit(ctx context.Context, h *handle) error {
	if !h.unrecorded {
		if err := r.put(ctx, h); err != nil {
			return err
		}
	}
	finished, freed := h.wasOpen && !h.Open(), h.seat
	h.set(h.Task, h.version+1)
	h.unscheduled = true
	r.signals.raise(h.ID)
	if freed != "" && freed != h.Seat {
		r.leaveRoom(ctx, freed, h.ID)
	}
	switch {
	case finished && !h.Branch:
		r.counter.Record(ctx, h.Rules(), h.FinishedAt.Sub(h.CreatedAt))
		r.logOutcome(ctx, h.Task)
	case finished && !h.parentPresent:
		r.send(ctx, errand{Task: h.Request.ParentTaskID}, h.Request.Priority, 0)
	}
	return nil
}

// writePauses are the waits between tries to update a task, which may hold work that is lost otherwise.
// Together they stay within an attempt's lease margin.
var writePauses = [...]time.Duration{100 * time.Millisecond, 300 * time.Millisecond, 900 * time.Millisecond, 2700 * time.Millisecond}

func (r *Router) put(ctx context.Context, h *handle) (err error) {
	record := store.Record{Key: taskKey(h.ID), Version: h.version, Positions: positions(h.Task), Note: noteOf(h.Task).String(), Lazy: h.lazy}
	if h.Due().IsZero() {
		cfg, err := r.Configs.Current(ctx)
		if err != nil {
			return err
		}
		record.Expires = r.now().Add(cfg.Settings.TaskRetention)
	}
	write := rand.Uint32() | 1
	if record.Data, err = h.encode(write); err != nil {
		return err
	}
	for try := 0; ; try++ {
		if err = r.store.Put(ctx, record); err == nil {
			return nil
		}
		if conflict, ok := errors.AsType[*store.Conflict](err); ok {
			if try > 0 && conflict.Current.Version == h.version+1 {
				if current, _ := store.Decode[stored](conflict.Current); current.Write == write {
					return nil
				}
			}
			return err
		}
		if h.version == 0 || try == len(writePauses) || !sleep(ctx, writePauses[try]) {
			return fmt.Errorf("write task %s: %w", h.ID, err)
		}
	}
}
