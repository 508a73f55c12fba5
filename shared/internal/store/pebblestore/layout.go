package pebblestore

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/fnv"
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// format names the layout of keys and values below. text(x) stands for x preceded by its length.
//
//	r text(partition) sort                      -> row
//	c text(partition) sort                      -> row whose data is the counters, as JSON
//	i text(index) text(name) sort 0 0 hash(key) -> text(partition) text(sort) text(note)
//	e expiry key-of-the-row                     -> nothing
const format = "agent-reach store 1"

const (
	spaceRecords  = 'r'
	spaceCounters = 'c'
	spaceIndexes  = 'i'
	spaceExpiries = 'e'

	expiryPrefixLen = 1 + 8
	entrySuffixLen  = 2 + 8
)

var errDamaged = errors.New("a value in the data folder is damaged")

// row is the stored form of a record or a set of counters. The zero row stands for an absent one.
type row struct {
	version   int64
	expiry    store.Expiry
	note      string
	positions []store.Position
	data      []byte
	// buffered says that the write buffer still needs the data, so a caller must get a copy.
	buffered bool
}

// appendHeader appends what comes before the data in a stored row.
func (r row) appendHeader(b []byte) []byte {
	b = binary.AppendUvarint(b, uint64(r.version))
	b = binary.AppendUvarint(b, uint64(r.expiry))
	b = appendTexts(b, r.note)
	b = binary.AppendUvarint(b, uint64(len(r.positions)))
	for _, p := range r.positions {
		b = appendTexts(b, string(p.Listing.Index), p.Listing.Name, p.Sort)
	}
	return b
}

// decodeRow copies what it returns, because Pebble reuses the memory of a value.
func decodeRow(value []byte) (row, error) {
	in := reader{rest: value}
	r := row{version: int64(in.number()), expiry: store.Expiry(in.number()), note: in.text()}
	for n := in.number(); n > 0 && in.err == nil; n-- {
		listing := store.Listing{Index: store.Index(in.text()), Name: in.text()}
		r.positions = append(r.positions, store.Position{Listing: listing, Sort: in.text()})
	}
	r.data = append(r.data, in.rest...)
	return r, in.err
}

func (r row) record(key store.Key) store.Record {
	if r.buffered {
		r.data = bytes.Clone(r.data)
	}
	return store.Record{Key: key, Version: r.version, Data: r.data, Expires: r.expiry.Time()}
}

func partitionPrefix(space byte, partition string) []byte {
	return appendTexts([]byte{space}, partition)
}

func rowKey(space byte, key store.Key) []byte {
	b := make([]byte, 0, 1+binary.MaxVarintLen16+len(key.Partition)+len(key.Sort))
	return append(appendTexts(append(b, space), key.Partition), key.Sort...)
}

func listingPrefix(listing store.Listing) []byte { return appendListingPrefix(nil, listing) }

func appendListingPrefix(b []byte, listing store.Listing) []byte {
	return appendTexts(append(b, spaceIndexes), string(listing.Index), listing.Name)
}

// appendEntryKey appends the key of an index entry. It ends in a hash of the row's key, so that two records never write
// the same entry, even at the same position. Pebble's single deletes depend on that.
func appendEntryKey(b []byte, position store.Position, key []byte) []byte {
	hash := fnv.New64a()
	hash.Write(key)
	entry := append(appendListingPrefix(b, position.Listing), position.Sort...)
	return hash.Sum(append(entry, 0, 0))
}

func entryValue(key store.Key, note string) []byte {
	b := make([]byte, 0, 3*binary.MaxVarintLen16+len(key.Partition)+len(key.Sort)+len(note))
	return appendTexts(b, key.Partition, key.Sort, note)
}

func decodeEntry(sort string, value []byte) (store.Entry, error) {
	in := reader{rest: value}
	entry := store.Entry{Key: store.Key{Partition: in.text(), Sort: in.text()}, Sort: sort, Note: in.text()}
	return entry, in.err
}

func expiryKey(expiry store.Expiry, key []byte) []byte {
	b := make([]byte, 0, expiryPrefixLen+len(key))
	return append(binary.BigEndian.AppendUint64(append(b, spaceExpiries), uint64(expiry)), key...)
}

// bounds returns the iterator bounds for a range under prefix. They include Above itself, so the caller must skip it.
func bounds(prefix []byte, within store.Range) (lower, upper []byte) {
	below := cmp.Or(within.Below, "\xff") // "\xff" sorts after all UTF-8 text.
	return slices.Concat(prefix, []byte(within.Above)), slices.Concat(prefix, []byte(below))
}

func appendTexts(b []byte, texts ...string) []byte {
	for _, text := range texts {
		b = append(binary.AppendUvarint(b, uint64(len(text))), text...)
	}
	return b
}

type reader struct {
	rest []byte
	err  error
}

func (r *reader) number() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.err = errDamaged
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *reader) text() string {
	n := r.number()
	if n > uint64(len(r.rest)) {
		r.err = errDamaged
		return ""
	}
	text := string(r.rest[:n])
	r.rest = r.rest[n:]
	return text
}
