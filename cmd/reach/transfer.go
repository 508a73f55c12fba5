package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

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

// export prints a set-up as a single config document, so that an import is one version: it is applied whole
// or not at all, and can be rolled back.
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
	config = declareAgents(config, agents)
	a.out.JSON(config)
	for _, place := range redactedHeaders(config) {
		a.notes.Linef("Fill in before importing: %s", place)
	}
	local := loopbackAgents(config)
	if len(local) > 0 {
		a.notes.Linef("A router on AWS cannot reach the loopback endpoints of: %s", joinFirstFew(local))
	}
	return nil
}

func importCommand(a *app) *cobra.Command {
	var change changeFlags
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Replace the config with an exported set-up",
		Long: `Store a file from "reach export" as one new version of the config. Its agents are
declared there. Nothing is changed while a header value is still redacted.`,
		Example: `  reach import setup.json --url https://abc123.execute-api.eu-west-1.amazonaws.com/prod --dry-run`,
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			document, err := readInput(args[0], a.stdin, protocol.MaxConfigBytes)
			if err != nil {
				return err
			}
			var config protocol.Config
			if err := json.Unmarshal(document, &config); err != nil {
				const fault = "not the JSON that `reach export` writes (for a YAML config, use `reach apply`)"
				return fmt.Errorf("%s: %s: %w", inputName(args[0]), fault, err)
			}
			places := redactedHeaders(config)
			if len(places) > 0 {
				const advice = "Nothing was changed. Fill in those values, or delete the headers, and import again."
				list := strings.Join(places, "\n  ")
				err := fmt.Errorf("%s still has %q for:\n  %s", inputName(args[0]), protocol.Redacted, list)
				return advisedError{err, advice}
			}
			_, err = a.apply(cmd.Context(), args[0], document, change)
			return err
		},
	}
	change.addDryRun(cmd)
	return cmd
}

// declareAgents declares the registered agents in config. It drops the version and the server section, which apply
// to one router only.
func declareAgents(config protocol.Config, agents []protocol.Agent) protocol.Config {
	byID := map[string]protocol.Registration{}
	for _, declared := range config.Agents {
		byID[declared.ID] = declared
	}
	for _, agent := range agents {
		if !agent.Declared {
			byID[agent.ID] = agent.Registration
		}
	}
	config.Version, config.Server = 0, protocol.ServerConfig{}
	config.Agents = nil
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		config.Agents = append(config.Agents, byID[id])
	}
	return config
}

// redactedHeaders names the header values that someone must fill in before config can be imported.
func redactedHeaders(config protocol.Config) []string {
	var places []string
	add := func(owner string, headers map[string]string) {
		for _, name := range slices.Sorted(maps.Keys(headers)) {
			if strings.TrimSpace(headers[name]) == protocol.Redacted {
				places = append(places, fmt.Sprintf("%s: header %s", owner, name))
			}
		}
	}
	if config.Router.Embeddings != nil {
		add("router.embeddings", config.Router.Embeddings.Headers)
	}
	for _, agent := range config.Agents {
		add("agent "+agent.ID, agent.Headers)
	}
	return places
}

// loopbackAgents names the agents whose endpoints only this machine can reach.
func loopbackAgents(config protocol.Config) []string {
	var ids []string
	for _, agent := range config.Agents {
		endpoint, err := url.Parse(agent.Endpoint)
		if err != nil {
			continue
		}
		address, _ := netip.ParseAddr(endpoint.Hostname()) // a name gives the zero address
		if address.IsLoopback() || strings.EqualFold(endpoint.Hostname(), "localhost") {
			ids = append(ids, agent.ID)
		}
	}
	return ids
}
