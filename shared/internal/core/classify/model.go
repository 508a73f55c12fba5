// Package classify is the built-in intent classifier: a sparse linear model that learns from a few
// examples of each intent and needs no pretrained model, key or network. It is deterministic.
package classify

import (
	"math"

	"github.com/agent-reach/agent-reach/shared/internal/core/spelling"
)

// DefaultThreshold is the score below which a phrase is taken to be off-topic.
const DefaultThreshold = 0.5

// Model scores phrases against intents. It is safe for concurrent use.
type Model struct {
	intents  []string
	examples int
	// features is sorted. The weights of feature i are postings[starts[i]:starts[i+1]].
	features []uint32
	starts   []uint32
	postings []posting
	// directory is made from features, and is not stored.
	directory directory

	vocabulary *spelling.Vocabulary
	// refused holds the sorted features of the words that examples refuse, such as "emails" in "I don't want emails".
	refused []uint32
	format  byte
}

// posting is one intent's weight for a feature. The high 16 bits hold the intent, and the low 16 bits hold the weight
// as a signed multiple of weightStep. Only a feature of the intent's own examples can have a positive weight.
type posting = uint32

const weightStep = 1.0 / 2048

func newPosting(intent int, weight float32) posting {
	steps := max(math.MinInt16, min(math.MaxInt16, math.Round(float64(weight/weightStep))))
	return uint32(intent)<<16 | uint32(uint16(int16(steps)))
}

// evidence returns a value for each intent: about 1 for one of its examples, and 0 for an unrelated phrase. It
// combines two measures. The linear model's margin tells intents apart, but words such as "where is the" can raise
// it. Coverage, the share of the phrase's topical features that the intent's examples have, ignores such words.
func (m *Model) evidence(terms []term) []float32 {
	const (
		coverageShare = 0.35
		// This much of the margin is mixed into coverage, so that a phrase without a topic ("who are you") can match.
		smoothing = 0.5
	)
	if len(terms) == 0 {
		return nil
	}
	margins := make([]float32, len(m.intents))
	covered := make([]float32, len(m.intents))
	var wholeTopic float32
	for _, t := range terms {
		var topic float32
		if t.feature&topical != 0 {
			topic = t.weight * t.weight
			wholeTopic += topic
		}
		for _, p := range m.postingsOf(t.feature) {
			intent, weight := p>>16, int16(p)
			margins[intent] += t.weight * float32(weight)
			if weight > 0 {
				covered[intent] += topic
			}
		}
	}
	scale := weightStep / magnitude(terms)
	for i := range margins {
		margin := margins[i] * scale
		coverage := (covered[i] + smoothing*margin) / (wholeTopic + smoothing)
		margins[i] = (1-coverageShare)*margin + coverageShare*coverage
	}
	return margins
}

func (m *Model) postingsOf(feature uint32) []posting {
	if i, ok := m.directory.find(feature); ok {
		return m.postings[m.starts[i]:m.starts[i+1]]
	}
	return nil
}

// score maps evidence to the range 0 to 1. It gives 0.5 to the evidence that an off-topic phrase may reach by chance.
func (m *Model) score(evidence float32) float64 {
	odds := float64(evidence) / m.chance()
	return odds * odds / (1 + odds*odds)
}

// chance rises with the number of examples, as there are more to resemble, and then flattens.
func (m *Model) chance() float64 {
	const fewest, most, halfway = 0.18, 0.36, 80
	examples := float64(m.examples)
	return fewest + (most-fewest)*examples/(examples+halfway)
}
