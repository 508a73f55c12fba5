package eval

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

const (
	maxConfusions = 10
	// thresholdSteps divides the scores from 0 to 1 into the thresholds that are tried.
	thresholdSteps = 100
)

// Score counts a classifier's decisions. A rate is nil if its denominator is zero.
type Score struct {
	InScope   int `json:"in_scope"`
	Correct   int `json:"correct"`
	Wrong     int `json:"wrong"`
	Abstained int `json:"abstained"`
	// Accuracy counts an abstention as wrong.
	Accuracy   *float64 `json:"accuracy"`
	Abstention *float64 `json:"abstention"`
	OutOfScope int      `json:"out_of_scope"`
	Rejected   int      `json:"rejected"`
	Rejection  *float64 `json:"out_of_scope_rejection"`
}

// Report sums up an evaluation.
type Report struct {
	Score
	// TakenByRules counts the phrases that never reached the classifier. The other figures leave them out.
	TakenByRules int         `json:"taken_by_rules"`
	Confusions   []Confusion `json:"confusions"`
	Threshold    float64     `json:"threshold"`
	// Suggested is nil where the classifier gave no scores.
	Suggested *Suggestion `json:"suggested"`
	Misses    []Result    `json:"misses"`
	// UnknownLabels are left out of the other figures.
	UnknownLabels UnknownLabels `json:"unknown_labels"`
}

// Confusion counts the phrases of one intent that were taken for another.
type Confusion struct {
	Intent  string `json:"intent"`
	Got     string `json:"got"`
	Count   int    `json:"count"`
	Example string `json:"example"`
}

// Suggestion is the threshold that would have done best on the same phrases, and how it would have done.
type Suggestion struct {
	Threshold float64 `json:"threshold"`
	Score
}

// Summarize scores results.
func Summarize(results []Result) Report {
	classified := slices.DeleteFunc(slices.Clone(results), func(r Result) bool { return r.Rule != "" })
	report := Report{
		Score:        score(classified, func(r Result) string { return r.Got }),
		TakenByRules: len(results) - len(classified),
		Misses:       []Result{},
	}
	var wrong []Confusion
	for _, result := range classified {
		report.Threshold = cmp.Or(report.Threshold, result.Threshold)
		if strings.EqualFold(result.Got, result.Intent) {
			continue
		}
		report.Misses = append(report.Misses, result)
		if result.Got != "" {
			wrong = append(wrong, Confusion{Intent: result.Intent, Got: result.Got, Example: result.Text})
		}
	}
	report.Confusions = worstConfusions(wrong)
	if slices.ContainsFunc(classified, func(r Result) bool { return r.Best.Intent != "" }) {
		report.Suggested = suggest(classified, report.Threshold)
	}
	return report
}

func score(results []Result, answer func(Result) string) Score {
	var s Score
	for _, result := range results {
		got := answer(result)
		switch {
		case result.Intent == "":
			s.OutOfScope++
			if got == "" {
				s.Rejected++
			}
		case got == "":
			s.Abstained++
		case strings.EqualFold(got, result.Intent):
			s.Correct++
		default:
			s.Wrong++
		}
	}
	s.InScope = s.Correct + s.Wrong + s.Abstained
	s.Accuracy = rate(s.Correct, s.InScope)
	s.Abstention = rate(s.Abstained, s.InScope)
	s.Rejection = rate(s.Rejected, s.OutOfScope)
	return s
}

func rate(part, whole int) *float64 {
	if whole == 0 {
		return nil
	}
	return new(float64(part) / float64(whole))
}

// quality ranks thresholds by accuracy plus rejection, scaled to whole numbers so that ties are exact.
// Without out-of-scope phrases that would always favour the threshold zero, so wrong answers are subtracted.
func (s Score) quality() int {
	if s.OutOfScope == 0 {
		return s.Correct - s.Wrong
	}
	return s.Correct*s.OutOfScope + s.Rejected*max(s.InScope, 1)
}

// suggest finds the threshold with the best quality. Among equals it takes the nearest to the current one.
func suggest(results []Result, current float64) *Suggestion {
	at := func(threshold float64) Suggestion {
		return Suggestion{Threshold: threshold, Score: score(results, func(r Result) string {
			if r.Best.Score < threshold {
				return ""
			}
			return r.Best.Intent
		})}
	}
	candidates := []Suggestion{at(current)}
	for step := range thresholdSteps + 1 {
		candidates = append(candidates, at(float64(step)/thresholdSteps))
	}
	distance := func(s Suggestion) float64 { return math.Abs(s.Threshold - current) }
	return new(slices.MaxFunc(candidates, func(a, b Suggestion) int {
		return cmp.Or(cmp.Compare(a.quality(), b.quality()), cmp.Compare(distance(b), distance(a)))
	}))
}

// worstConfusions counts the misses of each pair of intents, and returns the most frequent with their first example.
func worstConfusions(misses []Confusion) []Confusion {
	pairs := []Confusion{}
	position := map[[2]string]int{}
	for _, miss := range misses {
		key := [2]string{strings.ToLower(miss.Intent), miss.Got}
		if _, ok := position[key]; !ok {
			position[key] = len(pairs)
			pairs = append(pairs, miss)
		}
		pairs[position[key]].Count++
	}
	slices.SortStableFunc(pairs, func(a, b Confusion) int { return b.Count - a.Count })
	return pairs[:min(len(pairs), maxConfusions)]
}
