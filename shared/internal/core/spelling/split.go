package spelling

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// A longer run of letters is more likely a key or a hash than a sentence.
	longestRun  = 120
	longestPart = 24
)

// split finds the likeliest words in a run of letters. It returns nil if that is one word, or if the parts may well
// be chance, as "cry" and "pto" are in "crypto".
func (v *Vocabulary) split(run string) []string {
	const convincingLetters = 4
	parts := v.cheapestParts(run)
	if len(parts) < 2 {
		return nil
	}
	isConvincing := func(part string) bool { return v.has[part] && utf8.RuneCountInString(part) >= convincingLetters }
	isUnexpected := func(part string) bool { return !v.has[part] }
	if slices.ContainsFunc(parts, isUnexpected) && !slices.ContainsFunc(parts, isConvincing) {
		return nil
	}
	for i, part := range parts {
		if !v.has[part] && !isEnglish(part) {
			parts[i] = cmp.Or(v.nearest(part), part)
		}
	}
	return parts
}

// cheapestParts cuts run into the parts whose costs have the least sum. If there is no way to, run is the one part.
func (v *Vocabulary) cheapestParts(run string) []string {
	// costs[i] is the least cost of run[:i], whose last part then starts at starts[i].
	costs := slices.Repeat([]float64{math.Inf(1)}, len(run)+1)
	starts := make([]int, len(run)+1)
	costs[0] = 0
	for start := range run {
		nextEnglish := ""
		for end := start + 1; end <= min(start+longestPart, len(run)); end++ {
			if end < len(run) && !utf8.RuneStart(run[end]) {
				continue
			}
			part := run[start:end]
			// Once no English word starts with the part, the longer parts need no search.
			if strings.HasPrefix(nextEnglish, part[:len(part)-1]) {
				nextEnglish = firstEnglishFrom(part)
			}
			cost := costs[start] + v.cost(part, part == nextEnglish)
			if cost < costs[end] {
				costs[end], starts[end] = cost, start
			}
		}
	}
	var parts []string
	for end := len(run); end > 0; end = starts[end] {
		parts = append(parts, run[starts[end]:end])
	}
	slices.Reverse(parts)
	return parts
}

// cost is lower the likelier part is a word of its own. Short words turn up by chance, so they cost more.
func (v *Vocabulary) cost(part string, inEnglish bool) float64 {
	letters := utf8.RuneCountInString(part)
	isShort := letters <= 3
	switch {
	case letters == 1 && part != "a" && part != "i":
		return math.Inf(1)
	case v.has[part] && isShort:
		return 1.3
	case v.has[part]:
		return 1
	case inEnglish && isShort:
		return 2.5
	case inEnglish:
		return 1.6
	case letters >= 3:
		// This is a name or a typo.
		return 2.5 + 0.45*float64(letters)
	default:
		return math.Inf(1)
	}
}
