package pebblestore

import (
	"context"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// Purge compacts once it has removed at least compactAfterBytes and 1/compactAfterShare of the folder. Compaction
// rewrites everything, so these limits keep its cost in proportion to the data that expired.
const (
	compactAfterBytes = 1 << 20
	compactAfterShare = 2
)

// Purge removes expired records and counters, and frees their disk space. It can run at the same time as other calls.
func (s *Store) Purge(ctx context.Context) error {
	firstLive := expiryKey(store.ExpiryAt(s.now())+1, nil)
	expired := store.Range{Below: string(firstLive[1:])}
	err := s.walk(ctx, []byte{spaceExpiries}, expired, func(dbKey, _ []byte) (bool, error) {
		if err := ctx.Err(); err != nil {
			return false, err
		}
		return true, s.removeExpired(dbKey[expiryPrefixLen:])
	})
	if err != nil {
		return err
	}
	return s.reclaim(ctx)
}

func (s *Store) removeExpired(dbKey []byte) error {
	lock := s.lockOf(dbKey)
	lock.Lock()
	defer lock.Unlock()
	if _, rewritten := s.buffer.get(dbKey); rewritten {
		return nil
	}
	stored, err := s.read(dbKey)
	if err != nil || !stored.expiry.Passed(s.now()) { // It may have been written again since.
		return err
	}
	s.purged.Add(int64(len(dbKey) + len(stored.data)))
	return s.commit(transition{dbKey: dbKey, before: stored}, true)
}

func (s *Store) reclaim(ctx context.Context) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.leave()
	first, last := []byte{0}, []byte{0xff}
	used, err := s.db.EstimateDiskUsage(first, last)
	purged := s.purged.Load()
	if err != nil || purged < max(compactAfterBytes, int64(used)/compactAfterShare) {
		return err
	}
	if err := s.db.Compact(ctx, first, last, false); err != nil {
		return err
	}
	s.purged.Add(-purged)
	return nil
}
