package pebblestore

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/store/storetest"
)

var (
	due    = store.Listing{Index: store.IndexDue, Name: "all"}
	recent = store.Listing{Index: store.IndexRecent, Name: "all"}
)

func openOn(t testing.TB, files vfs.FS, dir string, now func() time.Time) *Store {
	s, err := open(files, dir, now, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func keyOf(i int) store.Key { return store.Key{Partition: fmt.Sprint("task/", i)} }

// storedKeys counts the keys that a walk over a space steps on, tombstones included.
func storedKeys(t *testing.T, s *Store, space byte) (live, stepped int) {
	iterator, err := s.db.NewIter(&pebble.IterOptions{LowerBound: []byte{space}, UpperBound: []byte{space + 1}})
	require.NoError(t, err)
	defer iterator.Close()
	for iterator.First(); iterator.Valid(); iterator.Next() {
		live++
	}
	return live, int(iterator.Stats().InternalStats.PointCount)
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T, now func() time.Time) store.Store {
		return openOn(t, vfs.Default, t.TempDir(), now)
	})
}

func TestAPowerCutKeepsAcknowledgedWritesThatReplacedLazyOnes(t *testing.T) {
	files := vfs.NewCrashableMem()
	s := openOn(t, files, "/data", time.Now)
	for version, lazy := range []bool{false, true, true, false} {
		position := store.Position{Listing: due, Sort: fmt.Sprint(4 - version)}
		positions := []store.Position{position}
		record := store.Record{Key: keyOf(2), Version: int64(version), Positions: positions, Lazy: lazy}
		require.NoError(t, s.Put(t.Context(), record))
	}

	s = openOn(t, files.CrashClone(vfs.CrashCloneCfg{}), "/data", time.Now)
	record, err := s.Get(t.Context(), keyOf(2))
	require.NoError(t, err)
	assert.EqualValues(t, 4, record.Version)
	entries, err := s.List(t.Context(), due, store.Range{})
	require.NoError(t, err)
	assert.Equal(t, []store.Entry{{Key: keyOf(2), Sort: "1"}}, entries)
}

func TestAWriteAheadNeedsNoSyncAndIsOnDiskWithTheNextWriteOfAnyRecord(t *testing.T) {
	var syncs atomic.Int32
	slow := openOn(t, slowDisk(&syncs), "/data", time.Now)
	syncs.Store(0)
	require.NoError(t, slow.Put(t.Context(), store.Record{Key: keyOf(1), Ahead: true}))
	assert.Zero(t, syncs.Load())

	files := vfs.NewCrashableMem()
	s := openOn(t, files, "/data", time.Now)
	require.NoError(t, s.Put(t.Context(), store.Record{Key: keyOf(1), Data: []byte("first"), Ahead: true}))
	require.NoError(t, s.Put(t.Context(), store.Record{Key: keyOf(2)}))
	record, err := openOn(t, files.CrashClone(vfs.CrashCloneCfg{}), "/data", time.Now).Get(t.Context(), keyOf(1))
	require.NoError(t, err)
	assert.Equal(t, "first", string(record.Data))
}

func TestALazyWriteIsReadListedAndKeptAtClose(t *testing.T) {
	files := vfs.NewMem()
	s := openOn(t, files, "/data", time.Now)
	lazy := store.Record{Key: keyOf(1), Positions: []store.Position{{Listing: due, Sort: "1"}}, Lazy: true}
	require.NoError(t, s.Put(t.Context(), lazy))
	assert.True(t, store.IsConflict(s.Put(t.Context(), store.Record{Key: keyOf(1)})))
	entries, err := s.List(t.Context(), due, store.Range{})
	require.NoError(t, err)
	assert.Len(t, entries, 1)
	require.NoError(t, s.Put(t.Context(), store.Record{Key: keyOf(1), Version: 1, Data: []byte("last"), Lazy: true}))
	require.NoError(t, s.Close())

	record, err := openOn(t, files, "/data", time.Now).Get(t.Context(), keyOf(1))
	require.NoError(t, err)
	assert.Equal(t, "last", string(record.Data))
}

func TestAReaderCannotChangeABufferedWrite(t *testing.T) {
	s := openOn(t, vfs.NewMem(), "/data", time.Now)
	require.NoError(t, s.Put(t.Context(), store.Record{Key: keyOf(1), Data: []byte("data"), Lazy: true}))
	for range 2 {
		record, err := s.Get(t.Context(), keyOf(1))
		require.NoError(t, err)
		assert.Equal(t, "data", string(record.Data))
		clear(record.Data)
	}
}

func TestAPowerCutKeepsCounters(t *testing.T) {
	files := vfs.NewCrashableMem()
	_, err := openOn(t, files, "/data", time.Now).Add(t.Context(), keyOf(1), map[string]int64{"n": 3}, time.Time{})
	require.NoError(t, err)
	restarted := openOn(t, files.CrashClone(vfs.CrashCloneCfg{}), "/data", time.Now)
	sets, err := restarted.Counters(t.Context(), keyOf(1).Partition)
	require.NoError(t, err)
	assert.EqualValues(t, 3, sets[""]["n"])
}

// slowDisk counts the syncs that it has finished, each of which takes a while.
func slowDisk(syncs *atomic.Int32) vfs.FS {
	return errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSyncData || op.Kind == errorfs.OpFileSync {
			time.Sleep(20 * time.Millisecond)
			syncs.Add(1)
		}
		return nil
	}))
}

