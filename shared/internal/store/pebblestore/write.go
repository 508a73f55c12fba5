package pebblestore

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// transition is the change of one row, with the index and expiry entries that follow from it.
//
// Those entries are removed with Pebble's single deletes, which vanish together with the write that they undo.
// Ordinary tombstones would pile up, and slow down a listing that every request passes through. In return, an entry
// must never be set twice without a delete in between.
type transition struct {
	key           store.Key
	dbKey         []byte
	before, after row
}

func (s *Store) commit(t transition, lazy bool) error {
	batch := s.db.NewBatch()
	defer batch.Close()
	if err := errors.Join(t.writeRow(batch), t.writeEntries(batch), t.writeExpiry(batch)); err != nil {
		return err
	}
	return s.db.Commit(batch, lazy)
}

func (t transition) writeRow(batch *pebble.Batch) error {
	var scratch [512]byte
	if t.after.version == 0 {
		size := len(t.before.appendHeader(scratch[:0])) + len(t.before.data)
		return batch.DeleteSized(t.dbKey, uint32(size), nil)
	}
	// The row is put together inside the batch, which saves a copy of its data.
	header := t.after.appendHeader(scratch[:0])
	set := batch.SetDeferred(len(t.dbKey), len(header)+len(t.after.data))
	copy(set.Key, t.dbKey)
	copy(set.Value, header)
	copy(set.Value[len(header):], t.after.data)
	return set.Finish()
}

func (t transition) writeEntries(batch *pebble.Batch) (err error) {
	var scratch [256]byte
	sameNote := t.before.note == t.after.note
	value := entryValue(t.key, t.after.note)
	for _, position := range t.before.positions {
		if !sameNote || !slices.Contains(t.after.positions, position) {
			err = errors.Join(err, batch.SingleDelete(appendEntryKey(scratch[:0], position, t.dbKey), nil))
		}
	}
	for _, position := range t.after.positions {
		if !sameNote || !slices.Contains(t.before.positions, position) {
			err = errors.Join(err, batch.Set(appendEntryKey(scratch[:0], position, t.dbKey), value, nil))
		}
	}
	return err
}

func (t transition) writeExpiry(batch *pebble.Batch) (err error) {
	if t.before.expiry == t.after.expiry {
		return nil
	}
	if t.before.expiry != 0 {
		err = batch.SingleDelete(expiryKey(t.before.expiry, t.dbKey), nil)
	}
	if t.after.expiry != 0 {
		err = errors.Join(err, batch.Set(expiryKey(t.after.expiry, t.dbKey), nil, nil))
	}
	return err
}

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
func (s *Store) write(t transition, change rowChange) error {
	if earlier, ok := s.buffer.get(t.dbKey); ok {
		t.before = earlier.before
	}
	if change.lazy {
		t.after.buffered = true
		s.buffer.set(t)
		return nil
	}
	defer s.buffer.drop(t.dbKey)
	return s.commit(t, change.ahead)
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
