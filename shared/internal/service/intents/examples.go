package intents

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// The vectors of examples are spread over sixteen records by the first digit of their id.
	vectorsPartition = "semantic-vectors"
	shardNames       = "0123456789abcdef"

	batchSize    = 32
	batchTimeout = 15 * time.Second
	// A crash loses no more than this many vectors.
	checkpointSize = 2048
	// saveTimeout is for keeping what was paid for when the caller's time is up.
	saveTimeout = 10 * time.Second
)

// shard holds example vectors by id: the digest of their space and text.
type shard struct {
	Vectors map[string]vector `json:"vectors"`
}

// exampleVectors returns the vector of each example. It embeds only those that are not stored, and
// keeps them even if it fails.
func (s *Service) exampleVectors(ctx context.Context, corpus Corpus, cfg protocol.Embeddings) (map[string]vector, error) {
	texts, in := map[string]string{}, space(cfg)
	for _, examples := range corpus {
		for _, example := range examples {
			texts[digestOf(in, example)] = example
		}
	}
	book := &vectorBook{store: s.store, texts: texts, vectors: map[string]vector{}, changed: map[string]bool{}}
	if err := book.load(ctx); err != nil {
		return nil, err
	}
	err := s.embedMissing(ctx, cfg, book)
	saveCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
	defer cancel()
	if err := errors.Join(err, book.save(saveCtx)); err != nil {
		return nil, err
	}
	vectors := make(map[string]vector, len(texts))
	for id, text := range texts {
		vectors[text] = book.vectors[id]
	}
	return vectors, nil
}

func (s *Service) embedMissing(ctx context.Context, cfg protocol.Embeddings, book *vectorBook) error {
	embedCtx := ctx
	if deadline, ok := ctx.Deadline(); ok {
		// A Lambda function ends at its deadline, so the last of its time is for saving.
		var cancel context.CancelFunc
		embedCtx, cancel = context.WithDeadline(ctx, deadline.Add(-min(saveTimeout, time.Until(deadline)/5)))
		defer cancel()
	}
	for stretch := range slices.Chunk(book.missing(), checkpointSize) {
		for ids := range slices.Chunk(stretch, batchSize) {
			texts := make([]string, len(ids))
			for i, id := range ids {
				texts[i] = classify.Cut(book.texts[id])
			}
			vectors, err := s.embed(embedCtx, cfg, texts, batchTimeout)
			if err != nil {
				return err
			}
			for i, id := range ids {
				book.vectors[id], book.changed[id[:1]] = vectors[i], true
			}
		}
		if err := book.save(ctx); err != nil {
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

// vectorBook is one trainer's working copy of the shards. Texts and vectors are by id.
type vectorBook struct {
	store   store.Store
	texts   map[string]string
	vectors map[string]vector
	// changed names the shards that lack a vector or hold one that is no longer wanted.
	changed map[string]bool
}

func (b *vectorBook) load(ctx context.Context) error {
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

// adopt takes the wanted vectors of a shard, and reports whether it holds others.
func (b *vectorBook) adopt(stored shard) (unwanted bool) {
	for id, v := range stored.Vectors {
		if _, wanted := b.texts[id]; wanted {
			b.vectors[id] = v
		} else {
			unwanted = true
		}
	}
	return unwanted
}

// missing is sorted, so that a checkpoint touches few shards.
func (b *vectorBook) missing() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b.texts)), func(id string) bool { return b.vectors[id] != nil })
}

func (b *vectorBook) save(ctx context.Context) error {
	for name := range b.changed {
		_, _, err := store.Update(ctx, b.store, store.Key{Partition: vectorsPartition, Sort: name}, func(stored *shard) error {
			b.adopt(*stored)
			stored.Vectors = map[string]vector{}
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
