package intents

import (
	"context"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// SmallCorpus is the most examples that a registration or a config change waits to have learned.
// More are left to the sweep.
const SmallCorpus = 3000

// Trainer keeps the classifier up to date with the examples of the config and the agents. It logs a failure, and the
// next sweep tries again.
type Trainer struct {
	Service *Service
	Agents  interface {
		Registrations(ctx context.Context, cfg *config.Snapshot) ([]protocol.Registration, error)
	}
}

// Corpus gathers all examples under a config.
func (t *Trainer) Corpus(ctx context.Context, cfg *config.Snapshot) (Corpus, error) {
	registrations, err := t.Agents.Registrations(ctx, cfg)
	return Collect(cfg.Config.Intents, registrations), err
}

// Train learns the examples, however many there are.
func (t *Trainer) Train(ctx context.Context, cfg *config.Snapshot) {
	t.train(ctx, cfg, protocol.MaxExamples, 40*time.Second)
}

// TrainIfSmall learns the examples if a caller can wait for that, and reports whether it did.
func (t *Trainer) TrainIfSmall(ctx context.Context, cfg *config.Snapshot) bool {
	return t.train(ctx, cfg, SmallCorpus, 20*time.Second)
}

func (t *Trainer) train(ctx context.Context, cfg *config.Snapshot, maxExamples int, within time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	corpus, err := t.Corpus(ctx, cfg)
	if err == nil && corpus.Size() > maxExamples {
		return false
	}
	if err == nil {
		err = t.Service.Train(ctx, corpus, cfg.Config.Router.Embeddings)
	}
	if err != nil {
		t.Service.log.WarnContext(ctx, "training unfinished; the sweep will go on with it", "error", err)
	}
	return err == nil
}
