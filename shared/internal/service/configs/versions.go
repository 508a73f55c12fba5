package configs

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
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

const maxVersionsPage = 50

// Version returns one version, with its secrets, or NOT_FOUND. Version 0 is the empty config.
func (s *Store) Version(ctx context.Context, n int64) (protocol.Config, error) {
	e, _, err := store.Load[entry](ctx, s.store, entryKey(n))
	if err != nil {
		return protocol.Config{}, fmt.Errorf("read config version %d: %w", n, err)
	}
	if e.Version != n {
		return protocol.Config{}, protocol.Errorf(protocol.CodeNotFound, "there is no config version %d", n)
	}
	b, err := s.readBody(ctx, e)
	return b.Config, err
}

// Versions lists the history, newest first, at most 50 at a time.
func (s *Store) Versions(ctx context.Context, cursor string, limit int) (protocol.ConfigVersionList, error) {
	list := protocol.ConfigVersionList{Versions: []protocol.ConfigVersion{}}
	if limit <= 0 || limit > maxVersionsPage {
		limit = maxVersionsPage
	}
	within := store.Range{Descending: true, Limit: limit}
	if cursor != "" {
		below, err := strconv.ParseInt(cursor, 10, 64)
		if err != nil || below < 1 {
			return list, protocol.Errorf(protocol.CodeInvalidParams, "cursor is not the next of an earlier page")
		}
		within.Below = entryKey(below).Sort
	}
	records, err := s.store.Scan(ctx, entryPartition, within)
	if err != nil {
		return list, fmt.Errorf("list config versions: %w", err)
	}
	for _, record := range records {
		e, err := store.Decode[entry](record)
		if err != nil {
			return list, err
		}
		diff, _, err := store.Load[string](ctx, s.store, e.diffKey())
		if err != nil {
			return list, fmt.Errorf("read the diff of config version %d: %w", e.Version, err)
		}
		diff = config.RedactDiffQueries(diff) // An earlier release stored those values.
		version := protocol.ConfigVersion{Version: e.Version, Author: e.Author, At: e.At, Note: e.Note, Diff: diff}
		list.Versions = append(list.Versions, version)
	}
	if len(records) == limit && list.Versions[limit-1].Version > 1 {
		list.Next = strconv.FormatInt(list.Versions[limit-1].Version, 10)
	}
	return list, nil
}

// Rollback returns the change that restores the content of version n. It refuses version 0, because a request that
// leaves the version out would otherwise empty the config.
func (s *Store) Rollback(ctx context.Context, n int64, author string) Change {
	old, err := s.Version(ctx, n)
	if n < 1 {
		err = protocol.Errorf(protocol.CodeInvalidParams, "version is required, and the first is 1")
	}
	var source *config.Source
	if err == nil {
		source, err = config.Validate(&old)
	}
	// The edit reports the error, so that a stale If-Match is refused first.
	restore := func(cfg *protocol.Config) error {
		*cfg = old
		return err
	}
	note := fmt.Sprint("rollback to version ", n)
	return Change{Author: author, Note: note, Edit: restore, Source: source, action: "config.rollback"}
}
