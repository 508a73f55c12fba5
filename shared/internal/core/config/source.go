package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/match"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const maxShadowWarnings = 20

// Source is what someone wrote: a whole config, or one rule. It says what is doubtful in that, and on which line.
type Source struct {
	// Warnings are the doubts that the text alone raises.
	Warnings []string
	// Unset lists in one phrase the variables that ParseFile found no value for.
	Unset string

	root *node // nil if there was no text, as in a rollback
	// rules holds the path of each rule, by name.
	rules    map[string]path
	mentions []mention
}

func (c *checker) sourceOfConfig(cfg *protocol.Config) *Source {
	rules := make(map[string]path, len(cfg.Rules))
	for i, rule := range cfg.Rules {
		rules[rule.Name] = path{"rules"}.item(i)
	}
	return &Source{
		Warnings: c.warnings, Unset: listUnset(c.unset), root: c.root, rules: rules, mentions: mentionsInConfig(cfg),
	}
}

func (c *checker) sourceOfRule(rule *protocol.Rule) *Source {
	var found mentions
	found.inRule(nil, rule)
	return &Source{Warnings: c.warnings, root: c.root, rules: map[string]path{rule.Name: nil}, mentions: found}
}

// Shadows warns of the rules that can never win: those that the source holds, and any other that could win before.
func (s *Source) Shadows(before, now *match.Index) []string {
	shadowed := now.ShadowedBy()
	if len(shadowed) == 0 {
		return nil
	}
	already := before.ShadowedBy()
	maps.DeleteFunc(shadowed, func(name string, _ []string) bool {
		_, written := s.rules[name]
		return !written && already[name] != nil
	})
	var warnings []string
	for i, name := range slices.Sorted(maps.Keys(shadowed)) {
		if i == maxShadowWarnings {
			rest := fmt.Sprintf("%d more rules are shadowed; the rule report lists them", len(shadowed)-i)
			return append(warnings, rest)
		}
		warning := fmt.Sprintf("rule %q can never win: it is shadowed by %s", name, strings.Join(shadowed[name], ", "))
		warnings = append(warnings, s.root.withLine(s.rules[name], warning))
	}
	return warnings
}

// withLine starts a message with the line of the value at a path, if there is a document to look in.
func (n *node) withLine(at path, message string) string {
	if n == nil || len(at) == 0 {
		return message
	}
	return fmt.Sprintf("line %d: %s", n.lineOf(at), message)
}
