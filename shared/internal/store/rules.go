package store

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// MaxKeyPart is the most bytes in a partition, a listing's name or a sort key. It leaves room for
// a prefix within DynamoDB's 1,024.
const MaxKeyPart = 1000

// Check refuses a key under which nothing can be stored.
func (key Key) Check() error {
	if key.Partition == "" {
		return errors.New("a key needs a partition")
	}
	return checkParts(key.Partition, key.Sort)
}

// Check refuses a record that breaks the port's rules. Every store calls it, so that all accept the same records.
func (record Record) Check() error {
	if err := record.Key.Check(); err != nil {
		return err
	}
	for i, position := range record.Positions {
		index := position.Listing.Index
		sameIndex := func(p Position) bool { return p.Listing.Index == index }
		switch {
		case !slices.Contains(Indexes, index):
			return fmt.Errorf("record %v: there is no index %q", record.Key, index)
		case position.Listing.Name == "" || position.Sort == "":
			return fmt.Errorf("record %v: its position in index %q needs a name and a sort key", record.Key, index)
		case slices.ContainsFunc(record.Positions[:i], sameIndex):
			return fmt.Errorf("record %v has two positions in index %q", record.Key, index)
		}
		if err := checkParts(position.Listing.Name, position.Sort); err != nil {
			return err
		}
	}
	return nil
}

func checkParts(parts ...string) error {
	for _, part := range parts {
		if len(part) > MaxKeyPart || !utf8.ValidString(part) {
			return fmt.Errorf("key %.40q is not text of up to %d bytes", part, MaxKeyPart)
		}
	}
	return nil
}

// Expiry is an expiry as stores keep it: Unix seconds, or zero for never.
type Expiry int64

// ExpiryAt converts a record's Expires.
func ExpiryAt(t time.Time) Expiry {
	if t.IsZero() {
		return 0
	}
	return Expiry(max(t.Unix(), 1))
}

// Passed reports whether the expiry has been reached.
func (e Expiry) Passed(now time.Time) bool { return e != 0 && int64(e) <= now.Unix() }

// Time is the inverse of ExpiryAt.
func (e Expiry) Time() time.Time {
	if e == 0 {
		return time.Time{}
	}
	return time.Unix(int64(e), 0).UTC()
}

// Contains reports whether a sort key lies strictly between the bounds.
func (r Range) Contains(sort string) bool {
	return (r.Above == "" || sort > r.Above) && (r.Below == "" || sort < r.Below)
}

// Full reports whether n results reach the limit.
func (r Range) Full(n int) bool { return r.Limit > 0 && n >= r.Limit }

// Page sorts items in the direction of a range, and cuts them at its limit.
func Page[T any](items []T, within Range, sortKey func(T) string) []T {
	slices.SortFunc(items, func(a, b T) int { return strings.Compare(sortKey(a), sortKey(b)) })
	if within.Descending {
		slices.Reverse(items)
	}
	if within.Full(len(items)) {
		return items[:within.Limit]
	}
	return items
}
