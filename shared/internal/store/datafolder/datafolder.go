// Package datafolder is the folder in which reach serve keeps its store and its queue. It opens one, backs it up while
// it is in use, and restores one from such a backup.
package datafolder

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/queue/localqueue"
	"github.com/agent-reach/agent-reach/shared/internal/store/pebblestore"
)

// The folders in a data folder.
const (
	storeDir = "store"
	queueDir = "queue"
	// checkpointsDir holds a copy of the first two for each backup that is being read. Open removes it, so its name is
	// one that no other program would use.
	checkpointsDir = "reach-checkpoints"
	// restoringDir holds a backup while it is unpacked and checked.
	restoringDir = "restoring"
)

// databaseDirs are all that a backup holds.
var databaseDirs = []string{queueDir, storeDir}

// Folder is an open data folder.
type Folder struct {
	Store *pebblestore.Store
	Queue *localqueue.Queue
	dir   string
	now   func() time.Time
}

// Open opens or creates a data folder, which only one process can hold.
func Open(dir string, now func() time.Time, log *slog.Logger) (*Folder, error) {
	if dir == "" {
		return nil, errors.New("no data folder is given")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	if _, err := os.Stat(filepath.Join(dir, restoringDir)); err == nil {
		const format = "a restore into %s has not finished: if it was stopped, empty the folder and repeat it"
		return nil, fmt.Errorf(format, dir)
	}
	store, err := pebblestore.Open(filepath.Join(dir, storeDir), now, log)
	if err != nil {
		return nil, err
	}
	queue, err := localqueue.Open(filepath.Join(dir, queueDir), log)
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	// A process that was killed during a backup has left its checkpoints behind.
	if err := os.RemoveAll(filepath.Join(dir, checkpointsDir)); err != nil {
		log.Warn("cannot remove what an earlier backup has left", "error", err)
	}
	return &Folder{Store: store, Queue: queue, dir: dir, now: now}, nil
}

// Close puts lazy writes on disk, and lets the folder go.
func (f *Folder) Close() error { return errors.Join(f.Queue.Close(), f.Store.Close()) }
