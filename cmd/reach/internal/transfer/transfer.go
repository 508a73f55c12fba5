// Package transfer moves a set-up from one router to another as a single config document, so that
// an import is one version: it is applied whole or not at all, and can be rolled back.
package transfer

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Merge declares the registered agents in config. It drops the version and the server section, which apply
// to one router only.
func Merge(config protocol.Config, agents []protocol.Agent) protocol.Config {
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

// Parse reads an exported document.
func Parse(document []byte) (protocol.Config, error) {
	var config protocol.Config
	if err := json.Unmarshal(document, &config); err != nil {
		return config, fmt.Errorf(
			"not the JSON that `reach export` writes (for a YAML config, use `reach apply`): %w", err)
	}
	return config, nil
}

// Redacted names the header values that someone must fill in before config can be imported.
func Redacted(config protocol.Config) []string {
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

// Local names the agents whose endpoints only this machine can reach.
func Local(config protocol.Config) []string {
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
