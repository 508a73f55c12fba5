package intents

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
	"github.com/agent-reach/agent-reach/shared/internal/core/vectors"
	"github.com/agent-reach/agent-reach/shared/internal/store"
)

const (
	freshFor = 5 * time.Second
	// A text that matches no intent checks for a newer model sooner, as its examples may just have been added.
	freshForAbstaining = time.Second
	// An instance that already has a model waits only this long for a slow store.
	headTimeout = time.Second
	loadTimeout = 10 * time.Second
)

// loadedModels is the result of one read of the store. It is never changed once it is shared.
type loadedModels struct {
	model       *classify.Model
	modelDigest string
	// corpusDigest identifies the examples that model has learned.
	corpusDigest string
	index        loadedIndex
	headVersion  int64
	checked      time.Time
	// generation is the cache's generation from just before the read.
	generation int64
}

// loadedIndex is a storedIndex that is ready for use.
type loadedIndex struct {
	model              *vectors.Model
	digest, headDigest string
}

// cache is an instance's copy of the stored models.
type cache struct {
	store   store.Store
	now     func() time.Time
	log     *slog.Logger
	reading *semaphore.Weighted
	cached  atomic.Pointer[loadedModels]
	// generation rises whenever this instance learns that the store has changed.
	generation atomic.Int64
}

func (c *cache) expire() { c.generation.Add(1) }

func (c *cache) expireIfChanged(version int64) {
	cached := c.cached.Load()
	if cached != nil && cached.headVersion != version {
		c.expire()
	}
}

func (c *cache) current(ctx context.Context) (loadedModels, error) { return c.get(ctx, freshFor) }

// recheck is like current, but accepts only a younger copy. Call it only after current has succeeded.
func (c *cache) recheck(ctx context.Context) loadedModels {
	cached, _ := c.get(ctx, freshForAbstaining) // This fails only while nothing is cached.
	return cached
}

func (c *cache) get(ctx context.Context, maxAge time.Duration) (loadedModels, error) {
	cached := c.cached.Load()
	if c.fresh(cached, maxAge) {
		return *cached, nil
	}
	if !c.reading.TryAcquire(1) {
		// Another request is reading. Wait for it only if the copy is missing or known to be out of date.
		if cached != nil && cached.generation == c.generation.Load() {
			return *cached, nil
		}
		if err := c.reading.Acquire(ctx, 1); err != nil {
			return cachedOr(cached, err)
		}
	}
	defer c.reading.Release(1)
	cached = c.cached.Load()
	if c.fresh(cached, maxAge) {
		return *cached, nil
	}
	generation := c.generation.Load()
	next, err := c.read(ctx, cached)
	if err != nil {
		if cached == nil || ctx.Err() != nil {
			return cachedOr(cached, err)
		}
		c.log.WarnContext(ctx, "the intent model could not be read; the cached one stays in use", "error", err)
		next = *cached
	}
	next.checked = c.now()
	next.generation = generation
	c.cached.Store(&next)
	return next, nil
}

func cachedOr(cached *loadedModels, err error) (loadedModels, error) {
	if cached == nil {
		return loadedModels{}, fmt.Errorf("load the intent model: %w", err)
	}
	return *cached, nil
}

func (c *cache) fresh(cached *loadedModels, maxAge time.Duration) bool {
	return cached != nil && cached.generation == c.generation.Load() && c.now().Sub(cached.checked) < maxAge
}

// read reads the head record, and then the model and the index only if they differ from the cached ones.
func (c *cache) read(ctx context.Context, cached *loadedModels) (next loadedModels, err error) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	timeout := loadTimeout
	if cached != nil {
		next = *cached
		timeout = headTimeout
	}
	headCtx, cancelHead := context.WithTimeout(ctx, timeout)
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
		next.index = loadedIndex{}
	} else if h.Index.Digest != next.index.headDigest {
		err = c.loadIndex(ctx, &next)
	}
	return next, err
}

func (c *cache) loadIndex(ctx context.Context, into *loadedModels) error {
	stored, _, err := store.Load[storedIndex](ctx, c.store, indexArtifact.key)
	if err != nil {
		return err
	}
	model, err := vectors.Open(stored.Index)
	if err != nil {
		c.log.WarnContext(ctx, "the stored embeddings cannot be used", "error", err)
		return nil
	}
	into.index = loadedIndex{model: model, digest: stored.Digest, headDigest: stored.headDigest()}
	return nil
}

func (c *cache) loadModel(ctx context.Context, into *loadedModels) error {
	stored, _, err := store.Load[storedModel](ctx, c.store, modelArtifact.key)
	if err != nil || stored.Digest == into.modelDigest {
		return err
	}
	if stored.Digest == "" {
		into.model, into.modelDigest, into.corpusDigest = nil, "", ""
		return nil
	}
	model, err := classify.Decode(stored.Model)
	if err != nil {
		// Another release may have written it. Routing continues with the model that is cached, if any.
		c.log.WarnContext(ctx, "the stored intent model cannot be used", "error", err)
		return nil
	}
	into.model, into.modelDigest = model, stored.Digest
	into.corpusDigest = cmp.Or(stored.Corpus, stored.Digest)
	return nil
}
