package intents

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/embeddings"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// maxIndexVectors bounds what a cold instance loads and a request scans.
const maxIndexVectors = 4096

// vector is an embedding with one signed byte for each dimension. That is a quarter of the size of floats, and
// changes a cosine similarity by about a thousandth.
type vector []byte

func quantize(values []float32) vector {
	var largest float64
	for _, value := range values {
		largest = max(largest, math.Abs(float64(value)))
	}
	v := make(vector, len(values))
	if largest > 0 {
		for i, value := range values {
			v[i] = byte(int8(math.Round(float64(value) / largest * math.MaxInt8)))
		}
	}
	return v
}

func cosine(a, b vector) float64 {
	var ab, aa, bb int
	for i := range a {
		x, y := int(int8(a[i])), int(int8(b[i]))
		ab += x * y
		aa += x * x
		bb += y * y
	}
	if ab == 0 {
		return 0
	}
	return float64(ab) / math.Sqrt(float64(aa)*float64(bb))
}

func mean(vectors []vector) vector {
	sum := make([]float32, len(vectors[0]))
	for _, v := range vectors {
		for i, value := range v {
			sum[i] += float32(int8(value))
		}
	}
	return quantize(sum)
}

func checkDimensions(v vector, want int) error {
	if len(v) != want {
		return fmt.Errorf("an embedding has %d dimensions where others have %d: "+
			"if the model has changed, change router.embeddings.model", len(v), want)
	}
	return nil
}

// index holds the vectors that a text is compared with, by intent.
type index struct {
	Digest     string              `json:"digest,omitempty"`
	Dimensions int                 `json:"dimensions,omitempty"`
	Intents    map[string][]vector `json:"intents,omitempty"`
}

// indexDigest identifies the index of a corpus. It is empty if there are no examples or embeddings are off.
func indexDigest(corpusDigest string, cfg *protocol.Embeddings) string {
	if corpusDigest == "" || cfg == nil {
		return ""
	}
	return digestOf(corpusDigest, vectorSpace(*cfg))
}

// newIndex keeps every example's vector. With more than maxIndexVectors examples, it keeps the means of groups.
func newIndex(digest string, corpus Corpus, vectors map[string]vector) (index, error) {
	x := index{Digest: digest, Intents: map[string][]vector{}}
	groupSize := (corpus.Size() + maxIndexVectors - 1) / maxIndexVectors
	for intent, examples := range corpus {
		own := make([]vector, len(examples))
		for i, example := range examples {
			own[i] = vectors[example]
			x.Dimensions = cmp.Or(x.Dimensions, len(own[i]))
			if err := checkDimensions(own[i], x.Dimensions); err != nil {
				return index{}, err
			}
		}
		for group := range slices.Chunk(own, groupSize) {
			x.Intents[intent] = append(x.Intents[intent], mean(group))
		}
	}
	return x, nil
}

// rank scores each intent by its nearest vector.
func (x *index) rank(text vector, limit int) []protocol.IntentScore {
	var scores []protocol.IntentScore
	for _, intent := range slices.Sorted(maps.Keys(x.Intents)) {
		var best float64
		for _, v := range x.Intents[intent] {
			best = max(best, cosine(text, v))
		}
		if best > 0 {
			scores = append(scores, protocol.IntentScore{Intent: intent, Score: best})
		}
	}
	slices.SortStableFunc(scores, func(a, b protocol.IntentScore) int { return cmp.Compare(b.Score, a.Score) })
	return scores[:min(limit, len(scores))]
}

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
