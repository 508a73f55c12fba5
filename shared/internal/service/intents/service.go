// Package intents finds the intent of a text. A Trainer learns from examples, outside the path of a request, and
// stores the model. ClassifyTurn loads the stored model on any instance.
package intents

import (
	"context"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
	"github.com/agent-reach/agent-reach/shared/internal/core/topic"
	"github.com/agent-reach/agent-reach/shared/internal/core/vectors"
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
	// Only this many of the built-in classifier's guesses are joined with the vectors'. The rest would add little.
	maxJoined = 32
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

// reading is a Result together with what it was made from.
type reading struct {
	Result
	// analysis is zero if there are no examples, or there is no text.
	analysis classify.Analysis
	// joined ranks the intents by the text's vector and words together. It is set only if embedded is.
	joined   []protocol.IntentScore
	embedded bool
}

// read calls the embedder at most once.
func (s *Service) read(ctx context.Context, text string, settings protocol.RouterConfig) (reading, error) {
	cached, err := s.cache.current(ctx)
	if err != nil {
		return reading{}, err
	}
	q := &query{text: strings.TrimSpace(text), settings: settings}
	found := s.answer(ctx, cached, q)
	if found.Intent == "" {
		newer := s.cache.recheck(ctx)
		if newer.model != cached.model || newer.index != cached.index {
			found = s.answer(ctx, newer, q)
		}
	}
	return found, nil
}

// query remembers the outcome of embedding a text, so that a second try does not call the embedder again.
type query struct {
	text     string
	settings protocol.RouterConfig
	// analysis is by the model of the present try.
	analysis classify.Analysis
	vector   vectors.Vector
	err      error
}

// textToEmbed is the passage that decides. Its typos are repaired, as a model makes little of a mistyped word, unless a
// cosine threshold was tuned on texts as they came.
func (q *query) textToEmbed() string {
	passage := q.analysis.Focus()
	if q.settings.Embeddings.Threshold != nil {
		return passage
	}
	return q.analysis.Model.Mended(passage)
}

func (s *Service) answer(ctx context.Context, cached loadedModels, q *query) reading {
	if cached.model == nil || q.text == "" {
		return reading{Result: decide(nil, q.settings.IntentThreshold, SourceBuiltIn)}
	}
	q.analysis = cached.model.Analyze(q.text)
	var note string
	cfg := q.settings.Embeddings
	switch {
	case cfg == nil:
	case cached.index.digest != indexDigest(cached.corpusDigest, cfg):
		note = "embeddings of the examples are not ready, so the built-in classifier answered"
	case s.embedQuery(ctx, cached, q) != nil:
		note = "embeddings failed, so the built-in classifier answered"
	default:
		return byEmbeddings(cached, q)
	}
	result := byAnalysis(q.analysis, q.settings)
	result.Note = note
	return reading{Result: result, analysis: q.analysis}
}

// byEmbeddings decides by the joined score. It decides by cosine similarity if the config has a threshold for that,
// or if the index is not trained yet.
func byEmbeddings(cached loadedModels, q *query) reading {
	index, cosine := cached.index.model, q.settings.Embeddings.Threshold
	found := reading{analysis: q.analysis, embedded: index.Trained()}
	if found.embedded {
		found.joined = index.Rank(q.vector, q.analysis.Rank(maxJoined))
	}
	if found.embedded && cosine == nil {
		found.Result = decide(found.joined, q.settings.IntentThreshold, SourceEmbeddings)
	} else {
		found.Result = decide(index.Nearest(q.vector), cosine, SourceEmbeddings)
	}
	return found
}

func byAnalysis(analysis classify.Analysis, settings protocol.RouterConfig) Result {
	return decide(analysis.Rank(maxClosest), settings.IntentThreshold, SourceBuiltIn)
}

func (s *Service) embedQuery(ctx context.Context, cached loadedModels, q *query) error {
	dimensions := cached.index.model.Dimensions()
	if q.err != nil || len(q.vector) == dimensions {
		return q.err
	}
	embedded, err := s.embed(ctx, *q.settings.Embeddings, []string{q.textToEmbed()}, queryTimeout)
	if err == nil {
		q.vector = embedded[0]
		err = checkDimensions(q.vector, dimensions)
	}
	q.err = err
	if err != nil {
		s.log.WarnContext(ctx, "embeddings failed; the built-in classifier answers", "error", err)
	}
	return err
}

// decide accepts the first intent if its score reaches the configured threshold, or else the default one.
func decide(ranked []protocol.IntentScore, configured *float64, source string) Result {
	threshold := classify.DefaultThreshold
	if configured != nil {
		threshold = *configured
	}
	result := Result{Threshold: threshold, Source: source}
	if len(ranked) == 0 {
		return result
	}
	closest := slices.Clone(ranked[:min(maxClosest, len(ranked))])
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
