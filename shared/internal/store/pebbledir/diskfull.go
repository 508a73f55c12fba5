package pebbledir

import (
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// retryPause keeps Pebble from spinning on an open that has been given up.
const retryPause = 100 * time.Millisecond

// watchdog turns a disk that cannot be written into an error. Left alone, Pebble tries a failed flush again for ever,
// while the open or the writers wait for it.
type watchdog struct {
	dir  string
	log  *slog.Logger
	exit func()
	// failedOpen gets the first failure that comes before serving is set.
	failedOpen chan error
	serving    atomic.Bool
}

// open is pebble.Open, but fails if the disk cannot be written. It gives up the lock if it fails.
func (w *watchdog) open(options *pebble.Options) (*pebble.DB, error) {
	w.failedOpen = make(chan error, 1)
	options.Logger = w
	options.EventListener = &pebble.EventListener{BackgroundError: w.onBackgroundError}
	options.FS = vfs.OnDiskFull(options.FS, w.onDiskFull)
	type result struct {
		db  *pebble.DB
		err error
	}
	opened := make(chan result, 1)
	go func() {
		db, err := pebble.Open(w.dir, options)
		opened <- result{db, err}
	}()
	select {
	case got := <-opened:
		if got.err != nil {
			return nil, errors.Join(explain(got.err), options.Lock.Close())
		}
		return got.db, nil
	case err := <-w.failedOpen:
		// An open cannot be cancelled. If it ever ends, the folder is let go then.
		go func() {
			if got := <-opened; got.err == nil {
				_ = got.db.Close() // The caller has had its error.
			}
			_ = options.Lock.Close()
		}()
		return nil, explain(err)
	}
}

func (w *watchdog) onBackgroundError(err error) {
	switch {
	case !w.serving.Load():
		select {
		case w.failedOpen <- err:
		default:
		}
		time.Sleep(retryPause)
	case outOfSpace(err):
		w.stop(err)
	default:
		w.Errorf("background error: %s", err)
	}
}

// onDiskFull hears of a full disk before Pebble does, which in some places would panic with its locks held.
func (w *watchdog) onDiskFull() {
	if w.serving.Load() {
		w.stop(syscall.ENOSPC)
	}
}

// guard runs a write, and stops if it panics. That is how Pebble reports that an earlier write, which waited for no
// sync, did not reach its log.
func (w *watchdog) guard(write func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("write the log: %v", cause)
			w.stop(err)
		}
	}()
	return write()
}

// stop exits instead of panicking, because the HTTP server would recover from a panic and go on to answer from data
// that is not on disk.
func (w *watchdog) stop(cause error) {
	w.log.Error("stopping: the data folder cannot be written", "folder", w.dir, "error", explain(cause))
	w.exit()
}

// Infof implements pebble.Logger.
func (w *watchdog) Infof(format string, args ...any) { w.log.Debug(fmt.Sprintf(format, args...)) }

// Errorf implements pebble.Logger.
func (w *watchdog) Errorf(format string, args ...any) { w.log.Error(fmt.Sprintf(format, args...)) }

// Fatalf implements pebble.Logger. Pebble calls it when a write to disk fails, and it must not return.
func (w *watchdog) Fatalf(format string, args ...any) {
	for _, arg := range args {
		if cause, ok := arg.(error); ok && outOfSpace(cause) {
			w.stop(cause)
		}
	}
	w.stop(fmt.Errorf(format, args...))
}

func outOfSpace(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}

// explain says what to do about a lack of space.
func explain(err error) error {
	if outOfSpace(err) {
		return fmt.Errorf("the disk is full; free some space and start again: %w", err)
	}
	return err
}
