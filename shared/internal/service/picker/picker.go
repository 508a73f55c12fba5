// Package picker finds where a message goes and which agent gets it. It gathers what the pure decisions of the
// routing and balance packages need to know. It only reads: nothing here changes a task.
package picker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/balance"
	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/match"
	"github.com/agent-reach/agent-reach/shared/internal/core/routing"
	"github.com/agent-reach/agent-reach/shared/internal/core/slots"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/core/topic"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
	"github.com/agent-reach/agent-reach/shared/internal/service/intents"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Picker picks routes and agents.
type Picker struct {
	Configs configs.Source
	Agents  interface {
		Find(context.Context, *config.Snapshot, protocol.Target, agents.Freshness) ([]agents.Agent, error)
	}
	Intents interface {
		ClassifyTurn(ctx context.Context, turn topic.Turn, settings protocol.RouterConfig) (intents.Result, error)
	}
	Client interface {
		Consult(ctx context.Context, cfg *config.Snapshot, question protocol.Envelope) ([]byte, error)
	}
	Balancer *balance.Balancer
	Schemas  *slots.Cache
	Now      func() time.Time
}

// world is the routing.World that the agent directory and the classifiers make up.
type world struct {
	ctx       context.Context
	picker    *Picker
	config    *config.Snapshot
	freshness agents.Freshness
	message   protocol.Envelope
	// verdict spares a second look the cost of classifying again.
	verdict *routing.Classification
	// err is the first failure to answer, which voids the decision.
	err error
}

func (w *world) Count(target protocol.Target) (known, online int) {
	found, err := w.picker.find(w.ctx, w.config, target, w.freshness)
	w.err = cmp.Or(w.err, err)
	for _, agent := range found.agents {
		if agent.Online() {
			online++
		}
	}
	return len(found.agents) + len(found.excluded), online
}

func (w *world) Classify(turn topic.Turn) routing.Classification {
	if w.verdict == nil {
		verdict, err := w.picker.classify(w.ctx, w.config, w.message, turn)
		w.verdict = &verdict
		w.err = cmp.Or(w.err, err)
	}
	return *w.verdict
}

// Route decides where a message goes, by the caches. Before it refuses, it decides again by what is in the store.
func (p *Picker) Route(ctx context.Context, question routing.Question) (routing.Answer, error) {
	w := &world{ctx: ctx, picker: p, config: question.Config, message: question.Message}
	answer := routing.Decide(question, w)
	if w.err != nil || answer.Refusal == nil {
		return answer, w.err
	}
	newest, err := p.Configs.Fresh(ctx)
	if err == nil {
		if newest.Version != w.config.Version {
			w.verdict = nil
		}
		question.Config, w.config, w.freshness = newest, newest, agents.Fresh
		if second := routing.Decide(question, w); w.err == nil {
			return second, nil
		}
	}
	if question.Explain {
		return answer, nil // The store is away, and the cache is all there is to explain by.
	}
	return answer, errors.Join(err, w.err)
}

// Includes reports whether an agent is among those that a target names.
func (p *Picker) Includes(ctx context.Context, cfg *config.Snapshot, target protocol.Target, id string) (bool, error) {
	if target.Agent != "" || target.IsZero() {
		return target.Agent == id, nil
	}
	found, err := p.Agents.Find(ctx, cfg, target, agents.Cached)
	return slices.ContainsFunc(found, func(agent agents.Agent) bool { return agent.ID == id }), err
}

// Branches lists whom a fan-out asks: each named agent, and every online agent of a role or of labels. A target with
// none stays on the list under its own name, so that the results show it failing.
func (p *Picker) Branches(ctx context.Context, t *task.Task) ([]string, error) {
	cfg, err := p.Configs.Current(ctx)
	if err != nil {
		return nil, err
	}
	var branches []string
	for _, target := range t.Step().Action.Targets {
		var found pool
		if target.Agent == "" {
			if found, err = p.find(ctx, cfg, target, agents.Cached); err != nil {
				return nil, err
			}
		}
		if !slices.ContainsFunc(found.agents, agents.Agent.Online) {
			branches = append(branches, target.String())
		}
		for _, agent := range found.agents {
			if agent.Online() {
				branches = append(branches, agent.ID)
			}
		}
	}
	slices.Sort(branches)
	branches = slices.Compact(branches)
	if len(branches) > config.MaxBranches {
		return nil, protocol.Errorf(protocol.CodeTooLarge,
			"rule %s fans out to %d agents; the limit is %d", t.Step().Rule, len(branches), config.MaxBranches)
	}
	return branches, nil
}

// StrandedRules lists the enabled rules that have no agent online.
func (p *Picker) StrandedRules(ctx context.Context, cfg *config.Snapshot) (names []string, _ error) {
	// One fresh reading of all agents serves every rule.
	if _, err := p.Agents.Find(ctx, cfg, protocol.Target{}, agents.Fresh); err != nil {
		return nil, err
	}
	w := &world{ctx: ctx, picker: p, config: cfg}
	for _, rule := range cfg.Config.Rules {
		if match.Enabled(&rule) && !routing.CanServe(rule.Action, w) {
			names = append(names, rule.Name)
		}
	}
	return names, w.err
}
