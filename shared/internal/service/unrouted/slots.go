package unrouted

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// The phrases are stored in a fixed ring of records, the slots, each of which keeps its newest. An instance writes to
// one slot after another, whatever the phrases are. So one write carries many phrases, a popular phrase makes no hot
// key, and the store never holds more than the ring. The report adds up a phrase's entries from all slots.
const (
	slotCount = 128
	// slotEntries keeps a slot of the longest texts within what DynamoDB stores inline. The ring holds five times the
	// report's length, because a phrase may have entries in many slots.
	slotEntries = 40
	// batchEntries is the most that one write adds, so that it never displaces all of the write before.
	batchEntries = slotEntries / 2
	partitions   = 8
	// slotTries bounds the slots that a write tries when it loses races.
	slotTries = 3
)

type slot struct {
	Entries []entry `json:"entries"`
}

func partition(n int) string { return fmt.Sprint("unrouted#", n) }

func (l *Log) nextSlot() store.Key {
	n := int(l.lastSlot.Add(1) % slotCount)
	return store.Key{Partition: partition(n % partitions), Sort: fmt.Sprintf("%03d", n)}
}

// writeBatch adds entries to the next slot. If another instance is writing there, it moves on instead of waiting.
func (l *Log) writeBatch(ctx context.Context, batch []entry, retention time.Duration) (err error) {
	for range slotTries {
		err = l.addToSlot(ctx, l.nextSlot(), batch, retention)
		if !store.IsConflict(err) {
			break
		}
	}
	return err
}

func (l *Log) addToSlot(ctx context.Context, key store.Key, batch []entry, retention time.Duration) error {
	stored, version, err := store.Load[slot](ctx, l.records, key)
	if err != nil {
		return err
	}
	merged := tally{}
	merged.add(seenAfter(slices.Concat(stored.Entries, batch), l.now().Add(-retention))...)
	kept := merged.newest(slotEntries)
	if len(kept) == 0 {
		return nil
	}
	// The store rounds an expiry down to the second.
	expires := kept[0].LastSeen.Add(retention + time.Second)
	return store.Save(ctx, l.records, store.Record{Key: key, Version: version, Expires: expires}, slot{kept})
}

// readSlots returns the entries of all slots.
func (l *Log) readSlots(ctx context.Context) ([]entry, error) {
	var records [partitions][]store.Record
	group, ctx := errgroup.WithContext(ctx)
	for n := range records {
		group.Go(func() (err error) {
			records[n], err = l.records.Scan(ctx, partition(n), store.Range{})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("read unrouted phrases: %w", err)
	}
	var entries []entry
	for _, record := range slices.Concat(records[:]...) {
		stored, err := store.Decode[slot](record)
		if err != nil {
			return nil, err
		}
		entries = append(entries, stored.Entries...)
	}
	return entries, nil
}
