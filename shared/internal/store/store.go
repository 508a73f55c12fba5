// Package store is the port to durable state: versioned records that are written conditionally, ordered listings, and
// counters. It knows nothing about what the records mean.
package store

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"
)

// Store keeps records. An error other than ErrNotFound or *Conflict usually means that the store is unavailable.
// After such an error, a write may or may not have happened.
type Store interface {
	// Get reads the newest version of a record, or returns ErrNotFound.
	Get(ctx context.Context, key Key) (Record, error)
	// Put stores record as version record.Version+1 if the stored version is record.Version, where zero means absent.
	// Otherwise it returns *Conflict. A store that retries a request does not conflict with its own first attempt.
	Put(ctx context.Context, record Record) error
	// Delete removes a record. Removing one that is absent succeeds.
	Delete(ctx context.Context, key Key) error
	// Scan reads a partition's records in the order of Key.Sort. It is never stale.
	Scan(ctx context.Context, partition string, within Range) ([]Record, error)
	// List reads a listing in the order of Position.Sort. It may be stale, so read a record before acting on it.
	List(ctx context.Context, listing Listing, within Range) ([]Entry, error)
	// Add adds to a set of counters and returns their new values. If the store retries a request, it may count twice.
	// Counters and records never collide, even under the same key.
	Add(ctx context.Context, key Key, deltas Counts, expires time.Time) (Counts, error)
	// Counters reads all sets of counters in a partition, by Key.Sort.
	Counters(ctx context.Context, partition string) (map[string]Counts, error)
}

// Counts holds the values of counters, by name.
type Counts = map[string]int64

// Key names a record. Both parts are printable text; Sort may be empty.
type Key struct {
	Partition string
	Sort      string
}

// Record is a versioned value. Do not change its Data or Positions after passing it to Put.
type Record struct {
	Key     Key
	Version int64
	// Data may be many megabytes.
	Data []byte
	// Positions place the record in listings, at most one for each Index. Reads leave them out.
	Positions []Position
	// Note is a short text that listings show, so that they can be filtered without reading
	// records. Changing it costs a write in each index. Reads leave it out.
	Note string
	// Expires, if set, is when the record starts to count as absent, to the second.
	Expires time.Time
	// Lazy lets Put return before the write is on disk. The write is on disk once a later write of the same record,
	// not lazy, has returned. After a listing has shown it, such a write of any record has that effect.
	Lazy bool
	// Ahead lets Put return before the write is on disk, and leaves the sync to the write that it goes ahead of. No
	// write of any record that begins after Put has returned, or after a read has shown this one, is on disk before it.
	Ahead bool
	// RandomKey promises that the key has just been drawn at random, and so has never been written. A store may then
	// skip looking for a record in the way.
	RandomKey bool
}

// Index is one of the store's secondary orders.
type Index string

// The indexes.
const (
	IndexDue          Index = "due"
	IndexRecent       Index = "recent"
	IndexStatus       Index = "status"
	IndexWaiting      Index = "waiting"
	IndexTrace        Index = "trace"
	IndexConversation Index = "conversation"
)

// Indexes lists every Index.
var Indexes = []Index{IndexDue, IndexRecent, IndexStatus, IndexWaiting, IndexTrace, IndexConversation}

// Wide reports whether all traffic goes to a few listings of the index. A store that limits the throughput of one key
// must spread such a listing over several keys.
func (i Index) Wide() bool { return i == IndexDue || i == IndexRecent || i == IndexStatus }

// Listing is an ordered group of records in an index. Name is never empty.
type Listing struct {
	Index Index
	Name  string
}

// Position is a record's place in a listing. Sort is unique there, and never empty.
type Position struct {
	Listing Listing
	Sort    string
}

// TimeSort formats a time as a sort key, to the microsecond. The key is short because every index stores a copy.
func TimeSort(t time.Time) string {
	const width = 11
	digits := strconv.FormatInt(max(t.UnixMicro(), 0), 36)
	return strings.Repeat("0", max(width-len(digits), 0)) + digits
}

// Entry is one record's item in a listing.
type Entry struct {
	Key  Key
	Sort string
	Note string
}

// Range selects the sort keys strictly between Above and Below, in byte order. An empty bound is open, and a Limit of
// zero is no limit. A result with fewer items than Limit is the last page.
type Range struct {
	Above, Below string
	Descending   bool
	Limit        int
}

// ErrNotFound says that a record is absent or has expired.
var ErrNotFound = errors.New("record not found")

// Conflict says that a record's version was not the expected one.
type Conflict struct {
	// Current is the stored record. Its Version is zero if there is none.
	Current Record
}

func (*Conflict) Error() string { return "the record was changed by someone else" }
