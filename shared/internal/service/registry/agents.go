package registry

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const maxDetailBytes = 256

// Register adds an agent or updates it. Its earlier tokens and its signing secret stay valid.
func (r *Registry) Register(ctx context.Context, cfg *config.Snapshot, by Principal, agent protocol.Registration) (protocol.Registered, error) {
	if err := r.checkRoom(ctx, cfg, &agent); err != nil {
		return protocol.Registered{}, err
	}
	who, revision, err := store.Update(ctx, r.store, identityKey(agent.ID), func(who *identity) error {
		if err := by.mayRegister(cfg, who, &agent); err != nil {
			return err
		}
		if who.Owner == "" {
			if who.Owner = by.Name; !by.Admin() && by.Name != agent.ID && !slices.Contains(by.Scope.IDs, agent.ID) {
				who.ClaimedAt = r.now()
			}
		}
		if by.Role == protocol.RoleAgent && !by.token {
			who.Scope = by.Scope
		}
		who.Agent, who.Over = &agent, declarationDigest(cfg, agent.ID)
		return nil
	})
	if err != nil {
		return protocol.Registered{}, err
	}
	registered, err := r.updatePulse(ctx, cfg, agent.ID, func(p *pulse) error {
		p.Revision, p.RegisteredAt, p.NotReady = max(p.Revision, revision), r.now(), agent.Ready != nil && !*agent.Ready
		p.Fault, p.Detail, p.FailedProbes = false, "", 0
		return nil
	})
	if err != nil {
		return protocol.Registered{}, err
	}
	generation := who.Tokens.Number
	if by.token {
		generation = by.generation // or a token on its way out could mint its own successor
	}
	return r.credentials(ctx, cfg, registered, generation)
}

func (r *Registry) checkRoom(ctx context.Context, cfg *config.Snapshot, agent *protocol.Registration) error {
	old, exists, err := r.Lookup(ctx, cfg, agent.ID, Cached)
	if err != nil {
		return err
	}
	added := countExamples(agent)
	if exists {
		added -= countExamples(old.Registration)
	}
	if exists && added <= 0 {
		return nil
	}
	idx, err := r.indexFor(ctx, cfg, Cached)
	if err != nil {
		return err
	}
	for _, intent := range cfg.Config.Intents {
		added += len(intent.Examples)
	}
	switch {
	case !exists && len(idx.all) >= protocol.MaxAgents:
		return protocol.Errorf(protocol.CodeTooLarge, "the router is at its limit of %d agents", protocol.MaxAgents)
	case idx.examples+added > protocol.MaxExamples:
		return protocol.Errorf(protocol.CodeTooLarge, "these examples would pass the router's limit of %d", protocol.MaxExamples)
	}
	return nil
}

func (r *Registry) credentials(ctx context.Context, cfg *config.Snapshot, agent Agent, generation int) (protocol.Registered, error) {
	secrets, err := r.Secrets(ctx, agent)
	if err != nil {
		return protocol.Registered{}, err
	}
	token, err := r.issue(ctx, credential{Name: agent.ID, Token: true, Generation: generation})
	return protocol.Registered{
		ID: agent.ID, Status: agent.Status, Token: token, SigningSecret: secrets[0],
		HeartbeatInterval: protocol.Seconds(cfg.Settings.HeartbeatInterval.Seconds()),
	}, err
}

// updatePulse changes an agent's pulse and this instance's view of it.
func (r *Registry) updatePulse(ctx context.Context, cfg *config.Snapshot, id string, change func(*pulse) error) (Agent, error) {
	p, version, err := store.Update(ctx, r.store, pulseKey(id), change)
	if err != nil {
		return Agent{}, err
	}
	e, err := r.complete(ctx, id, &entry{reading: r.reading(), stored: version > 0, pulse: p})
	if err != nil {
		return Agent{}, err
	}
	agent, ok := e.agent(cfg, id, r.now())
	if !ok {
		return Agent{}, NotFound(id)
	}
	return agent, nil
}

