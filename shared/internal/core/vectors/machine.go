package vectors

import "math"

const (
	// slack is how readily the fit accepts an error on an example in return for smaller weights.
	slack = 0.3
	// maxWeight keeps examples that contradict each other from taking over.
	maxWeight = 2
	passes    = 20
)

// machine is a kernel support vector machine without a bias. Its margin is about 1 for an example of its intent, and
// about 0 for an example of another and for an unrelated text.
type machine struct {
	Intent int `json:"intent"`
	// Rows are the support vectors, and Weights has a weight for each.
	Rows    []int     `json:"rows"`
	Weights []float32 `json:"weights"`
	// Chance is the margin that an off-topic text may reach by chance.
	Chance float32 `json:"chance"`
}

// margin takes a text's likeness to every row.
func (m machine) margin(likeness []float64) (sum float64) {
	for i, row := range m.Rows {
		sum += float64(m.Weights[i]) * likeness[row]
	}
	return sum
}

// breadth is the sum of the positive weights. It is about 1 for one example, and grows with each that is unlike the
// others.
func (m machine) breadth() (sum float64) {
	for _, weight := range m.Weights {
		sum += float64(max(0, weight))
	}
	return sum
}

// setChances gives a broad machine a higher level of chance, as it has more that a text may resemble. Each machine's
// breadth is drawn towards the mean, so that intents of similar breadth are compared by their margins.
func setChances(machines []machine) {
	const chanceOfOne, growth, ownShare = 0.071, 0.6, 0.35
	var meanBreadth float64
	for _, m := range machines {
		meanBreadth += m.breadth() / float64(len(machines))
	}
	for i, m := range machines {
		breadth := ownShare*m.breadth() + (1-ownShare)*meanBreadth
		machines[i].Chance = float32(chanceOfOne * math.Pow(breadth, growth))
	}
}

// constraint holds a row's margin at or above 1, or at or below 0. Its weight stays between lowest and highest.
type constraint struct {
	row                     int
	target, lowest, highest float64
}

// fitMachine solves the dual problem by coordinate descent (Hsieh and others, ICML 2008).
func fitMachine(t table, c calibration, g group, rivals []int) machine {
	var constraints []constraint
	for row := g.from; row < g.to; row++ {
		constraints = append(constraints, constraint{row: row, target: 1, highest: maxWeight})
	}
	for _, row := range rivals {
		constraints = append(constraints, constraint{row: row, lowest: -maxWeight})
	}
	likeness := likenessMatrix(t, c, constraints)
	weights := make([]float64, len(constraints))
	for range passes {
		for i, wanted := range constraints {
			var byOthers float64
			for j, weight := range weights {
				byOthers += weight * likeness[i][j]
			}
			weights[i] = clamp((wanted.target-byOthers)/(1+slack), wanted.lowest, wanted.highest)
		}
	}
	m := machine{Intent: g.intent}
	for i, weight := range weights {
		// Rounding keeps the stored form short.
		rounded := math.Round(weight*1000) / 1000
		if rounded != 0 {
			m.Rows = append(m.Rows, constraints[i].row)
			m.Weights = append(m.Weights, float32(rounded))
		}
	}
	return m
}

// likenessMatrix compares each constraint's row with each other's. The diagonal is left at 0.
func likenessMatrix(t table, c calibration, constraints []constraint) [][]float64 {
	matrix := make([][]float64, len(constraints))
	for i, a := range constraints {
		matrix[i] = make([]float64, len(constraints))
		for j, b := range constraints[:i] {
			matrix[i][j] = c.likeness(distance(t.rows[a.row], t.rows[b.row]))
			matrix[j][i] = matrix[i][j]
		}
	}
	return matrix
}
