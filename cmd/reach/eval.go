package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/eval"
	"github.com/agent-reach/agent-reach/cmd/reach/internal/view"
)

const (
	maxEvalBytes       = 64 << 20
	maxEvalConcurrency = 64
)

func evalCommand(a *app) *cobra.Command {
	var concurrency int
	cmd := &cobra.Command{
		Use:   "eval FILE",
		Short: "Measure intent classification on labelled phrases",
		Long: `Ask the router to explain each phrase in FILE, and compare its intent with yours.
FILE is JSON Lines of {"text": …, "intent": …}, or CSV with the header text,intent.
A null or empty intent marks a phrase that the router should refuse. No target is called.`,
		Example: `  reach eval phrases.csv
  reach eval phrases.jsonl --json | jq .accuracy`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if concurrency < 1 || concurrency > maxEvalConcurrency {
				return usagef("--concurrency must be from 1 to %d", maxEvalConcurrency)
			}
			return a.evaluate(cmd.Context(), args[0], concurrency)
		},
	}
	cmd.Flags().IntVar(&concurrency, "concurrency", 8, "ask about `N` phrases at once")
	return cmd
}

func (a *app) evaluate(ctx context.Context, path string, concurrency int) error {
	document, err := readInput(path, a.stdin, maxEvalBytes)
	if err != nil {
		return err
	}
	samples, err := eval.Parse(string(document))
	if err != nil {
		return fmt.Errorf("%s: %w", inputName(path), err)
	}

	// A terminal gets one line that counts up. A log gets a line now and then.
	end, pace := "\n", &rate.Sometimes{Interval: 5 * time.Second}
	if isTerminal(a.stderr) {
		end, pace = "\r", &rate.Sometimes{Interval: 100 * time.Millisecond}
	}
	results, err := eval.Run(ctx, a.client(), samples, concurrency, func(done int) {
		if done == len(samples) {
			fmt.Fprintf(a.stderr, "Asked %d of %d\n", done, done)
			return
		}
		pace.Do(func() { fmt.Fprintf(a.stderr, "Asked %d of %d%s", done, len(samples), end) })
	})
	return show(a, eval.Summarize(results), err, view.Evaluation)
}
