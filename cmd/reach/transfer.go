package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/input"
	"github.com/agent-reach/agent-reach/cmd/reach/internal/transfer"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func exportCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "export",
		Short: "Print the config and the registered agents as one JSON file",
		Long: `Print the config, with every registered agent declared in it, for "reach import".
No secret is exported: header values come redacted, and keys and tokens stay behind.`,
		Example: `  reach export > setup.json`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.export(cmd.Context()) },
	}
}

func (a *app) export(ctx context.Context) error {
	router := a.client()
	config, err := router.Config(ctx, client.Current)
	if err != nil {
		return err
	}
	agents, _, err := take(router.Agents(ctx, client.AgentFilter{}), 0)
	if err != nil {
		return err
	}
	config = transfer.Merge(config, agents)
	a.out.JSON(config)
	for _, place := range transfer.Redacted(config) {
		a.notes.Linef("Fill in before importing: %s", place)
	}
	local := transfer.Local(config)
	if len(local) > 0 {
		a.notes.Linef("A router on AWS cannot reach the loopback endpoints of: %s", joinFirstFew(local))
	}
	return nil
}

func importCommand(a *app) *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Replace the config with an exported set-up",
		Long: `Store a file from "reach export" as one new version of the config. Its agents are
declared there. Nothing is changed while a header value is still redacted.`,
		Example: `  reach import setup.json --url https://abc123.execute-api.eu-west-1.amazonaws.com/prod --dry-run`,
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			document, err := input.Read(args[0], a.stdin, protocol.MaxConfigBytes)
			if err != nil {
				return err
			}
			config, err := transfer.Parse(document)
			if err != nil {
				return fmt.Errorf("%s: %w", input.Name(args[0]), err)
			}
			places := transfer.Redacted(config)
			if len(places) > 0 {
				const advice = "Nothing was changed. Fill in those values, or delete the headers, and import again."
				list := strings.Join(places, "\n  ")
				err := fmt.Errorf("%s still has %q for:\n  %s", input.Name(args[0]), protocol.Redacted, list)
				return advisedError{err, advice}
			}
			return a.apply(cmd.Context(), args[0], document, dryRun)
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, dryRunUsage)
	return cmd
}
