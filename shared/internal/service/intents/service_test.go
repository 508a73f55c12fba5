package intents

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
	"github.com/agent-reach/agent-reach/shared/internal/core/topic"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestCollect(t *testing.T) {
	corpus := Collect(
		map[string]protocol.Intent{"orders": {Examples: []string{"b", " a ", ""}}, "empty": {}},
		[]protocol.Registration{
			{Capabilities: []string{"untaught"}, Examples: map[string][]string{"orders": {"a"}, "refunds": {"c"}}},
		},
	)
	assert.Equal(t, Corpus{"orders": {"a", "b"}, "refunds": {"c"}}, corpus)
	assert.Equal(t, 3, corpus.Size())
}

func TestTheTrainerUsesItsModelAtOnce(t *testing.T) {
	w := newWorld(t)
	service, _ := w.instance()
	none := Result{Threshold: classify.DefaultThreshold, Source: SourceBuiltIn}
	assert.Equal(t, none, w.classify(service, "track my order", nil))

	require.NoError(t, service.Train(t.Context(), both, nil))
	result := w.classify(service, "track my order", nil)
	assert.Equal(t, "orders", result.Intent)
	assert.Equal(t, protocol.IntentScore{Intent: "orders", Score: result.Score}, result.Closest[0])

	strict, err := service.ClassifyTurn(
		t.Context(),
		topic.Turn{Text: "track my order"},
		protocol.RouterConfig{IntentThreshold: new(0.99)},
	)
	require.NoError(t, err)
	want := Result{Score: result.Score, Threshold: 0.99, Closest: result.Closest, Source: SourceBuiltIn}
	assert.Equal(t, want, strict)

	require.NoError(t, service.Train(t.Context(), Corpus{}, nil))
	assert.Equal(t, none, w.classify(service, "track my order", nil))
}

func TestTrainingTheSameAgainIsOneRead(t *testing.T) {
	for _, corpus := range []Corpus{nil, both} {
		for _, embeddings := range []*protocol.Embeddings{nil, {}} {
			w := newWorld(t)
			w.train(corpus, embeddings)
			service, watched := w.instance()
			require.NoError(t, service.Train(t.Context(), corpus, embeddings))
			assert.Equal(t, 1, watched.calls)
		}
	}
}

func TestOtherInstancesRevalidate(t *testing.T) {
	w := newWorld(t)
	w.train(orders, nil)
	service, watched := w.instance()
	readsFor := func(text, want string) int {
		t.Helper()
		before := watched.calls
		assert.Equal(t, want, w.classify(service, text, nil).Intent)
		return watched.calls - before
	}
	assert.Equal(t, 2, readsFor("track my order", "orders"))
	w.train(both, nil)
	assert.Zero(t, readsFor("refund please", ""))
	w.pass(time.Second)
	assert.Zero(t, readsFor("track my order", "orders"))
	assert.Equal(t, 2, readsFor("refund please", "refunds"))
	w.pass(5 * time.Second)
	assert.Equal(t, 1, readsFor("track my order", "orders"))

	watched.before = func(int) error { return errUnavailable }
	w.pass(time.Hour)
	assert.Equal(t, 1, readsFor("track my order", "orders"))
	assert.Zero(t, readsFor("track my order", "orders"))
}

func TestAColdInstanceReportsThatTheStoreIsUnavailable(t *testing.T) {
	service, watched := newWorld(t).instance()
	watched.before = func(int) error { return errUnavailable }
	_, err := service.ClassifyTurn(t.Context(), topic.Turn{Text: "track my order"}, protocol.RouterConfig{})
	assert.ErrorIs(t, err, errUnavailable)
}

func TestAModelFromAnotherReleaseDoesNotStopRouting(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, modelArtifact.publish(t.Context(), w.store, "other", func() (any, error) {
		return storedModel{Digest: "other", Model: []byte{classify.FormatVersion + 1}}, nil
	}))
	assert.Empty(t, w.classify(nil, "track my order", nil).Intent)
	w.train(orders, nil)
	assert.Equal(t, "orders", w.classify(nil, "track my order", nil).Intent)
}

// requireServes checks that a cold instance answers from corpus, by either source.
func (w *world) requireServes(corpus Corpus) {
	w.Helper()
	for source, embeddings := range map[string]*protocol.Embeddings{SourceBuiltIn: nil, SourceEmbeddings: {}} {
		for intent, examples := range both {
			result := w.classify(nil, examples[0], embeddings)
			require.Equal(w, source, result.Source)
			require.Equal(w, corpus[intent] != nil, result.Intent == intent, "%s by %s", intent, source)
		}
	}
	records, err := w.store.Scan(w.Context(), headKey.Partition, store.Range{})
	require.NoError(w, err)
	require.Len(w, records, 3)
}

func TestTheNextTrainingRepairsACrashAtAnyCall(t *testing.T) {
	for _, next := range []Corpus{orders, refunds} {
		for crash, finished := 1, false; !finished; crash++ {
			w := newWorld(t)
			w.train(orders, &protocol.Embeddings{})
			service, watched := w.instance()
			watched.before = func(call int) error {
				if call >= crash {
					return errUnavailable
				}
				return nil
			}
			finished = service.Train(t.Context(), refunds, &protocol.Embeddings{}) == nil
			w.train(next, &protocol.Embeddings{})
			w.requireServes(next)
			require.Equal(t, next.Size(), w.storedVectors())
		}
	}
}

func TestTheHeadStaysCorrectWhenAnotherTrainingInterruptsAtAnyCall(t *testing.T) {
	for _, other := range []Corpus{orders, refunds, both} {
		for at, overtaken := 1, true; overtaken; at++ {
			w := newWorld(t)
			w.train(orders, &protocol.Embeddings{})
			service, watched := w.instance()
			overtaken = false
			watched.before = func(call int) error {
				if call == at {
					overtaken = true
					w.train(other, &protocol.Embeddings{})
				}
				return nil
			}
			require.NoError(t, service.Train(t.Context(), refunds, &protocol.Embeddings{}))
			w.train(other, &protocol.Embeddings{})
			w.requireServes(other)
		}
	}
}

func TestTrainingWhileClassifying(t *testing.T) {
	w := newWorld(t)
	w.train(orders, nil)
	service, _ := w.instance()
	var workers sync.WaitGroup
	for worker := range 8 {
		workers.Go(func() {
			corpus := Corpus{"orders": orders["orders"], "other": {fmt.Sprint("sing a song ", worker)}}
			assert.NoError(t, service.Train(t.Context(), corpus, &protocol.Embeddings{}))
			settings := protocol.RouterConfig{Embeddings: &protocol.Embeddings{}}
			result, err := service.ClassifyTurn(t.Context(), topic.Turn{Text: "track my order"}, settings)
			assert.NoError(t, err)
			assert.Equal(t, "orders", result.Intent)
		})
	}
	workers.Wait()
}
