package pebbledir

import (
	"runtime"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// gatheringYields is how often a leader lets others run before it syncs. More made a busy router no faster.
const gatheringYields = 3

// syncGroups lets many writers share one sync. Pebble does that too, but it starts the next sync the moment that the
// last has ended. On a fast disk each then serves only a few writers, and a busy process spends its time on syncs.
type syncGroups struct {
	// turn is held by the leader of the group whose sync is under way.
	turn sync.Mutex

	mu sync.Mutex
	// gathering is the group that new writers join. Its sync has not begun, so it will cover their writes.
	gathering *syncGroup
}

type syncGroup struct {
	done chan struct{}
	err  error
}

// Commit applies a batch. Unless it is lazy, it then waits until the batch is on disk.
func (db *DB) Commit(batch *pebble.Batch, lazy bool) error {
	err := db.watch.guard(func() error { return batch.Commit(pebble.NoSync) })
	if err != nil || lazy {
		return err
	}
	return db.Sync()
}

// Sync waits until all that was committed before the call is on disk.
func (db *DB) Sync() error {
	group, leads := db.syncs.join()
	if !leads {
		<-group.done
		return group.err
	}
	defer close(group.done)
	db.syncs.turn.Lock()
	defer db.syncs.turn.Unlock()
	// The goroutines that are ready to run get the chance to join. An idle process has none, and so loses no time.
	for range gatheringYields {
		runtime.Gosched()
	}
	db.syncs.stopGathering()
	group.err = db.watch.guard(func() error { return db.LogData(nil, pebble.Sync) })
	return group.err
}

func (s *syncGroups) join() (group *syncGroup, leads bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.gathering != nil {
		return s.gathering, false
	}
	s.gathering = &syncGroup{done: make(chan struct{})}
	return s.gathering, true
}

func (s *syncGroups) stopGathering() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gathering = nil
}
