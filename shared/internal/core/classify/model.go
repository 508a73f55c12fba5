// Package classify is the built-in intent classifier: a sparse linear model that learns from a few
// examples of each intent and needs no pretrained model, key or network. It is deterministic.
package classify

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/agent-reach/agent-reach/shared/protocol"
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
}

// posting is one intent's weight for a feature. The high 16 bits hold the intent, and the low 16 bits hold the weight
// as a signed multiple of weightStep. Only a feature of the intent's own examples can have a positive weight.
type posting = uint32

const weightStep = 1.0 / 2048

func newPosting(intent int, weight float32) posting {
	steps := max(math.MinInt16, min(math.MaxInt16, math.Round(float64(weight/weightStep))))
	return uint32(intent)<<16 | uint32(uint16(int16(steps)))
}

// Rank returns up to limit intents that have something in common with text, best first. Scores lie between 0 and 1,
// and are comparable between models with different numbers of intents and examples.
func (m *Model) Rank(text string, limit int) []protocol.IntentScore {
	var best []protocol.IntentScore
	for intent, evidence := range m.evidence(extract(text)) {
		if evidence <= 0 {
			continue
		}
		candidate := protocol.IntentScore{Intent: m.intents[intent], Score: m.score(evidence)}
		if len(best) < limit || limit > 0 && candidate.Score > best[limit-1].Score {
			best = append(best, candidate)
			slices.SortStableFunc(best, func(a, b protocol.IntentScore) int { return cmp.Compare(b.Score, a.Score) })
			best = best[:min(limit, len(best))]
		}
	}
	return best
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
	if i, ok := slices.BinarySearch(m.features, feature); ok {
		return m.postings[m.starts[i]:m.starts[i+1]]
	}
	return nil
}

// score maps evidence to the range 0 to 1. It gives 0.5 to the evidence that an off-topic phrase may reach by chance.
// That level rises with the number of examples, as there are more to resemble, and then flattens.
func (m *Model) score(evidence float32) float64 {
	const fewest, most, halfway = 0.18, 0.36, 80
	examples := float64(m.examples)
	chance := fewest + (most-fewest)*examples/(examples+halfway)
	odds := float64(evidence) / chance
	return odds * odds / (1 + odds*odds)
}

// FormatVersion is the first byte of an encoded model. Raise it with any change to the layout, or to a phrase's
// features or score, so that stored models are trained again.
const FormatVersion = 1

var errDamaged = errors.New("the intent model is damaged")

// header follows the format version. After it come the length of each intent's name, the names,
// and the model's arrays, all little-endian.
type header struct {
	Intents, Examples, NameBytes, Features, Postings uint32
}

func (h header) bodyBytes() int64 {
	return 4*int64(h.Intents) + int64(h.NameBytes) + (4+4)*int64(h.Features) + 4 + 4*int64(h.Postings)
}

// Encode returns the model in a compact form that Decode reads quickly.
func (m *Model) Encode() []byte {
	lengths := make([]uint32, len(m.intents))
	var names []byte
	for i, intent := range m.intents {
		lengths[i] = uint32(len(intent))
		names = append(names, intent...)
	}
	h := header{
		Intents: uint32(len(m.intents)), Examples: uint32(m.examples), NameBytes: uint32(len(names)),
		Features: uint32(len(m.features)), Postings: uint32(len(m.postings)),
	}
	data := []byte{FormatVersion}
	for _, part := range []any{h, lengths, names, m.features, m.starts, m.postings} {
		data, _ = binary.Append(data, binary.LittleEndian, part) // fails only for types without a fixed size
	}
	return data
}

// Decode reads what Encode wrote.
func Decode(data []byte) (*Model, error) {
	if len(data) == 0 || data[0] != FormatVersion {
		return nil, fmt.Errorf("the intent model is not in format %d", FormatVersion)
	}
	body := bytes.NewReader(data[1:])
	var h header
	err := binary.Read(body, binary.LittleEndian, &h)
	if err != nil || h.bodyBytes() != int64(body.Len()) {
		return nil, errDamaged
	}
	lengths := make([]uint32, h.Intents)
	names := make([]byte, h.NameBytes)
	m := &Model{
		features: make([]uint32, h.Features),
		examples: int(h.Examples),
		starts:   make([]uint32, h.Features+1),
		postings: make([]posting, h.Postings),
	}
	for _, part := range []any{lengths, names, m.features, m.starts, m.postings} {
		if err := binary.Read(body, binary.LittleEndian, part); err != nil {
			return nil, errDamaged
		}
	}
	for _, length := range lengths {
		if int(length) > len(names) {
			return nil, errDamaged
		}
		m.intents = append(m.intents, string(names[:length]))
		names = names[length:]
	}
	hasUnknownIntent := slices.ContainsFunc(m.postings, func(p posting) bool { return p>>16 >= h.Intents })
	if !slices.IsSorted(m.starts) || m.starts[h.Features] != h.Postings || hasUnknownIntent {
		return nil, errDamaged
	}
	return m, nil
}
