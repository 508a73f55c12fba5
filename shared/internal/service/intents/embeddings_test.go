package intents

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/topic"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/embeddings"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestEmbeddingsAnswerWhenConfigured(t *testing.T) {
	w, cfg := newWorld(t), &protocol.Embeddings{}
	w.train(both, cfg)
	require.Empty(t, w.classify(nil, "money back", nil).Intent, "the words alone must not be enough")
	result := w.classify(nil, "money back", cfg)
	assert.Equal(t, []any{"refunds", 0.5, SourceEmbeddings}, []any{result.Intent, result.Threshold, result.Source})
	assert.Greater(t, w.classify(nil, "a refund", cfg).Score, result.Score, "words add to the evidence")
	assert.Empty(t, w.classify(nil, "a poem", cfg).Intent)
	assert.Contains(t, w.classify(nil, "money back", &protocol.Embeddings{Model: "other"}).Note, "not ready")
}

func TestThePassageThatDecidesIsTheOneEmbedded(t *testing.T) {
	w, cfg := newWorld(t), &protocol.Embeddings{}
	w.train(both, cfg)
	background := strings.Repeat("Good morning, I have been a customer for many years. ", 10)
	for _, text := range []string{
		background + "Could I have my money back?",
		"I don't want to track my parcel, just give my money back",
	} {
		w.embedder.texts = nil
		assert.Equal(t, "refunds", w.classify(nil, text, cfg).Intent, text)
		assert.Len(t, w.embedder.texts, 1)
	}
}

func TestTyposAreRepairedBeforeEmbedding(t *testing.T) {
	w, cfg := newWorld(t), &protocol.Embeddings{}
	w.train(both, cfg)
	w.embedder.texts = nil
	w.classify(nil, "whereismy parcle?", cfg)
	w.classify(nil, "whereismy parcle?", &protocol.Embeddings{Threshold: new(0.5)})
	assert.Equal(t, []string{"where is my parcel?", "whereismy parcle?"}, w.embedder.texts)
}

func TestTheIntentThresholdAppliesToTheJoinedScore(t *testing.T) {
	w, cfg := newWorld(t), &protocol.Embeddings{}
	w.train(both, cfg)
	service, _ := w.instance()
	settings := protocol.RouterConfig{Embeddings: cfg, IntentThreshold: new(0.999)}
	result, err := service.ClassifyTurn(t.Context(), topic.Turn{Text: "money back"}, settings)
	require.NoError(t, err)
	assert.Equal(t, []any{"", 0.999, "refunds"}, []any{result.Intent, result.Threshold, result.Closest[0].Intent})
}

func TestAnEmbeddingsThresholdIsACosineSimilarity(t *testing.T) {
	w, cfg := newWorld(t), &protocol.Embeddings{Threshold: new(0.15)}
	w.train(both, cfg)
	result := w.classify(nil, "a poem", cfg)
	assert.Equal(t, []any{"orders", 0.15, SourceEmbeddings}, []any{result.Intent, result.Threshold, result.Source})
	assert.InDelta(t, 0.1845, result.Score, 0.005)
	assert.Equal(t, 1.0, w.classify(nil, "money back", cfg).Score)
}

// storeAsReleased rewrites the model and the index as release 39c328c stored them: under the digests of the examples,
// and with nothing fitted.
func (w *world) storeAsReleased(corpus Corpus, cfg protocol.Embeddings) {
	modelDigest := digestOf(1, corpus)
	vectorsDigest := digestOf(modelDigest, vectorSpace(cfg))
	_, _, modelErr := store.Update(w.Context(), w.store, modelArtifact.key, func(m *storedModel) error {
		m.Digest, m.Corpus = modelDigest, ""
		return nil
	})
	_, _, indexErr := store.Update(w.Context(), w.store, indexArtifact.key, func(x *storedIndex) error {
		x.Digest, x.Fit = vectorsDigest, nil
		return nil
	})
	_, _, headErr := store.Update(w.Context(), w.store, headKey, func(h *head) error {
		h.Model.Digest, h.Index.Digest = modelDigest, vectorsDigest
		return nil
	})
	require.NoError(w, errors.Join(modelErr, indexErr, headErr))
}

