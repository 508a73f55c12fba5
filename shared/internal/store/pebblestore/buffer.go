package pebblestore

import (
	"errors"
	"maps"
	"slices"
	"sync"
)

// writeBuffer keeps lazy writes in memory until a scan or a listing needs them. Most are replaced within
// milliseconds, when their task ends, and never reach Pebble. An entry changes only under its row's lock.
type writeBuffer struct {
	mu     sync.Mutex
	writes map[string]transition
}

func (b *writeBuffer) get(dbKey []byte) (transition, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	t, ok := b.writes[string(dbKey)]
	return t, ok
}

func (b *writeBuffer) set(t transition) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.writes[string(t.dbKey)] = t
}

func (b *writeBuffer) drop(dbKey []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.writes, string(dbKey))
}

func (b *writeBuffer) keys() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.writes))
}

// write buffers a lazy transition. It commits any other, together with the buffered change of the same row.
func (s *Store) write(t transition, lazy bool) error {
	if earlier, ok := s.buffer.get(t.dbKey); ok {
		t.before = earlier.before
	}
	if lazy {
		s.buffer.set(t)
		return nil
	}
	defer s.buffer.drop(t.dbKey)
	return s.commit(t, false)
}

// flushBuffer passes all buffered writes to Pebble, without waiting for the disk.
func (s *Store) flushBuffer() (err error) {
	for _, key := range s.buffer.keys() {
		dbKey := []byte(key)
		lock := s.lockOf(dbKey)
		lock.Lock()
		if t, ok := s.buffer.get(dbKey); ok {
			err = errors.Join(err, s.commit(t, true))
			s.buffer.drop(dbKey)
		}
		lock.Unlock()
	}
	return err
}
