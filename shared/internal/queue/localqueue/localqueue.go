// Package localqueue is the embedded queue of reach serve. It behaves as SQS does.
package localqueue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/store/pebbledir"
)

// maxCachedBytes is the largest content that stays in memory, so that a backlog fills the disk and not the memory.
const maxCachedBytes = 256

var errClosed = errors.New("the queue is closed")

// Queue implements queue.Queue.
type Queue struct {
	journal journal
	// A message's id joins opened and serial, so ids are unique across restarts and sort in sending order.
	opened int64
	serial atomic.Uint64
	// syncing counts the calls that use the journal without holding mu.
	syncing sync.WaitGroup
	// checkpointing makes the sends that are not lazy wait for a Checkpoint.
	checkpointing sync.RWMutex

	mu       sync.Mutex
	closed   bool
	heaps    map[queue.Name]*messageHeap
	messages map[string]*message
}

// InMemory returns a queue without a disk. It starts no goroutine, so it works inside a
// testing/synctest bubble.
func InMemory() *Queue {
	q := &Queue{opened: time.Now().UnixNano(), heaps: map[queue.Name]*messageHeap{}, messages: map[string]*message{}}
	for _, name := range queue.Names {
		q.heaps[name], q.heaps[name.Dead()] = &messageHeap{}, &messageHeap{}
	}
	return q
}

// Open opens or creates the queue in dir, which only one process can hold. Messages that were in
// flight when it was last used are visible again.
func Open(dir string, log *slog.Logger) (*Queue, error) { return open(vfs.Default, dir, log) }

func open(files vfs.FS, dir string, log *slog.Logger) (*Queue, error) {
	db, err := pebbledir.Open(dir, pebbledir.Options{
		Format: format, CacheBytes: 16 << 20, MemTableBytes: 4 << 20, FS: files, Log: log,
	})
	if err != nil {
		return nil, err
	}
	q := InMemory()
	q.journal = journal{db}
	err = q.journal.replay(func(m *message) error {
		if err := q.checkUsable(m.queue); err != nil {
			return err
		}
		q.enqueue(m)
		return nil
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("read the queue in %s: %w", dir, err), db.Close())
	}
	return q, nil
}

// Close puts lazy writes on disk. Calls that are waiting fail, and so do later ones.
func (q *Queue) Close() error {
	q.mu.Lock()
	wasClosed := q.closed
	q.closed = true
	for _, messages := range q.heaps {
		messages.wake()
	}
	q.mu.Unlock()
	if wasClosed {
		return nil
	}
	q.syncing.Wait()
	return q.journal.close()
}

