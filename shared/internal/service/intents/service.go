// Package intents finds the intent of a text. Train learns from examples, off the request path,
// and stores the result; Classify, on any instance, only loads it.
package intents

import (
	"context"
	"log/slog"
	"math"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/embeddings"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// The values of Result.Source.
const (
	SourceBuiltIn    = "built-in"
	SourceEmbeddings = "embeddings"
)

const (
	maxClosest = 3
	// A request waits this long for its text's vector before the built-in classifier answers.
	queryTimeout = 2 * time.Second
	// Cosine similarities differ from model to model: this is only a start.
	defaultEmbeddingsThreshold = 0.5
)

// Result is what a text was taken to mean.
type Result struct {
	// Intent is empty where the classifier abstained.
	Intent string
	// Score is that of the closest intent, and Threshold what it needed.
	Score, Threshold float64
	// Closest are up to three intents, best first.
	Closest []protocol.IntentScore
	Source  string
	// Note says why the configured source did not answer. It holds no secret.
	Note string
}

// Service trains and applies the intent models. It is safe for concurrent use.
type Service struct {
	store     store.Store
	embedders map[string]embeddings.Embedder
	log       *slog.Logger
	cache     *cache
	// One of each at a time, so that a burst of registrations does not repeat the work, and a slow
	// embedder does not hold up the built-in model.
	training, embedding *semaphore.Weighted
}

// New returns a Service. The keys of embedders are providers: "openai" and "bedrock".
func New(s store.Store, embedders map[string]embeddings.Embedder, now func() time.Time, log *slog.Logger) *Service {
	return &Service{
		store: s, embedders: embedders, log: log,
		cache:    newCache(s, now, log),
		training: semaphore.NewWeighted(1), embedding: semaphore.NewWeighted(1),
	}
}

// Classify finds the intent of text, or abstains. It never trains. It fails only if it has not yet
// been able to read the store.
func (s *Service) Classify(ctx context.Context, text string, settings protocol.RouterConfig) (Result, error) {
	known, err := s.cache.current(ctx)
	if err != nil {
		return Result{}, err
	}
	q := &query{text: classify.Cut(text), settings: settings}
	result := s.answer(ctx, known, q)
	if result.Intent == "" {
		if newer := s.cache.lookAgain(ctx); newer.model != known.model || newer.index != known.index {
			result = s.answer(ctx, newer, q)
		}
	}
	return result, nil
}

// query keeps the outcome of embedding a text, so that a second look costs no second call.
type query struct {
	text     string
	settings protocol.RouterConfig
	vector   vector
	err      error
}

func (s *Service) answer(ctx context.Context, known knowledge, q *query) Result {
	if known.model == nil || q.text == "" {
		return decide(nil, orDefault(q.settings.IntentThreshold, classify.DefaultThreshold), SourceBuiltIn)
	}
	var note string
	if cfg := q.settings.Embeddings; cfg != nil {
		switch {
		case known.index == nil || known.index.Digest != indexDigest(known.modelDigest, cfg):
			note = "embeddings of the examples are not ready, so the built-in classifier answered"
		case s.embedQuery(ctx, q, known.index.Dimensions) != nil:
			note = "embeddings failed, so the built-in classifier answered"
		default:
			return decide(known.index.rank(q.vector, maxClosest), orDefault(cfg.Threshold, defaultEmbeddingsThreshold), SourceEmbeddings)
		}
	}
	result := ByModel(known.model, q.text, q.settings)
	result.Note = note
	return result
}

// ByModel is a built-in model's verdict on a text.
func ByModel(model *classify.Model, text string, settings protocol.RouterConfig) Result {
	return decide(model.Rank(text, maxClosest), orDefault(settings.IntentThreshold, classify.DefaultThreshold), SourceBuiltIn)
}

func (s *Service) embedQuery(ctx context.Context, q *query, dimensions int) error {
	if q.err != nil || len(q.vector) == dimensions {
		return q.err
	}
	vectors, err := s.embed(ctx, *q.settings.Embeddings, []string{q.text}, queryTimeout)
	if err == nil {
		q.vector = vectors[0]
		err = checkDimensions(q.vector, dimensions)
	}
	if q.err = err; err != nil {
		s.log.WarnContext(ctx, "embeddings failed; the built-in classifier answers", "error", err)
	}
	return err
}

func decide(closest []protocol.IntentScore, threshold float64, source string) Result {
	result := Result{Threshold: threshold, Source: source}
	if len(closest) == 0 {
		return result
	}
	// Rounding comes first, so that the decision agrees with the figures that people read.
	for i := range closest {
		closest[i].Score = math.Round(closest[i].Score*1e4) / 1e4
	}
	result.Closest, result.Score = closest, closest[0].Score
	if result.Score >= threshold {
		result.Intent = closest[0].Intent
	}
	return result
}

func orDefault(value *float64, fallback float64) float64 {
	if value != nil {
		return *value
	}
	return fallback
}
