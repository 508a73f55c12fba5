package storetest

import (
	"bytes"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

func versions(f fixture) {
	f.absent(theKey)
	assert.Zero(f, f.conflict(store.Record{Key: theKey, Version: 1}).Version)

	position := store.Position{Listing: store.Listing{Index: store.IndexTrace, Name: "t"}, Sort: "1"}
	f.put(store.Record{Key: theKey, Data: []byte("\x00\xff"), Note: "note", Positions: []store.Position{position}})
	first := store.Record{Key: theKey, Version: 1, Data: []byte("\x00\xff")}
	assert.Equal(f, first, f.get(theKey))
	assert.Equal(f, first, f.conflict(store.Record{Key: theKey}))
	assert.Equal(f, first, f.conflict(store.Record{Key: theKey, Version: 2}))

	f.put(store.Record{Key: theKey, Version: 1, Lazy: true})
	assert.EqualValues(f, 2, f.get(theKey).Version)
	assert.Empty(f, f.get(theKey).Data)

	for range 2 {
		require.NoError(f, f.Delete(f.Context(), theKey))
		f.absent(theKey)
	}
	f.put(store.Record{Key: theKey})
	assert.EqualValues(f, 1, f.get(theKey).Version)

	random := store.Key{Partition: "random"}
	f.put(store.Record{Key: random, RandomKey: true, Lazy: true})
	assert.EqualValues(f, 1, f.conflict(store.Record{Key: random}).Version)
}

func keysStayApart(f fixture) {
	keys := []store.Key{
		{Partition: "a"}, {Partition: "a", Sort: "#"}, {Partition: "a", Sort: "b"},
		{Partition: "ab"}, {Partition: "快递", Sort: "📦"},
	}
	for _, key := range keys {
		f.put(store.Record{Key: key, Data: fmt.Append(nil, key)})
	}
	for _, key := range keys {
		assert.Equal(f, store.Record{Key: key, Version: 1, Data: fmt.Append(nil, key)}, f.get(key))
	}
	assert.Equal(f, []string{"", "#", "b"}, f.scan("a", store.Range{}))
	assert.Equal(f, []string{"#", ""}, f.scan("a", store.Range{Below: "b", Descending: true}))
}

func badRecords(f fixture) {
	due := store.Listing{Index: store.IndexDue, Name: "all"}
	unknown := store.Listing{Index: "other", Name: "all"}
	twice := []store.Position{{Listing: due, Sort: "1"}, {Listing: due, Sort: "2"}}
	tooLong := strings.Repeat("x", 3000)
	for name, record := range map[string]store.Record{
		"no partition":  {},
		"long key":      {Key: store.Key{Partition: tooLong}},
		"no sort":       {Key: theKey, Positions: []store.Position{{Listing: due}}},
		"unknown index": {Key: theKey, Positions: []store.Position{{Listing: unknown, Sort: "1"}}},
		"index twice":   {Key: theKey, Positions: twice},
	} {
		err := f.Put(f.Context(), record)
		assert.True(f, err != nil && !store.IsConflict(err), "%s: %v", name, err)
	}
	f.absent(theKey)
	f.absent(store.Key{Partition: tooLong})
	assert.Empty(f, f.list(store.Listing{Index: store.IndexTrace, Name: tooLong}, store.Range{}))
}

func oneWinner(f fixture) {
	for version := range int64(5) {
		var winners atomic.Int32
		var racers errgroup.Group
		for range 8 {
			racers.Go(func() error {
				// All write the same bytes, so a store cannot recognise its own write by the data.
				err := f.Put(f.Context(), store.Record{Key: theKey, Version: version, Data: []byte("same")})
				if err == nil {
					winners.Add(1)
				} else if !store.IsConflict(err) {
					return err
				}
				return nil
			})
		}
		require.NoError(f, racers.Wait())
		require.EqualValues(f, 1, winners.Load())
	}
}

func noLostUpdate(f fixture) {
	const writes = 10
	var writers errgroup.Group
	for range writes {
		writers.Go(func() error {
			_, _, err := store.Update(f.Context(), f.Store, theKey, func(n *int) error { *n++; return nil })
			return err
		})
	}
	require.NoError(f, writers.Wait())
	total, _, err := store.Load[int](f.Context(), f.Store, theKey)
	require.NoError(f, err)
	assert.Equal(f, writes, total)
}

func repeatedWrite(f fixture) {
	record := store.Record{Key: theKey, Data: []byte("mine")}
	f.put(record)
	assert.Equal(f, store.Record{Key: theKey, Version: 1, Data: record.Data}, f.conflict(record))
}

func expiry(f fixture) {
	expires := f.clock.Now().Add(time.Minute)
	kept := store.Key{Partition: theKey.Partition, Sort: "kept"}
	f.put(store.Record{Key: theKey, Expires: expires.Add(time.Millisecond)})
	f.put(store.Record{Key: kept, Expires: expires})
	f.put(store.Record{Key: kept, Version: 1})

	f.clock.Advance(time.Minute - time.Millisecond)
	assert.Equal(f, expires, f.get(theKey).Expires)

	f.clock.Advance(time.Millisecond)
	f.absent(theKey)
	assert.Equal(f, []string{"kept"}, f.scan(theKey.Partition, store.Range{Limit: 1}))
	assert.Zero(f, f.conflict(store.Record{Key: theKey, Version: 1}).Version)
	f.put(store.Record{Key: theKey})
	assert.Equal(f, store.Record{Key: theKey, Version: 1}, f.get(theKey))
}

func largeValues(f fixture) {
	for version, size := range []int{64 << 10, 64<<10 + 1, 6 << 20, 10} {
		data := bytes.Repeat([]byte{byte(version)}, size)
		f.put(store.Record{Key: theKey, Version: int64(version), Data: data})
		scanned, err := f.Scan(f.Context(), theKey.Partition, store.Range{})
		require.NoError(f, err)
		require.Len(f, scanned, 1)
		loser := store.Record{Key: theKey, Data: make([]byte, 100<<10)}
		for _, read := range []store.Record{f.conflict(loser), f.get(theKey), scanned[0]} {
			assert.True(f, bytes.Equal(data, read.Data), "%d bytes written, %d read", size, len(read.Data))
		}
	}
}

func largeValueReplaced(f fixture) {
	const last = 8
	dataOf := func(version int64) []byte { return bytes.Repeat([]byte{byte(version)}, 100<<10) }
	f.put(store.Record{Key: theKey, Data: dataOf(1)})
	reader, ctx := errgroup.WithContext(f.Context())
	reader.Go(func() error {
		for {
			record, err := f.Get(ctx, theKey)
			if err == nil && !bytes.Equal(dataOf(record.Version), record.Data) {
				err = fmt.Errorf("version %d came with other data", record.Version)
			}
			if err != nil || record.Version == last {
				return err
			}
		}
	})
	for version := int64(1); version < last; version++ {
		f.put(store.Record{Key: theKey, Version: version, Data: dataOf(version + 1)})
	}
	require.NoError(f, reader.Wait())
}
