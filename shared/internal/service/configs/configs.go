// Package configs keeps the config's numbered versions, and each instance's cache of the newest.
package configs

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/service/audit"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	cacheFor = 30 * time.Second
	// retryAfter is the pause after a failed refresh, so that most requests do not wait for an unavailable store.
	retryAfter = 5 * time.Second
	// checkTimeout and loadTimeout bound what a refresh adds to the request that makes it.
	checkTimeout = time.Second
	loadTimeout  = 10 * time.Second
)

// Source is the part of a Store that the other services need.
type Source interface {
	Current(ctx context.Context) (*config.Snapshot, error)
	Fresh(ctx context.Context) (*config.Snapshot, error)
}

// Store reads and changes the config. It is safe for concurrent use.
type Store struct {
	// Inspector, if not nil, may refuse or amend each valid config before it is stored. Set it before the first change.
	Inspector interface {
		InspectConfig(ctx context.Context, old protocol.Config, next *protocol.Config) (warnings []string, err error)
	}
	// Agents, if not nil, gives the agents with whose names a change's targets are compared.
	Agents interface {
		Registrations(ctx context.Context, cfg *config.Snapshot) ([]protocol.Registration, error)
	}

	store store.Store
	now   func() time.Time
	log   *slog.Logger
	audit audit.Recorder

	cache      atomic.Pointer[cached]
	refreshing atomic.Bool
	loading    *semaphore.Weighted // so that a burst of requests compiles a version once
	writing    *semaphore.Weighted // so that one instance's writers do not race each other
}

type cached struct {
	entry    entry
	snapshot *config.Snapshot
	since    map[string]int64
	until    time.Time
}

// New returns a Store with an empty cache.
func New(s store.Store, now func() time.Time, log *slog.Logger) *Store {
	return &Store{
		store: s, now: now, log: log, audit: &audit.Log{Records: s, Log: log, Now: now},
		loading: semaphore.NewWeighted(1), writing: semaphore.NewWeighted(1),
	}
}

// Current returns the config as it was at most 30 seconds ago. While the store is unavailable it returns the last
// config it has seen, and fails only if it has seen none. Before the first change, the config is version 0.
func (s *Store) Current(ctx context.Context) (*config.Snapshot, error) {
	c := s.cache.Load()
	if c == nil {
		return s.Fresh(ctx)
	}
	if s.now().Before(c.until) || !s.refreshing.CompareAndSwap(false, true) {
		return c.snapshot, nil
	}
	defer s.refreshing.Store(false)
	// The refresh serves every request, so this one's cancellation must not end it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTimeout)
	defer cancel()
	fresh, err := s.refresh(ctx, checkTimeout)
	if err != nil {
		s.log.WarnContext(ctx, "routing by the cached config", "version", c.entry.Version, "error", err)
		s.cache.CompareAndSwap(c, &cached{c.entry, c.snapshot, c.since, s.now().Add(retryAfter)})
		return s.cache.Load().snapshot, nil
	}
	return fresh.snapshot, nil
}

// Fresh returns the newest config, at the cost of one small read if it has not changed.
func (s *Store) Fresh(ctx context.Context) (*config.Snapshot, error) {
	snapshot, _, err := s.FreshWithAges(ctx)
	return snapshot, err
}

// FreshWithAges is like Fresh. It also returns a function that tells when an enabled rule was last changed.
func (s *Store) FreshWithAges(ctx context.Context) (*config.Snapshot, func(rule string) time.Time, error) {
	c, err := s.refresh(ctx, loadTimeout)
	if err != nil {
		return nil, nil, err
	}
	return c.snapshot, func(rule string) time.Time { return time.Unix(c.since[rule], 0) }, nil
}

func (s *Store) refresh(ctx context.Context, checkWithin time.Duration) (*cached, error) {
	return s.refreshWith(ctx, checkWithin, s.readBody)
}

func (s *Store) refreshWith(
	ctx context.Context, checkWithin time.Duration, readBody func(context.Context, entry) (body, error),
) (*cached, error) {
	before := s.cache.Load()
	until := s.now().Add(cacheFor)
	checkCtx, cancel := context.WithTimeout(ctx, checkWithin)
	defer cancel()
	newest, err := s.newestEntry(checkCtx)
	if err != nil {
		return nil, err
	}
	if before != nil && before.entry.ID == newest.ID {
		return s.install(before, &cached{newest, before.snapshot, before.since, until}), nil
	}
	if err := s.loading.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.loading.Release(1)
	c := s.cache.Load()
	if c != nil && c.entry.ID == newest.ID {
		return c, nil
	}
	b, err := readBody(ctx, newest)
	if err != nil {
		return nil, err
	}
	snapshot, err := config.Compile(b.Config)
	if err != nil {
		return nil, err
	}
	return s.install(before, &cached{newest, snapshot, b.Since, until}), nil
}

// install caches next, unless another goroutine has cached a newer version since before was read. It does accept a
// version that is older than before, which happens when the store is restored from a backup.
func (s *Store) install(before, next *cached) *cached {
	for {
		current := s.cache.Load()
		if current != before && current.entry.Version > next.entry.Version {
			return current
		}
		if s.cache.CompareAndSwap(current, next) {
			return next
		}
	}
}
