package intents

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/vectors"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// SmallCorpus is the most examples that a registration or a config change waits to have learned.
// More are left to the sweep.
const SmallCorpus = 3000

// Trainer keeps the classifier up to date with the examples of the config and the agents. It logs a failure, and the
// next sweep tries again.
type Trainer struct {
	Service *Service
	Configs interface {
		Current(ctx context.Context) (*config.Snapshot, error)
	}
	Agents interface {
		Registrations(ctx context.Context, cfg *config.Snapshot) ([]protocol.Registration, error)
	}
}

// Corpus gathers all examples under a config.
func (t *Trainer) Corpus(ctx context.Context, cfg *config.Snapshot) (Corpus, error) {
	registrations, err := t.Agents.Registrations(ctx, cfg)
	return Collect(cfg.Config.Intents, registrations), err
}

// Train learns the examples, however many there are.
func (t *Trainer) Train(ctx context.Context) {
	t.train(ctx, protocol.MaxExamples, 40*time.Second)
}

// TrainIfSmall learns the examples if a caller can wait for that, and reports whether it did.
func (t *Trainer) TrainIfSmall(ctx context.Context) bool {
	return t.train(ctx, SmallCorpus, 20*time.Second)
}

func (t *Trainer) train(ctx context.Context, maxExamples int, within time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	// The number is taken before anything is read, so a run with a higher number has examples that are no older.
	run := t.Service.runs.Add(1)
	var corpus Corpus
	cfg, err := t.Configs.Current(ctx)
	if err == nil {
		corpus, err = t.Corpus(ctx, cfg)
	}
	if err == nil && corpus.Size() > maxExamples {
		return false
	}
	if err == nil {
		err = t.Service.train(ctx, run, corpus, cfg.Config.Router.Embeddings)
	}
	if err != nil {
		t.Service.log.WarnContext(ctx, "training unfinished; the sweep will go on with it", "error", err)
	}
	return err == nil
}

// train brings the stored models up to date with corpus, and this instance uses them at once. If they are up to date
// already, it costs one small read. The built-in model is stored first, so it is in use even if the embedder fails.
// The next run then embeds what is still missing.
func (s *Service) train(ctx context.Context, run int64, corpus Corpus, embeddings *protocol.Embeddings) error {
	h, version, err := store.Load[head](ctx, s.store, headKey)
	if err != nil {
		return fmt.Errorf("read the state of the intent model: %w", err)
	}
	s.cache.expireIfChanged(version)
	digest := corpus.digest()
	if !h.Model.holds(trainedDigest(digest, classify.FormatVersion)) {
		work := func() error { return s.trainModel(ctx, corpus, digest) }
		if err := s.training.do(ctx, run, work); err != nil {
			return fmt.Errorf("train the intent model: %w", err)
		}
	}
	digest = indexDigest(digest, embeddings)
	if !h.Index.holds(trainedDigest(digest, vectors.FormatVersion)) {
		work := func() error { return s.trainIndex(ctx, corpus, embeddings, digest) }
		if err := s.embedding.do(ctx, run, work); err != nil {
			return fmt.Errorf("embed the intents' examples: %w", err)
		}
	}
	return nil
}

// runLock lets one run work at a time. It skips a run that a later one has overtaken, which would otherwise put
// older examples back.
type runLock struct {
	*semaphore.Weighted
	lastRun int64
}

func (l *runLock) do(ctx context.Context, run int64, work func() error) error {
	if err := l.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.Release(1)
	if run < l.lastRun {
		return nil
	}
	l.lastRun = run
	return work()
}

func (s *Service) trainModel(ctx context.Context, corpus Corpus, digest string) error {
	defer s.cache.expire()
	trained := trainedDigest(digest, classify.FormatVersion)
	return modelArtifact.publish(ctx, s.store, trained, func() (any, error) {
		if digest == "" {
			return storedModel{}, nil
		}
		model, err := classify.Train(ctx, corpus)
		if err != nil {
			return nil, err
		}
		return storedModel{Digest: trained, Corpus: digest, Model: model.Encode()}, nil
	})
}

func (s *Service) trainIndex(ctx context.Context, corpus Corpus, cfg *protocol.Embeddings, digest string) error {
	defer s.cache.expire()
	return indexArtifact.publish(ctx, s.store, trainedDigest(digest, vectors.FormatVersion), func() (any, error) {
		if digest == "" {
			return storedIndex{}, s.dropExampleVectors(ctx)
		}
		embedded, err := s.exampleVectors(ctx, corpus, *cfg)
		if err != nil {
			return nil, err
		}
		return newIndex(ctx, digest, corpus, embedded)
	})
}

// Corpus holds the examples of each intent.
type Corpus map[string][]string

// Collect gathers the examples of the config's intents and of agents, sorted and without repeats.
// An intent without examples is left out.
func Collect(intents map[string]protocol.Intent, agents []protocol.Registration) Corpus {
	corpus := Corpus{}
	add := func(intent string, examples []string) {
		for _, example := range examples {
			example = strings.TrimSpace(example)
			if example != "" && intent != "" {
				corpus[intent] = append(corpus[intent], example)
			}
		}
	}
	for name, intent := range intents {
		add(name, intent.Examples)
	}
	for _, agent := range agents {
		for capability, examples := range agent.Examples {
			add(capability, examples)
		}
	}
	for intent, examples := range corpus {
		slices.Sort(examples)
		corpus[intent] = slices.Compact(examples)
	}
	return corpus
}

// Size is the number of examples.
func (c Corpus) Size() int {
	size := 0
	for _, examples := range c {
		size += len(examples)
	}
	return size
}

// digest identifies the examples. It is empty if there are no examples.
func (c Corpus) digest() string {
	if c.Size() == 0 {
		return ""
	}
	// Stored indexes are matched to their examples by this digest, so the way in which it is made must stay.
	return digestOf(1, c)
}

// trainedDigest is the digest that the head records for a model or an index. It includes the format, so that a new
// one has the record trained again, while the old record keeps answering.
func trainedDigest(digest string, format int) string {
	if digest == "" {
		return ""
	}
	return digestOf(digest, format)
}

func digestOf(parts ...any) string {
	sum := sha256.Sum256(jsontext.Raw(parts))
	return hex.EncodeToString(sum[:16])
}
