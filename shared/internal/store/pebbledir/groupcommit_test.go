package pebbledir

import (
	"fmt"
	"log/slog"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The writes fill several memtables, so that some logs end between a write and its group's sync.
func TestAPowerCutRightAfterAnyCommitKeepsThatWrite(t *testing.T) {
	const writers, writesEach = 8, 10
	files := vfs.NewCrashableMem()
	options := Options{Format: "test", MemTableBytes: 256 << 10, FS: files, Log: slog.New(slog.DiscardHandler)}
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
