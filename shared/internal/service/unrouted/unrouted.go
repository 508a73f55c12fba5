// Package unrouted remembers the texts that found no route, so that an admin can teach them to an intent.
package unrouted

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// Lambda freezes after the response, so a request writes its own phrase if it can. An instance lets writeBurst
	// requests in a row do so, and then one in each writeInterval, which takes along the phrases that have waited.
	writeBurst    = 20
	writeInterval = 5 * time.Second
	// entriesPerRequest and writeTimeout bound what writing adds to the request that does it.
	entriesPerRequest = 5 * batchEntries
	writeTimeout      = time.Second

	// maxWaiting is the number of waiting phrases at which all but a report's length of them are dropped.
	maxWaiting     = 2 * reportLength
	maxClosest     = 3
	parallelWrites = 16
)

// Log records unrouted texts, and reports them. It is safe for concurrent use. An instance that stops without a Flush
// loses the phrases that wait in its memory, which happens only to those that came in a flood or an outage.
type Log struct {
	records store.Store
	configs configs.Source
	now     func() time.Time
	log     *slog.Logger

	allowance *rate.Limiter
	writing   *semaphore.Weighted // so that a Flush waits for the phrases that are on their way to the store
	lastSlot  atomic.Uint32

	mu      sync.Mutex
	waiting tally
}

// New returns a Log with nothing waiting.
func New(records store.Store, versions configs.Source, now func() time.Time, log *slog.Logger) *Log {
	l := &Log{
		records: records, configs: versions, now: now, log: log,
		allowance: rate.NewLimiter(rate.Every(writeInterval), writeBurst),
		writing:   semaphore.NewWeighted(1),
		waiting:   tally{},
	}
	l.lastSlot.Store(rand.Uint32N(slotCount))
	return l
}

// Record notes the text of a request that got NO_ROUTE or the default target, with the classifier's best guesses. It
// ignores a blank text, and every text if router.memory is false. A failure is logged, and does not concern the caller.
func (l *Log) Record(ctx context.Context, text string, closest []protocol.IntentScore) {
	cfg, err := l.configs.Current(ctx)
	if err != nil || !cfg.Settings.Memory {
		return
	}
	text = excerpt(text)
	if text == "" {
		return
	}
	now := l.now()
	closest = slices.Clone(closest[:min(len(closest), maxClosest)])
	l.hold(entry{Text: text, Count: 1, LastSeen: now, Closest: closest, ConfigVersion: cfg.Version})
	if !l.allowance.AllowN(now, 1) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	if err := l.writeWaiting(ctx, entriesPerRequest); err != nil {
		l.log.WarnContext(ctx, "unrouted phrases wait for the next write", "error", err)
	}
}

// Flush writes the phrases that wait. What it cannot write goes on waiting.
func (l *Log) Flush(ctx context.Context) error { return l.writeWaiting(ctx, maxWaiting) }

// writeWaiting writes up to n of the waiting phrases, the newest first.
func (l *Log) writeWaiting(ctx context.Context, n int) error {
	if err := l.writing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.writing.Release(1)
	entries := l.take(n)
	if len(entries) == 0 {
		return nil
	}
	cfg, err := l.configs.Current(ctx)
	if err != nil || !cfg.Settings.Memory {
		return err
	}
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	for batch := range slices.Chunk(entries, batchEntries) {
		group.Go(func() error {
			if err := l.writeBatch(ctx, batch, cfg.Settings.TaskRetention); err != nil {
				l.hold(batch...)
				return fmt.Errorf("write unrouted phrases: %w", err)
			}
			return nil
		})
	}
	return group.Wait()
}

// hold adds entries to those that wait.
func (l *Log) hold(entries ...entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting.add(entries...)
	if len(l.waiting) >= maxWaiting {
		kept := l.waiting.newest(reportLength)
		clear(l.waiting)
		l.waiting.add(kept...)
	}
}

func (l *Log) take(n int) []entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.waiting.take(n)
}
