package pebbledir

import (
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// noReuse makes each log anew, since a MemFS deadlocks if it is cloned while it reuses a file.
type noReuse struct{ vfs.FS }

func (f noReuse) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := f.Remove(old); err != nil {
		return nil, err
	}
	return f.Create(name, category)
}

// The writes fill several memtables, so that some logs end between a write and its group's sync.
func TestAPowerCutRightAfterAnyCommitKeepsThatWrite(t *testing.T) {
	const writers, writesEach = 8, 10
	files := vfs.NewCrashableMem()
	log := slog.New(slog.DiscardHandler)
	options := Options{Format: "test", MemTableBytes: 256 << 10, FS: noReuse{files}, Log: log}
	db, err := Open("/data", options)
	require.NoError(t, err)

	var disksAfter sync.Map
	var group sync.WaitGroup
	for writer := range writers {
		group.Go(func() {
			for i := range writesEach {
				key := fmt.Sprint("key", writer, "/", i)
				batch := db.NewBatch()
				assert.NoError(t, batch.Set([]byte(key), make([]byte, 8<<10), nil))
				assert.NoError(t, db.Commit(batch, false))
				disksAfter.Store(key, files.CrashClone(vfs.CrashCloneCfg{}))
			}
		})
	}
	group.Wait()
	require.NoError(t, db.Close())

	for key, disk := range disksAfter.Range {
		options.FS = disk.(vfs.FS)
		restarted, err := Open("/data", options)
		require.NoError(t, err)
		_, value, err := restarted.Get([]byte(key.(string)))
		require.NoError(t, err, key)
		require.NoError(t, value.Close())
		require.NoError(t, restarted.Close())
	}
}

// The HTTP server would recover from Pebble's panic, and go on to answer from writes that are only in memory.
func TestALogThatFailsBetweenSyncsStopsTheProcess(t *testing.T) {
	var broken, exited atomic.Bool
	options := smallDisk(&broken, ".log", syscall.EIO)
	options.MemTableBytes = 32 << 20
	db, err := open("/data", options, func() { exited.Store(true) })
	require.NoError(t, err)

	// This makes the memtable large. The start of another would meet the failure first, and crash in Pebble's own way.
	require.NoError(t, db.Set([]byte("key"), make([]byte, 9<<20), pebble.Sync))

	broken.Store(true)
	for err == nil { // Pebble writes its log in the background, so only a later write learns of the failure.
		batch := db.NewBatch()
		require.NoError(t, batch.Set([]byte("key"), make([]byte, 1<<10), nil))
		err = db.Commit(batch, true)
		time.Sleep(time.Millisecond)
	}
	assert.ErrorContains(t, err, syscall.EIO.Error())
	assert.True(t, exited.Load())
}
