package unrouted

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
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/store/memstore"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// fixture is a store that watches the log's calls, with a clock and a config.
type fixture struct {
	store.Store
	t       testing.TB
	now     time.Time
	configs *configs.Store
	calls   atomic.Int64
	// onPut, if set, runs before each write, and may fail it.
	onPut func(store.Record) error
}

func setup(t testing.TB, config string) *fixture {
	f := &fixture{t: t, now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)}
	f.Store = memstore.New(f.clock)
	f.configs = configs.New(f.Store, f.clock, slog.New(slog.DiscardHandler))
	f.apply(config)
	return f
}

func (f *fixture) clock() time.Time { return f.now }

func (f *fixture) Get(ctx context.Context, key store.Key) (store.Record, error) {
	f.calls.Add(1)
	return f.Store.Get(ctx, key)
}

func (f *fixture) Put(ctx context.Context, record store.Record) error {
	f.calls.Add(1)
	if f.onPut != nil {
		if err := f.onPut(record); err != nil {
			return err
		}
	}
	return f.Store.Put(ctx, record)
}

func (f *fixture) apply(config string) {
	_, _, err := f.configs.ApplyFile(f.t.Context(), []byte(config), "test")
	require.NoError(f.t, err)
}

func (f *fixture) instance() *Log { return New(f, f.configs, f.clock, slog.New(slog.DiscardHandler)) }

// send records texts a millisecond apart.
func (f *fixture) send(l *Log, texts ...string) {
	for _, text := range texts {
		f.now = f.now.Add(time.Millisecond)
		l.Record(f.t.Context(), text, nil)
	}
}

func (f *fixture) phrases(l *Log) []protocol.UnroutedPhrase {
	report, err := l.Report(f.t.Context())
	require.NoError(f.t, err)
	return report.Phrases
}

// counts reads the report as on Lambda, from an instance that has recorded nothing.
func (f *fixture) counts() map[string]int64 {
	counts := map[string]int64{}
	for _, p := range f.phrases(f.instance()) {
		counts[p.Text] = p.Count
	}
	return counts
}

func (f *fixture) storedEntries() []entry {
	entries, err := f.instance().readSlots(f.t.Context())
	require.NoError(f.t, err)
	return entries
}

func TestAHandfulIsReportedAtOnceByAnotherInstance(t *testing.T) {
	f := setup(t, "{}")
	l := f.instance()
	closest := []protocol.IntentScore{{Intent: "orders", Score: 0.3}}
	f.send(l, "sing a song", "tell me a joke", " \n", "TELL me  a\tjoke ")
	f.now = f.now.Add(time.Second)
	l.Record(t.Context(), "Tell me a joke", closest)

	assert.Equal(t, []protocol.UnroutedPhrase{
		{Text: "Tell me a joke", Count: 3, LastSeen: f.now, Closest: closest},
		{
			Text:     "sing a song",
			Count:    1,
			LastSeen: f.now.Add(-1003 * time.Millisecond),
			Closest:  []protocol.IntentScore{},
		},
	}, f.phrases(f.instance()))
}

func TestRequestsAtTheSameMomentAreAllCounted(t *testing.T) {
	f := setup(t, "{}")
	var requests sync.WaitGroup
	for range 3 {
		l := f.instance()
		for range 10 {
			requests.Go(func() { l.Record(t.Context(), "hello", nil) })
		}
	}
	requests.Wait()
	assert.Equal(t, map[string]int64{"hello": 30}, f.counts())
}

func TestAWriteThatLosesARaceGoesToTheNextSlot(t *testing.T) {
	f := setup(t, "{}")
	slow, fast := f.instance(), f.instance()
	fast.lastSlot.Store(slow.lastSlot.Load())
	f.onPut = func(store.Record) error {
		f.onPut = nil
		f.send(fast, "hello")
		return nil
	}
	f.send(slow, "hello")
	assert.Equal(t, map[string]int64{"hello": 2}, f.counts())
}

func TestAFloodOfOneTextCostsFewCallsAndMakesNoHotKey(t *testing.T) {
	f := setup(t, "{}")
	l := f.instance()
	f.onPut = func(record store.Record) error {
		assert.Zero(t, record.Version, "slot %v is written twice", record.Key)
		return nil
	}
	for range 30_000 {
		f.send(l, "spam")
	}
	assert.LessOrEqual(t, f.calls.Load(), int64(2*(20+30/5)), "the burst, and a write every five seconds")
	assert.Equal(t, int64(30_000), f.phrases(l)[0].Count)
}