func TestNobodySeesAWriteBeforeItIsOnDisk(t *testing.T) {
	var syncs atomic.Int32
	s := openOn(t, slowDisk(&syncs), "/data", time.Now)
	for name, sees := range map[string]func(store.Key) bool{
		"get": func(key store.Key) bool {
			_, err := s.Get(t.Context(), key)
			return err == nil
		},
		"conflict": func(key store.Key) bool {
			var conflict *store.Conflict
			require.ErrorAs(t, s.Put(t.Context(), store.Record{Key: key, Version: 9}), &conflict)
			return conflict.Current.Version == 1
		},
		"scan": func(key store.Key) bool {
			records, err := s.Scan(t.Context(), key.Partition, store.Range{})
			require.NoError(t, err)
			return len(records) == 1
		},
	} {
		key := store.Key{Partition: name}
		syncs.Store(0)
		var writer sync.WaitGroup
		writer.Go(func() { assert.NoError(t, s.Put(t.Context(), store.Record{Key: key})) })
		for seen := false; !seen; {
			seen = sees(key)
		}
		assert.Positive(t, syncs.Load(), name)
		writer.Wait()
	}
}

func TestWritersShareSyncsAndLazyOnesNeedNone(t *testing.T) {
	var syncs atomic.Int32
	s := openOn(t, slowDisk(&syncs), "/data", time.Now)
	syncs.Store(0)
	require.NoError(t, s.Put(t.Context(), store.Record{Key: keyOf(-1), Lazy: true}))
	assert.Zero(t, syncs.Load())

	var writers sync.WaitGroup
	for i := range 100 {
		writers.Go(func() { assert.NoError(t, s.Put(t.Context(), store.Record{Key: keyOf(i)})) })
	}
	writers.Wait()
	assert.Less(t, syncs.Load(), int32(50))
}

func TestEntriesThatComeAndGoLeaveNoTombstones(t *testing.T) {
	s := openOn(t, vfs.NewMem(), "/data", time.Now)
	for i := range 1000 {
		record := store.Record{Key: keyOf(i), Positions: []store.Position{{Listing: due, Sort: fmt.Sprint(i)}}}
		require.NoError(t, s.Put(t.Context(), record))
		record.Version, record.Note = 1, "changed"
		require.NoError(t, s.Put(t.Context(), record))
		require.NoError(t, s.Put(t.Context(), store.Record{Key: keyOf(i), Version: 2}))
	}
	require.NoError(t, s.db.Flush())
	_, stepped := storedKeys(t, s, spaceIndexes)
	assert.Zero(t, stepped)
}

func TestPurgeRemovesWhatExpiredAndGivesTheDiskBack(t *testing.T) {
	var clock storetest.Clock
	s := openOn(t, vfs.NewMem(), "/data", clock.Now)
	soon := clock.Now().Add(time.Hour)
	for i := range 500 {
		data := make([]byte, 8<<10)
		_, _ = rand.Read(data)
		positions := []store.Position{{Listing: recent, Sort: fmt.Sprint(i)}}
		record := store.Record{Key: keyOf(i), Data: data, Expires: soon, Positions: positions}
		require.NoError(t, s.Put(t.Context(), record))
	}
	require.NoError(t, s.Put(t.Context(), store.Record{Key: keyOf(0), Version: 1, Expires: soon.Add(time.Second)}))
	_, err := s.Add(t.Context(), keyOf(0), map[string]int64{"n": 1}, soon)
	require.NoError(t, err)
	require.NoError(t, s.db.Flush())
	require.Greater(t, s.db.Metrics().Total().TablesSize, int64(4e6))

	clock.Advance(time.Hour)
	require.NoError(t, s.Purge(t.Context()))
	for space, want := range map[byte]int{spaceRecords: 1, spaceExpiries: 1, spaceIndexes: 0, spaceCounters: 0} {
		live, _ := storedKeys(t, s, space)
		assert.Equal(t, want, live, "%c", space)
	}
	assert.Less(t, s.db.Metrics().Total().TablesSize, int64(20e3))
}

func TestCallsAfterCloseFail(t *testing.T) {
	s := openOn(t, vfs.NewMem(), "/data", time.Now)
	require.NoError(t, s.Close())
	assert.ErrorIs(t, s.Put(t.Context(), store.Record{Key: keyOf(1)}), errClosed)
	assert.ErrorIs(t, s.Purge(t.Context()), errClosed)
}

// BenchmarkTask writes each task twice, as a request does. -benchtime 1000000x shows a full store.
func BenchmarkTask(b *testing.B) {
	s := openOn(b, vfs.Default, b.TempDir(), time.Now)
	b.SetParallelism(32)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			id := rand.Text()
			sort := fmt.Sprint(time.Now().UnixMilli(), id)
			record := store.Record{
				Key: store.Key{Partition: id}, Data: make([]byte, 1300), Expires: time.Now().Add(time.Hour),
				Positions: []store.Position{
					{Listing: due, Sort: sort},
					{Listing: recent, Sort: sort},
					{Listing: store.Listing{Index: store.IndexTrace, Name: id}, Sort: sort},
					{Listing: store.Listing{Index: store.IndexConversation, Name: id}, Sort: sort},
				},
			}
			_, _ = rand.Read(record.Data[:400]) // the rest compresses, as JSON does
			assert.NoError(b, s.Put(b.Context(), record))
			record.Version = 1
			record.Positions = record.Positions[1:]
			record.Data = append(record.Data, make([]byte, 700)...)
			assert.NoError(b, s.Put(b.Context(), record))
		}
	})
	b.StopTimer()
	start := time.Now()
	_, err := s.List(b.Context(), due, store.Range{Limit: 100})
	require.NoError(b, err)
	b.ReportMetric(float64(time.Since(start).Microseconds()), "µs/due-list")
}
