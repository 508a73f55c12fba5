// Package vectors classifies a text by its embedding. It learns from the embeddings of a few examples of each intent,
// and takes its measure of near and far from them too, so that one threshold serves every embedding model. It is
// deterministic.
package vectors

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Model scores a text's vector against intents. It is safe for concurrent use.
type Model struct {
	table
	dimensions int
	fit        *Fit
}

var errDamaged = errors.New("the index of embeddings is damaged")

// Open makes a stored index ready for use. A fit in another format is ignored.
func Open(index Index) (*Model, error) {
	m := &Model{table: newTable(index.Intents), dimensions: index.Dimensions}
	if slices.ContainsFunc(m.rows, func(p point) bool { return len(p.vector) != m.dimensions }) {
		return nil, errDamaged
	}
	if index.Fit == nil || index.Fit.Format != FormatVersion {
		return m, nil
	}
	if !m.matches(*index.Fit) {
		return nil, errDamaged
	}
	m.fit = index.Fit
	return m, nil
}

// matches reports whether fit can be applied to the model's rows.
func (m *Model) matches(fit Fit) bool {
	everyIntentHasRows := len(m.rows) > 0 && len(slices.Compact(slices.Clone(m.first))) == len(m.first)
	calibrated := fit.Calibration.Unrelated > 0 && fit.Calibration.Width > 0
	return everyIntentHasRows && calibrated && !slices.ContainsFunc(fit.Machines, m.isDamaged)
}

func (m *Model) isDamaged(stored machine) bool {
	isUnknown := func(row int) bool { return row < 0 || row >= len(m.rows) }
	return stored.Intent < 0 || stored.Intent >= len(m.intents) || stored.Chance <= 0 ||
		len(stored.Rows) != len(stored.Weights) || slices.ContainsFunc(stored.Rows, isUnknown)
}

// Dimensions is the length that a text's vector must have.
func (m *Model) Dimensions() int { return m.dimensions }

// Trained reports whether Rank may be called. Nearest always may.
func (m *Model) Trained() bool { return m.fit != nil }

// Nearest scores each intent by the cosine similarity of its nearest vector. It returns those above 0, best first.
func (m *Model) Nearest(text Vector) []protocol.IntentScore {
	p := newPoint(text)
	var scores []protocol.IntentScore
	for i, intent := range m.intents {
		var best float64
		for _, row := range m.rows[m.first[i]:m.first[i+1]] {
			best = max(best, cosine(p, row))
		}
		scores = append(scores, protocol.IntentScore{Intent: intent, Score: best})
	}
	return bestFirst(scores)
}

// Rank joins what a text's vector says with the built-in classifier's scores for its words. It returns the intents that
// have something in common with the text, best first. Scores lie between 0 and 1, and are on the built-in classifier's
// scale: an off-topic text seldom reaches 0.5.
func (m *Model) Rank(text Vector, byWords []protocol.IntentScore) []protocol.IntentScore {
	likeness := m.likenessTo(text)
	evidence := m.joinedEvidence(likeness, byWords)
	// However little the vectors count, a text that is much like an example of just one intent is on its topic.
	const clearLead = 0.5
	leader, lead := m.leader(likeness)
	evidence[leader] = max(evidence[leader], lead/clearLead)

	scores := make([]protocol.IntentScore, len(m.intents))
	for i, intent := range m.intents {
		scores[i] = protocol.IntentScore{Intent: intent, Score: scoreOf(evidence[i])}
	}
	return bestFirst(scores)
}

// likenessTo compares a text with every row.
func (m *Model) likenessTo(text Vector) []float64 {
	p := newPoint(text)
	likeness := make([]float64, len(m.rows))
	for i, row := range m.rows {
		likeness[i] = m.fit.Calibration.likeness(distance(p, row))
	}
	return likeness
}

// joinedEvidence averages evidence rather than scores, so that strong evidence of one kind is enough: a synonym shares
// no word with the examples.
func (m *Model) joinedEvidence(likeness []float64, byWords []protocol.IntentScore) []float64 {
	share := m.fit.Calibration.Share
	evidence := make([]float64, len(m.intents))
	for _, fitted := range m.fit.Machines {
		byVector := fitted.margin(likeness) / float64(fitted.Chance)
		evidence[fitted.Intent] = max(evidence[fitted.Intent], share*byVector)
	}
	for _, s := range byWords {
		if i, known := slices.BinarySearch(m.intents, s.Intent); known {
			evidence[i] += (1 - share) * evidenceOf(s.Score)
		}
	}
	return evidence
}

// leader returns the intent with the greatest likeness, and how far it is ahead of the next.
func (m *Model) leader(likeness []float64) (leader int, lead float64) {
	var first, second float64
	for i := range m.intents {
		nearest := slices.Max(likeness[m.first[i]:m.first[i+1]])
		if nearest > first {
			leader, first, second = i, nearest, first
		} else {
			second = max(second, nearest)
		}
	}
	return leader, first - second
}

// scoreOf maps evidence, counted in multiples of what chance gives, to the range 0 to 1.
func scoreOf(evidence float64) float64 { return evidence * evidence / (1 + evidence*evidence) }

// evidenceOf is the inverse of scoreOf.
func evidenceOf(score float64) float64 {
	const surest = 0.999 // A score of 1 would be endless evidence.
	score = min(score, surest)
	return math.Sqrt(score / (1 - score))
}

func bestFirst(scores []protocol.IntentScore) []protocol.IntentScore {
	scores = slices.DeleteFunc(scores, func(s protocol.IntentScore) bool { return s.Score <= 0 })
	slices.SortStableFunc(scores, func(a, b protocol.IntentScore) int { return cmp.Compare(b.Score, a.Score) })
	return scores
}
