package query

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/core/taskview"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/governance"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// RuleReport gives a page of the rules' traffic and health.
func (q *Query) RuleReport(ctx context.Context, cursor string, limit int) (protocol.RuleReport, error) {
	if err := q.RuleCounter.Flush(ctx); err != nil {
		return protocol.RuleReport{}, err
	}
	return governance.Report(ctx, q.Records, q.Configs, q.Now(), cursor, limit)
}

// TrafficReport sums up the attempts of the newest tasks, by agent and by who called whom.
func (q *Query) TrafficReport(ctx context.Context) (protocol.TrafficReport, error) {
	report := protocol.TrafficReport{Agents: []protocol.AgentTraffic{}, Calls: []protocol.CallEdge{}}
	byAgent := map[string]protocol.AgentTraffic{}
	byPair := map[[2]string]protocol.CallEdge{}
	ended := map[string]float64{}
	count := func(sender string, attempt protocol.Attempt) {
		pair := [2]string{sender, attempt.Agent}
		agent, edge := byAgent[attempt.Agent], byPair[pair]
		agent.ID, edge.From, edge.To = attempt.Agent, sender, attempt.Agent
		agent.Attempts++
		edge.Calls++
		if attempt.Error != nil && attempt.Error.Code != protocol.CodeTaskCancelled {
			agent.Errors++
			edge.Errors++
		}
		agent.ErrorRate = float64(agent.Errors) / float64(agent.Attempts)
		if !attempt.EndedAt.IsZero() {
			ended[agent.ID]++
			latency := taskview.Milliseconds(attempt.EndedAt.Sub(attempt.StartedAt))
			agent.MeanLatencyMS += (latency - agent.MeanLatencyMS) / ended[agent.ID]
		}
		byAgent[agent.ID], byPair[pair] = agent, edge
	}
	_, err := q.Tasks.Search(ctx, auth.Anonymous, taskstore.Filter{Limit: taskstore.SampleSize}, func(t *task.Task) {
		report.Sampled++
		for _, hop := range taskview.Hops(t, q.Now()) {
			for _, attempt := range hop.Attempts {
				count(hop.Sender, attempt)
			}
		}
	})
	report.Agents = slices.AppendSeq(report.Agents, maps.Values(byAgent))
	report.Calls = slices.AppendSeq(report.Calls, maps.Values(byPair))
	slices.SortFunc(report.Agents, func(a, b protocol.AgentTraffic) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(report.Calls, func(a, b protocol.CallEdge) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To))
	})
	return report, err
}

// Status says who the principal is and, to those who read the config, what needs attention.
func (q *Query) Status(ctx context.Context, by auth.Principal) (protocol.Status, error) {
	status := protocol.Status{Caller: by.Name, Role: by.Role, Roles: by.Roles}
	if by.User.ID != "" {
		status.User = &by.User
	}
	if !by.May(auth.ReadConfig) {
		return status, nil
	}
	cfg, err := q.Configs.Fresh(ctx)
	if err != nil {
		return status, err
	}
	status.ConfigVersion = cfg.Version
	if status.LastSweep, status.SweepFault, err = q.Sweeper.LastSweep(ctx); err != nil {
		return status, err
	}
	if status.StalledTasks, err = q.Tasks.StalledIDs(ctx); err != nil {
		return status, err
	}
	if status.DeadLetters, err = q.DeadLetters.Count(ctx); err != nil {
		return status, err
	}
	if status.StrandedRules, err = q.Rules.StrandedRules(ctx, cfg); err != nil {
		return status, err
	}
	// StrandedRules has just read every agent.
	status.TroubledAgents, err = q.Directory.TroubledIDs(ctx, cfg, agents.Cached)
	return status, err
}
