package router

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/balance"
	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// candidate is an online agent that could take a task's next attempt.
type candidate struct {
	registry.Agent
	// target indexes the leg's target and fallbacks.
	target  int
	ejected bool
	// tried is 1 for an agent that has had an attempt on this leg, and 2 if that was the last one.
	tried     int
	secondary bool
}

func (c candidate) fresh() bool { return !c.ejected && c.tried == 0 }

func rank(a, b candidate) int {
	flag := func(set bool) int {
		if set {
			return 1
		}
		return 0
	}
	return cmp.Or(flag(a.ejected)-flag(b.ejected), a.tried-b.tried, a.target-b.target, flag(a.secondary)-flag(b.secondary))
}

// choice is who could serve a task's present leg.
type choice struct {
	config *config.Snapshot
	// online is in order of preference. down lists the agents that fit but are not up.
	online []candidate
	down   []registry.Agent
}

// choose ranks the agents for a task. Before it finds none, it looks at the store again.
func (r *Router) choose(ctx context.Context, t *task.Task) (choice, error) {
	cfg, err := r.Configs.Current(ctx)
	if err != nil {
		return choice{}, err
	}
	c, err := r.chooseBy(ctx, cfg, t, registry.Cached)
	if len(c.online) > 0 || err != nil && protocol.CodeOf(err) == "" {
		return c, err
	}
	if cfg, err = r.Configs.Fresh(ctx); err != nil {
		return choice{}, err
	}
	return r.chooseBy(ctx, cfg, t, registry.Fresh)
}

func (r *Router) chooseBy(ctx context.Context, cfg *config.Snapshot, t *task.Task, fresh registry.Freshness) (choice, error) {
	c, leg, message := choice{config: cfg}, t.Leg(), t.Message()
	path := message.Metadata.Path
	var barred *protocol.Error
	for i, target := range leg.Targets() {
		agents, err := r.Registry.Find(ctx, cfg, target, fresh)
		if err != nil {
			return c, err
		}
		var up []registry.Agent
		for _, agent := range agents {
			switch {
			case slices.Contains(path, agent.ID):
				barred = chainError(protocol.CodeRoutingLoop, agent.ID+" is already handling this chain", path, agent.ID)
			case servesSender(t, message) && !t.Scope.Allows(agent.Registration):
				barred = protocol.Errorf(protocol.CodeForbidden, "this key may not reach %s", target)
			case agent.Online():
				up = append(up, agent)
			default:
				c.down = append(c.down, agent)
			}
		}
		c.online = append(c.online, r.candidates(cfg, t, i, up)...)
		if slices.ContainsFunc(c.online, candidate.fresh) {
			break // no need to look at the fallbacks
		}
	}
	if barred != nil && len(c.online)+len(c.down) == 0 {
		return choice{}, barred
	}
	if len(path) >= cfg.Settings.MaxDepth {
		return choice{}, chainError(protocol.CodeMaxDepthExceeded, "the chain would be longer than router.max_depth", path, leg.Action.Target.String())
	}
	slices.SortStableFunc(c.online, rank)
	return c, nil
}

// servesSender reports whether the present leg is the one that the task's own sender asked for, not a
// service of the operator's or an agent's hand-off.
func servesSender(t *task.Task, message protocol.Envelope) bool {
	leg := t.Leg()
	return message.Sender == t.Request.Sender && leg.Stage != protocol.StageFollowUp && !auxiliary(leg)
}

func auxiliary(leg task.Leg) bool {
	return leg.Action.Type == protocol.ActionPreprocess || leg.Note == task.AggregatorNote
}

func chainError(code protocol.Code, cause string, path []string, next string) *protocol.Error {
	path = append(slices.Clip(path), next)
	err := protocol.Errorf(code, "%s: %s", cause, strings.Join(path, " -> "))
	err.Path = path
	return err
}

// candidates puts one target's online agents in the order of the strategy.
func (r *Router) candidates(cfg *config.Snapshot, t *task.Task, target int, agents []registry.Agent) []candidate {
	leg, now := t.Leg(), r.now()
	if len(agents) > 1 {
		order, byID := make([]balance.Candidate, len(agents)), make(map[string]registry.Agent, len(agents))
		for i, agent := range agents {
			order[i], byID[agent.ID] = forBalancer(agent), agent
		}
		r.balancer.Order(strategyOf(cfg, leg), order, now)
		for i := range order {
			agents[i] = byID[order[i].ID]
		}
	}
	role, list := leg.Targets()[target].Role, make([]candidate, len(agents))
	for i, agent := range agents {
		list[i] = candidate{Agent: agent, target: target, ejected: r.balancer.Ejected(agent.ID, now), secondary: role != "" && agent.MainCapability != role}
		if t.Tried(agent.ID) {
			if list[i].tried = 1; t.Attempt().Agent == agent.ID {
				list[i].tried = 2
			}
		}
	}
	return list
}

func forBalancer(agent registry.Agent) balance.Candidate {
	return balance.Candidate{ID: agent.ID, Weight: agent.Weight, Cost: agent.Cost, Load: agent.Load()}
}

func strategyOf(cfg *config.Snapshot, leg task.Leg) protocol.Strategy {
	return cmp.Or(leg.Action.Strategy, cfg.Settings.Strategy)
}

// unavailable is the refusal for a choice with nobody online.
func (c choice) unavailable(t *task.Task) *protocol.Error {
	leg := t.Leg()
	err := protocol.Errorf(protocol.CodeAgentUnavailable, "no agent for %s is online", leg.Action.Target)
	if leg.Rule != "" {
		err.Message += " (rule " + leg.Rule + ")"
	}
	if len(c.down) == 0 {
		err.Message += ": none is registered"
	}
	for _, agent := range c.down[:min(len(c.down), 3)] {
		err.Message += "; " + agent.ID + " is " + string(agent.Status)
		if agent.Detail != "" {
			err.Message += ": " + agent.Detail
		}
	}
	return err
}

// checkSlots holds the payload to the agent's schema for the capability that is wanted of it. A bare
// answer to an agent's question is not a new request for that capability.
func (r *Router) checkSlots(t *task.Task, agent registry.Agent) error {
	leg := t.Leg()
	if len(agent.Schemas) == 0 || auxiliary(leg) || leg.Stage == protocol.StageFollowUp || leg.Stage == protocol.StageConversation {
		return nil
	}
	message := t.Message()
	wanted := []string{leg.Action.Target.Role, message.Labels[task.CapabilityLabel], message.Intent}
	if len(agent.Capabilities) == 1 {
		wanted = append(wanted, agent.MainCapability)
	}
	for _, capability := range wanted {
		if schema := agent.Schemas[capability]; schema != nil {
			return r.schemas.Check(schema, message.Payload)
		} else if slices.Contains(agent.Capabilities, capability) {
			break
		}
	}
	return nil
}
