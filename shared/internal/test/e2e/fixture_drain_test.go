package e2e

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/queue"
)

// A count of an agent's messages proves little while the router may still send one. So inbox.holds
// first drains the router, in one of the two ways in this file.

// drain waits until the cluster has nothing in flight or due: no HTTP request is being served, every
// queue message has been handled, and no task is overdue. It does not wait for a delayed message, but
// moves the clocks forward to that message's time.
func (c *cluster) drain() {
	t := c.blank.t
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	// A new instance reaches the store even if the test has cut the others off from it.
	healthy := c.another()
	for {
		next, err := c.queue.waitUntilQuiet(ctx)
		require.NoError(t, err, "the router never ran out of requests and queue messages")
		if next != nil {
			c.skip(max(next.due.Sub(c.now()), 0))
			c.queue.release(next)
		} else if healthy.recoverOverdue() == 0 {
			return
		}
	}
}

// finishAndClose drains the router of `reach serve`, whose queue a test cannot see. It waits for the
// outcome of every task and then closes the router, so it can only be a test's last step.
// Unlike drain, it leaves delayed queue messages unhandled.
func (h *host) finishAndClose() {
	h.t.Helper()
	for _, id := range h.everyPage("/tasks?", "tasks.#.task_id") {
		task := h.get("/tasks/" + id + "?wait=20").ok()
		require.True(h.t, task.Get("finished_at").Exists(), "a task is still open: %.3000s", task.body)
	}
	require.NoError(h.t, h.served.Close())
}

// trackedQueue is a cluster's queue, with a count of the work that the cluster has not finished.
type trackedQueue struct {
	queue.Queue
	now func() time.Time

	mu sync.Mutex
	// active counts the HTTP requests being served, and the messages that are sent but not yet deleted.
	// It leaves out delayed messages, and the dead-letter queues, which only a sweep empties.
	active  int
	delayed []*delayedMessage
	// quiet gets a signal when active reaches zero.
	quiet chan struct{}
}

type delayedMessage struct {
	to      queue.Name
	message queue.Message
	// due is by the cluster's clock.
	due time.Time
}

func newTrackedQueue(inner queue.Queue, now func() time.Time) *trackedQueue {
	return &trackedQueue{Queue: inner, now: now, quiet: make(chan struct{}, 1)}
}

func (q *trackedQueue) addActive(change int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.active += change
	if q.active == 0 {
		select {
		case q.quiet <- struct{}{}:
		default:
		}
	}
}

// waitUntilQuiet waits until no work is active. It returns the delayed message that is due first, or nil.
func (q *trackedQueue) waitUntilQuiet(ctx context.Context) (*delayedMessage, error) {
	for ctx.Err() == nil {
		q.mu.Lock()
		active := q.active
		delayed := slices.Clone(q.delayed)
		q.mu.Unlock()
		if active == 0 && len(delayed) == 0 {
			return nil, nil
		}
		if active == 0 {
			return slices.MinFunc(delayed, func(x, y *delayedMessage) int { return x.due.Compare(y.due) }), nil
		}
		select {
		case <-q.quiet:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

// countRequests counts each HTTP request as active until its handler returns.
func (q *trackedQueue) countRequests(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		q.addActive(1)
		defer q.addActive(-1)
		handler.ServeHTTP(w, r)
	})
}

// Send holds a delayed message back itself, so that drain can release it early.
func (q *trackedQueue) Send(ctx context.Context, to queue.Name, message queue.Message) error {
	if !slices.Contains(queue.Names, to) {
		return q.Queue.Send(ctx, to, message)
	}
	if message.Delay > 0 {
		q.hold(to, message)
		return nil
	}
	q.addActive(1)
	err := q.Queue.Send(ctx, to, message)
	if err != nil {
		q.addActive(-1)
	}
	return err
}

func (q *trackedQueue) hold(to queue.Name, message queue.Message) {
	delay := min(message.Delay, queue.MaxDelay)
	message.Delay = 0
	held := &delayedMessage{to: to, message: message, due: q.now().Add(delay)}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.delayed = append(q.delayed, held)
	time.AfterFunc(delay, func() { q.release(held) })
}

// release puts a delayed message on its queue, unless it is there already.
func (q *trackedQueue) release(held *delayedMessage) {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.delayed, held)
	if i < 0 {
		return
	}
	q.delayed = slices.Delete(q.delayed, i, i+1)
	q.active++
	if err := q.Queue.Send(context.Background(), held.to, held.message); err != nil {
		panic(err)
	}
}

func (q *trackedQueue) Delete(ctx context.Context, message queue.Received) error {
	err := q.Queue.Delete(ctx, message)
	if err == nil && slices.Contains(queue.Names, message.Queue) {
		q.addActive(-1)
	}
	return err
}
