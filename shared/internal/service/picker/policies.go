package picker

import (
	"context"
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/policy"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// configFor reads the store for a task that has been approved. That task has waited for minutes or days, and a deny
// that was added a moment ago must not be missed by an instance whose cache is older.
func (p *Picker) configFor(ctx context.Context, t *task.Task) (*config.Snapshot, error) {
	if len(t.Granted()) > 0 {
		return p.Configs.Fresh(ctx)
	}
	return p.Configs.Current(ctx)
}

// screen holds a ranked choice to the policies. Afterwards Online has only agents that may be called, or else the one
// that Ruling is about. Every call that a task makes passes through here.
func screen(policies policy.Set, t *task.Task, choice Choice) (Choice, error) {
	if policies.IsEmpty() || len(choice.Online)+len(choice.Down) == 0 {
		return choice, nil
	}
	check, ranked := policies.For(t), choice.all()
	rulings := map[string]policy.Ruling{}
	for _, agent := range ranked {
		rulings[agent.ID] = check.Rule(agent.Registration)
	}
	denied := func(id string) bool { return rulings[id].Denies() }
	inTheWay := func(id string) bool { return !rulings[id].Allows() }
	permitted := choice.without(denied)

	approved := func(agent agents.Agent) bool { return check.Approved(agent.ID) }
	first := rulings[ranked[0].ID]
	switch {
	case slices.ContainsFunc(permitted.all(), approved):
		// An agent that a person has approved is worth waiting for, rather than asking again for another.
		permitted = permitted.without(func(id string) bool { return inTheWay(id) && !check.Approved(id) })
	case first.Denies() && !choice.mayPassOverFirst(t, permitted):
		return Choice{Ruling: first}, first.Decisive().Refusal()
	}

	if len(permitted.Online) > 0 && inTheWay(permitted.Online[0].ID) {
		best := permitted.Online[0]
		return Choice{Online: []Candidate{best}, Ruling: rulings[best.ID]}, nil
	}
	// The engine may take any online agent that has a free permit, so none that needs approval may stay.
	return Choice{Online: permitted.without(inTheWay).Online, Down: permitted.Down, excluded: choice.excluded}, nil
}

// mayPassOverFirst reports whether the task can do without its first choice, which is denied. Another agent of the
// same target may stand in, and a queued task may wait for its own. But a denial never leads on to a fallback.
func (c Choice) mayPassOverFirst(t *task.Task, permitted Choice) bool {
	if len(c.Online) == 0 {
		return len(permitted.Down) > 0
	}
	target, patient := c.Online[0].Target, task.Patient(t)
	standsIn := func(other Candidate) bool { return other.Target == target || patient && other.Target < target }
	return slices.ContainsFunc(permitted.Online, standsIn) || patient && len(permitted.Down) > 0
}

// all lists the choice's agents, best first.
func (c Choice) all() []agents.Agent {
	all := make([]agents.Agent, 0, len(c.Online)+len(c.Down))
	for _, candidate := range c.Online {
		all = append(all, candidate.Agent)
	}
	return append(all, c.Down...)
}

func (c Choice) without(unwanted func(id string) bool) Choice {
	return Choice{
		Online: slices.DeleteFunc(slices.Clone(c.Online), func(c Candidate) bool { return unwanted(c.ID) }),
		Down:   slices.DeleteFunc(slices.Clone(c.Down), func(a agents.Agent) bool { return unwanted(a.ID) }),
	}
}

// rulingOnTarget gives what the policies say of a task's current step, if that goes to the target. Whether its agents
// are up does not matter. It is a denial only if they are all denied.
func (p *Picker) rulingOnTarget(
	ctx context.Context, cfg *config.Snapshot, t *task.Task, target protocol.Target,
) (ruling policy.Ruling, _ error) {
	if cfg.Policies.IsEmpty() || target.IsZero() {
		return nil, nil
	}
	found, err := p.find(ctx, cfg, target, agents.Cached)
	check := cfg.Policies.For(t)
	orderBySplit(found.split, t, found.agents)
	for _, agent := range found.agents {
		if ruling = check.Rule(agent.Registration); !ruling.Denies() {
			break
		}
	}
	return ruling, err
}
