package registry

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Freshness says whether a lookup may use the cache.
type Freshness bool

// A Cached lookup is at most five seconds old, unless the store is away. A Fresh one asks the store.
const (
	Cached Freshness = false
	Fresh  Freshness = true
)

// Lookup finds an agent by id, registered or declared in cfg.
func (r *Registry) Lookup(ctx context.Context, cfg *config.Snapshot, id string, fresh Freshness) (Agent, bool, error) {
	e, now := r.cached(id), r.now()
	switch {
	case e == nil || fresh == Fresh:
		var err error
		if e, err = r.fetch(ctx, id); err != nil {
			return Agent{}, false, err
		}
	case now.Sub(e.at) >= agentCacheTime || e.onlyLooksSilent(cfg, now):
		e = r.refresh(ctx, id, e)
	}
	agent, ok := e.agent(cfg, id, now)
	return agent, ok, nil
}

// onlyLooksSilent reports whether the agent's time ran out after it was read: a heartbeat may have
// come since, to another instance.
func (e *entry) onlyLooksSilent(cfg *config.Snapshot, now time.Time) bool {
	timeout := cfg.Settings.HeartbeatTimeout
	return e.pulse.silent(timeout, now) && !e.pulse.silent(timeout, e.at)
}

// refresh reads an entry again. While the store is away the old one serves for another while.
func (r *Registry) refresh(ctx context.Context, id string, old *entry) *entry {
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	e, err := r.fetch(ctx, id)
	if err != nil {
		e = &entry{reading: reading{at: r.now(), tick: old.tick}, stored: old.stored, pulse: old.pulse, profile: old.profile}
		if !e.pulse.HeartbeatAt.IsZero() {
			// No heartbeat can be recorded now, so the silence is not the agent's.
			e.pulse.HeartbeatAt = e.pulse.HeartbeatAt.Add(e.at.Sub(old.at))
		}
		r.keep(id, e)
	}
	return e
}

// Find gives the agents that a target names, up or not, in the order of their ids.
func (r *Registry) Find(ctx context.Context, cfg *config.Snapshot, target protocol.Target, fresh Freshness) ([]Agent, error) {
	if target.Agent != "" {
		agent, ok, err := r.Lookup(ctx, cfg, target.Agent, fresh)
		if !ok {
			return nil, err
		}
		return []Agent{agent}, nil
	}
	idx, err := r.indexFor(ctx, cfg, fresh)
	if err != nil {
		return nil, err
	}
	if target.Role != "" {
		return r.agents(ctx, cfg, idx.byCapability[target.Role]), nil
	}
	ids := idx.all
	for key, value := range target.Labels {
		if with := idx.byLabel[label{key, value}]; len(with) < len(ids) {
			ids = with
		}
	}
	return slices.DeleteFunc(r.agents(ctx, cfg, ids), func(a Agent) bool {
		for key, value := range target.Labels {
			if !a.hasLabel(key, value) {
				return true
			}
		}
		return false
	}), nil
}

// All gives every agent, in the order of their ids.
func (r *Registry) All(ctx context.Context, cfg *config.Snapshot, fresh Freshness) ([]Agent, error) {
	return r.Find(ctx, cfg, protocol.Target{}, fresh)
}

// An agent has the label "capability" for each of its capabilities.
func (a Agent) hasLabel(key, value string) bool {
	have, ok := a.Labels[key]
	return ok && have == value || key == "capability" && slices.Contains(a.Capabilities, value)
}

func (r *Registry) agents(ctx context.Context, cfg *config.Snapshot, ids []string) []Agent {
	agents, now := make([]Agent, 0, len(ids)), r.now()
	for _, id := range ids {
		e := r.cached(id)
		if e.onlyLooksSilent(cfg, now) {
			e = r.refresh(ctx, id, e)
		}
		if agent, ok := e.agent(cfg, id, now); ok {
			agents = append(agents, agent)
		}
	}
	return agents
}

type label struct{ key, value string }

// index finds agents by what they offer. It is rebuilt when a registration or the config changes.
type index struct {
	config       *config.Snapshot
	all          []string
	byCapability map[string][]string
	byLabel      map[label][]string
	examples     int
}

func (r *Registry) indexFor(ctx context.Context, cfg *config.Snapshot, fresh Freshness) (*index, error) {
	r.mu.RLock()
	size := len(r.known)
	r.mu.RUnlock()
	maxAge := agentCacheTime
	if fresh {
		// Refusals ask for a fresh look. With thousands of agents, a flood of them must not become a flood of scans.
		maxAge = time.Duration(size/100) * 20 * time.Millisecond
	}
	if err := r.list(ctx, maxAge); err != nil {
		return nil, err
	}
	r.mu.RLock()
	idx := r.index
	r.mu.RUnlock()
	if idx != nil && idx.config == cfg {
		return idx, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.index == nil || r.index.config != cfg {
		r.index = buildIndex(cfg, r.known)
	}
	return r.index, nil
}

func buildIndex(cfg *config.Snapshot, known map[string]*entry) *index {
	idx := &index{config: cfg, byCapability: map[string][]string{}, byLabel: map[label][]string{}}
	ids := slices.AppendSeq(slices.Collect(maps.Keys(known)), maps.Keys(cfg.Agents))
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		p := &profile{}
		if e := known[id]; e != nil {
			p = e.profile
		}
		agent := p.resolve(cfg, id).registration
		if agent == nil {
			continue
		}
		idx.all = append(idx.all, id)
		idx.examples += countExamples(agent)
		for _, capability := range agent.Capabilities {
			idx.byCapability[capability] = append(idx.byCapability[capability], id)
			idx.add(label{"capability", capability}, id)
		}
		for key, value := range agent.Labels {
			idx.add(label{key, value}, id)
		}
	}
	return idx
}

func (idx *index) add(l label, id string) {
	if ids := idx.byLabel[l]; len(ids) == 0 || ids[len(ids)-1] != id {
		idx.byLabel[l] = append(ids, id)
	}
}

func countExamples(agent *protocol.Registration) (n int) {
	for _, phrases := range agent.Examples {
		n += len(phrases)
	}
	return n
}