// touch is updatePulse for an agent that must exist. It also reports whether the agent came online.
func (r *Registry) touch(ctx context.Context, cfg *config.Snapshot, id string, change func(*pulse) error) (agent Agent, cameUp bool, err error) {
	var before pulse
	agent, err = r.updatePulse(ctx, cfg, id, func(p *pulse) error {
		if _, declared := cfg.Agents[id]; p.Revision == 0 && !declared {
			return NotFound(id)
		}
		before = *p
		return change(p)
	})
	if err != nil {
		return Agent{}, false, err
	}
	was, _ := before.status(agent.Format, cfg.Settings.HeartbeatTimeout, r.now())
	firstHeartbeat := before.HeartbeatAt.IsZero() && agent.Ready != nil && !*agent.Ready
	return agent, agent.Online() && (was != protocol.AgentOnline || firstHeartbeat), nil
}

// NotFound is the error for an id that is neither registered nor declared.
func NotFound(id string) *protocol.Error {
	return protocol.Errorf(protocol.CodeAgentNotFound, "no agent %q is registered or declared in the config", id)
}

// Heartbeat records a sign of life with one write. It does not undo failed probes.
func (r *Registry) Heartbeat(ctx context.Context, cfg *config.Snapshot, by Principal, beat protocol.Heartbeat) (agent Agent, cameUp bool, err error) {
	if err := r.authorize(ctx, by, beat.ID); err != nil {
		return Agent{}, false, err
	}
	return r.touch(ctx, cfg, beat.ID, func(p *pulse) error {
		p.HeartbeatAt, p.NotReady, p.Load = r.now(), false, beat.Load
		if beat.Status != "" {
			p.Fault = beat.Status == protocol.HealthFault
			p.Detail = printable(beat.Detail[:min(len(beat.Detail), maxDetailBytes)])
		}
		return nil
	})
}

// printable keeps an agent's words from steering the terminal that shows the log.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, strings.ToValidUTF8(text, ""))
}

// Connect records a WebSocket agent's new connection, which replaces any other.
func (r *Registry) Connect(ctx context.Context, cfg *config.Snapshot, by Principal, id, connection string) error {
	if err := r.authorize(ctx, by, id); err != nil {
		return err
	}
	_, _, err := r.touch(ctx, cfg, id, func(p *pulse) error {
		if p.Connection, p.ConnectedWith = connection, by.Credential; !p.HeartbeatAt.IsZero() {
			p.HeartbeatAt = r.now()
		}
		return nil
	})
	return err
}

// TrustedConnection is the agent's connection, unless the credential that opened it has lapsed: then
// it is forgotten. A connection that sends no frames is checked nowhere else.
func (r *Registry) TrustedConnection(ctx context.Context, cfg *config.Snapshot, agent Agent) (string, error) {
	if agent.Connection() == "" || agent.pulse.ConnectedWith == "" {
		return agent.Connection(), nil
	}
	_, err := r.AuthenticateDigest(ctx, agent.pulse.ConnectedWith)
	if protocol.CodeOf(err) == protocol.CodeUnauthenticated {
		return "", r.Disconnect(ctx, cfg, agent.ID, agent.Connection())
	}
	return agent.Connection(), err
}

// Disconnect forgets a connection, unless a newer one has replaced it.
func (r *Registry) Disconnect(ctx context.Context, cfg *config.Snapshot, id, connection string) error {
	_, _, err := r.touch(ctx, cfg, id, func(p *pulse) error {
		if p.Connection != connection {
			return store.ErrUnchanged
		}
		p.Connection = ""
		return nil
	})
	return err
}

// Probe is the sweep's finding about an agent.
type Probe int

// The findings.
const (
	NotProbed Probe = iota
	ProbePassed
	ProbeFailed
)

