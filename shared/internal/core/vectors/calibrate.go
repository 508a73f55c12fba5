package vectors

import "math"

// calibration says what distances mean under one embedding model. Unrelated texts are 0.9 apart under some models and
// 0.2 under others, so no fixed distance would serve.
type calibration struct {
	// Unrelated is the distance at which two texts have nothing in common.
	Unrelated float64 `json:"unrelated"`
	// Width is the distance over which the likeness of two texts falls by a factor of e.
	Width float64 `json:"width"`
	// Share is the vectors' part in a joined score. The rest is that of the words.
	Share float64 `json:"share"`
}

// calibrate takes each intent's examples.
func calibrate(examples [][]Vector) calibration {
	s := spreadOf(examples)
	unrelated := s.unrelated()
	return calibration{Unrelated: unrelated, Width: s.width(unrelated), Share: s.share()}
}

// likeness is the kernel: a Gaussian that is 1 for equal texts, and is lowered to be 0 for unrelated ones.
func (c calibration) likeness(distance float64) float64 {
	if distance >= c.Unrelated {
		return 0
	}
	floor := math.Exp(-c.Unrelated / c.Width)
	return (math.Exp(-distance/c.Width) - floor) / (1 - floor)
}

// spread is how far apart the examples lie.
type spread struct {
	intents float64
	// within and between are the mean distances of two examples of the same intent, and of different intents.
	// Either is 0 if the examples do not show it.
	within, between float64
}

// spreadOf visits no pair of examples: the cosines of all pairs of unit vectors add up to the square of their sum.
func spreadOf(examples [][]Vector) spread {
	var count, ownPairs, ownCosines float64
	whole := make([]float64, len(examples[0][0]))
	part := make([]float64, len(whole))
	for _, own := range examples {
		clear(part)
		for _, v := range own {
			addDirection(part, v)
		}
		for i := range part {
			whole[i] += part[i]
		}
		count += float64(len(own))
		ownPairs += float64(len(own) * len(own))
		ownCosines += square(part)
	}
	return spread{
		intents: float64(len(examples)),
		// Each example was also paired with itself.
		within:  meanDistance(ownCosines-count, ownPairs-count),
		between: meanDistance(square(whole)-ownCosines, count*count-ownPairs),
	}
}

func addDirection(sum []float64, v Vector) {
	length := max(1, newPoint(v).length)
	for i, value := range v {
		sum[i] += float64(int8(value)) / length
	}
}

func square(values []float64) (sum float64) {
	for _, value := range values {
		sum += value * value
	}
	return sum
}

func meanDistance(cosines, pairs float64) float64 {
	// A smaller distance than this comes from rounding.
	const noise = 0.001
	if pairs == 0 || 1-cosines/pairs < noise {
		return 0
	}
	return 1 - cosines/pairs
}

// unrelated estimates the distance between unrelated texts. Many intents show it directly. With few, the distance
// within an intent helps: unrelated texts lie about twice as far apart, and somewhat less under a model that packs
// all texts closely.
func (s spread) unrelated() float64 {
	const nearest, farthest = 0.1, 1
	estimate := s.between
	if s.within > 0 {
		extrapolated := s.within * (1.6 + s.within)
		estimate = (s.between*(s.intents-1) + extrapolated) / s.intents
	}
	if estimate == 0 {
		return farthest
	}
	return clamp(estimate, nearest, farthest)
}

// width follows the distance within an intent. It is held to the usual range, as a few examples show that badly.
func (s spread) width(unrelated float64) float64 {
	const narrowest, widest = 0.34, 0.46
	return clamp(0.75*s.within, narrowest*unrelated, widest*unrelated)
}

// share trusts the vectors less if they hardly tell the intents apart, as when the model does not know their language.
func (s spread) share() float64 {
	const least, most, clearSeparation = 0.2, 0.65, 0.06
	if s.between == 0 {
		return most
	}
	separation := 1 - s.within/s.between
	return clamp(most*separation/clearSeparation, least, most)
}

func clamp(value, lowest, highest float64) float64 { return max(lowest, min(highest, value)) }
