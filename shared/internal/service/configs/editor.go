package configs

import (
	"context"
	"reflect"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Editor changes the config, and does what a new version calls for.
type Editor struct {
	Store   *Store
	Trainer interface {
		Train(ctx context.Context)
		TrainIfSmall(ctx context.Context) bool
	}
	Replayer interface {
		Replay(ctx context.Context, current, proposed *config.Snapshot, applied *protocol.Applied) error
	}
	Jobs interface {
		WakeAgent(ctx context.Context, id string, delay time.Duration)
	}
}

// mostWoken is the number of changed agents past which the sweep finds their waiting tasks sooner than jobs would.
const mostWoken = 20

// Apply makes a new version, teaches the classifier its examples, and wakes the tasks that wait for its agents.
// A dry run replays recent requests instead.
func (e *Editor) Apply(ctx context.Context, change Change) (protocol.Applied, error) {
	old, err := e.Store.Fresh(ctx)
	if err != nil {
		return protocol.Applied{}, err
	}
	applied, cfg, err := e.Store.Apply(ctx, change)
	if err != nil {
		return applied, err
	}
	if change.DryRun {
		err := e.Replayer.Replay(ctx, old, cfg, &applied)
		if err == nil && !change.allows(auth.ReadAll) {
			hideTexts(applied.Replay)
		}
		return applied, err
	}
	changed := ChangedAgents(old.Config, cfg.Config)
	trained := e.Trainer.TrainIfSmall(ctx)
	if !trained && (len(changed) > 0 || !reflect.DeepEqual(old.Config.Intents, cfg.Config.Intents)) {
		const warning = "the classifier has yet to learn these examples; the next sweep teaches it"
		applied.Warnings = append(applied.Warnings, warning)
	}
	woken := old.Traffic.Gained(cfg.Traffic)
	for _, agent := range changed {
		woken = append(woken, agent.ID)
	}
	for _, id := range woken[:min(len(woken), mostWoken)] {
		e.Jobs.WakeAgent(ctx, id, 0)
	}
	return applied, nil
}

// hideTexts leaves where each request would go, and takes out what it said.
func hideTexts(replay *protocol.Replay) {
	for i := range replay.Changed {
		replay.Changed[i].Text = ""
	}
}

// ApplyFile makes a new version, unless the file is as it was when it was last applied.
func (e *Editor) ApplyFile(ctx context.Context, src []byte, author string) (protocol.Applied, error) {
	applied, _, err := e.Store.ApplyFile(ctx, src, author)
	if err == nil {
		e.Trainer.Train(ctx)
	}
	return applied, err
}

// ChangedAgents points to the agents in next that are new or differ from those in old.
func ChangedAgents(old, next protocol.Config) (changed []*protocol.Registration) {
	before := make(map[string]*protocol.Registration, len(old.Agents))
	for i := range old.Agents {
		before[old.Agents[i].ID] = &old.Agents[i]
	}
	for i := range next.Agents {
		if agent := &next.Agents[i]; !reflect.DeepEqual(before[agent.ID], agent) {
			changed = append(changed, agent)
		}
	}
	return changed
}
