package storetest

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/store/memstore"
)

// Stale wraps a store so that a write shows in its listings only after lag has passed on the clock now, as with
// DynamoDB's indexes. Listings hold only what was written through the wrapper.
func Stale(inner store.Store, lag time.Duration, now func() time.Time) store.Store {
	return &stale{Store: inner, lag: lag, now: now, index: memstore.New(now)}
}

type stale struct {
	store.Store
	lag time.Duration
	now func() time.Time

	mu      sync.Mutex // held across a write, so that the index sees writes in the store's order
	index   store.Store
	backlog []indexWrite
}

type indexWrite struct {
	visible time.Time
	record  store.Record
}

func (s *stale) Put(ctx context.Context, record store.Record) error {
	listed := store.Record{Key: record.Key, Positions: record.Positions, Note: record.Note}
	return s.write(listed, func() error { return s.Store.Put(ctx, record) })
}

func (s *stale) Delete(ctx context.Context, key store.Key) error {
	return s.write(store.Record{Key: key}, func() error { return s.Store.Delete(ctx, key) })
}

func (s *stale) write(listed store.Record, apply func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := apply(); err != nil {
		return err
	}
	s.backlog = append(s.backlog, indexWrite{s.now().Add(s.lag), listed})
	return nil
}

func (s *stale) List(ctx context.Context, listing store.Listing, within store.Range) ([]store.Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.backlog) > 0 && !s.backlog[0].visible.After(s.now()) {
		record := s.backlog[0].record
		if err := errors.Join(s.index.Delete(ctx, record.Key), s.index.Put(ctx, record)); err != nil {
			return nil, err
		}
		s.backlog = s.backlog[1:]
	}
	return s.index.List(ctx, listing, within)
}
