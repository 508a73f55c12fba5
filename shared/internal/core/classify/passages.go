package classify

import (
	"math"
	"slices"
	"strings"
)

// Focus returns the part of a request that decides its intent, at most 400 characters: the question of a long message,
// and without what the writer says they do not want. A plain short text is returned as it is.
func (m *Model) Focus(text string) string {
	focus := Cut(m.decisive(text).text)
	if focus == "" || focus == Cut(readable(text)) {
		return Cut(text)
	}
	return focus
}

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
	evidence := m.evidence(termsOf(p.tokens))
	for i := range evidence {
		evidence[i] *= weight
	}
	return reading{p, evidence}
}

// bestPassage reads the passage of text that is most surely a request for one of the intents.
func (m *Model) bestPassage(text string) reading {
	const (
		// With this head start, a question that the examples do not cover still beats the small talk around it.
		benefitOfDoubt = 0.15
		// A short text is read whole, unless one part of it is this many times clearer.
		preferenceForWhole = 1.3
	)
	var best reading
	var bestMerit float32
	if fitsInPassage(text) {
		best = m.weigh(passage{text, m.read(text)}, 1)
		if len(best.tokens) <= longSentence && lastSentence(text) == text {
			return best
		}
		_, evidence := best.best()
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

// candidate is a passage that may be the one that decides.
type candidate struct {
	passage
	mood mood
	// weight is below 1. It is lower the less the passage looks like a request, and the more rivals it has.
	weight float32
}

const (
	// A sentence of more tokens than this may hold both background and the question, so its parts are tried too.
	longSentence = 30
	// Such a part is a run of up to this many pieces.
	longestRun = 3
	// partWeight is for a passage that is not exactly one sentence.
	partWeight = 0.9
	// People tend to ask first or last, so a sentence in between weighs a little less.
	middleWeight = 0.95
)

// candidatesOf returns the distinct passages that a message's sentences offer.
func candidatesOf(sentences []sentence) []candidate {
	var candidates []candidate
	seen := map[string]bool{}
	add := func(p passage, weight float32) {
		text := strings.TrimSpace(p.text)
		if len(p.tokens) > 0 && fitsInPassage(text) && !seen[text] {
			seen[text] = true
			candidates = append(candidates, candidate{p, moodOf(p), weight})
		}
	}
	first, last := firstAndLastWithTopic(sentences)
	for i, s := range sentences {
		var weight float32 = 1
		if first < i && i < last {
			weight = middleWeight
		}
		add(s.passage, weight)
		if i > 0 && asks(s.passage) && len(topicTokens(s.tokens)) < 2 {
			// "Where is it?" takes its topic from the sentence before.
			add(join(sentences[i-1].passage, s.passage), weight*partWeight)
		}
		if len(s.tokens) <= longSentence && fitsInPassage(s.text) {
			continue
		}
		for from := range s.pieces {
			for to := from + 1; to <= min(from+longestRun, len(s.pieces)); to++ {
				add(join(s.pieces[from:to]...), weight*partWeight)
			}
		}
	}
	discountByMood(candidates)
	return candidates
}

func firstAndLastWithTopic(sentences []sentence) (first, last int) {
	matters := func(s sentence) bool { return moodOf(s.passage) != courtesy }
	last = len(sentences) - 1
	for last > 0 && !matters(sentences[last]) {
		last--
	}
	return slices.IndexFunc(sentences, matters), last
}

// discountByMood keeps a long text from finding an intent by luck. The best of n chance resemblances grows about as
// the logarithm of n does, where n counts the passages that look as much like a request as this one, or more.
func discountByMood(candidates []candidate) {
	const costOfRivals = 0.07
	var rivals [request + 1]int
	for _, c := range candidates {
		for weaker := range c.mood + 1 {
			rivals[weaker]++
		}
	}
	// A statement is the request of a message that asks nothing, but mere background in one that does.
	weights := [...]float32{courtesy: 0.4, statement: 0.95, unclear: 1, request: 1}
	if rivals[request] > 0 {
		weights[statement], weights[unclear] = 0.6, 0.9
	} else if rivals[unclear] > 0 {
		weights[statement] = 0.85
	}
	for i, c := range candidates {
		luck := 1 + costOfRivals*math.Log1p(float64(rivals[c.mood]))
		candidates[i].weight *= weights[c.mood] / float32(luck)
	}
}
