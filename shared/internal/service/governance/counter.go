// Package governance counts the traffic of each rule, reports dead and shadowed rules, and
// disables the dead ones.
package governance

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

const (
	batchAge = time.Minute
	// flushTimeout bounds what a flush adds to the request that makes it.
	flushTimeout = time.Second
)

// Counter counts requests in memory, and adds them to the store in batches. It is safe for concurrent use. An
// instance that stops without a Flush loses its last batch. So that a rule in use never looks unused, its first hit
// of each day is written at once.
type Counter struct {
	store store.Store
	now   func() time.Time
	log   *slog.Logger

	mu       sync.Mutex
	pending  batch
	requests map[day]int64
	due      time.Time // when the next batch is written; zero while nothing is pending
	retryAt  time.Time // after a failed write, even first hits are not written before this time
	today    day
	hitToday map[string]ruleCounters
}

// batch holds what is to be added to each bucket's counters.
type batch map[bucket]store.Counts

func (b batch) add(to bucket, counter string, delta int64) {
	if b[to] == nil {
		b[to] = store.Counts{}
	}
	b[to][counter] += delta
}

// NewCounter returns a Counter with nothing pending.
func NewCounter(s store.Store, now func() time.Time, log *slog.Logger) *Counter {
	return &Counter{
		store: s, now: now, log: log,
		pending: batch{}, requests: map[day]int64{}, hitToday: map[string]ruleCounters{},
	}
}

// Record counts one finished request that hit the given rules, if any.
func (c *Counter) Record(ctx context.Context, rules []string, latency time.Duration) {
	ready := c.count(rules, latency)
	if len(ready) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	if err := c.write(ctx, ready); err != nil {
		c.log.WarnContext(ctx, "rule counts wait for the next batch", "error", err)
	}
}

// Flush writes all that is pending. What it cannot write stays pending.
func (c *Counter) Flush(ctx context.Context) error {
	c.mu.Lock()
	ready := c.takeAll()
	c.mu.Unlock()
	return c.write(ctx, ready)
}

// count adds a request to the pending counts, and returns those that should be written now.
func (c *Counter) count(rules []string, latency time.Duration) batch {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.now()
	today := dayOf(now)
	if today != c.today {
		c.today = today
		clear(c.hitToday)
	}
	if c.due.IsZero() {
		c.due = now.Add(batchAge)
	}
	c.requests[c.today]++
	var firstHits []bucket
	for _, rule := range rules {
		counters, seen := c.hitToday[rule]
		if !seen {
			counters = countersOf(rule)
			c.hitToday[rule] = counters
			firstHits = append(firstHits, bucket{c.today, counters.bucket})
		}
		c.pending.add(bucket{c.today, counters.bucket}, counters.hits, 1)
		c.pending.add(bucket{c.today, counters.bucket}, counters.micros, max(0, latency.Microseconds()))
	}
	switch {
	case !now.Before(c.due):
		return c.takeAll()
	case firstHits != nil && !now.Before(c.retryAt):
		return c.takeBuckets(firstHits)
	default:
		return nil
	}
}

func (c *Counter) takeAll() batch {
	ready := c.pending
	c.pending = batch{}
	c.due = time.Time{}
	for d := range c.requests {
		c.takeRequests(ready, d)
	}
	return ready
}

func (c *Counter) takeBuckets(wanted []bucket) batch {
	ready := batch{}
	for _, b := range wanted {
		if deltas, ok := c.pending[b]; ok {
			ready[b] = deltas
			delete(c.pending, b)
		}
	}
	c.takeRequests(ready, c.today)
	if len(c.pending) == 0 && len(c.requests) == 0 {
		c.due = time.Time{}
	}
	return ready
}

// takeRequests moves a day's request count into ready. To save a write, it uses a bucket that is there already, if any.
func (c *Counter) takeRequests(ready batch, d day) {
	to := bucket{d, rand.IntN(buckets)}
	for b := range ready {
		if b.day == d {
			to = b
			break
		}
	}
	ready.add(to, requestsCounter, c.requests[d])
	delete(c.requests, d)
}

func (c *Counter) write(ctx context.Context, ready batch) error {
	var group errgroup.Group
	group.SetLimit(parallelCalls)
	for b, deltas := range ready {
		group.Go(func() error {
			expires := (b.day + keptDays).start()
			if _, err := c.store.Add(ctx, b.key(), deltas, expires); err != nil {
				c.putBack(b, deltas)
				return fmt.Errorf("write rule counters: %w", err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (c *Counter) putBack(b bucket, deltas store.Counts) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for counter, delta := range deltas {
		c.pending.add(b, counter, delta)
	}
	c.retryAt = c.now().Add(batchAge)
	c.due = c.retryAt
}
