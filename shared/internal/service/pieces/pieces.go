// Package pieces keeps the text that agents stream, outside the tasks' records. Readers on the instance that makes a
// call get its pieces from memory at once. The others read them from the store, where they go in numbered batches.
package pieces

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// keptFor is how long the pieces outlast the latest time at which their attempt can end. After that a reader gets the
// text from the task's answer.
const keptFor = 5 * time.Minute

// Store writes and reads pieces.
type Store struct {
	Records store.Store
	Log     *slog.Logger
	// SoleInstance says that every reader is on this instance.
	SoleInstance bool

	mu sync.Mutex
	// topics has an entry for each task that has a writer or a reader on this instance.
	topics map[string]*topic
}

// Content is what an agent has streamed. A stored batch is the Content of some pieces in a row.
type Content struct {
	Text string `json:"text"`
	// Events are whole lines of the log of an A2A server's own events, for a sender that speaks A2A too.
	Events string `json:"events,omitempty"`
}

// maxEventBytes bounds the log of events. What a server sends after that shows in its answer.
const maxEventBytes = 4 << 20

func partitionOf(taskID string, attempt int) string {
	return "stream/" + taskID + "/" + strconv.Itoa(attempt)
}

func sortKeyOf(seq int) string { return fmt.Sprintf("%010d", seq) }

// save stores a batch, and reports false if one with that number is there already. A crash may lose it: then its
// attempt is made again, or the answer fills the gap.
func (s *Store) save(ctx context.Context, partition string, seq int, batch Content, expires time.Time) (bool, error) {
	record := store.Record{Key: store.Key{Partition: partition, Sort: sortKeyOf(seq)}, Expires: expires, Lazy: true}
	err := store.Save(ctx, s.Records, record, batch)
	if store.IsConflict(err) {
		return false, nil
	}
	return err == nil, err
}

// topic is where the writers and the readers of one task meet. The Store's mutex guards it.
type topic struct {
	members int
	// writer is that of the newest attempt that this instance has made.
	writer  *Writer
	readers map[*Reader]struct{}
}

// join adds a member to a task's topic. Its caller holds the mutex.
func (s *Store) join(taskID string) *topic {
	if s.topics == nil {
		s.topics = map[string]*topic{}
	}
	if s.topics[taskID] == nil {
		s.topics[taskID] = &topic{readers: map[*Reader]struct{}{}}
	}
	s.topics[taskID].members++
	return s.topics[taskID]
}

// leave undoes join. Its caller holds the mutex.
func (s *Store) leave(taskID string) {
	s.topics[taskID].members--
	if s.topics[taskID].members == 0 {
		delete(s.topics, taskID)
	}
}

// signal tells a task's readers on this instance that there is more text. It waits for none of them.
func (s *Store) signal(taskID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	topic := s.topics[taskID]
	if topic == nil {
		return
	}
	for reader := range topic.readers {
		select {
		case reader.grown <- struct{}{}:
		default:
		}
	}
}
