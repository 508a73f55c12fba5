package classify

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

const (
	// Slack is how readily the fit accepts an error on an example in return for smaller weights. An intent has few
	// positive examples and many negative ones, so the positive ones get less slack.
	positiveSlack, negativeSlack = 0.1, 1.5
	// Positive examples should score at least 1, and negative ones at most negativeCeiling.
	negativeCeiling = 0.15
	passes          = 8
	// A weight below smallestWeight is left out of the model to save space.
	smallestWeight = 0.004
)

// All intents share these budgets equally, so that the cost of training has a bound.
const (
	searchBudget   = 80_000_000 // index entries read in the search for negative examples
	negativeBudget = 450_000    // negative examples
	weightBudget   = 2_000_000  // weights in the model
)

// fitter finds the weights of one intent at a time, as a support vector machine without a bias. The intent's own
// (positive) examples should score high, and those of other intents (negative) near 0. An unrelated phrase scores 0
// anyway, so only the most similar negative examples are used.
type fitter struct {
	trainingSet
	intents int
	// Feature i is listed in occurrences[starts[i]:starts[i+1]].
	starts      []uint32
	occurrences []occurrence
	// weights and similarity are scratch space. They are all zero between one intent and the next.
	weights    []float32
	similarity []float32
	// found is kept only to reuse its memory.
	found []int32
}

// occurrence is a feature's weight in one example.
type occurrence struct {
	row    int32
	weight float32
}

func newFitter(set trainingSet) *fitter {
	newOccurrence := func(row int, weight float32) occurrence { return occurrence{int32(row), weight} }
	f := &fitter{trainingSet: set, intents: len(set.first) - 1}
	f.starts, f.occurrences = invert(set.rows, len(set.features), newOccurrence)
	f.weights = make([]float32, len(set.features))
	f.similarity = make([]float32, len(set.rows))
	return f
}

// constraint is an example in the dual problem.
type constraint struct {
	row          []term
	sign, target float32
	slack        float32
	multiplier   float32
}

// fit solves the dual problem by coordinate descent (Hsieh and others, ICML 2008).
func (f *fitter) fit(intent int) []term {
	var constraints []constraint
	for _, row := range f.rows[f.first[intent]:f.first[intent+1]] {
		constraints = append(constraints, constraint{row: row, sign: 1, target: 1, slack: positiveSlack})
	}
	for _, negative := range f.negatives(intent) {
		c := constraint{row: f.rows[negative], sign: -1, target: -negativeCeiling, slack: negativeSlack}
		constraints = append(constraints, c)
	}
	random := rand.New(rand.NewPCG(1, 1))
	swap := func(i, j int) { constraints[i], constraints[j] = constraints[j], constraints[i] }
	for range passes {
		for i := range constraints {
			c := &constraints[i]
			gradient := c.sign*f.score(c.row) - c.target + c.slack*c.multiplier
			step := max(-c.multiplier, -gradient/(1+c.slack))
			if step != 0 {
				c.multiplier += step
				f.add(c.row, c.sign*step)
			}
		}
		random.Shuffle(len(constraints), swap)
	}
	var found []term
	for _, c := range constraints {
		found = f.drain(found, c.row)
	}
	found = slices.DeleteFunc(found, func(t term) bool { return abs(t.weight) < smallestWeight })
	limit := weightBudget / f.intents
	if len(found) > limit {
		slices.SortFunc(found, func(a, b term) int { return cmp.Compare(abs(b.weight), abs(a.weight)) })
		found = found[:limit]
	}
	return slices.Clone(found)
}

// negatives returns the rows of other intents that are most similar to this intent's rows.
func (f *fitter) negatives(intent int) []int32 {
	from, to := f.first[intent], f.first[intent+1]
	var centroid []term
	for _, row := range f.rows[from:to] {
		f.add(row, 1)
	}
	for _, row := range f.rows[from:to] {
		centroid = f.drain(centroid, row)
	}
	// The search follows the features that other intents share. Those with a high weight and few occurrences come
	// first, because they tell the most for the least work.
	type sharedFeature struct {
		term
		worth float32
	}
	var shared []sharedFeature
	for _, t := range centroid {
		occurrences := f.occurrencesOf(t)
		if int(occurrences[0].row) < from || int(occurrences[len(occurrences)-1].row) >= to {
			shared = append(shared, sharedFeature{t, t.weight / sqrt(float32(len(occurrences)))})
		}
	}
	slices.SortFunc(shared, func(a, b sharedFeature) int { return cmp.Compare(b.worth, a.worth) })
	found := f.found[:0]
	budget := searchBudget / f.intents
	for _, t := range shared {
		occurrences := f.occurrencesOf(t.term)
		occurrences = occurrences[:min(budget, len(occurrences))]
		budget -= len(occurrences)
		for _, other := range occurrences {
			if f.similarity[other.row] == 0 {
				found = append(found, other.row)
			}
			f.similarity[other.row] += t.weight * other.weight
		}
	}
	clear(f.similarity[from:to])
	negatives := f.mostSimilar(found, negativeBudget/f.intents)
	for _, row := range found {
		f.similarity[row] = 0
	}
	f.found = found
	return negatives
}

// mostSimilar selects the most similar rows without sorting them all. Whenever it has gathered twice the limit, it
// drops the worse half and raises the cutoff.
func (f *fitter) mostSimilar(rows []int32, limit int) []int32 {
	var best []int32
	var cutoff float32
	shrink := func() {
		slices.SortFunc(best, func(a, b int32) int { return cmp.Compare(f.similarity[b], f.similarity[a]) })
		best = best[:min(limit, len(best))]
	}
	for _, row := range rows {
		if f.similarity[row] <= cutoff {
			continue
		}
		best = append(best, row)
		if len(best) == 2*limit {
			shrink()
			cutoff = f.similarity[best[limit-1]]
		}
	}
	shrink()
	return best
}

func (f *fitter) occurrencesOf(t term) []occurrence {
	return f.occurrences[f.starts[t.feature]:f.starts[t.feature+1]]
}

func (f *fitter) score(row []term) (sum float32) {
	for _, t := range row {
		sum += f.weights[t.feature] * t.weight
	}
	return sum
}

func (f *fitter) add(row []term, times float32) {
	for _, t := range row {
		f.weights[t.feature] += times * t.weight
	}
}

// drain moves the weights of row's features to the end of into.
func (f *fitter) drain(into, row []term) []term {
	for _, t := range row {
		weight := f.weights[t.feature]
		if weight != 0 {
			into = append(into, term{t.feature, weight})
			f.weights[t.feature] = 0
		}
	}
	return into
}

func abs(x float32) float32 { return max(x, -x) }
