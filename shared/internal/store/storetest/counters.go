package storetest

import (
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

type counts = store.Counts

func (f fixture) add(key store.Key, deltas counts, expires time.Time) counts {
	f.Helper()
	totals, err := f.Add(f.Context(), key, deltas, expires)
	assert.NoError(f, err)
	return totals
}

func (f fixture) counters() map[string]counts {
	f.Helper()
	sets, err := f.Counters(f.Context(), theKey.Partition)
	require.NoError(f, err)
	return sets
}

func counters(f fixture) {
	var never time.Time
	f.put(store.Record{Key: theKey})
	assert.Empty(f, f.add(theKey, nil, never))
	assert.Empty(f, f.counters())

	awkward := counts{"p": 1, "x": 2, "a.b[0] 快": 1 << 60}
	assert.Equal(f, awkward, f.add(theKey, awkward, never))
	assert.Equal(f, counts{"p": -4, "x": 2}, f.add(theKey, counts{"p": -5, "x": 0}, never))
	f.add(store.Key{Partition: theKey.Partition, Sort: "day"}, counts{"p": 7}, never)
	assert.Equal(f, map[string]counts{"": {"p": -4, "x": 2, "a.b[0] 快": 1 << 60}, "day": {"p": 7}}, f.counters())
	assert.Equal(f, []string{""}, f.scan(theKey.Partition, store.Range{}))
}

func countersRace(f fixture) {
	seen := make([]int64, 6)
	var adders sync.WaitGroup
	for i := range seen {
		adders.Go(func() { seen[i] = f.add(theKey, counts{"n": 1}, time.Time{})["n"] })
	}
	adders.Wait()
	assert.ElementsMatch(f, []int64{1, 2, 3, 4, 5, 6}, seen)
}

func countersExpire(f fixture) {
	f.add(theKey, counts{"a": 5, "b": 5}, f.clock.Now().Add(time.Minute))
	f.clock.Advance(time.Minute)
	assert.Empty(f, f.counters())
	assert.Equal(f, counts{"a": 1}, f.add(theKey, counts{"a": 1}, f.clock.Now().Add(time.Minute)))
	assert.Equal(f, map[string]counts{"": {"a": 1}}, f.counters())
}

func manyCounters(f fixture) {
	deltas := counts{}
	for i, name := range numbered(600) {
		deltas["rule/"+name] = int64(i)
	}
	assert.Equal(f, deltas, f.add(theKey, deltas, time.Time{}))
	assert.Equal(f, deltas, f.counters()[""])
}
