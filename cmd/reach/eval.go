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
		Short: "Measure the routing on labelled phrases or conversations",
		Long: `Ask the router to explain each text in FILE, and compare its intent with yours.
No target is called, and no agent need be registered.

Phrases are JSON Lines of {"text": …, "intent": …}, or CSV with the header text,intent.
A null or empty intent marks a phrase that the router should refuse.

Conversations are JSON Lines of {"turns": [{"text": …, "intent": …, "answer": …}]}.
A turn with a null intent is part of its conversation, but is not scored.`,
		Example: `  reach eval phrases.csv
  reach eval conversations.jsonl --json | jq .accuracy`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if concurrency < 1 || concurrency > maxEvalConcurrency {
				return usagef("--concurrency must be from 1 to %d", maxEvalConcurrency)
			}
			return a.evaluate(cmd.Context(), args[0], concurrency)
		},
	}
	cmd.Flags().IntVar(&concurrency, "concurrency", 8, "ask about `N` phrases or conversations at once")
	return cmd
}

func (a *app) evaluate(ctx context.Context, path string, concurrency int) error {
	document, err := readInput(path, a.stdin, maxEvalBytes)
	if err != nil {
		return err
	}
	if eval.HoldsConversations(string(document)) {
		conversations, err := eval.ParseConversations(string(document))
		if err != nil {
			return fmt.Errorf("%s: %w", inputName(path), err)
		}
		progress := a.countUp("Replayed", len(conversations))
		results, err := eval.Replay(ctx, a.client(), conversations, concurrency, progress)
		return show(a, eval.SummarizeConversations(results), err, view.ConversationEvaluation)
	}
	samples, err := eval.Parse(string(document))
	if err != nil {
		return fmt.Errorf("%s: %w", inputName(path), err)
	}
	results, err := eval.Run(ctx, a.client(), samples, concurrency, a.countUp("Asked", len(samples)))
	return show(a, eval.Summarize(results), err, view.Evaluation)
}

// countUp returns a function that shows progress: on a terminal in one line, in a log with a line now and then.
func (a *app) countUp(verb string, total int) func(done int) {
	end, pace := "\n", &rate.Sometimes{Interval: 5 * time.Second}
	if isTerminal(a.stderr) {
		end, pace = "\r", &rate.Sometimes{Interval: 100 * time.Millisecond}
	}
	return func(done int) {
		if done == total {
			fmt.Fprintf(a.stderr, "%s %d of %d\n", verb, done, total)
			return
		}
		pace.Do(func() { fmt.Fprintf(a.stderr, "%s %d of %d%s", verb, done, total, end) })
	}
}
