package pebblestore

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// Add implements store.Store.
func (s *Store) Add(ctx context.Context, key store.Key, deltas store.Counts, expires time.Time) (store.Counts, error) {
	if err := key.Check(); err != nil || len(deltas) == 0 {
		return nil, err
	}
	totals := make(store.Counts, len(deltas))
	err := s.changeRow(ctx, rowChange{space: spaceCounters, key: key, lazy: true}, func(current row) (row, error) {
		values := store.Counts{}
		if current.version != 0 {
			if err := json.Unmarshal(current.data, &values); err != nil {
				return row{}, err
			}
		}
		for name, delta := range deltas {
			values[name] += delta
			totals[name] = values[name]
		}
		data, err := json.Marshal(values)
		return row{version: current.version + 1, expiry: store.ExpiryAt(expires), data: data}, err
	})
	if err != nil {
		return nil, err
	}
	// The wait for the disk comes after the row's lock is released, so that concurrent calls can share one fsync.
	return totals, s.sync(ctx)
}

func (s *Store) sync(ctx context.Context) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.leave()
	return errors.Join(s.flushBuffer(), s.db.Sync())
}

// Counters implements store.Store.
func (s *Store) Counters(ctx context.Context, partition string) (map[string]store.Counts, error) {
	records, err := s.scan(ctx, spaceCounters, partition, store.Range{})
	if err != nil {
		return nil, err
	}
	sets := make(map[string]store.Counts, len(records))
	for _, record := range records {
		var values store.Counts
		if err := json.Unmarshal(record.Data, &values); err != nil {
			return nil, err
		}
		sets[record.Key.Sort] = values
	}
	return sets, nil
}
