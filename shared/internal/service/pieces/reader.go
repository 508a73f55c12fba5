package pieces

import (
	"context"
	"fmt"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// batchesPerRead is a page of a scan.
const batchesPerRead = 256

// Reader follows the text of one task, from attempt to attempt. It belongs to one goroutine.
type Reader struct {
	store  *Store
	taskID string
	grown  chan struct{}

	// text and events are what has been read from the store: the first batches of an attempt.
	attempt, batches int
	text, events     strings.Builder
}

// NewReader starts to follow a task's text. Close it when done.
func (s *Store) NewReader(taskID string) *Reader {
	r := &Reader{store: s, taskID: taskID, grown: make(chan struct{}, 1)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.join(taskID).readers[r] = struct{}{}
	return r
}

// Close stops following.
func (r *Reader) Close() {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	delete(r.store.topics[r.taskID].readers, r)
	r.store.leave(r.taskID)
}

// Grown signals when this instance has taken a piece. Those that other instances take are found only by asking.
func (r *Reader) Grown() <-chan struct{} { return r.grown }

// InMemory gives an attempt's content so far, if it comes within a call that this instance makes.
func (r *Reader) InMemory(attempt task.Attempt) (content Content, found bool) {
	r.store.mu.Lock()
	writer := r.store.topics[r.taskID].writer
	r.store.mu.Unlock()
	byEvents := !attempt.NextPieceBy.IsZero()
	if writer == nil || writer.attempt != attempt.Number || byEvents {
		return Content{}, false
	}
	return writer.soFar(), true
}

// Stored gives an attempt's content as far as the store has it without a gap. It reads only what is new.
func (r *Reader) Stored(ctx context.Context, attempt task.Attempt) (Content, error) {
	if r.attempt != attempt.Number {
		r.attempt, r.batches = attempt.Number, 0
		r.text.Reset()
		r.events.Reset()
	}
	for {
		page := store.Range{Above: sortKeyOf(r.batches), Limit: batchesPerRead}
		records, err := r.store.Records.Scan(ctx, partitionOf(r.taskID, r.attempt), page)
		if err != nil {
			return Content{}, fmt.Errorf("read the pieces of task %s: %w", r.taskID, err)
		}
		for _, record := range records {
			next, err := store.Decode[Content](record)
			if err != nil {
				return Content{}, err
			}
			if record.Key.Sort != sortKeyOf(r.batches+1) || r.text.Len()+len(next.Text) > protocol.MaxEnvelopeBytes {
				return r.content(), nil
			}
			r.batches++
			r.text.WriteString(next.Text)
			r.events.WriteString(next.Events)
		}
		if !page.Full(len(records)) {
			return r.content(), nil
		}
	}
}

func (r *Reader) content() Content { return Content{Text: r.text.String(), Events: r.events.String()} }
