package pieces

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
)

const (
	// batchInterval makes three writes a second at most, which leaves room for a last one within the limit of four.
	batchInterval = 340 * time.Millisecond
	// soleBatchInterval is for a router with one instance, whose batches are read only after a restart.
	soleBatchInterval = 3 * time.Second
	// saveTimeout keeps a slow store from holding an outcome back for long.
	saveTimeout = 2 * time.Second
)

// Writer takes the pieces of one call.
type Writer struct {
	store   *Store
	ctx     context.Context
	taskID  string
	attempt int
	expires time.Time

	mu           sync.Mutex
	text, events strings.Builder
	// eventsCut says that an event has been left out, so none may follow.
	eventsCut bool
	// timer is set while a batch is planned or being saved.
	timer  *time.Timer
	closed bool

	// saving is held while a batch is saved, and guards the fields below. It is a channel because a mutex that is held
	// across a store call would stop the virtual time of the simulation.
	saving chan struct{}
	// These count what is in the store.
	batches, savedText, savedEvents int
	// unsure is a batch whose write failed. It may have been stored, so it is written again just as it was.
	unsure Content
}

// NewWriter starts the text of an attempt. Close it before the attempt's end is recorded.
func (s *Store) NewWriter(ctx context.Context, taskID string, attempt task.Attempt) *Writer {
	w := &Writer{
		store: s, ctx: ctx, taskID: taskID, attempt: attempt.Number, saving: make(chan struct{}, 1),
		expires: attempt.StartedAt.Add(task.MaxStreamTime + keptFor),
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.join(taskID).writer = w
	return w
}

// Add appends a piece. It waits neither for the store nor for a reader.
func (w *Writer) Add(piece string) {
	w.mu.Lock()
	w.text.WriteString(piece)
	w.planBatch()
	w.mu.Unlock()
	w.store.signal(w.taskID)
}

// AddEvent appends a line to the log of events. It does not wait either.
func (w *Writer) AddEvent(line string) {
	w.mu.Lock()
	w.eventsCut = w.eventsCut || w.events.Len()+len(line) > maxEventBytes
	if !w.eventsCut {
		w.events.WriteString(line)
		w.planBatch()
	}
	w.mu.Unlock()
	w.store.signal(w.taskID)
}

// Events gives the log of events. It is empty once it has been cut, since it no longer says how things stand.
func (w *Writer) Events() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.eventsCut {
		return ""
	}
	return w.events.String()
}

// Close saves what is left. The text alone needs no write if it is the answer, which the task is about to hold.
func (w *Writer) Close(answer string) {
	w.mu.Lock()
	w.closed = true
	if w.timer != nil {
		w.timer.Stop()
	}
	w.mu.Unlock()

	w.saving <- struct{}{}
	defer func() { <-w.saving }()
	all := w.soFar()
	for (all.Text != answer && w.savedText < len(all.Text) || w.savedEvents < len(all.Events)) && w.saveBatch() {
		continue
	}
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	w.store.leave(w.taskID)
}

// soFar gives the content without copying it.
func (w *Writer) soFar() Content {
	w.mu.Lock()
	defer w.mu.Unlock()
	return Content{Text: w.text.String(), Events: w.events.String()}
}

// planBatch has the new text saved in a while. Its caller holds mu.
func (w *Writer) planBatch() {
	if w.timer != nil || w.closed {
		return
	}
	interval := batchInterval
	if w.store.SoleInstance {
		interval = soleBatchInterval
	}
	w.timer = time.AfterFunc(interval, w.savePlanned)
}

func (w *Writer) savePlanned() {
	w.saving <- struct{}{}
	defer func() { <-w.saving }()
	w.mu.Lock()
	closed := w.closed
	w.mu.Unlock()
	if closed {
		return
	}
	w.saveBatch()

	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = nil
	if w.savedText < w.text.Len() || w.savedEvents < w.events.Len() {
		w.planBatch()
	}
}

// saveBatch writes one batch, and reports whether that worked. A failure only delays the readers on other instances,
// so the call goes on. Its caller holds saving.
func (w *Writer) saveBatch() bool {
	if w.unsure == (Content{}) {
		all := w.soFar()
		w.unsure = Content{Text: all.Text[w.savedText:], Events: all.Events[w.savedEvents:]}
	}
	ctx, cancel := context.WithTimeout(w.ctx, saveTimeout)
	defer cancel()
	err := telemetry.Guard(ctx, w.store.Log, func() error {
		_, err := w.store.save(ctx, partitionOf(w.taskID, w.attempt), w.batches+1, w.unsure, w.expires)
		return err
	}, "task_id", w.taskID)
	if err != nil {
		w.store.Log.WarnContext(ctx, "pieces of a stream were not stored", "task_id", w.taskID, "error", err)
		return false
	}
	w.batches++
	w.savedText += len(w.unsure.Text)
	w.savedEvents += len(w.unsure.Events)
	w.unsure = Content{}
	return true
}
