package classify

import (
	"cmp"
	"maps"
	"slices"
)

// maxVocabulary bounds the search for the nearest word.
const maxVocabulary = 20_000

// vocabulary holds the words of the examples, the commonest first.
type vocabulary struct {
	words []string
}

func commonestWords(counts map[string]int) vocabulary {
	words := slices.AppendSeq([]string{}, maps.Keys(counts))
	slices.SortFunc(
		words,
		func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) },
	)
	return newVocabulary(words[:min(len(words), maxVocabulary)])
}

func newVocabulary(words []string) vocabulary { return vocabulary{words: words} }

// read returns the tokens of a short text that a user typed.
func (m *Model) read(text string) []token {
	if m.format == firstFormat {
		return split(normalize(text))
	}
	return tokenize(text)
}
