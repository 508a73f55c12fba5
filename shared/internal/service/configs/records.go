package configs

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// A version is three records that never change. Its body and its diff are written first, under a random id. Then its
// entry is created, which only one writer can do, and that commits the version. A crash therefore leaves either a
// whole version, or records that nobody reads.
const entryPartition = "config"

// entry describes a version. It is small, because every instance reads the newest one twice a minute.
type entry struct {
	Version int64     `json:"version"`
	Author  string    `json:"author"`
	At      time.Time `json:"at"`
	Note    string    `json:"note,omitempty"`
	ID      string    `json:"id"`
	// File is the digest of the last file that ApplyFile applied, in this version or before.
	File string `json:"file,omitempty"`
}

type body struct {
	Config protocol.Config `json:"config"`
	// Since holds the Unix time at which each enabled rule was last changed.
	Since map[string]int64 `json:"since,omitempty"`
}

func entryKey(version int64) store.Key {
	return store.Key{Partition: entryPartition, Sort: fmt.Sprintf("%019d", version)}
}

func (e entry) bodyKey() store.Key { return store.Key{Partition: "config#" + e.ID, Sort: "body"} }
func (e entry) diffKey() store.Key { return store.Key{Partition: "config#" + e.ID, Sort: "diff"} }

// newestEntry returns the zero entry if there is no version yet.
func (s *Store) newestEntry(ctx context.Context) (entry, error) {
	records, err := s.store.Scan(ctx, entryPartition, store.Range{Descending: true, Limit: 1})
	if err != nil {
		return entry{}, fmt.Errorf("read the config's version: %w", err)
	}
	if len(records) == 0 {
		return entry{}, nil
	}
	return store.Decode[entry](records[0])
}

func (s *Store) readBody(ctx context.Context, e entry) (body, error) {
	if e.Version == 0 {
		return body{}, nil
	}
	record, err := s.store.Get(ctx, e.bodyKey())
	if err != nil {
		return body{}, fmt.Errorf("read config version %d: %w", e.Version, err)
	}
	b, err := store.Decode[body](record)
	b.Config.Version = e.Version
	return b, err
}

// commit gives e its id and writes the version. It returns a *store.Conflict if the number is taken.
func (s *Store) commit(ctx context.Context, e *entry, b body, diff string) error {
	e.ID = rand.Text()
	if err := store.Save(ctx, s.store, store.Record{Key: e.bodyKey()}, b); err != nil {
		return err
	}
	if err := store.Save(ctx, s.store, store.Record{Key: e.diffKey()}, diff); err != nil {
		return err
	}
	err := store.Save(ctx, s.store, store.Record{Key: entryKey(e.Version)}, e)
	if store.IsConflict(err) { // After any other error the entry may exist, so its body and diff must stay.
		for _, key := range []store.Key{e.bodyKey(), e.diffKey()} {
			if err := s.store.Delete(ctx, key); err != nil {
				s.log.WarnContext(ctx, "an unused config record stays in the store",
					"partition", key.Partition, "error", err)
			}
		}
	}
	return err
}
