package agents_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// watchedStore counts the records that are read. Its first read of identities gives the earlier one, if that is set.
type watchedStore struct {
	store.Store
	earlier *store.Record
	read    atomic.Int64
}

func (s *watchedStore) Get(ctx context.Context, key store.Key) (store.Record, error) {
	if key.Partition == auth.Identities && s.earlier != nil {
		return s.takeEarlier(), nil
	}
	s.read.Add(1)
	return s.Store.Get(ctx, key)
}

func (s *watchedStore) takeEarlier() store.Record {
	record := *s.earlier
	s.earlier = nil
	return record
}

func (s *watchedStore) Scan(ctx context.Context, partition string, within store.Range) ([]store.Record, error) {
	if partition == auth.Identities && s.earlier != nil {
		return []store.Record{s.takeEarlier()}, nil
	}
	records, err := s.Store.Scan(ctx, partition, within)
	s.read.Add(int64(len(records)))
	return records, err
}

// prefetchAndFind gives the agents of a new instance, and how many records it read ahead and after that.
func prefetchAndFind(t *testing.T, r *servicetest.Router, s *watchedStore) (_ []agents.Agent, ahead, after int64) {
	t.Helper()
	directory := agents.NewDirectory(s, r.Configs, time.Now)
	require.NoError(t, directory.PrefetchFleet(t.Context()))
	ahead = s.read.Swap(0)
	cfg, err := r.Configs.Current(t.Context())
	require.NoError(t, err)
	found, err := directory.Find(t.Context(), cfg, protocol.Target{}, agents.Cached)
	require.NoError(t, err)
	return found, ahead, s.read.Load()
}

func TestOnlyASmallFleetIsReadAhead(t *testing.T) {
	for _, c := range []struct{ agents, keys, ahead, after int64 }{
		{agents: 49, ahead: 98},
		{agents: 120, ahead: 100, after: 240},
		{agents: 10, keys: 200, ahead: 60, after: 220}, // The keys come first among the identities.
	} {
		servicetest.Run(t, heartbeats, func(t *testing.T, r *servicetest.Router) {
			for i := range c.agents {
				register(t, r, protocol.Registration{ID: fmt.Sprint("worker", i), Endpoint: worker.Endpoint})
			}
			for i := range c.keys {
				key := protocol.Key{Name: fmt.Sprint("client", i), Role: protocol.RoleClient}
				_, err := r.Auth.CreateKey(t.Context(), &config.Snapshot{}, key)
				require.NoError(t, err)
			}
			found, ahead, after := prefetchAndFind(t, r, &watchedStore{Store: r.Options.Store})
			assert.Len(t, found, int(c.agents))
			assert.Equal(t, c.ahead, ahead)
			assert.Equal(t, c.after, after)
		})
	}
}

func TestAnIdentityThatWasReadTooEarlyIsReadAgain(t *testing.T) {
	servicetest.Run(t, heartbeats, func(t *testing.T, r *servicetest.Router) {
		register(t, r, worker)
		earlier, err := r.Options.Store.Get(t.Context(), auth.IdentityKey(worker.ID))
		require.NoError(t, err)
		moved := worker
		moved.Endpoint = "http://moved.test"
		register(t, r, moved)

		found, _, _ := prefetchAndFind(t, r, &watchedStore{Store: r.Options.Store, earlier: &earlier})
		require.Len(t, found, 1)
		assert.Equal(t, moved.Endpoint, found[0].Endpoint, "with the whole fleet")

		directory := agents.NewDirectory(&watchedStore{Store: r.Options.Store, earlier: &earlier}, r.Configs, time.Now)
		require.NoError(t, directory.Prefetch(t.Context(), worker.ID))
		alone, err := directory.Get(t.Context(), worker.ID, agents.Cached)
		require.NoError(t, err)
		assert.Equal(t, moved.Endpoint, alone.Endpoint, "alone")
	})
}
