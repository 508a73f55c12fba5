package classify

import (
	"math"
	"slices"
)

// These are the weights of each kind of feature. A content word weighs 1.
const (
	functionWeight  = 0.7
	characterWeight = 0.7 // one character of a script that is written without spaces
	spellingWeight  = 1   // all of a word's character n-grams together
	// A pair's weight is also multiplied by the geometric mean of its two words' weights.
	adjacentWeight = 0.5
	nearbyWeight   = 0.45
)

const (
	shortestGram, longestGram = 3, 4
	// maxPairDistance is how far apart two tokens may be and still form a pair, in either order.
	maxPairDistance = 6
)

// term is a feature of a phrase and its weight there.
type term struct {
	feature uint32
	weight  float32
}

// A feature is a hash, and topical is its lowest bit. The bit is set if the feature says something about the topic,
// as a content word or a part of one does, and clear if it only shows a way of speaking.
const topical = 1

// The kinds of feature seed the hash, so that a word and an equal n-gram stay apart.
const (
	kindWord uint32 = 0x811c9dc5 + iota<<8
	kindGram
	kindAdjacent
	kindNearby
)

// hash is FNV-1a with the topical bit clear.
func hash(seed uint32, texts ...string) uint32 {
	const prime = 16777619
	for _, text := range texts {
		for i := range len(text) {
			seed = (seed ^ uint32(text[i])) * prime
		}
		seed *= prime
	}
	return seed &^ topical
}

// usualTerms is enough for a sentence of about 25 words.
const usualTerms = 320

// termsOf returns the features of a phrase in ascending order: its words, pairs of them, and the
// character n-grams that relate a word to its other forms and its misspellings. A phrase of
// numbers alone has none. The result lies in space, which is empty, if its capacity is enough.
func termsOf(tokens []token, space []term) []term {
	if !slices.ContainsFunc(tokens, func(t token) bool { return t.text != anyNumber }) {
		return nil
	}
	terms := slices.Grow(space, 16*len(tokens))
	for i, t := range tokens {
		terms = appendWord(terms, t)
		if i > 0 {
			terms = append(terms, adjacentPair(tokens[i-1], t))
		}
		for _, earlier := range tokens[max(0, i-maxPairDistance):i] {
			first, second := earlier.text, t.text
			if second < first {
				first, second = second, first
			}
			weight := nearbyWeight * sqrt(earlier.weight()*t.weight())
			terms = append(terms, term{hash(kindNearby, first, second), weight})
		}
	}
	sortByFeature(terms)
	return keepHeaviest(terms)
}

// sortByFeature is a radix sort, which takes a fraction of the time that comparing hashes does.
func sortByFeature(terms []term) {
	var space [2 * usualTerms]term
	from, to := terms, slices.Grow(space[:0], len(terms))[:len(terms)]
	for shift := 0; shift < 32; shift += 8 {
		var places [256]int32
		for _, t := range from {
			places[byte(t.feature>>shift)]++
		}
		var next int32
		for digit, count := range places[:] {
			places[digit], next = next, next+count
		}
		for _, t := range from {
			digit := byte(t.feature >> shift)
			to[places[digit]] = t
			places[digit]++
		}
		from, to = to, from // After four rounds, the result is back in terms.
	}
}

// keepHeaviest leaves one term of each feature in a sorted list.
func keepHeaviest(terms []term) []term {
	kept := terms[:1]
	for _, t := range terms[1:] {
		if last := &kept[len(kept)-1]; last.feature == t.feature {
			last.weight = max(last.weight, t.weight)
		} else {
			kept = append(kept, t)
		}
	}
	return kept
}

func (t token) weight() float32 {
	switch {
	case t.function:
		return functionWeight
	case t.unspaced:
		return characterWeight
	default:
		return 1
	}
}

// feature is the feature that stands for the token itself.
func (t token) feature() uint32 {
	if t.function {
		return hash(kindWord, t.text)
	}
	return hash(kindWord, t.text) | topical
}

func appendWord(terms []term, t token) []term {
	terms = append(terms, term{t.feature(), t.weight()})
	if t.function || t.unspaced {
		return terms
	}
	word := "<" + t.text + ">"
	first := len(terms)
	for n := shortestGram; n <= longestGram; n++ {
		for at := 0; at+n <= len(word); at++ {
			terms = append(terms, term{feature: hash(kindGram, word[at:at+n]) | topical})
		}
	}
	grams := terms[first:]
	for i := range grams {
		grams[i].weight = spellingWeight / sqrt(float32(len(grams)))
	}
	return terms
}

func adjacentPair(first, second token) term {
	feature := hash(kindAdjacent, first.text, second.text)
	if first.unspaced && second.unspaced && !first.function && !second.function {
		return term{feature | topical, 1} // most Chinese words are two characters long
	}
	return term{feature, adjacentWeight * sqrt(first.weight()*second.weight())}
}

func magnitude(terms []term) float32 {
	var squares float32
	for _, t := range terms {
		squares += t.weight * t.weight
	}
	return sqrt(squares)
}

func sqrt(x float32) float32 { return float32(math.Sqrt(float64(x))) }
