package configs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/store/memstore"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

var errAway = errors.New("away")

// fixture is a store with a clock, whose calls a test can count and break.
type fixture struct {
	store.Store
	now         time.Time
	scans, gets atomic.Int64
	onScan      func() error
	onPut       func(write func() error) error
}

func setup() *fixture {
	f := &fixture{now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)}
	f.Store = memstore.New(func() time.Time { return f.now })
	return f
}

func (f *fixture) instance() *Store {
	return New(f, func() time.Time { return f.now }, slog.New(slog.DiscardHandler))
}

func (f *fixture) Scan(ctx context.Context, partition string, within store.Range) ([]store.Record, error) {
	f.scans.Add(1)
	if f.onScan != nil {
		if err := f.onScan(); err != nil {
			return nil, err
		}
	}
	return f.Store.Scan(ctx, partition, within)
}

func (f *fixture) Get(ctx context.Context, key store.Key) (store.Record, error) {
	f.gets.Add(1)
	return f.Store.Get(ctx, key)
}

func (f *fixture) Put(ctx context.Context, record store.Record) error {
	if f.onPut != nil {
		return f.onPut(func() error { return f.Store.Put(ctx, record) })
	}
	return f.Store.Put(ctx, record)
}

func addRule(name string) Change {
	return Change{Author: "ops", Edit: func(cfg *protocol.Config) error {
		cfg.Rules = append(cfg.Rules, protocol.Rule{Name: name, Target: protocol.Target{Agent: "orders"}})
		return nil
	}}
}

func apply(t testing.TB, s *Store, change Change) protocol.Applied {
	t.Helper()
	applied, _, err := s.Apply(t.Context(), change)
	require.NoError(t, err)
	return applied
}

func current(t testing.TB, s *Store) *config.Snapshot {
	t.Helper()
	snapshot, err := s.Current(t.Context())
	require.NoError(t, err)
	return snapshot
}

func TestCache(t *testing.T) {
	f := setup()
	writer, reader := f.instance(), f.instance()
	require.Equal(t, 10, current(t, reader).Settings.MaxDepth)
	apply(t, writer, addRule("a"))
	require.EqualValues(t, 1, current(t, writer).Version)
	require.Zero(t, current(t, reader).Version)

	f.now = f.now.Add(cacheFor)
	seen := current(t, reader)
	require.EqualValues(t, 1, seen.Version)

	f.now = f.now.Add(cacheFor)
	f.scans.Store(0)
	f.gets.Store(0)
	require.Same(t, seen, current(t, reader))
	require.Same(t, seen, current(t, reader))
	require.Equal(t, []int64{1, 0}, []int64{f.scans.Load(), f.gets.Load()})

	f.now = f.now.Add(cacheFor)
	f.onScan = func() error {
		f.onScan = func() error { return errAway }
		require.Same(t, seen, current(t, reader), "others go on while one caller refreshes")
		return errAway
	}
	require.Same(t, seen, current(t, reader))
	require.Same(t, seen, current(t, reader))
	require.EqualValues(t, 2, f.scans.Load())
	_, err := reader.Fresh(t.Context())
	require.ErrorIs(t, err, errAway)
	_, err = f.instance().Current(t.Context())
	require.ErrorIs(t, err, errAway)
}

func TestConcurrentWriters(t *testing.T) {
	for wins, ifVersion := range map[int]*int64{1: new(int64(0)), 8: nil} {
		f := setup()
		var group, arrived sync.WaitGroup
		var conflicts atomic.Int64
		arrived.Add(8)
		for i := range 8 {
			add, arrive := addRule(fmt.Sprint("w", i)), sync.OnceFunc(arrived.Done)
			group.Go(func() {
				edit := func(cfg *protocol.Config) error {
					arrive()
					arrived.Wait()
					return add.Edit(cfg)
				}
				_, _, err := f.instance().Apply(t.Context(), Change{IfVersion: ifVersion, Edit: edit})
				if protocol.CodeOf(err) == protocol.CodeConflict {
					conflicts.Add(1)
				}
			})
		}
		group.Wait()
		require.EqualValues(t, 8-wins, conflicts.Load())
		require.Len(t, current(t, f.instance()).Config.Rules, wins)
	}
}

func TestACrashAtAnyWriteLeavesAWholeVersionOrNone(t *testing.T) {
	for crashAfter := 1; crashAfter <= 3; crashAfter++ {
		f, writes := setup(), 0
		f.onPut = func(write func() error) error {
			require.NoError(t, write())
			if writes++; writes == crashAfter {
				return errAway
			}
			return nil
		}
		_, _, err := f.instance().Apply(t.Context(), addRule("a"))
		require.ErrorIs(t, err, errAway)
		s := f.instance()
		version := apply(t, s, addRule("b")).Version
		require.EqualValues(t, 1+crashAfter/3, version)
		require.Len(t, current(t, s).Config.Rules, int(version))
	}
}