func TestAnUntrainedIndexAnswersUntilItIsTrainedFromTheStoredVectors(t *testing.T) {
	w, cfg := newWorld(t), &protocol.Embeddings{}
	w.train(both, cfg)
	trained := w.classify(nil, "money back", cfg)
	w.storeAsReleased(both, *cfg)
	w.embedder.texts = nil
	warm, _ := w.instance()
	assert.Equal(t, 1.0, w.classify(warm, "money back", cfg).Score, "a cosine similarity")

	trainer, watched := w.instance()
	watched.before = func(call int) error {
		assert.Equal(t, "refunds", w.classify(nil, "money back", cfg).Intent, "before call %d", call)
		return nil
	}
	require.NoError(t, trainer.Train(t.Context(), both, cfg))
	w.pass(freshFor)
	assert.Equal(t, trained, w.classify(warm, "money back", cfg))
	assert.Equal(t, []string{"money back"}, slices.Compact(w.embedder.texts))
}

func TestExamplesAreEmbeddedOnceAndDroppedWhenUnused(t *testing.T) {
	w := newWorld(t)
	w.train(orders, &protocol.Embeddings{})
	w.train(both, &protocol.Embeddings{Headers: map[string]string{"Authorization": "rotated"}})
	w.train(refunds, &protocol.Embeddings{})
	assert.Len(t, w.embedder.texts, both.Size())
	assert.Equal(t, 1, w.storedVectors())

	w.train(refunds, &protocol.Embeddings{Model: "other"})
	assert.Len(t, w.embedder.texts, both.Size()+1)
	assert.Equal(t, 1, w.storedVectors())
	w.train(refunds, nil)
	assert.Zero(t, w.storedVectors())
}

func TestTheBuiltInModelOutlivesAFailingEmbedder(t *testing.T) {
	w, cfg := newWorld(t), &protocol.Embeddings{}
	w.train(orders, cfg)
	service, _ := w.instance()
	w.embedder.before = func(context.Context) error { return errUnavailable }
	require.ErrorIs(t, service.Train(t.Context(), both, cfg), errUnavailable)
	result := w.classify(nil, "refund please", cfg)
	assert.Equal(t, []string{"refunds", SourceBuiltIn}, []string{result.Intent, result.Source})
	assert.Contains(t, result.Note, "not ready")

	w.embedder.before = nil
	require.NoError(t, service.Train(t.Context(), both, cfg))
	assert.Equal(t, "refunds", w.classify(service, "money back", cfg).Intent)
}

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestARequestWaitsBrieflyForItsEmbedding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, cfg, start := newWorld(t), &protocol.Embeddings{}, time.Now()
		w.train(both, cfg)
		w.embedder.before = hang
		result := w.classify(nil, "refund please", cfg)
		assert.Equal(t, []string{"refunds", SourceBuiltIn}, []string{result.Intent, result.Source})
		assert.Contains(t, result.Note, "embeddings failed")
		assert.Equal(t, queryTimeout, time.Since(start))
	})
}

func manyOrders(count int) Corpus {
	corpus := Corpus{}
	for i := range count {
		corpus["orders"] = append(corpus["orders"], fmt.Sprint("order ", i))
	}
	return corpus
}

func TestProgressIsKeptWhenTimeRunsOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, corpus := newWorld(t), manyOrders(3*batchSize)
		w.embedder.before = func(ctx context.Context) error {
			if len(w.embedder.texts) > 0 {
				return hang(ctx)
			}
			return nil
		}
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		service, _ := w.instance()
		require.ErrorIs(t, service.Train(ctx, corpus, &protocol.Embeddings{}), context.DeadlineExceeded)
		require.NoError(t, ctx.Err(), "saving must end before the deadline")
		assert.Equal(t, batchSize, w.storedVectors())

		w.embedder.before = nil
		w.train(corpus, &protocol.Embeddings{})
		assert.Len(t, w.embedder.texts, corpus.Size())
	})
}

func TestBadAnswersAreErrorsWithoutSecrets(t *testing.T) {
	answer := func(body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }
	}
	for want, handler := range map[string]http.HandlerFunc{
		"HTTP 401": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "bad key s3cret", http.StatusUnauthorized)
		},
		"call the embeddings":      func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"read the embeddings":      answer("<html>"),
		"0 embeddings for 2 texts": answer(`{}`),
		"has 0 dimensions":         answer(`{"data":[{},{}]}`),
		"where others have 1":      answer(`{"data":[{"embedding":[1]},{"embedding":[1,2]}]}`),
	} {
		server := httptest.NewServer(handler)
		service, _ := newWorld(t).instance()
		service.embedders["openai"] = embeddings.NewOpenAI(server.Client())
		err := service.Train(t.Context(), orders, &protocol.Embeddings{Endpoint: server.URL + "?key=s3cret"})
		server.Close()
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}
