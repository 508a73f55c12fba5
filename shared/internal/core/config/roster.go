package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/nearest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// maxNamesLookedUp bounds the work, since each unknown name is compared with every known one.
	maxNamesLookedUp = 200
	maxNameWarnings  = 20
	maxNamesListed   = 10
)

// NameReport says which names in a source no agent answers to.
type NameReport struct {
	// Mistakes has a warning for each name that is probably meant to be another.
	Mistakes []string
	// Unknown lists the other names in one phrase. Their agents may just not have registered yet.
	Unknown string
}

// NamesAgents reports whether CheckNames has anything to check.
func (s *Source) NamesAgents() bool { return len(s.mentions) > 0 }

// CheckNames compares the names in the source with those of the agents, and with the intents of next. Names that old
// did not have come first, so that a new mistake is not lost among agents that have long been away.
func (s *Source) CheckNames(old, next *protocol.Config, agents []protocol.Registration) NameReport {
	known := newRoster(agents, next.Intents)
	var mistakes, unknown []string
	for i, places := range s.unknownNames(known, old) {
		first := places[0]
		var advice string
		if i < maxNamesLookedUp {
			advice = known.advice(first)
		}
		switch {
		case advice != "":
			mistakes = append(mistakes, s.mistake(places, advice))
		case first.use == asHint:
		case s.root == nil:
			unknown = append(unknown, fmt.Sprintf("%.128q", first))
		default:
			unknown = append(unknown, fmt.Sprintf("%.128q (line %d)", first, s.root.lineOf(first.at)))
		}
	}
	mistakes = append(mistakes, s.idleShares(known)...)
	return NameReport{
		Mistakes: firstOf(mistakes, maxNameWarnings, "%d more names look mistyped"),
		Unknown:  strings.Join(firstOf(unknown, maxNamesListed, "and %d more"), ", "),
	}
}

// unknownNames gives the mentions of each name that is not known.
func (s *Source) unknownNames(known *roster, old *protocol.Config) []mentions {
	type usedName struct {
		name
		use
	}
	position := map[usedName]int{}
	var groups []mentions
	for _, m := range s.mentions {
		if known.has(m.name) {
			continue
		}
		key := usedName{m.name, m.use}
		if _, seen := position[key]; !seen {
			position[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[position[key]] = append(groups[position[key]], m)
	}
	wasNamed := map[name]bool{}
	for _, m := range mentionsInConfig(old) {
		wasNamed[m.name] = true
	}
	var fresh, earlier, hints []mentions
	for _, group := range groups {
		switch {
		case group[0].use == asHint:
			hints = append(hints, group)
		case wasNamed[group[0].name]:
			earlier = append(earlier, group)
		default:
			fresh = append(fresh, group)
		}
	}
	return slices.Concat(fresh, earlier, hints)
}

func (s *Source) mistake(places mentions, advice string) string {
	if len(places) > 1 {
		advice += fmt.Sprintf(" (it stands in %d places)", len(places))
	}
	f := fault{at: places[0].at, owner: places[0].owner, message: advice}
	return f.describe(s.root)
}

// idleShares warns of the agents that have a share of a capability which they do not offer.
func (s *Source) idleShares(known *roster) (warnings []string) {
	for _, m := range s.mentions {
		if m.at[0] != "traffic" || m.kind != agentName {
			continue
		}
		capability := m.at[1]
		offered := known.capabilities[m.text]
		if len(offered) > 0 && known.has(name{capabilityName, capability}) && !slices.Contains(offered, capability) {
			advice := fmt.Sprintf("the agent does not have the capability %q, so it gets none of it", capability)
			warnings = append(warnings, s.mistake(mentions{m}, advice))
		}
	}
	return warnings
}

// firstOf cuts a list short, and ends it with the number of items that it left out.
func firstOf(items []string, most int, restFormat string) []string {
	if len(items) <= most {
		return items
	}
	return append(items[:most:most], fmt.Sprintf(restFormat, len(items)-most))
}

// roster holds the names that agents answer to.
type roster struct {
	// names are sorted, by their kind.
	names        [nameKinds][]string
	capabilities map[string][]string // by agent
}

func newRoster(agents []protocol.Registration, intents map[string]protocol.Intent) *roster {
	r := &roster{capabilities: make(map[string][]string, len(agents))}
	add := func(kind nameKind, texts ...string) { r.names[kind] = append(r.names[kind], texts...) }
	add(intentName, slices.Collect(maps.Keys(intents))...)
	for _, agent := range agents {
		r.capabilities[agent.ID] = agent.Capabilities
		add(agentName, agent.ID)
		add(capabilityName, agent.Capabilities...)
		add(intentName, agent.Capabilities...)
		for _, capability := range agent.Capabilities {
			add(labelName, "capability="+capability)
		}
		for key, value := range agent.Labels {
			add(labelName, key+"="+value)
		}
	}
	for kind := range r.names {
		slices.Sort(r.names[kind])
		r.names[kind] = slices.Compact(r.names[kind])
	}
	return r
}

func (r *roster) has(n name) bool {
	_, found := slices.BinarySearch(r.names[n.kind], n.text)
	return found
}

var lacks = [nameKinds]string{
	agentName:      "no agent is named",
	capabilityName: "no agent has the capability",
	labelName:      "no agent has the label",
	intentName:     "no intent or capability is named",
}

// advice says what an unknown name probably means. It is empty if no known name is like it.
func (r *roster) advice(m mention) string {
	lack := fmt.Sprintf("%s %.128q", lacks[m.kind], m.text)
	meaning := func(kind nameKind, text string) mention { return mention{name: name{kind, text}, use: m.use} }
	if text, found := nearest.ButForCase(m.text, r.names[m.kind]); found {
		return fmt.Sprintf("%s, and letter case matters; did you mean %q?", lack, meaning(m.kind, text))
	}
	if m.use == asHint {
		return ""
	}
	if advice := r.adviceOnKind(m); advice != "" {
		return lack + ", but " + advice
	}
	if text, found := nearest.Spelling(m.text, r.names[m.kind]); found {
		return fmt.Sprintf("%s; did you mean %q?", lack, meaning(m.kind, text))
	}
	return ""
}

// adviceOnKind is for a capability that is written where an agent's id belongs, and for the reverse.
func (r *roster) adviceOnKind(m mention) string {
	capability, isCapability := nearest.ButForCase(m.text, r.names[capabilityName])
	agent, isAgent := nearest.ButForCase(m.text, r.names[agentName])
	switch {
	case m.kind == agentName && isCapability && m.use == asTarget:
		return fmt.Sprintf("that is a capability; did you mean %q?", protocol.RolePrefix+capability)
	case m.kind == agentName && isCapability:
		return fmt.Sprintf("that is a capability, and this takes an id; did you mean %q?", r.agentWith(capability))
	case m.kind != capabilityName || !isAgent:
		return ""
	case m.use == asTarget:
		return fmt.Sprintf("that is an agent's id; did you mean %q, without role:?", agent)
	case len(r.capabilities[agent]) > 0:
		return fmt.Sprintf("that is an agent's id; did you mean its capability %q?", r.capabilities[agent][0])
	default:
		return ""
	}
}

// agentWith gives the first agent that has a known capability.
func (r *roster) agentWith(capability string) string {
	ids := r.names[agentName]
	return ids[slices.IndexFunc(ids, func(id string) bool { return slices.Contains(r.capabilities[id], capability) })]
}