func TestHistoryAndRollback(t *testing.T) {
	s := setup().instance()
	apply(t, s, addRule("a"))
	dry := addRule("b")
	dry.DryRun = true
	applied := apply(t, s, dry)
	require.EqualValues(t, 1, applied.Version)
	require.Contains(t, applied.Diff, "\n+  - name: b\n")
	require.Equal(t, []string{`rule "b" can never win: it is shadowed by a`}, applied.Warnings)
	_, _, err := s.Apply(t.Context(), addRule("a"))
	require.Equal(t, protocol.CodeInvalidConfig, protocol.CodeOf(err))
	require.Len(t, current(t, s).Config.Rules, 1)

	apply(t, s, addRule("b"))
	_, snapshot, err := s.Apply(t.Context(), s.Rollback(t.Context(), 1, "ops"))
	require.NoError(t, err)
	require.EqualValues(t, 3, snapshot.Version)
	require.Len(t, snapshot.Config.Rules, 1)
	_, _, err = s.Apply(t.Context(), s.Rollback(t.Context(), 9, "ops"))
	require.Equal(t, protocol.CodeNotFound, protocol.CodeOf(err))

	page, err := s.Versions(t.Context(), "", 2)
	require.NoError(t, err)
	require.Equal(t, "rollback to version 1", page.Versions[0].Note)
	require.Equal(t, applied.Diff, page.Versions[1].Diff)
	page, err = s.Versions(t.Context(), page.Next, 1)
	require.NoError(t, err)
	require.EqualValues(t, 1, page.Versions[0].Version)
	require.Empty(t, page.Next)
}

func TestRedactedHeadersKeepTheirValueAtTheSameEndpoint(t *testing.T) {
	s := setup().instance()
	applied, _, err := s.ApplyFile(t.Context(), []byte(`
router: {embeddings: {endpoint: "https://e.example", headers: {Key: hunter2}}}
agents: [{id: a, endpoint: "https://a.example", headers: {Key: hunter2}}]`), "ops")
	require.NoError(t, err)
	require.NotContains(t, applied.Diff, "hunter2")
	listed := config.Redact(current(t, s).Config)
	apply(t, s, Change{Edit: replaceWith(listed)})
	require.Equal(t, "hunter2", current(t, s).Agents["a"].Headers["Key"])
	require.Equal(t, "hunter2", current(t, s).Config.Router.Embeddings.Headers["Key"])

	listed.Agents[0].Endpoint = "https://b.example"
	_, _, err = s.Apply(t.Context(), Change{Edit: replaceWith(listed)})
	require.ErrorContains(t, err, "give the real value")
}

func TestAFileIsAppliedOnlyWhenItChanged(t *testing.T) {
	f := setup()
	restart := func(src string) (int64, bool) {
		applied, changed, err := f.instance().ApplyFile(t.Context(), []byte(src), "file")
		require.NoError(t, err)
		return applied.Version, changed
	}
	restart("router: {max_depth: 4}")
	apply(t, f.instance(), addRule("a"))
	version, changed := restart("router: {max_depth: 4} # the same")
	require.Equal(t, []any{int64(2), false}, []any{version, changed})
	version, changed = restart("router: {max_depth: 5}")
	require.Equal(t, []any{int64(3), true}, []any{version, changed})
}

func replaceWith(cfg protocol.Config) func(*protocol.Config) error {
	return func(current *protocol.Config) error {
		*current = cfg
		return nil
	}
}

func manyRules(n int, target string) Change {
	var cfg protocol.Config
	for i := range n {
		cfg.Rules = append(cfg.Rules, protocol.Rule{
			Name:   fmt.Sprint("shop_", i),
			Match:  protocol.Match{"payload.keywords": fmt.Appendf(nil, `"shop%dx"`, i)},
			Target: protocol.Target{Agent: target},
		})
	}
	return Change{Edit: replaceWith(cfg)}
}

func TestDiffIsShortForASmallChangeAndBoundedForALargeOne(t *testing.T) {
	s := setup().instance()
	diff := apply(t, s, manyRules(1000, "a")).Diff
	require.Less(t, len(diff), maxDiffBytes+100)
	require.Contains(t, diff, "more lines")
	diff = apply(t, s, Change{Edit: func(cfg *protocol.Config) error {
		cfg.Rules[10].Priority, cfg.Rules[990].Priority = 1, 1
		return nil
	}}).Diff
	require.Equal(t, 2, strings.Count(diff, "\n+ "))
	require.NotContains(t, diff, "\n- ")
}

func BenchmarkTenThousandRules(b *testing.B) {
	f := setup()
	s := f.instance()
	apply(b, s, manyRules(protocol.MaxRules, "a"))
	b.Run("Apply", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			apply(b, s, manyRules(protocol.MaxRules, fmt.Sprint("agent", i)))
		}
	})
	b.Run("ColdStart", func(b *testing.B) {
		for b.Loop() {
			current(b, f.instance())
		}
	})
}
