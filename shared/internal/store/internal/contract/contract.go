// Package contract holds the rules that all stores share, so that they accept and refuse the same things.
package contract

import (
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// MaxKeyPart is the most bytes in a partition, a listing's name or a sort key. It leaves room for
// a prefix within DynamoDB's 1,024.
const MaxKeyPart = 1000

// CheckKey refuses a key under which nothing can be stored.
func CheckKey(key store.Key) error {
	if key.Partition == "" {
		return errors.New("a key needs a partition")
	}
	return checkParts(key.Partition, key.Sort)
}

// CheckRecord refuses a record that breaks the port's rules.
func CheckRecord(record store.Record) error {
	if err := CheckKey(record.Key); err != nil {
		return err
	}
	for i, position := range record.Positions {
		index := position.Listing.Index
		sameIndex := func(p store.Position) bool { return p.Listing.Index == index }
		switch {
		case !slices.Contains(store.Indexes, index):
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

// Contains reports whether a sort key lies strictly between the bounds of a range.
func Contains(within store.Range, sort string) bool {
	return (within.Above == "" || sort > within.Above) && (within.Below == "" || sort < within.Below)
}

// Empty reports whether the bounds of a range leave nothing between them.
func Empty(within store.Range) bool { return within.Below != "" && within.Above >= within.Below }

// Full reports whether n results reach the limit of a range.
func Full(within store.Range, n int) bool { return within.Limit > 0 && n >= within.Limit }
