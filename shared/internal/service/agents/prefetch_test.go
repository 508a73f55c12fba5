package agents_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// watchedStore counts the records that are read. Its scans of identities give earlier ones, if those are set.
type watchedStore struct {
	store.Store
	earlier []store.Record
	read    atomic.Int64
}

func (s *watchedStore) Get(ctx context.Context, key store.Key) (store.Record, error) {
	s.read.Add(1)
	return s.Store.Get(ctx, key)
}

func (s *watchedStore) Scan(ctx context.Context, partition string, within store.Range) ([]store.Record, error) {
	if partition == auth.Identities && s.earlier != nil {
		return s.earlier, nil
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
	for _, c := range []struct{ agents, ahead, after int64 }{{49, 98, 0}, {120, 100, 240}} {
		servicetest.Run(t, heartbeats, func(t *testing.T, r *servicetest.Router) {
			for i := range c.agents {
				register(t, r, protocol.Registration{ID: fmt.Sprint("worker", i), Endpoint: worker.Endpoint})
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
		earlier, err := r.Options.Store.Scan(t.Context(), auth.Identities, store.Range{})
		require.NoError(t, err)
		moved := worker
		moved.Endpoint = "http://moved.test"
		register(t, r, moved)

		found, _, _ := prefetchAndFind(t, r, &watchedStore{Store: r.Options.Store, earlier: earlier})
		require.Len(t, found, 1)
		assert.Equal(t, moved.Endpoint, found[0].Endpoint)
	})
}
