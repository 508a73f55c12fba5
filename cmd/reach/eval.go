package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/eval"
	"github.com/agent-reach/agent-reach/cmd/reach/internal/view"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	maxEvalBytes       = 64 << 20
	maxEvalConcurrency = 64
)

func evalCommand(a *app) *cobra.Command {
	var concurrency int
	var gate accuracyGate
	cmd := &cobra.Command{
		Use:   "eval FILE",
		Short: "Measure the routing on labelled phrases or conversations",
		Long: `Ask the router to explain each text in FILE, and compare its intent with yours.
No target is called, and no agent need be registered.

Phrases are JSON Lines of {"text": …, "intent": …}, or CSV with the header text,intent.
A null or empty intent marks a phrase that the router should refuse.

Conversations are JSON Lines of {"turns": [{"text": …, "intent": …, "answer": …}]}.
A turn with a null intent is part of its conversation, but is not scored.

A label that the router does not know is named, and left out of the figures.
--min-accuracy counts it as wrong.`,
		Example: `  reach eval phrases.csv --min-accuracy 90%
  reach eval conversations.jsonl --json | jq .accuracy`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if concurrency < 1 || concurrency > maxEvalConcurrency {
				return usagef("--concurrency must be from 1 to %d", maxEvalConcurrency)
			}
			return a.evaluate(cmd.Context(), args[0], concurrency, &gate)
		},
	}
	cmd.Flags().IntVar(&concurrency, "concurrency", 8, "ask about `N` phrases or conversations at once")
	cmd.Flags().Var(&gate, "min-accuracy", "fail below this accuracy: 0.9, 90 and 90% are the same")
	return cmd
}

func (a *app) evaluate(ctx context.Context, path string, concurrency int, gate *accuracyGate) error {
	document, err := readInput(path, a.stdin, maxEvalBytes)
	if err != nil {
		return err
	}
	if eval.HoldsConversations(string(document)) {
		conversations, err := eval.ParseConversations(string(document))
		if err != nil {
			return fmt.Errorf("%s: %w", inputName(path), err)
		}
		return a.evaluateConversations(ctx, conversations, concurrency, gate)
	}
	samples, err := eval.Parse(string(document))
	if err != nil {
		return fmt.Errorf("%s: %w", inputName(path), err)
	}
	return a.evaluatePhrases(ctx, samples, concurrency, gate)
}

func (a *app) evaluatePhrases(ctx context.Context, samples []eval.Sample, concurrency int, gate *accuracyGate) error {
	intents, err := a.knownIntents(ctx)
	if err != nil {
		return err
	}
	results, err := eval.Run(ctx, a.client(), samples, concurrency, a.countUp("Asked", len(samples)))
	report := eval.SummarizeKnown(results, intents)
	if err := show(a, report, err, view.Evaluation); err != nil {
		return err
	}
	return gate.judge(a.notes, report.Correct, report.InScope, report.UnknownLabels.Texts())
}

func (a *app) evaluateConversations(
	ctx context.Context, conversations []eval.Conversation, concurrency int, gate *accuracyGate,
) error {
	intents, err := a.knownIntents(ctx)
	if err != nil {
		return err
	}
	results, err := eval.Replay(ctx, a.client(), conversations, concurrency, a.countUp("Replayed", len(conversations)))
	report := eval.SummarizeKnownConversations(results, intents)
	if err := show(a, report, err, view.ConversationEvaluation); err != nil {
		return err
	}
	return gate.judge(a.notes, report.Correct, report.Turns, report.UnknownLabels.Texts())
}

// knownIntents gives the config's intents and the agents' capabilities, or nil if the key may not read them.
func (a *app) knownIntents(ctx context.Context) ([]string, error) {
	router := a.client()
	config, err := router.Config(ctx, client.Current)
	if protocol.CodeOf(err) == protocol.CodeForbidden {
		a.notes.Linef("This key may not read the config, so a label that the router does not know counts as a miss.")
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	agents, _, err := take(router.Agents(ctx, client.AgentFilter{}), 0)
	intents := slices.AppendSeq([]string{}, maps.Keys(config.Intents))
	for _, agent := range agents {
		intents = append(intents, agent.Capabilities...)
	}
	slices.Sort(intents)
	return slices.Compact(intents), err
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
