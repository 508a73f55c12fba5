package picker

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/balance"
	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/policy"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Candidate is an online agent that could take a task's next attempt.
type Candidate struct {
	agents.Agent
	// Target is an index into the step's target and fallbacks.
	Target int
	// ejected says that the agent's recent calls have failed.
	ejected bool
	tried   trial
	// secondary says that the wanted capability is not the agent's main one.
	secondary bool
	// inSplit says that a traffic split has given the agent its place, and not the strategy.
	inSplit bool
}

// trial says whether an agent has had an attempt in the current step. The lower is preferred.
type trial int

const (
	notTried trial = iota
	triedEarlier
	triedLast
)

func (c Candidate) promising() bool { return !c.ejected && c.tried == notTried }

// rank orders candidates by preference. Among those of equal rank, the strategy decides.
func rank(a, b Candidate) int {
	last := func(set bool) int {
		if set {
			return 1
		}
		return 0
	}
	return cmp.Or(last(a.ejected)-last(b.ejected), int(a.tried-b.tried), a.Target-b.Target,
		last(a.secondary)-last(b.secondary))
}

// Choice is who could serve a task's current step.
type Choice struct {
	// Online is in order of preference. Down lists the agents that fit but are not online.
	Online []Candidate
	Down   []agents.Agent
	// excluded are the agents that fit, but that a traffic split gives nothing.
	excluded []string
	// Ruling lists the policies that stand in the way of the best agent. If it is not denied, it needs approval.
	Ruling policy.Ruling
}

// Choose ranks the agents for a task. Before it finds none, it looks at the store again. It refuses a task that may
// not go on, or whose payload does not fit the best agent's schema.
func (p *Picker) Choose(ctx context.Context, t *task.Task) (Choice, error) {
	cfg, err := p.configFor(ctx, t)
	if err != nil {
		return Choice{}, err
	}
	choice, err := p.choosePermitted(ctx, cfg, t, agents.Cached)
	outage := err != nil && protocol.CodeOf(err) == ""
	if len(choice.Online) == 0 && !outage {
		if cfg, err = p.Configs.Fresh(ctx); err == nil {
			choice, err = p.choosePermitted(ctx, cfg, t, agents.Fresh)
		}
	}
	if err != nil || len(choice.Online) == 0 {
		return choice, err
	}
	return choice, p.CheckPayload(t, choice.Online[0].Agent)
}

// Everyone ranks all the online agents that could take a task, also the fallbacks that Choose had no need of.
func (p *Picker) Everyone(ctx context.Context, t *task.Task) ([]Candidate, error) {
	cfg, err := p.Configs.Current(ctx)
	if err != nil {
		return nil, err
	}
	choice, err := p.choose(ctx, cfg, t, agents.Cached, allTargets)
	check := cfg.Policies.For(t)
	unfit := func(c Candidate) bool {
		return p.CheckPayload(t, c.Agent) != nil || !check.Rule(c.Registration).Allows()
	}
	return slices.DeleteFunc(choice.Online, unfit), err
}

// reach says how far down a step's fallbacks a choice looks.
type reach bool

const (
	untilPromising reach = false
	allTargets     reach = true
)

func (p *Picker) choosePermitted(
	ctx context.Context, cfg *config.Snapshot, t *task.Task, age agents.Freshness,
) (Choice, error) {
	far := untilPromising
	if len(t.Granted()) > 0 {
		far = allTargets // The agent that was approved may be a fallback.
	}
	choice, err := p.choose(ctx, cfg, t, age, far)
	if err != nil {
		return choice, err
	}
	return screen(cfg.Policies, t, choice)
}

func (p *Picker) choose(
	ctx context.Context, cfg *config.Snapshot, t *task.Task, age agents.Freshness, far reach,
) (Choice, error) {
	var choice Choice
	message := t.Message()
	path := message.Metadata.Path
	scoped := isScoped(t, message)
	movesOn, err := p.staysWithoutShare(ctx, cfg, t.Step().Decision, age)
	if err != nil {
		return Choice{}, err
	}
	var barred error
	for i, target := range t.Step().Targets() {
		if i == 0 && movesOn {
			continue
		}
		found, err := p.find(ctx, cfg, target, age)
		if err != nil {
			return Choice{}, err
		}
		var online, down []agents.Agent
		for _, agent := range found.agents {
			switch {
			case slices.Contains(path, agent.ID):
				cause := agent.ID + " is already handling this chain"
				barred = chainError(protocol.CodeRoutingLoop, cause, path, agent.ID)
			case scoped && !t.Scope.Allows(agent.Registration):
				barred = protocol.Errorf(protocol.CodeForbidden, "this key may not reach %s", target)
			case agent.Online():
				online = append(online, agent)
			default:
				down = append(down, agent)
			}
		}
		p.orderByStrategy(strategyOf(cfg, t), online)
		orderBySplit(found.split, t, online)
		orderBySplit(found.split, t, down)
		choice.Down = append(choice.Down, down...)
		choice.excluded = append(choice.excluded, found.excluded...)
		for _, agent := range online {
			inSplit := found.split.Governs(agent.Registration)
			choice.Online = append(choice.Online, Candidate{
				Agent: agent, Target: i, ejected: p.Balancer.Ejected(agent.ID, p.Now()), tried: trialOf(t, agent.ID),
				secondary: target.Role != "" && agent.MainCapability != target.Role && !inSplit, inSplit: inSplit,
			})
		}
		if far == untilPromising && slices.ContainsFunc(choice.Online, Candidate.promising) {
			break // There is no need to look at the fallbacks.
		}
	}
	if barred != nil && len(choice.Online)+len(choice.Down) == 0 {
		return Choice{}, barred
	}
	if len(path) >= cfg.Settings.MaxDepth {
		const cause = "the chain would be longer than router.max_depth"
		return Choice{}, chainError(protocol.CodeMaxDepthExceeded, cause, path, t.Step().Action.Target.String())
	}
	slices.SortStableFunc(choice.Online, rank)
	return choice, nil
}

