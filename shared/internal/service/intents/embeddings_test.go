package intents

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/embeddings"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestEmbeddingsAnswerWhenConfigured(t *testing.T) {
	w, cfg := newWorld(t), &protocol.Embeddings{}
	w.train(both, cfg)
	result := w.classify(nil, "money back", cfg)
	want := Result{Intent: "refunds", Score: 1, Threshold: 0.5, Closest: result.Closest, Source: SourceEmbeddings}
	assert.Equal(t, want, result)
	assert.Empty(t, w.classify(nil, "a poem", cfg).Intent)
	assert.Equal(t, "orders", w.classify(nil, "a poem", &protocol.Embeddings{Threshold: new(0.1)}).Intent)
	assert.Contains(t, w.classify(nil, "money back", &protocol.Embeddings{Model: "other"}).Note, "not ready")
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

func TestALargeCorpusHasABoundedIndex(t *testing.T) {
	w, cfg := newWorld(t), &protocol.Embeddings{}
	w.train(manyOrders(maxIndexVectors+1), cfg)
	service, _ := w.instance()
	assert.Equal(t, "orders", w.classify(service, "shipment", cfg).Intent)
	assert.LessOrEqual(t, len(service.cache.cached.Load().index.Intents["orders"]), maxIndexVectors)
}

func TestQuantizingKeepsCosines(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	a, b := make([]float32, 1024), make([]float32, 1024)
	var ab, aa, bb float64
	for i := range a {
		x := random.NormFloat64()
		y := x + random.NormFloat64()
		a[i], b[i], ab, aa, bb = float32(x), float32(y), ab+x*y, aa+x*x, bb+y*y
	}
	assert.InDelta(t, ab/math.Sqrt(aa*bb), cosine(quantize(a), quantize(b)), 0.001)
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
