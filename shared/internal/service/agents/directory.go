package agents

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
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
	store   store.Store
	configs configs.Source
	now     func() time.Time

	mu    sync.RWMutex
	known map[string]*entry
	// absent remembers ids that nobody has registered. Senders can make those up, so it is bounded.
	absent *lru.Cache[string, *entry]
	index  *index
	// listed is the last reading of all agents. listing lets one caller at a time make the next.
	listed  reading
	listing chan struct{}
	ticks   atomic.Uint64
	// noting holds the ids of the agents whose failures are being stored just now.
	noting sync.Map
}

// NewDirectory makes a Directory with an empty cache.
func NewDirectory(records store.Store, source configs.Source, now func() time.Time) *Directory {
	absent, _ := lru.New[string, *entry](10_000) // It fails only for a size below one.
	return &Directory{
		store: records, configs: source, now: now,
		known: map[string]*entry{}, absent: absent, listing: make(chan struct{}, 1),
	}
}

// Freshness says whether a lookup may use the cache.
type Freshness bool

// A Cached lookup is at most five seconds old, unless the store is away. A Fresh one asks the store.
const (
	Cached Freshness = false
	Fresh  Freshness = true
)

// Get finds an agent by id, under a config that is as fresh as the agent. An unknown id is no error: see Exists.
func (d *Directory) Get(ctx context.Context, id string, fresh Freshness) (Agent, error) {
	readConfig := d.configs.Current
	if fresh {
		readConfig = d.configs.Fresh
	}
	cfg, err := readConfig(ctx)
	if err != nil {
		return Agent{}, err
	}
	return d.Lookup(ctx, cfg, id, fresh)
}

// Lookup is Get under a given config.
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
	// A caller that hangs up must not look like a store that is away.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), refreshTimeout)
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

type label struct{ key, value string }

// index finds agents by what they offer. It is rebuilt when a registration or the config changes.
type index struct {
	config       *config.Snapshot
	all          []string
	byCapability map[string][]string
	byLabel      map[label][]string
	examples     int
}

func (d *Directory) indexFor(ctx context.Context, cfg *config.Snapshot, fresh Freshness) (*index, error) {
	d.mu.RLock()
	size := len(d.known)
	d.mu.RUnlock()
	maxAge := cacheTime
	if fresh {
		// Each refusal asks for a fresh look. With thousands of agents, many refusals must not cause as many scans.
		maxAge = time.Duration(size/100) * 20 * time.Millisecond
	}
	if err := d.list(ctx, maxAge); err != nil {
		return nil, err
	}
	d.mu.RLock()
	idx := d.index
	d.mu.RUnlock()
	if idx != nil && idx.config == cfg {
		return idx, nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.index == nil || d.index.config != cfg {
		d.index = buildIndex(cfg, d.known)
	}
	return d.index, nil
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
