package classify

import (
	"strings"
)

// reading is a passage of a request, with its evidence for each intent.
type reading struct {
	passage
	evidence []float32
}

// best returns the intent with the most evidence. The evidence is 0 if there is none.
func (r reading) best() (intent int, evidence float32) {
	for i, e := range r.evidence {
		if e > evidence {
			intent, evidence = i, e
		}
	}
	return intent, evidence
}

// weigh finds the evidence in a passage, and multiplies it by weight.
func (m *Model) weigh(p passage, weight float32) reading {
	var space [2 * usualTerms]term
	evidence := m.evidence(termsOf(p.tokens, space[:0]))
	for i := range evidence {
		evidence[i] *= weight
	}
	return reading{p, evidence}
}

// bestPassage reads the passage of text that is most surely a request for one of the intents.
func (m *Model) bestPassage(text string) reading {
	const (
		// With this head start, a question that the examples do not cover still beats the small talk around it.
		benefitOfDoubt = 0.25
		// A short text is read whole, unless one part of it is this many times clearer.
		preferenceForWhole = 1.3
	)
	var best reading
	var bestMerit float32
	if fitsInPassage(text) {
		best = m.weigh(passage{text, m.read(text)}, 1)
		_, evidence := best.best()
		// Evidence hardly exceeds 1, so no part can beat a whole that is nearly an example.
		isUnbeatable := preferenceForWhole*evidence >= 1
		hasNoParts := len(best.tokens) <= longSentence && lastSentence(text) == text
		if isUnbeatable || hasNoParts {
			return best
		}
		bestMerit = preferenceForWhole*evidence + benefitOfDoubt
	}
	for _, c := range candidatesOf(m.sentences(text)) {
		r := m.weigh(c.passage, c.weight)
		_, evidence := r.best()
		merit := evidence + c.weight*benefitOfDoubt
		if merit > bestMerit {
			best, bestMerit = r, merit
		}
	}
	return best
}

func fitsInPassage(text string) bool { return Cut(text) == strings.TrimSpace(text) }
