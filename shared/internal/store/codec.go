package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
)

// FormatVersion is the first byte of every record's data. A release that changes what a stored
// field means raises it, and keeps reading the older formats.
const FormatVersion = 1

// Encode turns a value into a record's data: the format version, then JSON.
func Encode(value any) ([]byte, error) { return EncodeWithRoom(value, 0) }

// EncodeWithRoom is Encode for a caller that will append about so many bytes.
func EncodeWithRoom(value any, room int) ([]byte, error) {
	data, err := jsontext.Append([]byte{FormatVersion}, value, room)
	if err != nil {
		return nil, fmt.Errorf("encode record: %w", err)
	}
	return data, nil
}

// Decode reads what Encode wrote. It refuses a newer format, because writing the value back would damage it.
func Decode[T any](record Record) (T, error) {
	var value T
	if len(record.Data) == 0 || record.Data[0] != FormatVersion {
		return value, fmt.Errorf("record %v is not in format %d: a newer release may have written it",
			record.Key, FormatVersion)
	}
	if err := json.Unmarshal(record.Data[1:], &value); err != nil {
		return value, fmt.Errorf("decode record %v: %w", record.Key, err)
	}
	return value, nil
}

// Load reads and decodes a record. For an absent record it returns the zero value and version zero.
func Load[T any](ctx context.Context, s Store, key Key) (value T, version int64, err error) {
	record, err := s.Get(ctx, key)
	if errors.Is(err, ErrNotFound) {
		return value, 0, nil
	}
	if err != nil {
		return value, 0, err
	}
	value, err = Decode[T](record)
	return value, record.Version, err
}

// Save encodes value as record's data and puts it.
func Save(ctx context.Context, s Store, record Record, value any) (err error) {
	record.Data, err = Encode(value)
	if err != nil {
		return err
	}
	return s.Put(ctx, record)
}

// ErrUnchanged skips the write when the change function of Update returns it.
var ErrUnchanged = errors.New("nothing to change")

// Update reads a record, applies change and writes it back, and starts again after a conflict and a pause. An absent
// record starts as the zero value. It is written without an expiry. Update returns the stored value and its version.
func Update[T any](ctx context.Context, s Store, key Key, change func(*T) error) (T, int64, error) {
	for conflicts := 1; ; conflicts++ {
		value, version, err := Load[T](ctx, s, key)
		if err != nil {
			return value, 0, err
		}
		err = change(&value)
		if errors.Is(err, ErrUnchanged) {
			return value, version, nil
		}
		if err != nil {
			return value, 0, err
		}
		err = Save(ctx, s, Record{Key: key, Version: version}, value)
		if !IsConflict(err) {
			return value, version + 1, err
		}
		if err := PauseAfter(ctx, conflicts); err != nil {
			return value, 0, err
		}
	}
}

// PauseAfter waits before the next try of a write that has lost the given number of races. The wait is random, and
// its range doubles, so that many writers of one record spread out instead of colliding again.
func PauseAfter(ctx context.Context, conflicts int) error {
	const firstRange, widestRange = 8 * time.Millisecond, time.Second
	select {
	case <-time.After(rand.N(min(firstRange<<min(conflicts-1, 10), widestRange))):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// IsConflict reports whether err is a *Conflict.
func IsConflict(err error) bool {
	var conflict *Conflict
	return errors.As(err, &conflict)
}
