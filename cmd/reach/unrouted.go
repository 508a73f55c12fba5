package main

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/spf13/cobra"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/view"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// phraseOrder is the order in which `reach unrouted` lists phrases.
type phraseOrder string

const (
	newestFirst       phraseOrder = "newest"
	mostFrequentFirst phraseOrder = "count"
)

func unroutedCommand(a *app) *cobra.Command {
	order := newestFirst
	list := listing[protocol.UnroutedPhrase]{
		name: "phrases", layout: view.Unrouted, limit: 50, empty: "No unrouted phrases.",
	}
	cmd := &cobra.Command{
		Use:   "unrouted",
		Short: "List the texts that found no route",
		Long: `List the texts that got NO_ROUTE or went to the default target, with the intents
that came closest. A phrase leaves the list when "reach teach" has taught it.`,
		Example: `  reach unrouted
  reach unrouted --sort count --limit 10`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return list.show(a, unroutedPhrases(cmd.Context(), a.client(), order))
		},
	}
	cmd.Flags().UintVarP(&list.limit, "limit", "n", list.limit, "show the first `N`; 0 for all")
	choiceFlag(cmd, &order, "sort", "the order", newestFirst, mostFrequentFirst)
	return cmd
}

func unroutedPhrases(
	ctx context.Context, router *client.Client, order phraseOrder,
) iter.Seq2[protocol.UnroutedPhrase, error] {
	return func(yield func(protocol.UnroutedPhrase, error) bool) {
		report, err := router.UnroutedReport(ctx)
		if err != nil {
			yield(protocol.UnroutedPhrase{}, err)
			return
		}
		if order == mostFrequentFirst {
			byCount := func(a, b protocol.UnroutedPhrase) int { return cmp.Compare(b.Count, a.Count) }
			slices.SortStableFunc(report.Phrases, byCount)
		}
		for _, phrase := range report.Phrases {
			if !yield(phrase, nil) {
				return
			}
		}
	}
}
