package vectors

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
)

// FormatVersion is stored with what Train has fitted. Raise it with any change to the layout or the meaning of that,
// so that stored indexes are trained again.
const FormatVersion = 1

const (
	// maxVectors bounds what a cold instance loads and a request scans. An intent may add one more.
	maxVectors = 4096
	// maxGroupSize is the most vectors of an intent that are fitted together, as the cost grows with its square.
	maxGroupSize = 64
	// maxRivals is how many vectors of other intents a group is fitted against. More distant ones make no difference.
	maxRivals = 24
	// All groups share these budgets of multiplications equally, so that the cost of training has a bound.
	searchBudget, fitBudget = 2e9, 2e9
)

// Index is what Train learns, in the form in which it is stored.
type Index struct {
	Dimensions int `json:"dimensions,omitempty"`
	// Intents holds every example's vector or, past maxVectors examples, the means of a few at a time.
	Intents map[string][]Vector `json:"intents,omitempty"`
	// Fit is nil in an index that was stored without training.
	Fit *Fit `json:"fit,omitempty"`
}

// Fit is the trained part of an index.
type Fit struct {
	Format      int         `json:"format"`
	Calibration calibration `json:"calibration"`
	Machines    []machine   `json:"machines"`
}

// Train learns intents from the vectors of their examples. There must be an intent, each must have a vector, and all
// vectors must have one length. Training stops early only if ctx ends.
func Train(ctx context.Context, examples map[string][]Vector) (Index, error) {
	intents := slices.Sorted(maps.Keys(examples))
	ordered := make([][]Vector, len(intents))
	for i, intent := range intents {
		ordered[i] = examples[intent]
	}
	index := Index{Dimensions: len(ordered[0][0]), Intents: condense(examples)}
	table := newTable(index.Intents)
	index.Fit = &Fit{Format: FormatVersion, Calibration: calibrate(ordered)}
	groups := table.groups()
	search := newRivalSearch(table, len(groups), index.Dimensions)
	for _, g := range groups {
		if err := ctx.Err(); err != nil {
			return Index{}, err
		}
		fitted := fitMachine(table, index.Fit.Calibration, g, search.nearest(g))
		index.Fit.Machines = append(index.Fit.Machines, fitted)
	}
	setChances(index.Fit.Machines)
	return index, nil
}

// condense replaces the vectors with means of a few, if there are too many.
func condense(examples map[string][]Vector) map[string][]Vector {
	count := 0
	for _, own := range examples {
		count += len(own)
	}
	merged := (count + maxVectors - 1) / maxVectors
	condensed := make(map[string][]Vector, len(examples))
	for intent, own := range examples {
		for few := range slices.Chunk(own, merged) {
			condensed[intent] = append(condensed[intent], mean(few))
		}
	}
	return condensed
}

// table numbers the vectors of an index as rows. Those of intent i are rows[first[i]:first[i+1]].
type table struct {
	intents []string
	first   []int
	rows    []point
}

func newTable(vectors map[string][]Vector) table {
	t := table{intents: slices.Sorted(maps.Keys(vectors)), first: []int{0}}
	for _, intent := range t.intents {
		for _, v := range vectors[intent] {
			t.rows = append(t.rows, newPoint(v))
		}
		t.first = append(t.first, len(t.rows))
	}
	return t
}

// group is the rows of one intent that are fitted together, from one row up to but not including another.
type group struct{ intent, from, to int }

// groups divides each intent's rows into as few groups as will do, of about equal size.
func (t table) groups() []group {
	var groups []group
	for intent := range t.intents {
		first, size := t.first[intent], t.first[intent+1]-t.first[intent]
		parts := (size + maxGroupSize - 1) / maxGroupSize
		for part := range parts {
			groups = append(groups, group{intent, first + size*part/parts, first + size*(part+1)/parts})
		}
	}
	return groups
}

// rivalSearch finds the rows of other intents that a group could be confused with.
type rivalSearch struct {
	// table holds as many of each vector's first dimensions as the budget allows.
	table
	limit int
}

func newRivalSearch(t table, groups, dimensions int) rivalSearch {
	// Fewer dimensions than this would find rivals at random, so each group is then fitted alone.
	const fewestDimensions = 32
	affordable := int(searchBudget / float64(groups) / float64(len(t.rows)))
	if affordable < fewestDimensions {
		return rivalSearch{}
	}
	shortened := make([]point, len(t.rows))
	for i, row := range t.rows {
		shortened[i] = newPoint(row.vector[:min(affordable, dimensions)])
	}
	t.rows = shortened
	pairs := fitBudget / float64(groups) / float64(dimensions)
	return rivalSearch{table: t, limit: min(maxRivals, int(math.Sqrt(2*pairs)))}
}

// nearest returns the rivals that are nearest to the group's mean.
func (s rivalSearch) nearest(g group) []int {
	if s.limit == 0 {
		return nil
	}
	var own []Vector
	for _, row := range s.rows[g.from:g.to] {
		own = append(own, row.vector)
	}
	centre := newPoint(mean(own))
	distances := make([]float64, len(s.rows))
	var rivals []int
	for row := range s.rows {
		if s.first[g.intent] <= row && row < s.first[g.intent+1] {
			continue
		}
		distances[row] = distance(centre, s.rows[row])
		if len(rivals) < s.limit || distances[row] < distances[rivals[s.limit-1]] {
			rivals = append(rivals, row)
			slices.SortStableFunc(rivals, func(a, b int) int { return cmp.Compare(distances[a], distances[b]) })
			rivals = rivals[:min(s.limit, len(rivals))]
		}
	}
	return rivals
}
