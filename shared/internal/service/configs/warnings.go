package configs

import (
	"cmp"
	"context"
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
)

// review warns of what is doubtful in the part of the config that a change's author wrote, and of the rules that the
// change newly shadows. Whoever edits one rule is not told again about the others.
func (s *Store) review(ctx context.Context, change Change, old, next *config.Snapshot) ([]string, error) {
	source := cmp.Or(change.Source, &config.Source{})
	warnings := slices.Clone(source.Warnings)
	if s.Agents != nil && source.NamesAgents() {
		agents, err := s.Agents.Registrations(ctx, next)
		if err != nil {
			return nil, err
		}
		names := source.CheckNames(&old.Config, &next.Config, agents)
		warnings = append(warnings, names.Mistakes...)
		if names.Unknown != "" {
			warnings = append(warnings, "no agent is declared or registered yet for "+names.Unknown)
		}
	}
	return append(warnings, source.Shadows(old.Rules, next.Rules)...), nil
}
