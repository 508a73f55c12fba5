package intents

import (
	"context"
	"fmt"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Train brings the stored models up to date with corpus, and this instance uses them at once. If they are up to date
// already, it costs one small read. The built-in model is stored first, so it is in use even if the embedder fails.
// The next Train then embeds what is still missing.
func (s *Service) Train(ctx context.Context, corpus Corpus, embeddings *protocol.Embeddings) error {
	h, version, err := store.Load[head](ctx, s.store, headKey)
	if err != nil {
		return fmt.Errorf("read the state of the intent model: %w", err)
	}
	s.cache.expireIfChanged(version)
	digest := corpus.digest()
	if !h.Model.holds(digest) {
		if err := s.trainModel(ctx, corpus, digest); err != nil {
			return fmt.Errorf("train the intent model: %w", err)
		}
	}
	digest = indexDigest(digest, embeddings)
	if !h.Index.holds(digest) {
		if err := s.trainIndex(ctx, corpus, embeddings, digest); err != nil {
			return fmt.Errorf("embed the intents' examples: %w", err)
		}
	}
	return nil
}

func (s *Service) trainModel(ctx context.Context, corpus Corpus, digest string) error {
	if err := s.training.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.training.Release(1)
	defer s.cache.expire()
	return modelArtifact.publish(ctx, s.store, digest, func() (any, error) {
		if digest == "" {
			return storedModel{}, nil
		}
		model, err := classify.Train(ctx, corpus)
		if err != nil {
			return nil, err
		}
		return storedModel{Digest: digest, Model: model.Encode()}, nil
	})
}

func (s *Service) trainIndex(ctx context.Context, corpus Corpus, cfg *protocol.Embeddings, digest string) error {
	if err := s.embedding.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.embedding.Release(1)
	defer s.cache.expire()
	return indexArtifact.publish(ctx, s.store, digest, func() (any, error) {
		if digest == "" {
			return index{}, s.dropExampleVectors(ctx)
		}
		vectors, err := s.exampleVectors(ctx, corpus, *cfg)
		if err != nil {
			return nil, err
		}
		return newIndex(digest, corpus, vectors)
	})
}
