package agents

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/trouble"
	"github.com/agent-reach/agent-reach/shared/internal/service/audit"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Registry carries out what agents and operators ask to be done with agents.
type Registry struct {
	Directory *Directory
	Configs   configs.Source
	Formats   Formats
	Auth      *auth.Service
	Trainer   interface {
		TrainIfSmall(ctx context.Context) bool
	}
	Jobs interface {
		WakeAgent(ctx context.Context, id string, delay time.Duration)
	}
	Audit audit.Recorder
	Log   *slog.Logger
	Now   func() time.Time
}

// Register adds or updates an agent, teaches the classifier its examples, and wakes the tasks that wait for it.
func (r *Registry) Register(
	ctx context.Context, by auth.Principal, registration protocol.Registration,
) (registered protocol.Registered, err error) {
	if err := by.CheckRegister(); err != nil {
		return registered, err
	}
	if config.HasRedactedQuery(registration.Endpoint) || config.HasRedactedQuery(registration.HealthURL) {
		return registered, protocol.Errorf(protocol.CodeInvalidParams,
			"the query of endpoint or health_url holds %s: give the real value", protocol.Redacted)
	}
	if registration, err = r.inspect(ctx, registration); err != nil {
		return registered, err
	}
	id := registration.ID
	old, err := r.Directory.Get(ctx, id, Fresh)
	if err != nil {
		return registered, err
	}
	cfg := old.Config
	if err := r.Directory.checkLimits(ctx, old, &registration); err != nil {
		return registered, err
	}
	grant, err := r.Auth.RegisterAgent(ctx, cfg, by, registration, declarationDigest(cfg, id))
	if err != nil {
		return registered, err
	}
	r.auditRegistration(ctx, by, old.Owner, grant.Replaced, &registration)
	registered, err = r.activate(ctx, cfg, id, grant, func(h *heartbeatRecord) {
		h.RegisteredAt = r.Now()
		h.NotReady = waitsForHeartbeat(&registration)
		h.Fault, h.Detail, h.FailedProbes = false, "", 0
		h.FaultAt, h.Failures = time.Time{}, trouble.Streak{}
	})
	if err != nil {
		return registered, err
	}
	r.Log.InfoContext(ctx, "agent registered", "agent", id, "status", registered.Status, "by", by.Name)
	if len(registration.Examples) > 0 || old.Exists() && len(old.Examples) > 0 {
		r.Trainer.TrainIfSmall(ctx)
	}
	if registered.Status == protocol.AgentOnline {
		r.Jobs.WakeAgent(ctx, id, 0)
	}
	return registered, nil
}

// auditRegistration leaves out what an agent or its owner repeats unchanged, since agents register each time that they
// start. Anyone else is recorded even then, because the answer gives them the agent's credentials.
func (r *Registry) auditRegistration(
	ctx context.Context, by auth.Principal, owner string, old, next *protocol.Registration,
) {
	switch {
	case old == nil:
		r.Audit.Record(ctx, by.Name, "agent.register", next.ID, "new")
	case !bytes.Equal(jsontext.Raw(old), jsontext.Raw(next)):
		r.Audit.Record(ctx, by.Name, "agent.register", next.ID, "changed")
	case by.Name != next.ID && by.Name != owner:
		r.Audit.Record(ctx, by.Name, "agent.register", next.ID, "unchanged; got a token")
	}
}

// activate points the agent's heartbeat record at its new identity, and issues the agent's credentials.
func (r *Registry) activate(
	ctx context.Context, cfg *config.Snapshot, id string, grant auth.Grant, change func(*heartbeatRecord),
) (protocol.Registered, error) {
	agent, err := r.Directory.update(ctx, cfg, id, func(h *heartbeatRecord) error {
		h.Revision = max(h.Revision, grant.Revision)
		change(h)
		return nil
	})
	if err != nil {
		return protocol.Registered{}, err
	}
	secrets, err := r.Auth.SigningSecrets(ctx, id, agent.secrets)
	if err != nil {
		return protocol.Registered{}, err
	}
	token, err := r.Auth.IssueToken(ctx, id, grant.TokenGeneration)
	return protocol.Registered{
		ID:                id,
		Status:            agent.Status,
		Token:             token,
		SigningSecret:     secrets[0],
		RegisteredAt:      agent.heartbeat.RegisteredAt,
		HeartbeatInterval: protocol.Seconds(cfg.Settings.HeartbeatInterval.Seconds()),
	}, err
}