func TestAFloodOfDifferentTextsIsBoundedAndLeavesTheNewestThousand(t *testing.T) {
	f := setup(t, "{}")
	l := f.instance()
	const sent = 30_000
	for i := range sent {
		f.send(l, fmt.Sprint("text ", i))
		require.Less(t, len(l.waiting), maxWaiting)
	}
	assert.LessOrEqual(t, f.calls.Load(), int64(2*20+2*30), "the burst, and two calls a second")

	phrases := f.phrases(l)
	require.Len(t, phrases, 1000)
	for i, p := range phrases {
		require.Equal(t, fmt.Sprint("text ", sent-1-i), p.Text)
	}
}

func TestTheStoreNeverHoldsMoreThanTheRing(t *testing.T) {
	f := setup(t, "{}")
	l := f.instance()
	for i := range 10_000 {
		f.now = f.now.Add(writeInterval / batchEntries)
		f.send(l, fmt.Sprint("text ", i))
	}
	assert.Len(t, f.storedEntries(), slotCount*slotEntries)
	assert.Equal(t, "text 9000", f.phrases(l)[999].Text)
}

func TestTheNextRequestAfterAFloodWritesWhatWaited(t *testing.T) {
	f := setup(t, "{}")
	l := f.instance()
	for range 100 {
		f.send(l, "spam")
	}
	f.send(l, "rare")
	assert.Equal(t, map[string]int64{"spam": 20}, f.counts())

	f.now = f.now.Add(5 * time.Second)
	f.send(l, "later")
	assert.Equal(t, map[string]int64{"spam": 100, "rare": 1, "later": 1}, f.counts())
}

func TestOfAHugeTextTheEndsAreKept(t *testing.T) {
	f := setup(t, "{}")
	l := f.instance()
	closest := make([]protocol.IntentScore, 50)
	for i := range closest {
		closest[i] = protocol.IntentScore{Intent: strings.Repeat("i", protocol.MaxIDBytes), Score: 0.25}
	}
	f.onPut = func(record store.Record) error {
		assert.Less(t, len(record.Data)*slotEntries, 64<<10, "a full slot would not be stored inline")
		return nil
	}
	l.Record(t.Context(), "Dear you"+strings.Repeat("背景\x01", 100_000)+" where is it?", closest)

	text := f.phrases(l)[0].Text
	assert.Regexp(t, `^Dear you背景 .* … .* where is it\?$`, text)
	assert.LessOrEqual(t, len(text), 1000)
	assert.True(t, utf8.ValidString(text))
}

func TestPhrasesExpireWithTaskRetention(t *testing.T) {
	f := setup(t, "router: {task_retention: 60}")
	l := f.instance()
	f.send(l, "old")
	f.now = f.now.Add(40 * time.Second)
	f.send(l, "new")
	f.now = f.now.Add(20 * time.Second)
	assert.Equal(t, map[string]int64{"new": 1}, f.counts())

	f.now = f.now.Add(41 * time.Second)
	assert.Empty(t, f.storedEntries())
}

func TestAPhraseOutlastsAnOutage(t *testing.T) {
	f := setup(t, "{}")
	l := f.instance()
	f.onPut = func(store.Record) error { return errors.New("away") }
	f.send(l, "hello")
	f.onPut = nil
	f.send(l, "hello")
	assert.Equal(t, map[string]int64{"hello": 2}, f.counts())
}

func TestWithoutMemoryNoTextIsStored(t *testing.T) {
	f := setup(t, "{}")
	l := f.instance()
	f.onPut = func(store.Record) error { return errors.New("away") }
	f.send(l, "still waiting")
	f.onPut = nil

	f.apply("router: {memory: false}")
	f.send(l, "private")
	require.NoError(t, l.Flush(t.Context()))
	assert.Empty(t, f.storedEntries())
}

func TestATaughtPhraseLeavesTheReportUnlessItFindsNoRouteAgain(t *testing.T) {
	f := setup(t, "{}")
	l := f.instance()
	f.send(l, "Tell me a joke", "sing a song")
	f.apply("intents: {jokes: {examples: [tell me a JOKE]}}")
	assert.Equal(t, map[string]int64{"sing a song": 1}, f.counts())

	f.send(l, "Tell me a joke")
	assert.Equal(t, map[string]int64{"sing a song": 1, "Tell me a joke": 2}, f.counts())
}

func BenchmarkRecord(b *testing.B) {
	const distinct = 100_000
	for name, size := range map[string]int{"50B": 50, "1MiB": 1 << 20} {
		b.Run(name, func(b *testing.B) {
			f := setup(b, "{}")
			l := f.instance()
			// The texts are overlapping parts of one string, so that making them costs nothing.
			var long strings.Builder
			for i := 0; long.Len() < size+distinct; i++ {
				fmt.Fprint(&long, "word", i, " ")
			}
			for i := 0; b.Loop(); i++ {
				f.send(l, long.String()[i%distinct:][:size])
			}
		})
	}
}
