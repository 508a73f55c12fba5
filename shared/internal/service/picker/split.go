package picker

import (
	"context"
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/lists"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/core/traffic"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// pool is the agents that a target names, online or not, as the config's traffic leaves them.
type pool struct {
	agents []agents.Agent
	split  traffic.Split
	// excluded are the ids of those that the split gives nothing.
	excluded []string
}

// find is the one way from a target to the agents that may get its work, so that no path goes round a split.
func (p *Picker) find(
	ctx context.Context, cfg *config.Snapshot, target protocol.Target, age agents.Freshness,
) (pool, error) {
	named, err := p.Agents.Find(ctx, cfg, target, age)
	if len(cfg.Traffic) == 0 {
		return pool{agents: named}, err
	}
	ids := lists.Map(named, func(agent agents.Agent) string { return agent.ID })
	found := pool{split: cfg.Traffic.For(target, ids)}
	for _, agent := range named {
		if found.split.Excludes(agent.Registration) {
			found.excluded = append(found.excluded, agent.ID)
		} else {
			found.agents = append(found.agents, agent)
		}
	}
	return found, err
}

func sidesOf(t *task.Task) traffic.Conversation {
	return traffic.Conversation{ID: t.Request.CorrelationID, Sides: t.Sides}
}

// orderBySplit reorders the agents that a split governs among their own places. Any others keep theirs.
func orderBySplit(split traffic.Split, t *task.Task, list []agents.Agent) {
	if split.Capability == "" || len(list) < 2 {
		return
	}
	order := split.Order(sidesOf(t))
	var places []int
	var governed []agents.Agent
	for place, agent := range list {
		if split.Governs(agent.Registration) {
			places, governed = append(places, place), append(governed, agent)
		}
	}
	slices.SortFunc(
		governed,
		func(a, b agents.Agent) int { return slices.Index(order, a.ID) - slices.Index(order, b.ID) },
	)
	for i, place := range places {
		list[place] = governed[i]
	}
}

// staysWithoutShare reports whether a turn would stay with an agent whose share has since been taken away. The step's
// fallbacks hold the target by which that agent was once chosen.
func (p *Picker) staysWithoutShare(
	ctx context.Context, cfg *config.Snapshot, step task.Decision, age agents.Freshness,
) (bool, error) {
	if len(cfg.Traffic) == 0 || step.Stage != protocol.StageConversation {
		return false, nil
	}
	for _, target := range step.Action.Fallback {
		found, err := p.find(ctx, cfg, target, age)
		if err != nil || slices.Contains(found.excluded, step.Action.Target.Agent) {
			return err == nil, err
		}
	}
	return false, nil
}
