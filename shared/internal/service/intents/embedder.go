package intents

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/embeddings"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func provider(cfg protocol.Embeddings) string { return cmp.Or(cfg.Provider, "openai") }

// vectorSpace identifies the vectors that can be compared with each other. A new API key or threshold does not change
// it.
func vectorSpace(cfg protocol.Embeddings) string {
	return digestOf(provider(cfg), cfg.Endpoint, cfg.Model)
}

func (s *Service) embed(
	ctx context.Context, cfg protocol.Embeddings, texts []string, timeout time.Duration,
) ([]vector, error) {
	embedder := s.embedders[provider(cfg)]
	if embedder == nil {
		return nil, fmt.Errorf("the embeddings provider %q is not available here", provider(cfg))
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answers, err := embedder.Embed(ctx, cfg, texts)
	if err != nil {
		return nil, err
	}
	if len(answers) != len(texts) {
		return nil, fmt.Errorf("got %d embeddings for %d texts", len(answers), len(texts))
	}
	vectors := make([]vector, len(answers))
	for i, answer := range answers {
		if len(answer) == 0 || len(answer) > embeddings.MaxDimensions {
			return nil, fmt.Errorf("an embedding has %d dimensions, and must have 1 to %d",
				len(answer), embeddings.MaxDimensions)
		}
		vectors[i] = quantize(answer)
		if err := checkDimensions(vectors[i], len(answers[0])); err != nil {
			return nil, err
		}
	}
	return vectors, nil
}
