package intents

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/vectors"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/embeddings"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func checkDimensions(v vectors.Vector, want int) error {
	if len(v) != want {
		return fmt.Errorf("an embedding has %d dimensions where others have %d: "+
			"if the model has changed, change router.embeddings.model", len(v), want)
	}
	return nil
}

// storedIndex is what was learned from the examples' vectors. Without examples or embeddings it is empty.
type storedIndex struct {
	Digest string `json:"digest,omitempty"`
	vectors.Index
}

// indexDigest identifies the vectors of a corpus. It is empty if there are no examples or embeddings are off.
func indexDigest(corpusDigest string, cfg *protocol.Embeddings) string {
	if corpusDigest == "" || cfg == nil {
		return ""
	}
	return digestOf(corpusDigest, vectorSpace(*cfg))
}

// headDigest is the digest that the head records for this index.
func (x storedIndex) headDigest() string {
	if x.Fit == nil {
		return x.Digest
	}
	return trainedDigest(x.Digest, x.Fit.Format)
}

// newIndex trains on the examples of corpus. The keys of embedded are their texts.
func newIndex(
	ctx context.Context, digest string, corpus Corpus, embedded map[string]vectors.Vector,
) (storedIndex, error) {
	byIntent := make(map[string][]vectors.Vector, len(corpus))
	dimensions := 0
	for intent, examples := range corpus {
		for _, example := range examples {
			v := embedded[example]
			dimensions = cmp.Or(dimensions, len(v))
			if err := checkDimensions(v, dimensions); err != nil {
				return storedIndex{}, err
			}
			byIntent[intent] = append(byIntent[intent], v)
		}
	}
	index, err := vectors.Train(ctx, byIntent)
	return storedIndex{Digest: digest, Index: index}, err
}

func provider(cfg protocol.Embeddings) string { return cmp.Or(cfg.Provider, "openai") }

// vectorSpace identifies the vectors that can be compared with each other. A new API key or threshold does not change
// it.
func vectorSpace(cfg protocol.Embeddings) string {
	return digestOf(provider(cfg), cfg.Endpoint, cfg.Model)
}

func (s *Service) embed(
	ctx context.Context, cfg protocol.Embeddings, texts []string, timeout time.Duration,
) ([]vectors.Vector, error) {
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
	embedded := make([]vectors.Vector, len(answers))
	for i, answer := range answers {
		if len(answer) == 0 || len(answer) > embeddings.MaxDimensions {
			return nil, fmt.Errorf("an embedding has %d dimensions, and must have 1 to %d",
				len(answer), embeddings.MaxDimensions)
		}
		embedded[i] = vectors.Quantize(answer)
		if err := checkDimensions(embedded[i], len(answers[0])); err != nil {
			return nil, err
		}
	}
	return embedded, nil
}
