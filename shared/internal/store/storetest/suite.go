// Package storetest holds the conformance suite that every store passes, and a wrapper that makes listings lag.
package storetest

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// Run checks a store against the port. open returns an empty store that uses the clock now.
func Run(t *testing.T, open func(t *testing.T, now func() time.Time) store.Store) {
	for name, check := range map[string]func(fixture){
		"versions":                versions,
		"keys stay apart":         keysStayApart,
		"bad records are refused": badRecords,
		"a race has one winner":   oneWinner,
		"no update is lost":       noLostUpdate,
		"a write repeated by its caller finds itself": repeatedWrite,
		"expiry":       expiry,
		"large values": largeValues,
		"a large value is read whole while it is replaced": largeValueReplaced,
		"ranges and pages":                   ranges,
		"listings follow the record":         listingsFollow,
		"a stale listing leaves reads fresh": staleListing,
		"counters":                           counters,
		"counters race":                      countersRace,
		"counters expire":                    countersExpire,
		"many counters":                      manyCounters,
	} {
		t.Run(name, func(t *testing.T) {
			clock := &Clock{}
			check(fixture{T: t, Store: open(t, clock.Now), clock: clock})
		})
	}
}

// Clock moves only when it is told to. The zero Clock is ready for use.
type Clock struct{ elapsed atomic.Int64 }

// Now returns the clock's time.
func (c *Clock) Now() time.Time {
	return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(c.elapsed.Load()))
}

// Advance moves the clock on.
func (c *Clock) Advance(d time.Duration) { c.elapsed.Add(int64(d)) }

var theKey = store.Key{Partition: "task/1"}

type fixture struct {
	*testing.T
	store.Store
	clock *Clock
}

func (f fixture) put(record store.Record) {
	f.Helper()
	require.NoError(f, f.Put(f.Context(), record))
}

func (f fixture) get(key store.Key) store.Record {
	f.Helper()
	record, err := f.Get(f.Context(), key)
	require.NoError(f, err)
	return record
}

func (f fixture) absent(key store.Key) {
	f.Helper()
	_, err := f.Get(f.Context(), key)
	require.ErrorIs(f, err, store.ErrNotFound)
}

// conflict puts a record that must conflict, and returns the stored one.
func (f fixture) conflict(record store.Record) store.Record {
	f.Helper()
	var conflict *store.Conflict
	require.ErrorAs(f, f.Put(f.Context(), record), &conflict)
	return conflict.Current
}

func (f fixture) scan(partition string, within store.Range) (sorts []string) {
	f.Helper()
	records, err := f.Scan(f.Context(), partition, within)
	require.NoError(f, err)
	for _, record := range records {
		sorts = append(sorts, record.Key.Sort)
	}
	return sorts
}

func (f fixture) list(listing store.Listing, within store.Range) []store.Entry {
	f.Helper()
	entries, err := f.List(f.Context(), listing, within)
	require.NoError(f, err)
	return entries
}

func numbered(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("%03d", i)
	}
	return names
}
