package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/view"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func rulesCommand(a *app) *cobra.Command {
	history := listing[protocol.ConfigVersion]{
		name: "versions", layout: view.History, limit: 10, empty: "No config yet. `reach apply FILE` stores one.",
	}.command(a, "Show the config's versions, with authors and diffs", (*client.Client).ConfigVersions)
	history.Use = "history"
	parent := &cobra.Command{
		Use:   "rules",
		Short: "Show each rule's traffic, and which are dead or shadowed",
		Long: `Show the rules in the order in which they are tried, with their traffic.
A dead rule has had under 0.1% of the requests on each of the last 10 days.
A shadowed rule never wins: higher rules take all that it would match.`,
		Example: `  reach rules
  reach rules history --limit 3`,
	}
	report := &cobra.Command{
		Use:     "report",
		Aliases: []string{"list"},
		Short:   "Show each rule's traffic and health",
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.reportRules(cmd.Context()) },
	}
	return withList(parent, report, history)
}

func (a *app) reportRules(ctx context.Context) error {
	router := a.client()
	report, err := router.RuleReport(ctx)
	if err != nil {
		return err
	}
	if a.json {
		a.out.JSON(report)
		return nil
	}
	rules, _, err := take(router.Rules(ctx), 0)
	switch {
	case err != nil:
		return err
	case len(rules) == 0:
		a.out.Linef("No rules. Add some under `rules` in a config file, then `reach apply FILE`.")
	default:
		view.Rules(a.out, report, rules)
	}
	return nil
}
