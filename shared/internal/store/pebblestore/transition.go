package pebblestore

import (
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/store/pebbledir"
)

// transition is the change of one row, with the index and expiry entries that follow from it.
//
// Those entries are removed with single deletes, which vanish together with the write they undo.
// An ordinary tombstone would linger, and a listing that every request passes through would slow
// down with age. The price is a rule: an entry is never set twice without a delete in between.
type transition struct {
	key           store.Key
	at            []byte
	before, after row
}

func (s *Store) commit(t transition, lazy bool) error {
	batch := s.db.NewBatch()
	defer batch.Close()
	if err := errors.Join(t.writeRow(batch), t.writeEntries(batch), t.writeExpiry(batch)); err != nil {
		return err
	}
	return batch.Commit(pebbledir.Durability(lazy))
}

func (t transition) writeRow(batch *pebble.Batch) error {
	if t.after.version == 0 {
		return batch.DeleteSized(t.at, uint32(len(t.before.encode())), nil)
	}
	return batch.Set(t.at, t.after.encode(), nil)
}

func (t transition) writeEntries(batch *pebble.Batch) (err error) {
	sameNote := t.before.note == t.after.note
	for _, position := range t.before.positions {
		if !sameNote || !slices.Contains(t.after.positions, position) {
			err = errors.Join(err, batch.SingleDelete(entryKey(position, t.at), nil))
		}
	}
	for _, position := range t.after.positions {
		if !sameNote || !slices.Contains(t.before.positions, position) {
			err = errors.Join(err, batch.Set(entryKey(position, t.at), entryValue(t.key, t.after.note), nil))
		}
	}
	return err
}

func (t transition) writeExpiry(batch *pebble.Batch) (err error) {
	if t.before.expiry == t.after.expiry {
		return nil
	}
	if t.before.expiry != 0 {
		err = batch.SingleDelete(expiryKey(t.before.expiry, t.at), nil)
	}
	if t.after.expiry != 0 {
		err = errors.Join(err, batch.Set(expiryKey(t.after.expiry, t.at), nil, nil))
	}
	return err
}
