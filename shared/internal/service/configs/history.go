package configs

import (
	"context"
	"fmt"
	"strconv"

	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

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
	// The edit reports the error, so that a stale If-Match is refused first.
	restore := func(cfg *protocol.Config) error {
		*cfg = old
		return err
	}
	return Change{Author: author, Note: fmt.Sprint("rollback to version ", n), Edit: restore}
}
