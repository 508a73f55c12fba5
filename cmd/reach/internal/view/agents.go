package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Agents writes a table of agents. Those in trouble come first.
func Agents(p *display.Printer, agents []protocol.Agent) {
	var troubled, well []row
	for _, agent := range agents {
		detail := display.Clip(cmp.Or(Trouble(agent), agent.Detail), noteWidth)
		line := row{
			agent.ID, string(agent.Status), display.Clip(commas(agent.Capabilities), noteWidth), format(agent),
			display.Ago(agent.LastHeartbeat, time.Now()), agent.Endpoint, detail,
		}
		if agent.Trouble != nil {
			troubled = append(troubled, line)
		} else {
			well = append(well, line)
		}
	}
	heading := row{"AGENT", "STATUS", "CAPABILITIES", "FORMAT", "HEARTBEAT", "ENDPOINT", "DETAIL"}
	p.Table(heading, slices.Concat(troubled, well))
}

// Trouble says for how long an agent has not been well, and why. It is empty for one that is well.
func Trouble(agent protocol.Agent) string {
	if agent.Trouble == nil {
		return ""
	}
	return "for " + display.Span(time.Since(agent.Trouble.Since)) + ", " + agent.Trouble.Reason
}

// Agent writes one agent.
func Agent(p *display.Printer, agent protocol.Agent) {
	source := "its registration"
	if agent.Declared {
		source = "the config"
	}
	var since time.Time
	if agent.Trouble != nil {
		since = agent.Trouble.Since
	}
	p.Fields(
		row{"Agent", agent.ID},
		row{"Status", string(agent.Status)},
		row{"Trouble", Trouble(agent)},
		row{"Since", display.Time(since)},
		row{"Detail", agent.Detail},
		row{"Description", agent.Description},
		row{"Known from", source},
		row{"Endpoint", agent.Endpoint},
		row{"Format", format(agent)},
		row{"Model", agent.Model},
		row{"Price", price(agent.Price)},
		row{"Capabilities", commas(agent.Capabilities)},
		row{"Main capability", agent.MainCapability},
		row{"Labels", joinPairs(agent.Labels)},
		row{"Headers", commas(slices.Sorted(maps.Keys(agent.Headers)))},
		row{"Schemas", commas(slices.Sorted(maps.Keys(agent.Schemas)))},
		row{"Heartbeat", cmp.Or(display.Ago(agent.LastHeartbeat, time.Now()), "never")},
		row{"Load", nonZero("%g", agent.Load)},
		row{"Timeout", nonZero("%gs", agent.Timeout)},
		row{"Max concurrency", nonZero("%d", agent.MaxConcurrency)},
		row{"Idempotent", idempotent(agent)},
	)
	var examples []row
	for _, capability := range slices.Sorted(maps.Keys(agent.Examples)) {
		for _, example := range agent.Examples[capability] {
			examples = append(examples, row{capability, example})
		}
	}
	section(p, row{"CAPABILITY", "EXAMPLE"}, examples)
}

func price(price protocol.Price) string {
	if price == (protocol.Price{}) {
		return ""
	}
	return fmt.Sprintf("%g in, %g out, for a million tokens", price.Input, price.Output)
}

func idempotent(agent protocol.Agent) string {
	asAWhole := agent.Format != protocol.FormatMCP
	if agent.Idempotent != nil {
		asAWhole = *agent.Idempotent
	}
	if !asAWhole && len(agent.IdempotentCapabilities) > 0 {
		return "only " + commas(agent.IdempotentCapabilities)
	}
	return yesNo(asAWhole)
}

func format(agent protocol.Agent) string { return string(cmp.Or(agent.Format, protocol.FormatJSON)) }

// Keys writes a table of keys.
func Keys(p *display.Printer, keys []protocol.Key) {
	var rows []row
	for _, key := range keys {
		rows = append(rows, row{
			key.Name, string(key.Role), commas(key.IDs), commas(key.Capabilities),
			nonZero("%d/min", key.RateLimit), display.Time(key.CreatedAt), expiry(key, time.Now()),
		})
	}
	p.Table(row{"NAME", "ROLE", "AGENTS", "CAPABILITIES", "RATE LIMIT", "CREATED", "EXPIRES"}, rows)
}

func expiry(key protocol.Key, now time.Time) string {
	switch {
	case key.ExpiresAt.IsZero():
		return ""
	case key.ExpiresAt.After(now):
		return display.Time(key.ExpiresAt) + " (in " + display.Span(key.ExpiresAt.Sub(now)) + ")"
	default:
		return display.Time(key.ExpiresAt) + " (expired)"
	}
}
