package config

import (
	"cmp"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/match"
	"github.com/agent-reach/agent-reach/shared/internal/core/policy"
	"github.com/agent-reach/agent-reach/shared/internal/core/traffic"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Snapshot is one version of the config, compiled for routing. Requests share it, so it must never be changed.
type Snapshot struct {
	Version  int64
	Config   protocol.Config
	Settings Settings
	Rules    *match.Index
	Policies policy.Set
	Traffic  traffic.Splits
	// Agents are those that the config declares, by id.
	Agents map[string]protocol.Registration
}

// Settings are the config's values with their defaults filled in.
type Settings struct {
	HeartbeatInterval, HeartbeatTimeout          time.Duration
	DefaultTimeout, ConnectTimeout, ChainTimeout time.Duration
	TaskTimeout, TaskRetention, RetryDelay       time.Duration
	MaxDepth, MaxRetries, AsyncMaxAttempts       int
	MaxTreeTasks, ContextQuota                   int
	Strategy                                     protocol.Strategy
	Sticky, Memory                               bool
}

const day protocol.Seconds = 24 * 3600

// Compile builds the snapshot of a config that has passed Parse or Validate. It runs on every cold start, so it does
// not validate the config again.
func Compile(cfg protocol.Config) (*Snapshot, error) {
	rules, err := match.NewIndex(cfg.Rules)
	if err != nil {
		return nil, protocol.Errorf(protocol.CodeInvalidConfig, "%v", err)
	}
	policies, err := policy.Compile(cfg.Policies)
	if err != nil {
		return nil, protocol.Errorf(protocol.CodeInvalidConfig, "%v", err)
	}
	agents := make(map[string]protocol.Registration, len(cfg.Agents))
	for _, agent := range cfg.Agents {
		agents[agent.ID] = agent
	}
	return &Snapshot{
		Version: cfg.Version, Config: cfg, Settings: settingsOf(&cfg), Rules: rules, Policies: policies, Agents: agents,
		Traffic: cfg.Traffic,
	}, nil
}

func settingsOf(cfg *protocol.Config) Settings {
	router := &cfg.Router
	interval := cmp.Or(cfg.Registry.HeartbeatInterval, 15)
	return Settings{
		HeartbeatInterval: interval.Duration(),
		HeartbeatTimeout:  cmp.Or(cfg.Registry.HeartbeatTimeout, 3*interval).Duration(),
		DefaultTimeout:    cmp.Or(router.DefaultTimeout, 30).Duration(),
		ConnectTimeout:    cmp.Or(router.ConnectTimeout, 5).Duration(),
		ChainTimeout:      cmp.Or(router.ChainTimeout, 90).Duration(),
		TaskTimeout:       cmp.Or(router.TaskTimeout, 3600).Duration(),
		TaskRetention:     cmp.Or(router.TaskRetention, 7*day).Duration(),
		RetryDelay:        valueOr(router.RetryDelay, 1).Duration(),
		MaxDepth:          cmp.Or(router.MaxDepth, 10),
		MaxTreeTasks:      cmp.Or(router.MaxTreeTasks, 1000),
		MaxRetries:        valueOr(router.MaxRetries, 3),
		AsyncMaxAttempts:  cmp.Or(router.AsyncMaxAttempts, 5),
		ContextQuota:      cmp.Or(router.ContextQuota, 4000),
		Strategy:          cmp.Or(router.Strategy, protocol.StrategyIntentPriority),
		Sticky:            valueOr(router.Sticky, true),
		Memory:            valueOr(router.Memory, true),
	}
}

func valueOr[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}
