package main

import (
	"github.com/spf13/cobra"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/view"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func deadLettersCommand(a *app) *cobra.Command {
	letters := listing[protocol.DeadLetter]{name: "dead_letters", empty: "No dead letters.", layout: view.DeadLetters}
	list := &cobra.Command{
		Use:   "list",
		Short: "List dead letters, newest first",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return letters.show(a, a.client().DeadLetters(cmd.Context()))
		},
	}
	list.Flags().UintVarP(&letters.limit, "limit", "n", 50, "show the newest `N`; 0 for all")
	parent := &cobra.Command{
		Use:   "dead-letters",
		Short: "See, redrive and discard messages that could not be handled",
		Example: `  reach dead-letters
  reach dead-letters show ID
  reach dead-letters redrive ID`,
	}
	return withList(parent, list,
		showCommand(a, "show ID", "Show a dead letter's reason and whole body",
			(*client.Client).DeadLetter, view.DeadLetter),
		actionCommand(a, "redrive ID...", "Have the router try dead letters again", "Redriven",
			(*client.Client).RedriveDeadLetter),
		actionCommand(a, "discard ID...", "Delete dead letters for good", "Discarded",
			(*client.Client).DiscardDeadLetter))
}
