package sweeper

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
	"github.com/agent-reach/agent-reach/shared/internal/service/governance"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// tendConfig fills in declared agents, teaches the classifier any new examples, and disables the rules that have long
// had no traffic.
func (s *Sweeper) tendConfig(ctx context.Context, cfg *config.Snapshot) error {
	notFilledIn := s.fillInDeclared(ctx, cfg)
	s.Trainer.Train(ctx)
	disabled, err := governance.AutoDisable(ctx, s.Records, s.Configs, s.Now())
	if len(disabled) > 0 {
		s.Log.WarnContext(ctx, "dead rules disabled", "rules", disabled)
	}
	return errors.Join(notFilledIn, err)
}

// fillInDeclared makes a new version once a server that was down when it was declared has said what it can do.
func (s *Sweeper) fillInDeclared(ctx context.Context, cfg *config.Snapshot) error {
	described := s.Registry.DescribeDeclared(ctx, cfg)
	if len(described) == 0 {
		return nil
	}
	ids := slices.Sorted(maps.Keys(described))
	_, _, err := s.Configs.Apply(ctx, configs.Change{
		Author:    "sweep",
		Note:      fmt.Sprintf("filled in from their servers: %.300s", strings.Join(ids, ", ")),
		IfVersion: &cfg.Version,
		Edit: func(next *protocol.Config) error {
			for i, entry := range next.Agents {
				if filledIn, ok := described[entry.ID]; ok {
					next.Agents[i] = filledIn
				}
			}
			return nil
		},
	})
	switch protocol.CodeOf(err) {
	case protocol.CodeConflict:
		return nil // The config has changed in the meantime. The next sweep reads the new one.
	case protocol.CodeInvalidConfig, protocol.CodeTooLarge:
		// What a server says must not make every sweep count as failed.
		s.Log.WarnContext(ctx, "the config cannot take what its agents publish", "agents", ids, "error", err)
		return nil
	}
	return err
}
