package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
	"github.com/agent-reach/agent-reach/cmd/reach/internal/view"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func agentsCommand(a *app) *cobra.Command {
	parent := &cobra.Command{
		Use:     "agents",
		Aliases: []string{"agent"},
		Short:   "List, inspect and remove agents",
		Example: `  reach agents --status offline
  reach agents show orders
  reach agents rotate orders --grace 10m`,
	}
	return withList(parent, agentsListCommand(a), agentsRotateCommand(a),
		showCommand(a, "show AGENT", "Show an agent's registration and state", (*client.Client).Agent, view.Agent),
		actionCommand(a, "remove AGENT...", "Remove agents' registrations", "Removed", (*client.Client).RemoveAgent))
}

func agentsListCommand(a *app) *cobra.Command {
	var filter client.AgentFilter
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List agents",
		RunE: func(cmd *cobra.Command, _ []string) error {
			empty := "No agents found. An agent joins by POST /register, or under `agents` in the config."
			if filter != (client.AgentFilter{}) {
				empty = "No agent matches. `reach agents` lists them all."
			}
			return listing[protocol.Agent]{
				name: "agents", layout: view.Agents, empty: empty,
			}.show(a, a.client().Agents(cmd.Context(), filter))
		},
	}
	cmd.Flags().StringVar(&filter.Capability, "capability", "", "only agents with the capability of this `NAME`")
	choiceFlag(cmd, &filter.Status, "status", "only agents in this state",
		protocol.AgentOnline, protocol.AgentOffline, protocol.AgentFaulted, protocol.AgentRegistering)
	return cmd
}

func agentsRotateCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate AGENT",
		Short: "Give an agent a new token and signing secret",
		Args:  arguments(1, 1),
	}
	grace := graceFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		secrets, err := a.client().RotateAgent(cmd.Context(), args[0], rotation(*grace))
		return show(a, secrets, err, func(p *display.Printer, secrets protocol.Registered) {
			p.Fields(display.Row{"Token", secrets.Token}, display.Row{"Signing secret", secrets.SigningSecret})
			a.notes.Linef("Hand these to %s. The old ones stop working %s.", secrets.ID, endOfGrace(*grace))
		})
	}
	return cmd
}

func graceFlag(cmd *cobra.Command) *time.Duration {
	return cmd.Flags().Duration("grace", time.Hour, "how long the old secret still works; 0 ends it now")
}

func endOfGrace(grace time.Duration) string {
	if grace == 0 {
		return "now"
	}
	return "at " + display.Time(time.Now().Add(grace))
}

func rotation(grace time.Duration) protocol.Rotation {
	return protocol.Rotation{Grace: new(protocol.Seconds(grace.Seconds()))}
}
