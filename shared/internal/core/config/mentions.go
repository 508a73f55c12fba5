package config

import (
	"maps"
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/core/match"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// nameKind says what a name stands for.
type nameKind uint8

const (
	agentName nameKind = iota
	capabilityName
	labelName // written as key=value
	intentName
	nameKinds
)

// name is an agent's id, a capability, a label or an intent.
type name struct {
	kind nameKind
	text string
}

// use says how a config uses a name, which decides how a mistake in it is put right.
type use uint8

const (
	// asTarget is for a place that takes an agent's id as well as a role.
	asTarget use = iota
	// asName is for a place that takes only one kind of name.
	asName
	// asHint is for a name that need not be known, such as a sender's. Only its letter case is checked.
	asHint
)

// mention is a place where a config names something that an agent should be or have.
type mention struct {
	name
	use   use
	at    path
	owner string
}

type mentions []mention

func mentionsInConfig(cfg *protocol.Config) mentions {
	var found mentions
	found.inTarget("", path{"router", "default_target"}, cfg.Router.DefaultTarget)
	found.add("", path{"router", "classifier"}, asName, agentName, cfg.Router.Classifier)
	found.add("", path{"router", "summarizer"}, asName, agentName, cfg.Router.Summarizer)
	for i := range cfg.Rules {
		found.inRule(path{"rules"}.item(i), &cfg.Rules[i])
	}
	for i, policy := range cfg.Policies {
		found.inMatch(ownerName("policy", policy.Name), path{"policies"}.item(i).key("match"), policy.Match)
	}
	for _, intent := range slices.Sorted(maps.Keys(cfg.Intents)) {
		found.add("", path{"intents", intent}, asHint, capabilityName, intent)
	}
	for _, capability := range slices.Sorted(maps.Keys(cfg.Traffic)) {
		at := path{"traffic", capability}
		found.add("", at, asName, capabilityName, capability)
		for _, agent := range slices.Sorted(maps.Keys(cfg.Traffic[capability])) {
			found.add("", at.key(agent), asName, agentName, agent)
		}
	}
	return found
}

func (m *mentions) add(owner string, at path, use use, kind nameKind, text string) {
	if text != "" {
		*m = append(*m, mention{name: name{kind, text}, use: use, at: at, owner: owner})
	}
}

func (m *mentions) inRule(at path, rule *protocol.Rule) {
	if !match.Enabled(rule) {
		return // A rule is often disabled because its agent is gone.
	}
	owner := ownerName("rule", rule.Name)
	m.inMatch(owner, at.key("match"), rule.Match)
	at = at.key("action")
	m.inTarget(owner, at.key("target"), rule.Action.Target)
	for i, target := range rule.Action.Fallback {
		m.inTarget(owner, at.key("fallback").item(i), target)
	}
	for i, target := range rule.Action.Targets {
		m.inTarget(owner, at.key("targets").item(i), target)
	}
	m.inTarget(owner, at.key("aggregator"), rule.Action.Aggregator)
}

func (m *mentions) inTarget(owner string, at path, target protocol.Target) {
	m.add(owner, at, asTarget, agentName, target.Agent)
	m.add(owner, at, asTarget, capabilityName, target.Role)
	for _, key := range slices.Sorted(maps.Keys(target.Labels)) {
		m.add(owner, at.key("labels", key), asName, labelName, key+"="+target.Labels[key])
	}
}

func (m *mentions) inMatch(owner string, at path, conditions protocol.Match) {
	for _, operand := range match.Operands(conditions) {
		for _, value := range operand.Values {
			switch operand.Key {
			case "agent":
				m.add(owner, at.key(operand.Path...), asName, agentName, value)
			case "tool":
				m.add(owner, at.key(operand.Path...), asName, capabilityName, value)
			case "sender":
				m.add(owner, at.key(operand.Path...), asHint, agentName, value)
			case "intent", "labels.capability":
				m.add(owner, at.key(operand.Path...), asHint, intentName, value)
			}
		}
	}
}

// String gives the name as a target would, or else as it is.
func (m mention) String() string {
	if m.use == asTarget && m.kind == capabilityName {
		return protocol.RolePrefix + m.text
	}
	return m.text
}
