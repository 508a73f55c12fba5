// Package pebbledir opens a folder that holds a Pebble database, for the embedded store and queue.
package pebbledir

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// formatKey sorts before the keys of the store and the queue, which all start with a letter.
const formatKey = "!format"

// Options describe a database.
type Options struct {
	// Format names the layout of keys and values. A folder in another format is refused.
	Format string
	// CacheBytes is the size of the block cache. MemTableBytes is the size of a memtable, of which there are up to two.
	CacheBytes    int64
	MemTableBytes uint64
	FS            vfs.FS
	Log           *slog.Logger
}

// DB is a database and the lock on its folder.
type DB struct {
	*pebble.DB
	lock  *pebble.Lock
	watch *watchdog
	syncs syncGroups
}

// Open opens the database in dir. It creates the folder if necessary, and makes it private to the current user.
// If the disk later fills up, the process logs that and exits.
func Open(dir string, options Options) (*DB, error) { return open(dir, options, func() { os.Exit(1) }) }

func open(dir string, options Options, exit func()) (*DB, error) {
	if err := makePrivate(dir, options.FS); err != nil {
		return nil, fmt.Errorf("prepare the data folder: %w", explain(err))
	}
	lock, err := pebble.LockDirectory(dir, options.FS)
	if _, unwritable := errors.AsType[*fs.PathError](err); unwritable {
		return nil, fmt.Errorf("lock the data folder: %w", explain(err))
	}
	if err != nil {
		const advice = "stop that one or choose another folder"
		return nil, fmt.Errorf("the data folder %s is in use by another process: %s (%w)", dir, advice, err)
	}
	tuning := &pebble.Options{
		FS:                 options.FS,
		Lock:               lock,
		CacheSize:          options.CacheBytes,
		MemTableSize:       options.MemTableBytes,
		FormatMajorVersion: pebble.FormatTableFormatV6,
		// This lets a burst of writes run well ahead of compaction before Pebble blocks it.
		L0StopWritesThreshold: 48,
		// Task ids are random, so each compaction rewrites a whole level. Fewer, larger ones cost less.
		L0CompactionThreshold: 8,
		LBaseMaxBytes:         512 << 20,
	}
	tuning.TargetFileSizes[0] = 16 << 20
	tuning.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // the other levels inherit it
	watch := &watchdog{dir: dir, log: options.Log, exit: exit}
	inner, err := watch.open(tuning)
	if err != nil {
		return nil, fmt.Errorf("open the data folder %s: %w", dir, err)
	}
	watch.serving.Store(true)
	db := &DB{DB: inner, lock: lock, watch: watch}
	if err := db.checkFormat(options.Format); err != nil {
		return nil, errors.Join(fmt.Errorf("open the data folder %s: %w", dir, err), db.Close())
	}
	return db, nil
}

func makePrivate(dir string, files vfs.FS) error {
	if err := files.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if files == vfs.Default {
		if err := os.Chmod(dir, 0o700); err != nil {
			return err
		}
	}
	// A new folder survives a power cut only after its parent has been synced.
	parent, err := files.OpenDir(files.PathDir(dir))
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

// checkFormat records the format in a new database, and refuses an existing one in another format.
func (db *DB) checkFormat(format string) error {
	found, closer, err := db.Get([]byte(formatKey))
	if errors.Is(err, pebble.ErrNotFound) {
		return db.Set([]byte(formatKey), []byte(format), pebble.Sync)
	}
	if err != nil {
		return err
	}
	defer closer.Close()
	if string(found) != format {
		return fmt.Errorf("it is in format %q and this release reads %q", found, format)
	}
	return nil
}

// Close writes out what is pending and unlocks the folder.
func (db *DB) Close() error { return errors.Join(db.DB.Close(), db.lock.Close()) }
