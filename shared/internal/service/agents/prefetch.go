package agents

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// smallFleet bounds the records that PrefetchFleet reads of heartbeats, and of identities, which keys have too.
const smallFleet = 50

// FirstReads are the records that Prefetch gets.
func FirstReads(id string) []store.Key { return []store.Key{heartbeatKey(id), auth.IdentityKey(id)} }

// Prefetch puts one agent into the cache.
func (d *Directory) Prefetch(ctx context.Context, id string) error {
	_, err := d.fetch(ctx, id)
	return err
}

// PrefetchFleet puts all agents into the cache in one round trip, if they are few. It is for a request whose agent is
// not known yet. That may need only one of them, and its key is not checked yet, so more records are left unread.
func (d *Directory) PrefetchFleet(ctx context.Context) error {
	select {
	case d.listing <- struct{}{}:
		defer func() { <-d.listing }()
	default:
		return nil // Someone else is reading them.
	}
	began := d.reading()
	var beats, identities []store.Record
	var reads errgroup.Group
	reads.Go(func() (err error) {
		beats, err = d.store.Scan(ctx, heartbeats, store.Range{Limit: smallFleet})
		return err
	})
	reads.Go(func() (err error) {
		identities, err = d.store.Scan(ctx, auth.Identities, store.Range{Limit: smallFleet})
		return err
	})
	if err := reads.Wait(); err != nil {
		return fmt.Errorf("list agents: %w", err)
	}
	if len(beats) == smallFleet || len(identities) == smallFleet {
		return nil
	}
	return d.keepListing(ctx, began, beats, identities)
}