// Probeable reports whether a probe could change the agent's state.
func (a Agent) Probeable(cfg *config.Snapshot, now time.Time) bool {
	return a.Online() || a.Status == protocol.AgentOffline && !a.pulse.silent(cfg.Settings.HeartbeatTimeout, now) && a.pulse.FailedProbes > 0
}

// Observe records a probe of the agent as it was seen, and its state. It writes only what is new, and
// judges by the stored pulse, so it loses to a heartbeat or registration that races it.
func (r *Registry) Observe(ctx context.Context, cfg *config.Snapshot, seen Agent, probe Probe) (agent Agent, changed bool, err error) {
	observe := func(p *pulse) error {
		before := *p
		switch {
		case p.Revision != seen.pulse.Revision:
		case probe == ProbePassed:
			p.FailedProbes = 0
		case probe == ProbeFailed:
			p.FailedProbes = min(p.FailedProbes+1, probesToFail)
		}
		if p.Recorded, _ = p.status(seen.Format, cfg.Settings.HeartbeatTimeout, r.now()); p.Recorded == protocol.AgentOnline {
			p.Recorded = ""
		}
		if changed = p.Recorded != before.Recorded; !changed && p.FailedProbes == before.FailedProbes {
			return store.ErrUnchanged
		}
		return nil
	}
	if trial := seen.pulse; observe(&trial) != nil {
		return seen, false, nil
	}
	agent, _, err = r.touch(ctx, cfg, seen.ID, observe)
	return agent, changed, err
}

// Remove takes an agent out and retires its tokens. The id stays with its owner.
func (r *Registry) Remove(ctx context.Context, cfg *config.Snapshot, by Principal, id string) error {
	if err := r.authorize(ctx, by, id); err != nil {
		return err
	}
	e, err := r.fetch(ctx, id)
	if err != nil {
		return err
	}
	if _, declared := cfg.Agents[id]; declared && e.pulse.Revision == 0 {
		return protocol.Errorf(protocol.CodeConflict, "agent %q is declared in the config; remove it there", id)
	} else if e.pulse.Revision == 0 {
		return NotFound(id)
	}
	if _, _, err := store.Update(ctx, r.store, identityKey(id), func(who *identity) error {
		who.Agent, who.Over, who.Tokens = nil, "", who.Tokens.next(time.Time{})
		return nil
	}); err != nil {
		return err
	}
	if err := r.store.Delete(ctx, pulseKey(id)); err != nil {
		return fmt.Errorf("remove agent %q: %w", id, err)
	}
	r.keep(id, &entry{reading: r.reading(), profile: &profile{}})
	r.principals.Purge()
	return nil
}

// RotateAgent gives an agent a new token and signing secret. The old ones last for the grace time.
func (r *Registry) RotateAgent(ctx context.Context, cfg *config.Snapshot, by Principal, id string, grace time.Duration) (protocol.Registered, error) {
	if err := r.authorize(ctx, by, id); err != nil {
		return protocol.Registered{}, err
	}
	who, revision, err := store.Update(ctx, r.store, identityKey(id), func(who *identity) error {
		if _, declared := cfg.Agents[id]; who.Agent == nil && !declared {
			return NotFound(id)
		}
		if by.token && by.generation != who.Tokens.Number {
			return protocol.Errorf(protocol.CodeForbidden, "this token has been rotated out; use its successor")
		}
		until := r.now().Add(grace)
		who.Tokens, who.Secrets = who.Tokens.next(until), who.Secrets.next(until)
		return nil
	})
	if err != nil {
		return protocol.Registered{}, err
	}
	r.principals.Purge()
	agent, err := r.updatePulse(ctx, cfg, id, func(p *pulse) error {
		if p.Revision = max(p.Revision, revision); grace == 0 {
			p.Connection = "" // or a silent holder of the old token would go on getting work
		}
		return nil
	})
	if err != nil {
		return protocol.Registered{}, err
	}
	return r.credentials(ctx, cfg, agent, who.Tokens.Number)
}
