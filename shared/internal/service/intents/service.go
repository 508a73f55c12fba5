// Package intents finds the intent of a text. A Trainer learns from examples, outside the path of a request, and
// stores the model. Classify loads the stored model on any instance.
package intents

import (
	"context"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
	"github.com/agent-reach/agent-reach/shared/internal/core/topic"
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
	// Cosine similarities differ from model to model, so users are expected to tune this.
	defaultEmbeddingsThreshold = 0.5
)

// Result is the outcome of classifying a text.
type Result struct {
	// Intent is empty if no intent reached the threshold.
	Intent string
	// Score is the closest intent's score, and Threshold is the score that it needed.
	Score, Threshold float64
	// Closest are up to three intents, best first.
	Closest []protocol.IntentScore
	Source  string
	// Note says why the configured source did not answer. It holds no secret.
	Note string
	// Topic is set for a turn of an ongoing conversation.
	Topic topic.Verdict
}

// Service trains and applies the intent models. It is safe for concurrent use.
type Service struct {
	store     store.Store
	embedders map[string]embeddings.Embedder
	log       *slog.Logger
	cache     *cache
	// Only one training and one embedding run at a time, so that a burst of registrations does not repeat the work.
	// They have separate locks, so that a slow embedder does not hold up the built-in model.
	training, embedding runLock
	// runs numbers the trainings of this instance.
	runs atomic.Int64
}

// New returns a Service. The keys of embedders are providers: "openai" and "bedrock".
func New(s store.Store, embedders map[string]embeddings.Embedder, now func() time.Time, log *slog.Logger) *Service {
	return &Service{
		store: s, embedders: embedders, log: log,
		cache:    &cache{store: s, now: now, log: log, reading: semaphore.NewWeighted(1)},
		training: runLock{Weighted: semaphore.NewWeighted(1)}, embedding: runLock{Weighted: semaphore.NewWeighted(1)},
	}
}

// Classify finds the intent of text, if it has one. It never trains. It fails only if this instance has never been
// able to read the store.
func (s *Service) Classify(ctx context.Context, text string, settings protocol.RouterConfig) (Result, error) {
	cached, err := s.cache.current(ctx)
	if err != nil {
		return Result{}, err
	}
	q := &query{text: classify.Cut(text), settings: settings}
	result := s.answer(ctx, cached, q)
	if result.Intent == "" {
		newer := s.cache.recheck(ctx)
		if newer.model != cached.model || newer.index != cached.index {
			result = s.answer(ctx, newer, q)
		}
	}
	return result, nil
}

// query remembers the outcome of embedding a text, so that a second try does not call the embedder again.
type query struct {
	text     string
	settings protocol.RouterConfig
	vector   vector
	err      error
}

func (s *Service) answer(ctx context.Context, cached loadedModels, q *query) Result {
	if cached.model == nil || q.text == "" {
		return decide(nil, q.settings.IntentThreshold, classify.DefaultThreshold, SourceBuiltIn)
	}
	var note string
	cfg := q.settings.Embeddings
	switch {
	case cfg == nil:
	case cached.index == nil || cached.index.Digest != indexDigest(cached.modelDigest, cfg):
		note = "embeddings of the examples are not ready, so the built-in classifier answered"
	case s.embedQuery(ctx, q, cached.index.Dimensions) != nil:
		note = "embeddings failed, so the built-in classifier answered"
	default:
		closest := cached.index.rank(q.vector, maxClosest)
		return decide(closest, cfg.Threshold, defaultEmbeddingsThreshold, SourceEmbeddings)
	}
	result := ByModel(cached.model, q.text, q.settings)
	result.Note = note
	return result
}

// ByModel classifies a text with the given built-in model.
func ByModel(model *classify.Model, text string, settings protocol.RouterConfig) Result {
	return decide(model.Rank(text, maxClosest), settings.IntentThreshold, classify.DefaultThreshold, SourceBuiltIn)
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
	q.err = err
	if err != nil {
		s.log.WarnContext(ctx, "embeddings failed; the built-in classifier answers", "error", err)
	}
	return err
}

// decide accepts the closest intent if its score reaches the configured threshold, or threshold if none is configured.
func decide(closest []protocol.IntentScore, configured *float64, threshold float64, source string) Result {
	if configured != nil {
		threshold = *configured
	}
	result := Result{Threshold: threshold, Source: source}
	if len(closest) == 0 {
		return result
	}
	// Rounding comes first, so that the decision agrees with the figures that people read.
	for i := range closest {
		closest[i].Score = math.Round(closest[i].Score*1e4) / 1e4
	}
	result.Closest = closest
	result.Score = closest[0].Score
	if result.Score >= threshold {
		result.Intent = closest[0].Intent
	}
	return result
}
