package eval

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Explainer is the part of the router's client that an evaluation needs.
type Explainer interface {
	Explain(context.Context, protocol.Envelope) (protocol.Explanation, error)
}

// Result is what the router made of one sample.
type Result struct {
	Sample
	// Got is empty where the classifier abstained.
	Got string `json:"got"`
	// Best is the classifier's first guess, whether or not it reached Threshold.
	Best      protocol.IntentScore `json:"best,omitzero"`
	Threshold float64              `json:"-"`
	// Rule is set where a rule took the phrase before the classifier was asked.
	Rule string `json:"-"`
}

// Run asks the router about each sample, and stops at the first call that fails.
// It calls progress, never concurrently, with the number of samples done.
func Run(
	ctx context.Context, router Explainer, samples []Sample, concurrency int, progress func(done int),
) ([]Result, error) {
	results := make([]Result, len(samples))
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	var mu sync.Mutex
	done := 0
	for i, sample := range samples {
		if running.Err() != nil {
			break
		}
		group.Go(func() error {
			payload, _ := json.Marshal(map[string]string{"question": sample.Text}) // strings always encode
			explanation, err := router.Explain(running, protocol.Envelope{Payload: payload})
			if err != nil {
				return fmt.Errorf("line %d: %w", sample.Line, err)
			}
			results[i] = newResult(sample, explanation)
			mu.Lock()
			defer mu.Unlock()
			done++
			progress(done)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return results, ctx.Err()
}

func newResult(sample Sample, e protocol.Explanation) Result {
	result := Result{Sample: sample, Got: e.Intent, Threshold: e.Threshold}
	switch {
	case len(e.Closest) > 0:
		result.Best = e.Closest[0]
	case e.Intent != "":
		result.Best = protocol.IntentScore{Intent: e.Intent, Score: e.Score}
	case e.Stage == protocol.StageRule:
		result.Rule = e.Rule
	}
	return result
}
