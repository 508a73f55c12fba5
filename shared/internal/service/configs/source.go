package configs

import (
	"context"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
)

// Source is the part of a Store that the other services need.
type Source interface {
	Current(ctx context.Context) (*config.Snapshot, error)
	Fresh(ctx context.Context) (*config.Snapshot, error)
}
