package governance

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/store/memstore"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// fixture is a store that counts its calls, with a clock and the parts under test.
type fixture struct {
	store.Store
	t           testing.TB
	now         time.Time
	unavailable bool
	adds, reads atomic.Int64
	configs     *configs.Store
	counter     *Counter
}

func (f *fixture) Add(
	ctx context.Context, key store.Key, deltas store.Counts, expires time.Time,
) (store.Counts, error) {
	f.adds.Add(1)
	if f.unavailable {
		return nil, errors.New("away")
	}
	return f.Store.Add(ctx, key, deltas, expires)
}

func (f *fixture) Get(ctx context.Context, key store.Key) (store.Record, error) {
	f.reads.Add(1)
	return f.Store.Get(ctx, key)
}

func (f *fixture) Counters(ctx context.Context, partition string) (map[string]map[string]int64, error) {
	f.reads.Add(1)
	return f.Store.Counters(ctx, partition)
}

const rules = `
rules:
  - {name: busy, match: {sender: a}, target: x, priority: 9}
  - {name: kept, match: {sender: b}, target: x, pinned: true}
  - {name: rare, match: {sender: c}, target: x}
  - {name: unused, match: {sender: a, intent: i}, target: x}
`

func setup(t testing.TB, autoDisable bool) *fixture {
	f := &fixture{t: t, now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)}
	now, log := func() time.Time { return f.now }, slog.New(slog.DiscardHandler)
	f.Store = memstore.New(now)
	f.configs, f.counter = configs.New(f, now, log), NewCounter(f, now, log)
	file := fmt.Appendf(nil, "router: {auto_disable: %t}%s", autoDisable, rules)
	_, _, err := f.configs.ApplyFile(t.Context(), file, "test")
	require.NoError(t, err)
	return f
}

func (f *fixture) send(n int, rules ...string) {
	for range n {
		f.counter.Record(f.t.Context(), rules, 20*time.Millisecond)
	}
}

// pass advances the clock by whole days. On each, the rule "rare" gets exactly 0.1% of the requests.
func (f *fixture) pass(days int) {
	for range days {
		f.send(999, "busy")
		f.send(1, "rare")
		require.NoError(f.t, f.counter.Flush(f.t.Context()))
		f.now = f.now.AddDate(0, 0, 1)
	}
}

func (f *fixture) report() protocol.RuleReport {
	report, err := Report(f.t.Context(), f, f.configs, f.now, "", 0)
	require.NoError(f.t, err)
	return report
}

func (f *fixture) sweep() []string {
	disabled, err := AutoDisable(f.t.Context(), f, f.configs, f.now)
	require.NoError(f.t, err)
	return disabled
}

func TestFirstHitIsWrittenAtOnceAndTheRestInBatches(t *testing.T) {
	f := setup(t, false)
	f.send(50, "busy")
	f.send(49)
	require.EqualValues(t, 1, f.adds.Load())
	require.EqualValues(t, 1, f.report().Rules[0].Hits)

	f.now = f.now.Add(batchAge)
	f.send(1)
	require.EqualValues(t, 2, f.adds.Load())
	report := f.report()
	require.EqualValues(t, 100, report.Requests)
	today := protocol.RuleDay{Day: "2026-03-01", Hits: 50, HitRate: 0.5, MeanLatencyMS: 20}
	require.Equal(t, today, report.Rules[0].Days[windowDays])
	require.Equal(t, []string{"busy"}, report.Rules[3].ShadowedBy)

	f.now = f.now.AddDate(0, 0, 1)
	f.send(1, "busy")
	require.EqualValues(t, 1, f.report().Rules[0].Days[windowDays].Hits)
}

func TestAnOutageKeepsTheCountsAndDelaysOneRequest(t *testing.T) {
	f := setup(t, false)
	f.unavailable = true
	f.send(5, "busy")
	f.send(5, "rare")
	require.EqualValues(t, 1, f.adds.Load())
	require.Error(t, f.counter.Flush(t.Context()))
	f.unavailable = false
	require.NoError(t, f.counter.Flush(t.Context()))
	report := f.report()
	require.Equal(t, []int64{10, 5, 5}, []int64{report.Requests, report.Rules[0].Hits, report.Rules[2].Hits})
}

func TestConcurrentRequestsAreEachCountedOnce(t *testing.T) {
	f := setup(t, false)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() { f.send(100, "busy", "rare") })
		group.Go(func() { _ = f.counter.Flush(t.Context()) })
	}
	group.Wait()
	require.NoError(t, f.counter.Flush(t.Context()))
	report := f.report()
	require.Equal(t, []int64{800, 800}, []int64{report.Requests, report.Rules[0].Hits})
}

func TestItemsStaySmallWithTenThousandRules(t *testing.T) {
	f := setup(t, false)
	for i := range protocol.MaxRules {
		f.send(1, fmt.Sprintf("%0128d", i))
	}
	for n := range partitions {
		sets, err := f.Counters(t.Context(), dayOf(f.now).partition(n))
		require.NoError(t, err)
		require.Len(t, sets, buckets/partitions)
		for _, set := range sets {
			require.Less(t, len(set), 150)
		}
	}
}

func TestAutoDisable(t *testing.T) {
	f := setup(t, true)
	f.pass(10)
	require.Empty(t, f.sweep(), "the rules were made at noon of the window's first day")
	f.pass(1)
	report := f.report()
	dead := []bool{report.Rules[0].Dead, report.Rules[1].Dead, report.Rules[2].Dead, report.Rules[3].Dead}
	require.Equal(t, []bool{false, true, false, true}, dead)
	require.Equal(t, []string{"unused"}, f.sweep())
	require.False(t, f.report().Rules[3].Enabled)

	f.reads.Store(0)
	require.Empty(t, f.sweep())
	require.EqualValues(t, 1, f.reads.Load())

	_, _, err := f.configs.Apply(t.Context(), f.configs.Rollback(t.Context(), 1, "ops"))
	require.NoError(t, err)
	f.pass(10)
	require.Empty(t, f.sweep(), "a rollback starts the window again")
	f.pass(1)
	require.Equal(t, []string{"unused"}, f.sweep())
}

func TestWhenAutoDisableLeavesRulesEnabled(t *testing.T) {
	t.Run("when it is off", func(t *testing.T) {
		f := setup(t, false)
		f.pass(12)
		before := f.reads.Load()
		require.Empty(t, f.sweep())
		require.Equal(t, before, f.reads.Load())
	})
	t.Run("after a day without traffic", func(t *testing.T) {
		f := setup(t, true)
		f.pass(6)
		f.now = f.now.AddDate(0, 0, 1)
		f.pass(6)
		require.Empty(t, f.sweep())
	})
	t.Run("when the rule came to life today", func(t *testing.T) {
		f := setup(t, true)
		f.pass(12)
		f.send(1, "unused")
		require.Empty(t, f.sweep())
	})
}

func TestReportPages(t *testing.T) {
	f := setup(t, false)
	first, err := Report(t.Context(), f, f.configs, f.now, "", 3)
	require.NoError(t, err)
	last, err := Report(t.Context(), f, f.configs, f.now, first.Next, 3)
	require.NoError(t, err)
	require.Empty(t, last.Next)
	require.Equal(t, f.report().Rules, append(first.Rules, last.Rules...))
	_, err = Report(t.Context(), f, f.configs, f.now, "?", 3)
	require.Equal(t, protocol.CodeInvalidParams, protocol.CodeOf(err))
}

func BenchmarkRecord(b *testing.B) {
	f := setup(b, false)
	for b.Loop() {
		f.send(1, "busy")
	}
}
