package intents

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/topic"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/embeddings"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/store/memstore"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

var (
	orders  = Corpus{"orders": {"track my parcel", "where is my order"}}
	refunds = Corpus{"refunds": {"I want a refund"}}
	both    = Corpus{"orders": orders["orders"], "refunds": refunds["refunds"]}

	errUnavailable = errors.New("away")
)

// world is one store and one embedder, shared by any number of instances.
type world struct {
	*testing.T
	store    *memstore.Store
	embedder *topicEmbedder
	now      time.Time
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, embedder: &topicEmbedder{}, now: time.Unix(1_700_000_000, 0)}
	w.store = memstore.New(w.clock)
	return w
}

func (w *world) clock() time.Time     { return w.now }
func (w *world) pass(d time.Duration) { w.now = w.now.Add(d) }

func (w *world) instance() (*Service, *watchedStore) {
	watched := &watchedStore{Store: w.store}
	embedders := map[string]embeddings.Embedder{"openai": w.embedder}
	return New(watched, embedders, w.clock, slog.New(slog.DiscardHandler)), watched
}

// Train makes one run with the given examples.
func (s *Service) Train(ctx context.Context, corpus Corpus, embeddings *protocol.Embeddings) error {
	return s.train(ctx, s.runs.Add(1), corpus, embeddings)
}

func (w *world) train(corpus Corpus, embeddings *protocol.Embeddings) {
	w.Helper()
	service, _ := w.instance()
	require.NoError(w, service.Train(w.Context(), corpus, embeddings))
}

func (w *world) classify(service *Service, text string, embeddings *protocol.Embeddings) Result {
	w.Helper()
	if service == nil {
		service, _ = w.instance()
	}
	result, err := service.ClassifyTurn(
		w.Context(),
		topic.Turn{Text: text},
		protocol.RouterConfig{Embeddings: embeddings},
	)
	require.NoError(w, err)
	return result
}

func (w *world) storedVectors() int {
	records, err := w.store.Scan(w.Context(), vectorsPartition, store.Range{})
	require.NoError(w, err)
	count := 0
	for _, record := range records {
		stored, err := store.Decode[shard](record)
		require.NoError(w, err)
		count += len(stored.Vectors)
	}
	return count
}

// watchedStore numbers its reads and writes from one. It calls before ahead of each, and fails the call if that fails.
type watchedStore struct {
	store.Store
	mu     sync.Mutex
	calls  int
	before func(call int) error
}

func (s *watchedStore) call() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls++; s.before != nil {
		return s.before(s.calls)
	}
	return nil
}

func (s *watchedStore) Get(ctx context.Context, key store.Key) (store.Record, error) {
	if err := s.call(); err != nil {
		return store.Record{}, err
	}
	return s.Store.Get(ctx, key)
}

func (s *watchedStore) Put(ctx context.Context, record store.Record) error {
	if err := s.call(); err != nil {
		return err
	}
	return s.Store.Put(ctx, record)
}

// topicEmbedder knows synonyms that the built-in classifier cannot.
type topicEmbedder struct {
	mu     sync.Mutex
	texts  []string
	before func(ctx context.Context) error
}

func (e *topicEmbedder) Embed(ctx context.Context, _ protocol.Embeddings, texts []string) ([][]float32, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.before != nil {
		if err := e.before(ctx); err != nil {
			return nil, err
		}
	}
	e.texts = append(e.texts, texts...)
	vectors := make([][]float32, len(texts))
	for i, text := range texts {
		switch {
		case strings.Contains(text, "parcel"), strings.Contains(text, "order"), strings.Contains(text, "shipment"):
			vectors[i] = []float32{1, 0.1, 0}
		case strings.Contains(text, "refund"), strings.Contains(text, "money"):
			vectors[i] = []float32{0.1, 1, 0}
		default:
			vectors[i] = []float32{0.2, -0.1, 1}
		}
	}
	return vectors, nil
}
