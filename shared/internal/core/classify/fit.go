package classify

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

const (
	// Slack is how readily the fit gives up an example in return for smaller weights. An intent has
	// few examples and many rivals, so its own are held more firmly.
	ownSlack, rivalSlack = 0.1, 1.5
	// An intent's examples should score at least 1, and its rivals at most this.
	rivalCeiling = 0.15
	passes       = 8
	// Smaller weights than this are not worth their room.
	smallestWeight = 0.004
)

// All intents share these budgets equally, so that the cost of training has a bound.
const (
	searchBudget = 80_000_000 // index entries read in search of rivals
	rivalBudget  = 450_000    // rivals
	weightBudget = 2_000_000  // weights in the model
)

// fitter finds one intent's weights at a time: a support vector machine without a bias, whose
// own examples should score high and those of other intents near 0. An unrelated phrase
// scores 0 by itself, so only the rivals, the other examples that are most alike, need be seen.
type fitter struct {
	trainingSet
	intents int
	// Feature i occurs in holders[starts[i]:starts[i+1]].
	starts  []uint32
	holders []holder
	// These are all zero between intents.
	weights  []float32
	likeness []float32
	// found is only kept for its capacity.
	found []int32
}

type holder struct {
	row    int32
	weight float32
}

func newFitter(set trainingSet) *fitter {
	features, intents := len(set.features), len(set.first)-1
	f := &fitter{trainingSet: set, intents: intents, weights: make([]float32, features), likeness: make([]float32, len(set.rows))}
	f.starts, f.holders = invert(set.rows, features, func(row int, weight float32) holder { return holder{int32(row), weight} })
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
		constraints = append(constraints, constraint{row: row, sign: 1, target: 1, slack: ownSlack})
	}
	for _, rival := range f.rivals(intent) {
		constraints = append(constraints, constraint{row: f.rows[rival], sign: -1, target: -rivalCeiling, slack: rivalSlack})
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range passes {
		for i := range constraints {
			c := &constraints[i]
			gradient := c.sign*f.score(c.row) - c.target + c.slack*c.multiplier
			if step := max(-c.multiplier, -gradient/(1+c.slack)); step != 0 {
				c.multiplier += step
				f.add(c.row, c.sign*step)
			}
		}
		random.Shuffle(len(constraints), func(i, j int) { constraints[i], constraints[j] = constraints[j], constraints[i] })
	}
	var found []term
	for _, c := range constraints {
		found = f.drain(found, c.row)
	}
	found = slices.DeleteFunc(found, func(t term) bool { return abs(t.weight) < smallestWeight })
	if limit := weightBudget / f.intents; len(found) > limit {
		slices.SortFunc(found, func(a, b term) int { return cmp.Compare(abs(b.weight), abs(a.weight)) })
		found = found[:limit]
	}
	return slices.Clone(found)
}

// rivals returns the rows of other intents that are most like this one's.
func (f *fitter) rivals(intent int) []int32 {
	from, to := f.first[intent], f.first[intent+1]
	var centroid []term
	for _, row := range f.rows[from:to] {
		f.add(row, 1)
	}
	for _, row := range f.rows[from:to] {
		centroid = f.drain(centroid, row)
	}
	// Of the features that other intents share, those come first that tell most for the work of
	// reading their holders.
	type lead struct {
		term
		worth float32
	}
	var leads []lead
	for _, t := range centroid {
		if holders := f.holdersOf(t); int(holders[0].row) < from || int(holders[len(holders)-1].row) >= to {
			leads = append(leads, lead{t, t.weight / sqrt(float32(len(holders)))})
		}
	}
	slices.SortFunc(leads, func(a, b lead) int { return cmp.Compare(b.worth, a.worth) })
	found := f.found[:0]
	budget := searchBudget / f.intents
	for _, t := range leads {
		holders := f.holdersOf(t.term)
		holders = holders[:min(budget, len(holders))]
		budget -= len(holders)
		for _, h := range holders {
			if f.likeness[h.row] == 0 {
				found = append(found, h.row)
			}
			f.likeness[h.row] += t.weight * h.weight
		}
	}
	clear(f.likeness[from:to])
	rivals := f.mostAlike(found, rivalBudget/f.intents)
	for _, row := range found {
		f.likeness[row] = 0
	}
	f.found = found
	return rivals
}

// mostAlike selects the best rows without sorting them all: the cutoff rises whenever twice the
// limit have gathered.
func (f *fitter) mostAlike(rows []int32, limit int) []int32 {
	var best []int32
	var cutoff float32
	shrink := func() {
		slices.SortFunc(best, func(a, b int32) int { return cmp.Compare(f.likeness[b], f.likeness[a]) })
		best = best[:min(limit, len(best))]
	}
	for _, row := range rows {
		if f.likeness[row] <= cutoff {
			continue
		}
		if best = append(best, row); len(best) == 2*limit {
			shrink()
			cutoff = f.likeness[best[limit-1]]
		}
	}
	shrink()
	return best
}

func (f *fitter) holdersOf(t term) []holder {
	return f.holders[f.starts[t.feature]:f.starts[t.feature+1]]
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
		if weight := f.weights[t.feature]; weight != 0 {
			into = append(into, term{t.feature, weight})
			f.weights[t.feature] = 0
		}
	}
	return into
}

func abs(x float32) float32 { return max(x, -x) }
