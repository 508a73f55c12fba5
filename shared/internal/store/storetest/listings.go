package storetest

import (
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

func ranges(f fixture) {
	all := append(numbered(20), "Z", "a", "a b", "ab", "é", "快")
	wide := store.Listing{Index: store.IndexRecent, Name: "all"}
	narrow := store.Listing{Index: store.IndexTrace, Name: "all"}
	for _, sort := range all {
		f.put(store.Record{
			Key:       store.Key{Partition: "p", Sort: sort},
			Positions: []store.Position{{Listing: wide, Sort: sort}, {Listing: narrow, Sort: sort}},
		})
	}
	neighbour := store.Position{Listing: store.Listing{Index: store.IndexRecent, Name: "all0"}, Sort: "0"}
	f.put(store.Record{Key: store.Key{Partition: "p0"}, Positions: []store.Position{neighbour}})

	lister := func(listing store.Listing) func(store.Range) []string {
		return func(within store.Range) (sorts []string) {
			for _, entry := range f.list(listing, within) {
				sorts = append(sorts, entry.Sort)
			}
			return sorts
		}
	}
	for name, read := range map[string]func(store.Range) []string{
		"scan":           func(within store.Range) []string { return f.scan("p", within) },
		"wide listing":   lister(wide),
		"narrow listing": lister(narrow),
	} {
		for within, want := range map[store.Range][]string{
			{}:                           all,
			{Above: "003", Below: "006"}: {"004", "005"},
			{Above: "003", Below: "009", Limit: 2, Descending: true}: {"008", "007"},
			{Above: "a", Below: "a\xff"}:                             {"a b", "ab"},
			{Above: strings.Repeat("é", 2000)}:                       {"快"},
			{Above: "005", Below: "005"}:                             nil,
			{Above: "006", Below: "003"}:                             nil,
		} {
			assert.Equal(f, want, read(within), "%s: %.40v", name, within)
		}
		assert.Equal(f, all, allPages(read, false), name)
		backwards := allPages(read, true)
		slices.Reverse(backwards)
		assert.Equal(f, all, backwards, name)
	}
}

func allPages(read func(store.Range) []string, descending bool) (all []string) {
	within := store.Range{Limit: 9, Descending: descending}
	for {
		page := read(within)
		all = append(all, page...)
		if len(page) != within.Limit {
			return all
		}
		if descending {
			within.Below = page[len(page)-1]
		} else {
			within.Above = page[len(page)-1]
		}
	}
}

func listingsFollow(f fixture) {
	version := int64(0)
	place := func(name, sort, note string) {
		record := store.Record{Key: theKey, Version: version, Note: note}
		for _, index := range store.Indexes {
			listing := store.Listing{Index: index, Name: name}
			record.Positions = append(record.Positions, store.Position{Listing: listing, Sort: sort})
		}
		f.put(record)
		version++
	}
	expect := func(name string, want ...store.Entry) {
		f.Helper()
		for _, index := range store.Indexes {
			assert.ElementsMatch(f, want, f.list(store.Listing{Index: index, Name: name}, store.Range{}), index)
		}
	}
	place("a", "1", "old")
	place("a", "1", "new")
	expect("a", store.Entry{Key: theKey, Sort: "1", Note: "new"})
	place("a", "2", "new")
	place("a", "2", "new")
	f.conflict(store.Record{Key: theKey})
	expect("a", store.Entry{Key: theKey, Sort: "2", Note: "new"})
	place("b", "2", "")
	expect("a")
	require.NoError(f, f.Delete(f.Context(), theKey))
	expect("b")
}

func staleListing(f fixture) {
	f.Store = Stale(f.Store, time.Second, f.clock.Now)
	due := store.Listing{Index: store.IndexDue, Name: "all"}
	f.put(store.Record{Key: theKey, Positions: []store.Position{{Listing: due, Sort: "1"}}})
	assert.Empty(f, f.list(due, store.Range{}))

	f.clock.Advance(time.Second)
	f.put(store.Record{Key: theKey, Version: 1})
	assert.Equal(f, []store.Entry{{Key: theKey, Sort: "1"}}, f.list(due, store.Range{}))
	assert.EqualValues(f, 2, f.conflict(store.Record{Key: theKey, Version: 1}).Version)

	f.clock.Advance(time.Second)
	assert.Empty(f, f.list(due, store.Range{}))
}
