package intents

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
	"github.com/agent-reach/agent-reach/shared/internal/core/vectors"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// The vectors of examples are spread over sixteen records by the first digit of their id.
	vectorsPartition = "semantic-vectors"
	shardNames       = "0123456789abcdef"

	batchSize    = 32
	batchTimeout = 15 * time.Second
	// Vectors are saved after every checkpointSize of them, so a crash loses no more than that.
	checkpointSize = 2048
	// saveTimeout is the time allowed for saving the vectors obtained so far, even after the caller's deadline.
	saveTimeout = 10 * time.Second
)

// shard holds example vectors by id. An id is the digest of the vector space and the text.
type shard struct {
	Vectors map[string]vectors.Vector `json:"vectors"`
}

// exampleVectors returns each example's vector. It embeds those that are not stored yet, and saves its progress even
// if it fails.
func (s *Service) exampleVectors(
	ctx context.Context, corpus Corpus, cfg protocol.Embeddings,
) (map[string]vectors.Vector, error) {
	texts := map[string]string{}
	spaceID := vectorSpace(cfg)
	for _, examples := range corpus {
		for _, example := range examples {
			texts[digestOf(spaceID, example)] = example
		}
	}
	shards := &vectorShards{
		store: s.store, texts: texts, vectors: map[string]vectors.Vector{}, changed: map[string]bool{},
	}
	if err := shards.load(ctx); err != nil {
		return nil, err
	}
	err := s.embedMissing(ctx, cfg, shards)
	saveCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
	defer cancel()
	if err := errors.Join(err, shards.save(saveCtx)); err != nil {
		return nil, err
	}
	byText := make(map[string]vectors.Vector, len(texts))
	for id, text := range texts {
		byText[text] = shards.vectors[id]
	}
	return byText, nil
}

func (s *Service) embedMissing(ctx context.Context, cfg protocol.Embeddings, shards *vectorShards) error {
	embedCtx := ctx
	if deadline, ok := ctx.Deadline(); ok {
		// A Lambda function is stopped at its deadline, so leave some time for saving.
		reserve := min(saveTimeout, time.Until(deadline)/5)
		var cancel context.CancelFunc
		embedCtx, cancel = context.WithDeadline(ctx, deadline.Add(-reserve))
		defer cancel()
	}
	for checkpoint := range slices.Chunk(shards.missing(), checkpointSize) {
		for ids := range slices.Chunk(checkpoint, batchSize) {
			texts := make([]string, len(ids))
			for i, id := range ids {
				texts[i] = classify.Cut(shards.texts[id])
			}
			embedded, err := s.embed(embedCtx, cfg, texts, batchTimeout)
			if err != nil {
				return err
			}
			for i, id := range ids {
				shards.vectors[id] = embedded[i]
				shards.changed[id[:1]] = true
			}
		}
		if err := shards.save(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) dropExampleVectors(ctx context.Context) error {
	for _, name := range shardNames {
		if err := s.store.Delete(ctx, store.Key{Partition: vectorsPartition, Sort: string(name)}); err != nil {
			return err
		}
	}
	return nil
}

// vectorShards is one training run's working copy of the shards. Its texts and vectors are keyed by id.
type vectorShards struct {
	store   store.Store
	texts   map[string]string
	vectors map[string]vectors.Vector
	// changed names the shards that lack a vector or hold one that is no longer wanted.
	changed map[string]bool
}

func (b *vectorShards) load(ctx context.Context) error {
	records, err := b.store.Scan(ctx, vectorsPartition, store.Range{})
	if err != nil {
		return err
	}
	for _, record := range records {
		stored, err := store.Decode[shard](record)
		if err != nil {
			return err
		}
		if b.adopt(stored) {
			b.changed[record.Key.Sort] = true
		}
	}
	return nil
}

// adopt copies the vectors that are still needed from a stored shard, and reports whether the shard holds others.
func (b *vectorShards) adopt(stored shard) (unwanted bool) {
	for id, v := range stored.Vectors {
		if _, wanted := b.texts[id]; wanted {
			b.vectors[id] = v
		} else {
			unwanted = true
		}
	}
	return unwanted
}

// missing returns the ids that have no vector yet. They are sorted, so that a checkpoint writes few shards.
func (b *vectorShards) missing() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b.texts)), func(id string) bool { return b.vectors[id] != nil })
}

func (b *vectorShards) save(ctx context.Context) error {
	for name := range b.changed {
		key := store.Key{Partition: vectorsPartition, Sort: name}
		_, _, err := store.Update(ctx, b.store, key, func(stored *shard) error {
			b.adopt(*stored)
			stored.Vectors = map[string]vectors.Vector{}
			for id, v := range b.vectors {
				if id[:1] == name {
					stored.Vectors[id] = v
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		delete(b.changed, name)
	}
	return nil
}
