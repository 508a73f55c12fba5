package classify

import (
	"math"
	"slices"
	"strings"
)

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
	partWeight = 0.95
)

// place says where a passage stands in a message, leaving aside the greeting and the closing.
type place int

const (
	atStart place = iota
	inMiddle
	atEnd
)

// placeWeights follow how people write: they ask first or last, introduce themselves first, and narrate in between.
var placeWeights = [...][atEnd + 1]float32{
	courtesy:  {0.4, 0.4, 0.4},
	statement: {0.85, 0.75, 1},
	unclear:   {1, 0.85, 1},
	request:   {1, 0.95, 1},
	question:  {1, 1, 1},
}

// candidatesOf returns the distinct passages that a message's sentences offer.
func candidatesOf(sentences []sentence) []candidate {
	var pieces []passage
	for _, s := range sentences {
		pieces = append(pieces, s.pieces...)
	}
	list := newCandidateList(pieces)
	previous, start := 0, 0
	for _, s := range sentences {
		end := start + len(s.pieces)
		list.add(start, end, 1)
		if asks(s.passage) && len(topicTokens(s.tokens)) < 2 {
			// "Where is it?" takes its topic from the sentence before.
			list.add(previous, end, partWeight)
		}
		if len(s.tokens) > longSentence || !fitsInPassage(s.text) {
			list.addRuns(start, end)
		}
		previous, start = start, end
	}
	discountByRivals(list.candidates)
	return list.candidates
}

// candidateList gathers runs of a message's pieces.
type candidateList struct {
	pieces []passage
	// first and last are the outermost pieces that are more than courtesy.
	first, last int
	candidates  []candidate
	// byText holds each candidate's index.
	byText map[string]int
}

func newCandidateList(pieces []passage) *candidateList {
	matters := func(p passage) bool { return moodOf(p) != courtesy }
	last := len(pieces) - 1
	for last > 0 && !matters(pieces[last]) {
		last--
	}
	return &candidateList{
		pieces: pieces,
		first:  slices.IndexFunc(pieces, matters),
		last:   last,
		byText: map[string]int{},
	}
}

func (l *candidateList) addRuns(start, end int) {
	for from := start; from < end; from++ {
		for to := from + 1; to <= min(from+longestRun, end); to++ {
			l.add(from, to, partWeight)
		}
	}
}

// add offers pieces[from:to]. A text that comes twice keeps its higher weight.
func (l *candidateList) add(from, to int, weight float32) {
	p := join(l.pieces[from:to]...)
	text := strings.TrimSpace(p.text)
	if len(p.tokens) == 0 || !fitsInPassage(text) {
		return
	}
	at, seen := l.byText[text]
	if !seen {
		at = len(l.candidates)
		l.byText[text] = at
		l.candidates = append(l.candidates, candidate{passage: p, mood: moodOf(p)})
	}
	c := &l.candidates[at]
	c.weight = max(c.weight, weight*placeWeights[c.mood][l.placeOf(from, to)])
}

func (l *candidateList) placeOf(from, to int) place {
	switch {
	case to > l.last:
		return atEnd
	case from <= l.first:
		return atStart
	default:
		return inMiddle
	}
}

// discountByRivals keeps a long text from finding an intent by luck. The best of n chance resemblances grows about as
// the logarithm of n does, where n counts the passages that look as much like a request as this one, or more.
func discountByRivals(candidates []candidate) {
	const costOfRivals = 0.06
	var rivals [question + 1]int
	for _, c := range candidates {
		for weaker := range c.mood + 1 {
			rivals[weaker]++
		}
	}
	// A statement is the request of a message that asks nothing, but mere background in one that does.
	weights := [...]float32{courtesy: 1, statement: 1, unclear: 1, request: 1, question: 1}
	if rivals[question] > 0 {
		weights[statement], weights[unclear], weights[request] = 0.6, 0.85, 0.95
	} else if rivals[request] > 0 {
		weights[statement], weights[unclear] = 0.8, 0.95
	}
	for i, c := range candidates {
		luck := 1 + costOfRivals*math.Log1p(float64(rivals[c.mood]))
		candidates[i].weight *= weights[c.mood] / float32(luck)
	}
}
