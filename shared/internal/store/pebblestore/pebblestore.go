// Package pebblestore is the embedded store of reach serve.
package pebblestore

import (
	"context"
	"errors"
	"hash/maphash"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/store/pebbledir"
)

var errClosed = errors.New("the store is closed")

// Store implements store.Store in a folder. An expired record stays in its listings until Purge.
type Store struct {
	db  *pebbledir.DB
	now func() time.Time

	// Pebble shows a write to readers before it is on disk. A writer therefore holds its key's lock until the sync is
	// over, and a reader takes the same lock before it returns a row.
	locks  [4096]sync.RWMutex
	seed   maphash.Seed
	buffer writeBuffer
	heads  heads

	// inUse is held by every call, because Pebble panics when it is used after Close.
	inUse  sync.RWMutex
	closed bool

	// purged is the size of the rows that Purge has removed since it last compacted.
	purged atomic.Int64
}

// Open opens or creates the store in dir, which only one process can hold.
func Open(dir string, now func() time.Time, log *slog.Logger) (*Store, error) {
	return open(vfs.Default, dir, now, log)
}

func open(files vfs.FS, dir string, now func() time.Time, log *slog.Logger) (*Store, error) {
	db, err := pebbledir.Open(dir, pebbledir.Options{
		Format: format, CacheBytes: 96 << 20, MemTableBytes: 32 << 20, FS: files, Log: log,
	})
	if err != nil {
		return nil, err
	}
	writes := map[string]transition{}
	return &Store{db: db, now: now, seed: maphash.MakeSeed(), buffer: writeBuffer{writes: writes}}, nil
}

// Close waits for calls in progress and puts lazy writes on disk. Later calls fail.
func (s *Store) Close() error {
	s.inUse.Lock()
	defer s.inUse.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	return errors.Join(s.flushBuffer(), s.db.Close())
}

// Checkpoint makes dir a copy of the store, with every write that has returned. It holds up no other call.
func (s *Store) Checkpoint(ctx context.Context, dir string) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.leave()
	if err := s.flushBuffer(); err != nil {
		return err
	}
	return s.db.Checkpoint(dir)
}

// enter fails if the store is closed, and otherwise keeps it open until leave is called.
func (s *Store) enter(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.inUse.RLock()
	if s.closed {
		s.inUse.RUnlock()
		return errClosed
	}
	return nil
}

func (s *Store) leave() { s.inUse.RUnlock() }

func (s *Store) lockOf(key []byte) *sync.RWMutex {
	return &s.locks[maphash.Bytes(s.seed, key)%uint64(len(s.locks))]
}

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, key store.Key) (store.Record, error) {
	if err := s.enter(ctx); err != nil {
		return store.Record{}, err
	}
	defer s.leave()
	dbKey := rowKey(spaceRecords, key)
	lock := s.lockOf(dbKey)
	lock.RLock()
	defer lock.RUnlock()
	stored, err := s.read(dbKey)
	if err != nil {
		return store.Record{}, err
	}
	if s.live(stored).version == 0 {
		return store.Record{}, store.ErrNotFound
	}
	return stored.record(key), nil
}

// Put implements store.Store.
func (s *Store) Put(ctx context.Context, record store.Record) error {
	if err := record.Check(); err != nil {
		return err
	}
	defer s.heads.written(record.Key)
	change := rowChange{
		space: spaceRecords, key: record.Key, lazy: record.Lazy, ahead: record.Ahead, knownAbsent: record.RandomKey,
	}
	return s.changeRow(ctx, change, func(current row) (row, error) {
		if current.version != record.Version {
			return row{}, &store.Conflict{Current: current.record(record.Key)}
		}
		return row{
			version:   record.Version + 1,
			expiry:    store.ExpiryAt(record.Expires),
			note:      record.Note,
			positions: record.Positions,
			data:      record.Data,
		}, nil
	})
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, key store.Key) error {
	return s.changeRow(ctx, rowChange{space: spaceRecords, key: key}, func(row) (row, error) { return row{}, nil })
}

// rowChange says which row to change, and how.
type rowChange struct {
	space byte
	key   store.Key
	// lazy lets the change wait in the buffer. knownAbsent spares the search for the row's present state.
	lazy, knownAbsent bool
	// ahead commits the change without a sync. Pebble's log keeps the order, so the next sync covers it.
	ahead bool
}

// rowUpdate returns a row's next state. An absent or expired row is passed as the zero row.
type rowUpdate func(current row) (row, error)

// changeRow replaces a row with the result of next, under the row's lock.
func (s *Store) changeRow(ctx context.Context, change rowChange, next rowUpdate) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.leave()
	dbKey := rowKey(change.space, change.key)
	lock := s.lockOf(dbKey)
	lock.Lock()
	defer lock.Unlock()
	var before row
	var err error
	if !change.knownAbsent {
		if before, err = s.read(dbKey); err != nil {
			return err
		}
	}
	after, err := next(s.live(before))
	if err != nil {
		return err
	}
	return s.write(transition{key: change.key, dbKey: dbKey, before: before, after: after}, change)
}

// read returns the row at a key, expired or not.
func (s *Store) read(dbKey []byte) (row, error) {
	if t, ok := s.buffer.get(dbKey); ok {
		return t.after, nil
	}
	// Get would skip the last level's Bloom filters, and so read a block for every new task.
	iterator, err := s.db.NewIter(&pebble.IterOptions{UseL6Filters: true})
	if err != nil {
		return row{}, err
	}
	defer iterator.Close()
	if !iterator.SeekPrefixGE(dbKey) {
		return row{}, iterator.Error()
	}
	value, err := iterator.ValueAndErr()
	if err != nil {
		return row{}, err
	}
	return decodeRow(value)
}

func (s *Store) live(stored row) row {
	if stored.expiry.Passed(s.now()) {
		return row{}
	}
	return stored
}
