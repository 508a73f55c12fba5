package main

import (
	"github.com/spf13/cobra"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/view"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func deadLettersCommand(a *app) *cobra.Command {
	list := listing[protocol.DeadLetter]{
		name: "dead_letters", layout: view.DeadLetters, limit: 50, empty: "No dead letters.",
	}.command(a, "List dead letters, newest first", (*client.Client).DeadLetters)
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
