package classify

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// maxIntents is the most intents that a posting's 16 bits can number.
const maxIntents = math.MaxUint16

// maxTerms bounds the features of all examples together, and so the time and memory that training takes. It allows
// about 2 MB of examples. If there are more, only the start of each example is read.
const maxTerms = 7_000_000

// Train learns intents from their examples, whose order does not matter. An intent's name counts as one more example.
// Training stops early only if ctx ends.
func Train(ctx context.Context, examples map[string][]string) (*Model, error) {
	if len(examples) > maxIntents {
		return nil, fmt.Errorf("%d intents have examples, and the limit is %d", len(examples), maxIntents)
	}
	intents := slices.Sorted(maps.Keys(examples))
	set := newTrainingSet(intents, examples)
	f := newFitter(set)
	weights := make([][]term, len(intents))
	for intent := range intents {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		weights[intent] = f.fit(intent)
	}
	starts, postings := invert(weights, len(set.features), newPosting)
	m := &Model{
		format: FormatVersion, intents: intents, examples: len(set.rows), starts: []uint32{0}, postings: postings,
		vocabulary: newVocabulary(set.wordCounts), refused: set.refused,
	}
	for i, feature := range set.features {
		if starts[i+1] > starts[i] {
			m.features = append(m.features, feature)
			m.starts = append(m.starts, starts[i+1])
		}
	}
	m.directory = newDirectory(m.features)
	return m, nil
}

// trainingSet holds each example as a row: a vector of length one. A term in a row refers to its feature by an index
// into features. The examples of intent i are rows[first[i]:first[i+1]].
type trainingSet struct {
	features []uint32
	rows     [][]term
	first    []int

	wordCounts map[string]int
	refused    []uint32
}

func newTrainingSet(intents []string, examples map[string][]string) trainingSet {
	characters := readableLength(examples)
	set := trainingSet{first: []int{0}, wordCounts: map[string]int{}, refused: []uint32{}}
	for _, intent := range intents {
		for _, phrase := range append(slices.Sorted(slices.Values(examples[intent])), splitName(intent)) {
			set.addExample(firstCharacters(phrase, characters))
		}
		set.first = append(set.first, len(set.rows))
	}
	slices.Sort(set.refused)
	set.refused = slices.Compact(set.refused)
	set.features = distinctFeatures(set.rows)
	for _, row := range set.rows {
		whole := magnitude(row)
		for i, t := range row {
			place, _ := slices.BinarySearch(set.features, t.feature)
			row[i] = term{uint32(place), t.weight / whole}
		}
	}
	return set
}

func (set *trainingSet) addExample(phrase string) {
	tokens := tokenize(phrase)
	row := termsOf(tokens, nil)
	if len(row) == 0 {
		return
	}
	set.rows = append(set.rows, slices.Clone(row))
	for _, t := range tokens {
		if t.word != "" {
			set.wordCounts[t.word]++
		}
	}
	set.refused = append(set.refused, refusedFeatures(phrase)...)
}

func distinctFeatures(rows [][]term) []uint32 {
	total := 0
	for _, row := range rows {
		total += len(row)
	}
	features := make([]uint32, 0, total)
	for _, row := range rows {
		for _, t := range row {
			features = append(features, t.feature)
		}
	}
	slices.Sort(features)
	return slices.Clone(slices.Compact(features))
}

// readableLength returns how many characters of each example can be read without exceeding maxTerms.
func readableLength(examples map[string][]string) int {
	const termsPerByte, shortest = 3, 12
	for length := maxCharacters; ; length = length * 9 / 10 {
		total := 0
		for _, phrases := range examples {
			for _, phrase := range phrases {
				total += len(firstCharacters(phrase, length))
			}
		}
		if total*termsPerByte <= maxTerms || length <= shortest {
			return length
		}
	}
}

// splitName puts spaces between the words of a camelCase name. Names in other styles are split by tokenize.
func splitName(name string) string {
	var words strings.Builder
	previous := ' '
	for _, r := range name {
		if 'a' <= previous && previous <= 'z' && 'A' <= r && r <= 'Z' {
			words.WriteByte(' ')
		}
		words.WriteRune(r)
		previous = r
	}
	return words.String()
}

// invert regroups rows of terms by feature. It returns starts and entries: feature i has
// entries[starts[i]:starts[i+1]].
func invert[E any](rows [][]term, features int, entry func(row int, weight float32) E) ([]uint32, []E) {
	starts := make([]uint32, features+1)
	for _, row := range rows {
		for _, t := range row {
			starts[t.feature+1]++
		}
	}
	for i := range features {
		starts[i+1] += starts[i]
	}
	entries := make([]E, starts[features])
	next := slices.Clone(starts)
	for i, row := range rows {
		for _, t := range row {
			entries[next[t.feature]] = entry(i, t.weight)
			next[t.feature]++
		}
	}
	return starts, entries
}
