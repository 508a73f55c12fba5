package registry

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// reading marks when the store was asked. The tick orders readings that a clock could not tell apart.
type reading struct {
	at   time.Time
	tick uint64
}

func (r *Registry) reading() reading { return reading{at: r.now(), tick: r.ticks.Add(1)} }

// entry is the cached state of one id. It never changes; a newer reading replaces it.
type entry struct {
	reading
	// stored is false for an id that has no pulse.
	stored  bool
	pulse   pulse
	profile *profile
}

// profile is an identity at one revision.
type profile struct {
	identity
	revision int64
	resolved atomic.Pointer[resolution]
}

// resolution is which description of an agent holds under one config.
type resolution struct {
	config       *config.Snapshot
	registration *protocol.Registration
	declared     bool
}

// resolve picks the later of a registration and the config's entry. It gives nil if there is neither.
func (p *profile) resolve(cfg *config.Snapshot, id string) *resolution {
	if known := p.resolved.Load(); known != nil && known.config == cfg {
		return known
	}
	resolved := &resolution{config: cfg, registration: p.Agent}
	if declared, ok := cfg.Agents[id]; ok && (p.Agent == nil || p.Over != declarationDigest(cfg, id)) {
		resolved.registration, resolved.declared = &declared, true
	}
	p.resolved.Store(resolved)
	return resolved
}

func declarationDigest(cfg *config.Snapshot, id string) string {
	declared, ok := cfg.Agents[id]
	if !ok {
		return ""
	}
	return task.Digest(string(jsontext.Raw(declared)))
}

func (e *entry) agent(cfg *config.Snapshot, id string, now time.Time) (Agent, bool) {
	resolved := e.profile.resolve(cfg, id)
	if resolved.registration == nil {
		return Agent{}, false
	}
	agent := Agent{Registration: resolved.registration, Declared: resolved.declared, pulse: e.pulse, secrets: e.profile.Secrets}
	if resolved.declared && agent.Ready != nil && !*agent.Ready && e.pulse.HeartbeatAt.IsZero() {
		agent.pulse.NotReady = true
	}
	agent.Status, agent.Detail = agent.pulse.status(agent.Format, cfg.Settings.HeartbeatTimeout, now)
	return agent, true
}

// cached gives what is known of an id, or nil. After a listing, an id that it lacked is known absent.
func (r *Registry) cached(id string) *entry {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if e := r.known[id]; e != nil {
		return e
	}
	e, _ := r.absent.Get(id)
	if r.listed.tick > 0 && (e == nil || e.tick < r.listed.tick) {
		e = &entry{reading: r.listed, profile: &profile{}}
		r.absent.Add(id, e)
	}
	return e
}

// keep caches an entry, unless a later reading is there already.
func (r *Registry) keep(id string, e *entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.keepLocked(id, e)
}

func (r *Registry) keepLocked(id string, e *entry) {
	old, was := r.known[id]
	if !was {
		old, _ = r.absent.Peek(id)
	}
	if old != nil && old.tick > e.tick {
		return
	}
	if was != e.stored || was && old.profile != e.profile {
		r.index = nil
	}
	if e.stored {
		r.known[id] = e
		r.absent.Remove(id)
	} else {
		delete(r.known, id)
		r.absent.Add(id, e)
	}
}

// fetch reads one id from the store: its pulse, and its identity only if that has changed.
func (r *Registry) fetch(ctx context.Context, id string) (*entry, error) {
	began := r.reading()
	p, version, err := store.Load[pulse](ctx, r.store, pulseKey(id))
	if err != nil {
		return nil, fmt.Errorf("read agent %q: %w", id, err)
	}
	return r.complete(ctx, id, &entry{reading: began, stored: version > 0, pulse: p})
}

// complete finds the profile that goes with an entry's pulse, and caches the entry.
func (r *Registry) complete(ctx context.Context, id string, e *entry) (*entry, error) {
	if e.profile = r.profileAt(id, e.pulse.Revision); e.profile == nil {
		who, version, err := store.Load[identity](ctx, r.store, identityKey(id))
		if err != nil {
			return nil, fmt.Errorf("read agent %q: %w", id, err)
		}
		e.profile = &profile{identity: who, revision: version}
	}
	r.keep(id, e)
	return e, nil
}

// profileAt gives a cached profile that is at least as new as revision, or nil.
func (r *Registry) profileAt(id string, revision int64) *profile {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if old := r.known[id]; old != nil && old.profile.revision >= revision && (revision > 0 || old.profile.revision == 0) {
		return old.profile
	}
	if revision == 0 {
		return &profile{}
	}
	return nil
}

// list reads every agent, unless that was done within maxAge. One caller reads; while there is a
// cache, the others go on with it, as all do while the store is away.
func (r *Registry) list(ctx context.Context, maxAge time.Duration) error {
	r.mu.RLock()
	last, asked := r.listed, r.ticks.Load()
	r.mu.RUnlock()
	if last.tick > 0 && r.now().Sub(last.at) < maxAge {
		return nil
	}
	cacheWillDo := last.tick > 0 && maxAge >= agentCacheTime
	if cacheWillDo && len(r.listing) > 0 {
		return nil
	}
	select {
	case r.listing <- struct{}{}:
		defer func() { <-r.listing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if r.listed.tick > asked {
		return nil // someone else began a reading after this caller asked
	}
	if cacheWillDo {
		ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
		defer cancel()
		if r.readAll(ctx) != nil {
			r.mu.Lock()
			r.listed.at = r.now()
			r.mu.Unlock()
		}
		return nil
	}
	return r.readAll(ctx)
}

// bulkProfiles is the number of changed agents from which one scan beats a read of each.
const bulkProfiles = 8

func (r *Registry) readAll(ctx context.Context) error {
	began := r.reading()
	records, err := r.store.Scan(ctx, pulses, store.Range{})
	if err != nil {
		return fmt.Errorf("list agents: %w", err)
	}
	entries, changed := make(map[string]*entry, len(records)), map[string]*entry{}
	for _, record := range records {
		id, e := record.Key.Sort, &entry{reading: began, stored: true}
		if e.pulse, err = store.Decode[pulse](record); err != nil {
			return err
		}
		if entries[id], e.profile = e, r.profileAt(id, e.pulse.Revision); e.profile == nil {
			changed[id] = e
		}
	}
	if len(changed) >= bulkProfiles {
		if err := r.scanProfiles(ctx, changed); err != nil {
			return err
		}
	}
	for id, e := range changed {
		if _, err := r.complete(ctx, id, e); err != nil {
			return err
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	for id := range r.known {
		if entries[id] == nil {
			r.keepLocked(id, &entry{reading: began, profile: &profile{}})
		}
	}
	for id, e := range entries {
		r.keepLocked(id, e)
	}
	r.listed = began
	return nil
}

// scanProfiles fills in the entries' profiles, and takes those that it filled out of the map.
func (r *Registry) scanProfiles(ctx context.Context, entries map[string]*entry) error {
	records, err := r.store.Scan(ctx, identities, store.Range{})
	if err != nil {
		return fmt.Errorf("list agents: %w", err)
	}
	for _, record := range records {
		if e := entries[record.Key.Sort]; e != nil {
			e.profile = &profile{revision: record.Version}
			if e.profile.identity, err = store.Decode[identity](record); err != nil {
				return err
			}
			delete(entries, record.Key.Sort)
		}
	}
	return nil
}
