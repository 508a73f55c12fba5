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
	return inParallel(ctx, samples, concurrency, progress, func(ctx context.Context, sample Sample) (Result, error) {
		explanation, err := router.Explain(ctx, question(sample.Text))
		if err != nil {
			return Result{}, fmt.Errorf("line %d: %w", sample.Line, err)
		}
		return newResult(sample, explanation), nil
	})
}

// inParallel gives the results of work in the order of the items, or the first error.
func inParallel[Item, Out any](
	ctx context.Context, items []Item, concurrency int, progress func(done int),
	work func(context.Context, Item) (Out, error),
) ([]Out, error) {
	results := make([]Out, len(items))
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	var mu sync.Mutex
	done := 0
	for i, item := range items {
		if running.Err() != nil {
			break
		}
		group.Go(func() (err error) {
			if results[i], err = work(running, item); err != nil {
				return err
			}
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

func question(text string) protocol.Envelope {
	payload, _ := json.Marshal(map[string]string{"question": text}) // strings always encode
	return protocol.Envelope{Payload: payload}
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