// Rotate gives an agent a new token and signing secret. The old ones last for the grace time.
func (r *Registry) Rotate(
	ctx context.Context, by auth.Principal, id string, grace time.Duration,
) (registered protocol.Registered, err error) {
	err = r.withConfig(ctx, func(cfg *config.Snapshot) error {
		grant, err := r.Auth.RotateAgent(ctx, cfg, by, id, grace)
		if err != nil {
			return err
		}
		r.Audit.Record(ctx, by.Name, "agent.rotate", id, "grace "+grace.String())
		registered, err = r.activate(ctx, cfg, id, grant, func(h *heartbeatRecord) {
			if grace == 0 && h.Connection != "" {
				// Otherwise a silent holder of the old token would go on getting work.
				h.endConnection(EndedByRouter, r.Now())
			}
		})
		return err
	})
	return registered, err
}

// Remove takes a registered agent out, and retires its tokens.
func (r *Registry) Remove(ctx context.Context, by auth.Principal, id string) error {
	agent, err := r.Directory.Get(ctx, id, Fresh)
	if err != nil {
		return err
	}
	if err := r.Auth.Authorize(ctx, by, id); err != nil {
		return err
	}
	// The heartbeat record goes last, so a removal that failed halfway can be repeated.
	if agent.heartbeat.Revision == 0 {
		if agent.Declared {
			return protocol.Errorf(protocol.CodeConflict, "agent %q is declared in the config; remove it there", id)
		}
		return auth.AgentNotFound(id)
	}
	if err := r.Auth.RemoveAgent(ctx, id); err != nil {
		return err
	}
	if err := r.Directory.remove(ctx, id); err != nil {
		return err
	}
	r.Audit.Record(ctx, by.Name, "agent.remove", id, "")
	r.Jobs.WakeAgent(ctx, id, 0) // Its line has to find other agents.
	if agent.Exists() && len(agent.Examples) > 0 {
		r.Trainer.TrainIfSmall(ctx)
	}
	return nil
}

// Get gives one agent that the principal may see.
func (r *Registry) Get(ctx context.Context, by auth.Principal, id string) (protocol.Agent, error) {
	agent, err := r.Directory.Get(ctx, id, Fresh)
	if err != nil {
		return protocol.Agent{}, err
	}
	if !agent.Exists() || !by.Reach().Allows(agent.Registration) {
		return protocol.Agent{}, auth.AgentNotFound(id)
	}
	return agent.viewFor(by, r.Now()), nil
}

// List gives the agents that the principal may see, in the order of their ids: all, or those with a capability.
func (r *Registry) List(ctx context.Context, by auth.Principal, capability string) ([]protocol.Agent, error) {
	cfg, err := r.Configs.Fresh(ctx)
	if err != nil {
		return nil, err
	}
	found, err := r.Directory.Find(ctx, cfg, protocol.Target{Role: capability}, Fresh)
	views := make([]protocol.Agent, 0, len(found))
	for _, agent := range found {
		if by.Reach().Allows(agent.Registration) {
			views = append(views, agent.viewFor(by, r.Now()))
		}
	}
	return views, err
}

// withConfig runs do under the cached config. If that knows no such agent, it runs it under the newest.
func (r *Registry) withConfig(ctx context.Context, do func(*config.Snapshot) error) error {
	cached, err := r.Configs.Current(ctx)
	if err != nil {
		return err
	}
	notFound := do(cached)
	if protocol.CodeOf(notFound) != protocol.CodeAgentNotFound {
		return notFound
	}
	newest, err := r.Configs.Fresh(ctx)
	if err != nil || newest.Version == cached.Version {
		return cmp.Or(err, notFound)
	}
	return do(newest)
}
