package router

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/match"
	"github.com/agent-reach/agent-reach/shared/internal/core/routing"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/governance"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// RuleReport gives a page of the rules' traffic and health.
func (r *Router) RuleReport(ctx context.Context, cursor string, limit int) (protocol.RuleReport, error) {
	if err := r.Flush(ctx); err != nil {
		return protocol.RuleReport{}, err
	}
	return governance.Report(ctx, r.store, r.Configs, r.now(), cursor, limit)
}

// TrafficReport sums up the attempts of the newest tasks, by agent and by who called whom.
func (r *Router) TrafficReport(ctx context.Context) (protocol.TrafficReport, error) {
	report := protocol.TrafficReport{Agents: []protocol.AgentTraffic{}, Calls: []protocol.CallEdge{}}
	agents, calls, ended := map[string]protocol.AgentTraffic{}, map[[2]string]protocol.CallEdge{}, map[string]int{}
	count := func(sender string, attempt protocol.Attempt) {
		pair := [2]string{sender, attempt.Agent}
		agent, call := agents[attempt.Agent], calls[pair]
		agent.ID, call.From, call.To = attempt.Agent, sender, attempt.Agent
		agent.Attempts, call.Calls = agent.Attempts+1, call.Calls+1
		if attempt.Error != nil && attempt.Error.Code != protocol.CodeTaskCancelled {
			agent.Errors, call.Errors = agent.Errors+1, call.Errors+1
		}
		agent.ErrorRate = float64(agent.Errors) / float64(agent.Attempts)
		if !attempt.EndedAt.IsZero() {
			ended[agent.ID]++
			agent.MeanLatencyMS += (task.Milliseconds(attempt.EndedAt.Sub(attempt.StartedAt)) - agent.MeanLatencyMS) / float64(ended[agent.ID])
		}
		agents[agent.ID], calls[pair] = agent, call
	}
	_, err := r.search(ctx, registry.Anonymous, Filter{Limit: sampleSize}, func(t *task.Task) {
		report.Sampled++
		for _, hop := range t.Hops(r.now()) {
			for _, attempt := range hop.Attempts {
				count(hop.Sender, attempt)
			}
		}
	})
	report.Agents, report.Calls = slices.AppendSeq(report.Agents, maps.Values(agents)), slices.AppendSeq(report.Calls, maps.Values(calls))
	slices.SortFunc(report.Agents, func(a, b protocol.AgentTraffic) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(report.Calls, func(a, b protocol.CallEdge) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To)) })
	return report, err
}

// Status says who the principal is and, to an admin, what needs attention.
func (r *Router) Status(ctx context.Context, by registry.Principal) (status protocol.Status, err error) {
	if status.Caller, status.Role = by.Name, by.Role; !by.Admin() {
		return status, nil
	}
	cfg, err := r.Configs.Fresh(ctx)
	if err != nil {
		return status, err
	}
	status.ConfigVersion = cfg.Version
	if status.LastSweep, err = r.lastSweep(ctx); err != nil {
		return status, err
	}
	if status.DeadLetters, err = r.DeadLetters.Count(ctx, deadLettersCounted); err != nil {
		return status, err
	}
	status.StrandedRules, err = r.strandedRules(ctx, cfg)
	return status, err
}

func (r *Router) strandedRules(ctx context.Context, cfg *config.Snapshot) (names []string, _ error) {
	// One fresh reading of all agents serves every rule.
	if _, err := r.Registry.All(ctx, cfg, registry.Fresh); err != nil {
		return nil, err
	}
	w := &world{ctx: ctx, router: r, config: cfg}
	for i := range cfg.Config.Rules {
		if rule := &cfg.Config.Rules[i]; match.Enabled(rule) && !routing.CanServe(rule.Action, w) {
			names = append(names, rule.Name)
		}
	}
	return names, w.err
}
