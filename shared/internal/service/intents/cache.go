package intents

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
	"github.com/agent-reach/agent-reach/shared/internal/store"
)

const (
	freshFor = 5 * time.Second
	// Before abstaining, the cache looks for new examples sooner.
	freshForAbstaining = time.Second
	// An instance that has a model waits only this long for a store that hangs.
	headTimeout = time.Second
	loadTimeout = 10 * time.Second
)

// knowledge is what one look at the store found. It is never changed once shared.
type knowledge struct {
	model       *classify.Model
	modelDigest string
	index       *index
	headVersion int64
	checked     time.Time
	// epoch is cache.epoch from before the look.
	epoch int64
}

// cache is an instance's copy of the stored models.
type cache struct {
	store   store.Store
	now     func() time.Time
	log     *slog.Logger
	looking *semaphore.Weighted
	known   atomic.Pointer[knowledge]
	// epoch rises whenever this instance learns that the store has changed.
	epoch atomic.Int64
}

func newCache(s store.Store, now func() time.Time, log *slog.Logger) *cache {
	return &cache{store: s, now: now, log: log, looking: semaphore.NewWeighted(1)}
}

func (c *cache) expire() { c.epoch.Add(1) }

func (c *cache) noticeHead(version int64) {
	if known := c.known.Load(); known != nil && known.headVersion != version {
		c.expire()
	}
}

func (c *cache) current(ctx context.Context) (knowledge, error) { return c.get(ctx, freshFor) }

// lookAgain may follow a current that succeeded.
func (c *cache) lookAgain(ctx context.Context) knowledge {
	known, _ := c.get(ctx, freshForAbstaining) // fails only while nothing is cached
	return known
}

func (c *cache) get(ctx context.Context, maxAge time.Duration) (knowledge, error) {
	known := c.known.Load()
	if c.fresh(known, maxAge) {
		return *known, nil
	}
	if !c.looking.TryAcquire(1) {
		// Requests do not line up behind a routine look.
		if known != nil && known.epoch == c.epoch.Load() {
			return *known, nil
		}
		if err := c.looking.Acquire(ctx, 1); err != nil {
			return cachedOr(known, err)
		}
	}
	defer c.looking.Release(1)
	if known = c.known.Load(); c.fresh(known, maxAge) {
		return *known, nil
	}
	epoch := c.epoch.Load()
	next, err := c.look(ctx, known)
	if err != nil {
		if known == nil || ctx.Err() != nil {
			return cachedOr(known, err)
		}
		c.log.WarnContext(ctx, "the intent model could not be read; the cached one stays in use", "error", err)
		next = *known
	}
	next.checked, next.epoch = c.now(), epoch
	c.known.Store(&next)
	return next, nil
}

func cachedOr(known *knowledge, err error) (knowledge, error) {
	if known == nil {
		return knowledge{}, fmt.Errorf("load the intent model: %w", err)
	}
	return *known, nil
}

func (c *cache) fresh(known *knowledge, maxAge time.Duration) bool {
	return known != nil && known.epoch == c.epoch.Load() && c.now().Sub(known.checked) < maxAge
}

// look reads the head, and the large records only where they differ from known's.
func (c *cache) look(ctx context.Context, known *knowledge) (next knowledge, err error) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	patience := loadTimeout
	if known != nil {
		next, patience = *known, headTimeout
	}
	headCtx, cancelHead := context.WithTimeout(ctx, patience)
	defer cancelHead()
	h, version, err := store.Load[head](headCtx, c.store, headKey)
	if err != nil || version == next.headVersion {
		return next, err
	}
	next.headVersion = version
	if h.Model.Open || h.Model.Digest != next.modelDigest {
		if err := c.loadModel(ctx, &next); err != nil {
			return next, err
		}
	}
	if h.Index.Digest == "" {
		next.index = nil
	} else if next.index == nil || h.Index.Digest != next.index.Digest {
		stored, _, err := store.Load[index](ctx, c.store, indexArtifact.key)
		if err != nil {
			return next, err
		}
		next.index = &stored
	}
	return next, nil
}

func (c *cache) loadModel(ctx context.Context, into *knowledge) error {
	stored, _, err := store.Load[storedModel](ctx, c.store, modelArtifact.key)
	if err != nil || stored.Digest == into.modelDigest {
		return err
	}
	if stored.Digest == "" {
		into.model, into.modelDigest = nil, ""
		return nil
	}
	model, err := classify.Decode(stored.Model)
	if err != nil {
		// Another release wrote it. Routing goes on, and this release's next Train replaces it.
		c.log.WarnContext(ctx, "the stored intent model cannot be used", "error", err)
		return nil
	}
	into.model, into.modelDigest = model, stored.Digest
	return nil
}