func trialOf(t *task.Task, agent string) trial {
	inThisStep := func(a task.Attempt) bool { return a.Agent == agent && a.Step == len(t.Steps)-1 }
	switch {
	case inThisStep(t.Attempt()):
		return triedLast
	case slices.ContainsFunc(t.Attempts, inThisStep):
		return triedEarlier
	default:
		return notTried
	}
}

func chainError(code protocol.Code, cause string, path []string, next string) error {
	path = append(slices.Clip(path), next)
	err := protocol.Errorf(code, "%s: %s", cause, strings.Join(path, " -> "))
	err.Path = path
	return err
}

func (p *Picker) orderByStrategy(strategy protocol.Strategy, online []agents.Agent) {
	if len(online) < 2 {
		return
	}
	order := make([]balance.Candidate, len(online))
	byID := make(map[string]agents.Agent, len(online))
	for i, agent := range online {
		order[i] = forBalancer(agent)
		byID[agent.ID] = agent
	}
	p.Balancer.Order(strategy, order, p.Now())
	for i := range order {
		online[i] = byID[order[i].ID]
	}
}

func forBalancer(agent agents.Agent) balance.Candidate {
	return balance.Candidate{ID: agent.ID, Weight: agent.Weight, Cost: agent.Cost, Load: agent.Load()}
}

func strategyOf(cfg *config.Snapshot, t *task.Task) protocol.Strategy {
	return cmp.Or(t.Step().Action.Strategy, cfg.Settings.Strategy)
}

// TakeTurn tells a round robin which candidate got the attempt.
func (p *Picker) TakeTurn(t *task.Task, choice Choice, chosen Candidate) {
	if strategyOf(chosen.Config, t) != protocol.StrategyWeightedRoundRobin {
		return
	}
	var rivals []balance.Candidate
	for _, rival := range choice.Online {
		if rank(rival, chosen) == 0 {
			rivals = append(rivals, forBalancer(rival.Agent))
		}
	}
	p.Balancer.TakeTurn(chosen.ID, rivals)
}

// Peers lists the best candidate and those that may stand in for it while it is full. The one at which the task
// already has a place comes first.
func (c Choice) Peers(t *task.Task) []Candidate {
	best := c.Online[0]
	if best.inSplit {
		return c.Online[:1] // An overflow would give the other side more than its share, and move conversations.
	}
	peers := slices.DeleteFunc(slices.Clone(c.Online), func(other Candidate) bool {
		return other.ejected != best.ejected || other.Target != best.Target
	})
	held := slices.IndexFunc(peers, func(p Candidate) bool { return p.ID == t.Permit && p.tried <= best.tried })
	if held > 0 {
		peers[0], peers[held] = peers[held], peers[0]
	}
	return peers
}

// Unavailable is the refusal for a choice with nobody online.
func (c Choice) Unavailable(t *task.Task) *protocol.Error {
	step := t.Step()
	err := protocol.Errorf(protocol.CodeAgentUnavailable, "no agent for %s is online", step.Action.Target)
	if step.Rule != "" {
		err.Message += " (rule " + step.Rule + ")"
	}
	if len(c.Down)+len(c.excluded) == 0 {
		err.Message += ": none is registered"
	}
	for _, agent := range c.Down[:min(len(c.Down), 3)] {
		err.Message += "; " + agent.ID + " is " + string(agent.Status)
		if agent.Detail != "" {
			err.Message += ": " + agent.Detail
		}
	}
	if len(c.excluded) > 0 {
		err.Message += "; traffic gives no share to " + strings.Join(c.excluded[:min(len(c.excluded), 3)], ", ")
	}
	return err
}

// RetryPolicy says what may follow a failure of the task's current attempt.
func (p *Picker) RetryPolicy(ctx context.Context, cfg *config.Snapshot, t *task.Task) task.Retry {
	settings := &cfg.Settings
	retry := task.Retry{MaxAttempts: settings.AsyncMaxAttempts, Delay: settings.RetryDelay, Jitter: rand.Float64()}
	if t.Sync {
		retry.MaxAttempts = settings.MaxRetries + 1
	}
	action := t.Step().Action
	if !action.Target.IsZero() && (action.Target.Agent == "" || len(action.Fallback) > 0) {
		// Without an answer, the retry just waits its turn.
		choice, _ := p.choosePermitted(ctx, cfg, t, agents.Cached)
		retry.Alternative = len(choice.Online) > 0 && choice.Online[0].promising()
	}
	return retry
}
