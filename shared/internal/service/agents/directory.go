package agents

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	cacheTime = 5 * time.Second
	// refreshTimeout keeps a store that hangs from holding up a request that the cache could serve.
	refreshTimeout = 2 * time.Second
)

// Directory finds agents, from a cache where it may. It is safe for concurrent use.
type Directory struct {
	store store.Store
	now   func() time.Time

	mu    sync.RWMutex
	known map[string]*entry
	// absent remembers ids that nobody has registered. Senders can make those up, so it is bounded.
	absent *lru.Cache[string, *entry]
	index  *index
	// listed is the last reading of all agents. listing lets one caller at a time make the next.
	listed  reading
	listing chan struct{}
	ticks   atomic.Uint64
}

// NewDirectory makes a Directory with an empty cache.
func NewDirectory(records store.Store, now func() time.Time) *Directory {
	absent, _ := lru.New[string, *entry](10_000) // It fails only for a size below one.
	return &Directory{store: records, now: now, known: map[string]*entry{}, absent: absent, listing: make(chan struct{}, 1)}
}

// Freshness says whether a lookup may use the cache.
type Freshness bool

// A Cached lookup is at most five seconds old, unless the store is away. A Fresh one asks the store.
const (
	Cached Freshness = false
	Fresh  Freshness = true
)

// Lookup finds an agent by id, registered or declared in cfg. For an unknown id it gives the zero Agent.
func (d *Directory) Lookup(ctx context.Context, cfg *config.Snapshot, id string, fresh Freshness) (Agent, error) {
	e, now := d.cached(id), d.now()
	switch {
	case e == nil || fresh == Fresh:
		var err error
		if e, err = d.fetch(ctx, id); err != nil {
			return Agent{}, err
		}
	case now.Sub(e.at) >= cacheTime || e.onlyLooksSilent(cfg, now):
		e = d.refresh(ctx, id, e)
	}
	return e.agent(cfg, id, now), nil
}

// onlyLooksSilent reports whether the agent's time ran out after it was read: a heartbeat may have
// come since, to another instance.
func (e *entry) onlyLooksSilent(cfg *config.Snapshot, now time.Time) bool {
	return e.heartbeat.silent(cfg, now) && !e.heartbeat.silent(cfg, e.at)
}

// refresh reads an entry again. While the store is away the old one serves for another while.
func (d *Directory) refresh(ctx context.Context, id string, old *entry) *entry {
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	e, err := d.fetch(ctx, id)
	if err != nil {
		e = new(*old)
		e.at = d.now()
		if !e.heartbeat.HeartbeatAt.IsZero() {
			// No heartbeat can be recorded now, so the silence is not the agent's.
			e.heartbeat.HeartbeatAt = e.heartbeat.HeartbeatAt.Add(e.at.Sub(old.at))
		}
		d.keep(id, e)
	}
	return e
}

// Find gives the agents that a target names, online or not, in the order of their ids. The zero target names all.
func (d *Directory) Find(
	ctx context.Context, cfg *config.Snapshot, target protocol.Target, fresh Freshness,
) ([]Agent, error) {
	if target.Agent != "" {
		agent, err := d.Lookup(ctx, cfg, target.Agent, fresh)
		if !agent.Exists() {
			return nil, err
		}
		return []Agent{agent}, nil
	}
	idx, err := d.indexFor(ctx, cfg, fresh)
	if err != nil {
		return nil, err
	}
	if target.Role != "" {
		return d.agents(ctx, cfg, idx.byCapability[target.Role]), nil
	}
	ids := idx.all
	for key, value := range target.Labels {
		if with := idx.byLabel[label{key, value}]; len(with) < len(ids) {
			ids = with
		}
	}
	return slices.DeleteFunc(d.agents(ctx, cfg, ids), func(a Agent) bool {
		for key, value := range target.Labels {
			if !a.hasLabel(key, value) {
				return true
			}
		}
		return false
	}), nil
}

// Registrations gives every agent's registration, as it is stored now.
func (d *Directory) Registrations(ctx context.Context, cfg *config.Snapshot) ([]protocol.Registration, error) {
	all, err := d.Find(ctx, cfg, protocol.Target{}, Fresh)
	registrations := make([]protocol.Registration, len(all))
	for i, agent := range all {
		registrations[i] = *agent.Registration
	}
	return registrations, err
}

// An agent has the label "capability" for each of its capabilities.
func (a Agent) hasLabel(key, value string) bool {
	have, ok := a.Labels[key]
	return ok && have == value || key == "capability" && slices.Contains(a.Capabilities, value)
}

func (d *Directory) agents(ctx context.Context, cfg *config.Snapshot, ids []string) []Agent {
	found := make([]Agent, 0, len(ids))
	now := d.now()
	for _, id := range ids {
		e := d.cached(id)
		if e.onlyLooksSilent(cfg, now) {
			e = d.refresh(ctx, id, e)
		}
		if agent := e.agent(cfg, id, now); agent.Exists() {
			found = append(found, agent)
		}
	}
	return found
}
