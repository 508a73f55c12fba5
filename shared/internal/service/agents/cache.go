package agents

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// reading marks when the store was asked. The tick orders readings that a clock could not tell apart.
type reading struct {
	at   time.Time
	tick uint64
}

func (d *Directory) reading() reading { return reading{at: d.now(), tick: d.ticks.Add(1)} }

// entry is the cached state of one id. It never changes; a newer reading replaces it.
type entry struct {
	reading
	// stored is false for an id that has no heartbeat record.
	stored    bool
	heartbeat heartbeatRecord
	profile   *profile
}

// profile is an identity at one revision.
type profile struct {
	auth.Identity
	revision int64
	resolved atomic.Pointer[resolution]
}

// resolution is which description of an agent holds under one config.
type resolution struct {
	config       *config.Snapshot
	registration *protocol.Registration
	declared     bool
}

// resolve picks the later of the agent's own registration and the config's entry. There may be neither.
func (p *profile) resolve(cfg *config.Snapshot, id string) *resolution {
	if known := p.resolved.Load(); known != nil && known.config == cfg {
		return known
	}
	resolved := &resolution{config: cfg, registration: p.Agent}
	if declared, ok := cfg.Agents[id]; ok && (p.Agent == nil || p.Overrides != declarationDigest(cfg, id)) {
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

func (e *entry) agent(cfg *config.Snapshot, id string, now time.Time) Agent {
	resolved := e.profile.resolve(cfg, id)
	account := task.Account{Name: id, Since: e.profile.ClaimedAt}
	if resolved.registration == nil {
		return Agent{Config: cfg, Account: account, heartbeat: e.heartbeat}
	}
	agent := Agent{
		Registration: resolved.registration, Declared: resolved.declared, Config: cfg,
		Account: account, Owner: e.profile.Owner, heartbeat: e.heartbeat, secrets: e.profile.Secrets,
	}
	if resolved.declared && waitsForHeartbeat(agent.Registration) && e.heartbeat.HeartbeatAt.IsZero() {
		agent.heartbeat.NotReady = true
	}
	agent.Status, agent.Detail = agent.heartbeat.status(cfg, agent.Format, now)
	return agent
}

// cached gives what is known of an id, or nil. An id that the last listing lacked is known to be absent.
func (d *Directory) cached(id string) *entry {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if e := d.known[id]; e != nil {
		return e
	}
	e, _ := d.absent.Get(id)
	if d.listed.tick > 0 && (e == nil || e.tick < d.listed.tick) {
		e = &entry{reading: d.listed, profile: &profile{}}
		d.absent.Add(id, e)
	}
	return e
}

// keep caches an entry, unless a later reading is there already.
func (d *Directory) keep(id string, e *entry) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.keepLocked(id, e)
}

func (d *Directory) keepLocked(id string, e *entry) {
	old, was := d.known[id]
	if !was {
		old, _ = d.absent.Peek(id)
	}
	if old != nil && old.tick > e.tick {
		return
	}
	if was != e.stored || was && old.profile != e.profile {
		d.index = nil
	}
	if e.stored {
		d.known[id] = e
		d.absent.Remove(id)
	} else {
		delete(d.known, id)
		d.absent.Add(id, e)
	}
}

// remove deletes an agent's heartbeat record, which takes it out of every instance's next listing.
func (d *Directory) remove(ctx context.Context, id string) error {
	if err := d.store.Delete(ctx, heartbeatKey(id)); err != nil {
		return fmt.Errorf("remove agent %q: %w", id, err)
	}
	d.keep(id, &entry{reading: d.reading(), profile: &profile{}})
	return nil
}

// fetch reads one id from the store: its heartbeat record, and its identity only if that has changed.
func (d *Directory) fetch(ctx context.Context, id string) (*entry, error) {
	began := d.reading()
	heartbeat, version, err := store.Load[heartbeatRecord](ctx, d.store, heartbeatKey(id))
	if err != nil {
		return nil, fmt.Errorf("read agent %q: %w", id, err)
	}
	return d.complete(ctx, id, &entry{reading: began, stored: version > 0, heartbeat: heartbeat})
}

// complete finds the profile that goes with an entry's heartbeat record, and caches the entry.
func (d *Directory) complete(ctx context.Context, id string, e *entry) (*entry, error) {
	e.profile = d.profileAt(id, e.heartbeat.Revision)
	if e.profile == nil {
		who, version, err := store.Load[auth.Identity](ctx, d.store, auth.IdentityKey(id))
		if err == nil && version < e.heartbeat.Revision { // It was read ahead, just before a registration.
			who, version, err = store.Load[auth.Identity](ctx, d.store, auth.IdentityKey(id))
		}
		if err != nil {
			return nil, fmt.Errorf("read agent %q: %w", id, err)
		}
		e.profile = &profile{Identity: who, revision: version}
	}
	d.keep(id, e)
	return e, nil
}

// profileAt gives a cached profile that is at least as new as revision, or nil.
func (d *Directory) profileAt(id string, revision int64) *profile {
	d.mu.RLock()
	defer d.mu.RUnlock()
	old := d.known[id]
	if old != nil && old.profile.revision >= revision && (revision > 0 || old.profile.revision == 0) {
		return old.profile
	}
	if revision == 0 {
		return &profile{}
	}
	return nil
}

// list reads every agent, unless that was done within maxAge. One caller reads at a time, and the others go on with
// the cache if there is one. While the store is away, all go on with the cache.
func (d *Directory) list(ctx context.Context, maxAge time.Duration) error {
	d.mu.RLock()
	last, asked := d.listed, d.ticks.Load()
	d.mu.RUnlock()
	if last.tick > 0 && d.now().Sub(last.at) < maxAge {
		return nil
	}
	cacheWillDo := last.tick > 0 && maxAge >= cacheTime
	if cacheWillDo && len(d.listing) > 0 {
		return nil
	}
	select {
	case d.listing <- struct{}{}:
		defer func() { <-d.listing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if d.listed.tick > asked {
		return nil // Someone else began a reading after this caller asked.
	}
	if cacheWillDo {
		// A caller that hangs up must not look like a store that is away.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), refreshTimeout)
		defer cancel()
		if d.readAll(ctx) != nil {
			d.mu.Lock()
			d.listed.at = d.now()
			d.mu.Unlock()
		}
		return nil
	}
	return d.readAll(ctx)
}

// bulkProfiles is the number of changed agents from which one scan beats a read of each.
const bulkProfiles = 8

func (d *Directory) readAll(ctx context.Context) error {
	began := d.reading()
	records, err := d.store.Scan(ctx, heartbeats, store.Range{})
	if err != nil {
		return fmt.Errorf("list agents: %w", err)
	}
	return d.keepListing(ctx, began, records, nil)
}

// keepListing caches all agents, given every heartbeat record and any identities that have been read already.
func (d *Directory) keepListing(ctx context.Context, began reading, beats, identities []store.Record) (err error) {
	entries, changed := make(map[string]*entry, len(beats)), map[string]*entry{}
	for _, record := range beats {
		id, e := record.Key.Sort, &entry{reading: began, stored: true}
		if e.heartbeat, err = store.Decode[heartbeatRecord](record); err != nil {
			return err
		}
		entries[id] = e
		e.profile = d.profileAt(id, e.heartbeat.Revision)
		if e.profile == nil {
			changed[id] = e
		}
	}
	if err := fillProfiles(changed, identities); err != nil {
		return err
	}
	if len(changed) >= bulkProfiles {
		if err := d.scanProfiles(ctx, changed); err != nil {
			return err
		}
	}
	for id, e := range changed {
		if _, err := d.complete(ctx, id, e); err != nil {
			return err
		}
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	for id := range d.known {
		if entries[id] == nil {
			d.keepLocked(id, &entry{reading: began, profile: &profile{}})
		}
	}
	for id, e := range entries {
		d.keepLocked(id, e)
	}
	d.listed = began
	return nil
}

func (d *Directory) scanProfiles(ctx context.Context, entries map[string]*entry) error {
	records, err := d.store.Scan(ctx, auth.Identities, store.Range{})
	if err != nil {
		return fmt.Errorf("list agents: %w", err)
	}
	return fillProfiles(entries, records)
}

// fillProfiles fills in the entries' profiles, and takes those that it filled out of the map. It passes over an
// identity that is older than its heartbeat record.
func fillProfiles(entries map[string]*entry, identities []store.Record) (err error) {
	for _, record := range identities {
		if e := entries[record.Key.Sort]; e != nil && record.Version >= e.heartbeat.Revision {
			e.profile = &profile{revision: record.Version}
			if e.profile.Identity, err = store.Decode[auth.Identity](record); err != nil {
				return err
			}
			delete(entries, record.Key.Sort)
		}
	}
	return nil
}
