package inbound

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// A model reads all of this, for every capability.
const (
	maxExamples = 5
	maxRunes    = 500
)

// Capability is what the agents that offer one say about it.
type Capability struct {
	Name, Description string
	Examples          []string
	// Schema is nil where no agent gives one.
	Schema json.RawMessage
}

// Capabilities lists what the agents offer, by name. Where agents differ, one that has it as its main
// capability is heard first, then the first in the list.
func Capabilities(agents []protocol.Agent) []Capability {
	found := map[string]Capability{}
	for _, main := range [...]bool{true, false} {
		for _, agent := range agents {
			for _, name := range agent.Capabilities {
				if main == (name == agent.MainCapability) {
					found[name] = found[name].with(name, agent)
				}
			}
		}
	}
	list := slices.SortedFunc(maps.Values(found), func(a, b Capability) int { return strings.Compare(a.Name, b.Name) })
	for i, c := range list {
		list[i].Description = cmp.Or(c.Description, "Handles "+c.Name+" requests.")
	}
	return list
}

func (c Capability) with(name string, agent protocol.Agent) Capability {
	c.Name, c.Description = name, cmp.Or(c.Description, clip(agent.Description))
	if c.Schema == nil {
		c.Schema = agent.Schemas[name]
	}
	for _, example := range agent.Examples[name] {
		if len(c.Examples) < maxExamples && !slices.Contains(c.Examples, clip(example)) {
			c.Examples = append(c.Examples, clip(example))
		}
	}
	return c
}

func clip(text string) string {
	if runes := []rune(text); len(runes) > maxRunes {
		return string(runes[:maxRunes]) + "…"
	}
	return text
}
