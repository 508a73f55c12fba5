package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/view"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func conversationCommand(a *app) *cobra.Command {
	var sender, user string
	var forget bool
	cmd := &cobra.Command{
		Use:   "conversation ID",
		Short: "Show what the router remembers of a conversation, or forget it",
		Example: `  reach conversation chat-7
  reach conversation chat-7 --sender webshop --user ann
  reach conversation chat-7 --forget`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if forget {
				return adviseOnUnknownConversation(a.forgetConversation(cmd.Context(), args[0], sender, user))
			}
			conversation, err := a.client().Conversation(cmd.Context(), args[0], sender, user)
			return show(a, conversation, adviseOnUnknownConversation(err), view.Conversation)
		},
	}
	cmd.Flags().StringVar(&sender, "sender", "", "the `ID` of its sender, for an admin key or an open router")
	cmd.Flags().StringVar(&sender, "from", "", "the sender's `ID`, the same as --sender")
	cmd.Flags().StringVar(&user, "user", "", "the `ID` of the end user on whose behalf it is held")
	a.addUserTokenFlag(cmd)
	cmd.Flags().BoolVar(&forget, "forget", false, "forget its memory and its current agent")
	return cmd
}

func (a *app) forgetConversation(ctx context.Context, id, sender, user string) error {
	// The router forgets an unknown conversation too, whose first turn may be under way. But a mistyped id or sender
	// must not look like a success.
	_, unknown := a.client().Conversation(ctx, id, sender, user)
	if err := cmp.Or(a.client().ForgetConversation(ctx, id, sender, user), unknown); err != nil {
		return err
	}
	a.confirm("Forgot", id)
	return nil
}

func adviseOnUnknownConversation(err error) error {
	if protocol.CodeOf(err) != protocol.CodeNotFound {
		return err
	}
	const advice = "A conversation belongs to its sender and its end user; " +
		"--sender names another than yourself, and --user the user."
	return advisedError{err, advice}
}
