package router

import (
	"context"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/service/intents"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// examplesTrainedAtOnce bounds the training that a registration or a config change waits for.
	// More is left to the sweep.
	examplesTrainedAtOnce = 3000
	trainingTime          = 20 * time.Second
)

// train brings the classifier up to date with the config and the agents, if they hold no more than
// maxExamples. A failure is logged, and the next sweep tries again.
func (r *Router) train(ctx context.Context, cfg *config.Snapshot, maxExamples int) (done bool) {
	ctx, cancel := context.WithTimeout(ctx, trainingTime*time.Duration(1+maxExamples/protocol.MaxExamples))
	defer cancel()
	corpus, err := r.corpus(ctx, cfg)
	if err == nil {
		if corpus.Size() > maxExamples {
			return false
		}
		err = r.semantic.Train(ctx, corpus, cfg.Config.Router.Embeddings)
	}
	if err != nil {
		r.log.WarnContext(ctx, "training unfinished; the sweep will go on with it", "error", err)
	}
	return err == nil
}

func (r *Router) corpus(ctx context.Context, cfg *config.Snapshot) (intents.Corpus, error) {
	agents, err := r.Registry.All(ctx, cfg, registry.Fresh)
	registrations := make([]protocol.Registration, len(agents))
	for i, agent := range agents {
		registrations[i] = *agent.Registration
	}
	return intents.Collect(cfg.Config.Intents, registrations), err
}