// Send implements queue.Queue.
func (q *Queue) Send(ctx context.Context, to queue.Name, sent queue.Message) error {
	if err := errors.Join(ctx.Err(), queue.CheckBody(sent.Body)); err != nil {
		return err
	}
	if !sent.Lazy {
		q.checkpointing.RLock()
		defer q.checkpointing.RUnlock()
	}
	m := &message{
		id:        fmt.Sprintf("%016x-%012x", q.opened, q.serial.Add(1)),
		queue:     to,
		visibleAt: time.Now().Add(sent.CappedDelay()),
		content:   &content{sent.TraceHeader, bytes.Clone(sent.Body)},
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.checkUsable(to); err != nil {
		return err
	}
	if err := q.withoutLock(func() error { return q.journal.add(m, sent.Lazy) }); err != nil {
		return err
	}
	if q.journal.db != nil && len(sent.Body)+len(sent.TraceHeader) > maxCachedBytes {
		m.content = nil
	}
	q.enqueue(m)
	return nil
}

// Receive implements queue.Queue.
func (q *Queue) Receive(
	ctx context.Context, from queue.Name, limit int, visibility, wait time.Duration,
) ([]queue.Received, error) {
	deadline := time.Now().Add(wait)
	q.mu.Lock()
	defer q.mu.Unlock()
	for {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := q.checkUsable(from); err != nil {
			return nil, err
		}
		now := time.Now()
		received, err := q.take(from, max(limit, 1), now, now.Add(visibility))
		if err != nil || len(received) > 0 || !now.Before(deadline) {
			return received, err
		}
		next, sooner := q.heaps[from].watch(deadline)
		q.mu.Unlock()
		select {
		case <-time.After(time.Until(next)):
		case <-sooner:
		case <-ctx.Done():
		}
		q.mu.Lock()
	}
}

// take delivers the messages that are visible now, and dead-letters those that were delivered too often.
func (q *Queue) take(from queue.Name, limit int, now, hiddenUntil time.Time) ([]queue.Received, error) {
	var received []queue.Received
	var taken []*message
	// The messages go back only at the end. Otherwise a visibility of zero would deliver one of them repeatedly.
	defer func() {
		for _, m := range taken {
			q.enqueue(m)
		}
	}()
	for len(received) < limit {
		m := q.heaps[from].visible(now)
		if m == nil {
			break
		}
		q.heaps[from].remove(m)
		taken = append(taken, m)
		if m.receives >= queue.MaxReceives && !isDead(from) {
			m.queue = from.Dead()
			m.receives = 0
			m.receipt = ""
		} else {
			c, err := q.journal.content(m)
			if err != nil {
				return nil, err
			}
			m.receives++
			m.visibleAt = hiddenUntil
			m.receipt = strconv.FormatUint(q.serial.Add(1), 10)
			received = append(received, queue.Received{
				Queue: from, ID: m.id, Receipt: m.receipt, Receives: m.receives,
				Body: c.body, TraceHeader: c.traceHeader,
			})
		}
		if err := q.journal.update(m.id, state{m.queue, now, m.receives}); err != nil {
			return nil, err
		}
	}
	return received, nil
}

// Delete implements queue.Queue. It waits for the disk only for a dead letter. A person decided to delete that, and
// it must not come back after a crash.
func (q *Queue) Delete(_ context.Context, received queue.Received) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.checkUsable(received.Queue); err != nil {
		return err
	}
	m := q.messages[received.ID]
	if m == nil || m.queue != received.Queue {
		return nil
	}
	q.heaps[m.queue].remove(m)
	delete(q.messages, m.id)
	return q.withoutLock(func() error { return q.journal.remove(m.id, !isDead(m.queue)) })
}

// Release implements queue.Queue. It does nothing if the message has been delivered again in the meantime.
func (q *Queue) Release(_ context.Context, received queue.Received, delay time.Duration) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.checkUsable(received.Queue); err != nil {
		return err
	}
	m := q.messages[received.ID]
	if m == nil || m.receipt != received.Receipt {
		return nil
	}
	q.heaps[m.queue].remove(m)
	m.visibleAt = time.Now().Add(delay)
	q.enqueue(m)
	return q.journal.update(m.id, state{m.queue, m.visibleAt, m.receives})
}

// Hold keeps a received message hidden until it is deleted or released, or the queue is next opened. Its delivery no
// longer counts, so a message may be held through any number of restarts without becoming a dead letter.
func (q *Queue) Hold(received queue.Received) error {
	const forever = 100 * 365 * 24 * time.Hour
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.checkUsable(received.Queue); err != nil {
		return err
	}
	m := q.messages[received.ID]
	if m == nil || m.receipt != received.Receipt {
		return nil
	}
	now := time.Now()
	q.heaps[m.queue].remove(m)
	m.visibleAt = now.Add(forever)
	q.enqueue(m)
	return q.journal.update(m.id, state{m.queue, now, received.Receives - 1})
}

func (q *Queue) enqueue(m *message) {
	q.messages[m.id] = m
	q.heaps[m.queue].add(m)
}

func (q *Queue) checkUsable(name queue.Name) error {
	if q.closed {
		return errClosed
	}
	if q.heaps[name] == nil {
		return fmt.Errorf("there is no queue %q", name)
	}
	return nil
}

// withoutLock releases mu during a write that may wait for the disk, so that concurrent writers share one fsync.
func (q *Queue) withoutLock(write func() error) error {
	q.syncing.Add(1)
	q.mu.Unlock()
	defer q.mu.Lock()
	defer q.syncing.Done()
	return write()
}

func isDead(name queue.Name) bool { return !slices.Contains(queue.Names, name) }
