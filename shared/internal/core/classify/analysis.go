package classify

import (
	"cmp"
	"slices"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Analysis is what a model makes of one request. It lets a caller ask several things, and pay for one reading.
type Analysis struct {
	Model *Model
	// text is the request as it came, and readable is the part that was read.
	text, readable string
	decisive       reading
}

// Analyze reads a request.
func (m *Model) Analyze(text string) Analysis {
	a := Analysis{Model: m, text: text, readable: readable(text)}
	a.decisive = m.decisive(a.readable)
	return a
}

// Rank is Analysis.Rank for a text of which nothing else is asked.
func (m *Model) Rank(text string, limit int) []protocol.IntentScore {
	return m.Analyze(text).Rank(limit)
}

// Rank returns up to limit intents that have something in common with the text, best first. Scores lie between 0 and
// 1, and are comparable between models with different numbers of intents and examples. They are those of the passage
// that Focus returns.
func (a Analysis) Rank(limit int) []protocol.IntentScore {
	var best []protocol.IntentScore
	for intent, evidence := range a.decisive.evidence {
		if evidence <= 0 {
			continue
		}
		candidate := protocol.IntentScore{Intent: a.Model.intents[intent], Score: a.Model.score(evidence)}
		if len(best) < limit || limit > 0 && candidate.Score > best[limit-1].Score {
			best = append(best, candidate)
			slices.SortStableFunc(best, func(a, b protocol.IntentScore) int { return cmp.Compare(b.Score, a.Score) })
			best = best[:min(limit, len(best))]
		}
	}
	return best
}

// Focus returns the part of the request that decides its intent, at most 400 characters: the question of a long
// message, and without what the writer says they do not want. A plain short text is returned as it is.
func (a Analysis) Focus() string {
	focus := Cut(a.decisive.text)
	if focus == "" || focus == Cut(a.readable) {
		return Cut(a.text)
	}
	return focus
}
