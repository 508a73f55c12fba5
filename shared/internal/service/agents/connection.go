package agents

import (
	"context"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// MaxConnectionAge is when API Gateway ends a WebSocket connection.
	MaxConnectionAge = 2 * time.Hour
	// listingLag lets the listings catch up with the tasks that were sent just before a connection ended.
	listingLag = time.Second
)

// Ending says who ended a WebSocket connection. Only an end on the agent's side can be a request's fault.
type Ending int

// The endings.
const (
	EndedByRouter Ending = iota
	EndedByAgent         // or by the network, which the router cannot tell apart
)

// Drop is the end of a connection on the agent's side.
type Drop struct {
	Connection string    `json:"connection"`
	At         time.Time `json:"at"`
}

// endConnection forgets the current connection. One that has about reached its greatest age was not dropped.
func (h *heartbeatRecord) endConnection(ending Ending, now time.Time) {
	if ending == EndedByAgent && now.Sub(h.ConnectedAt) < MaxConnectionAge-time.Minute {
		h.LastDrop = Drop{Connection: h.Connection, At: now}
	}
	h.Connection, h.DisconnectedAt = "", now
}

// Connect records a WebSocket agent's new connection, which replaces any other.
// Once the connection can carry messages, the caller must wake the agent's tasks.
func (r *Registry) Connect(ctx context.Context, by auth.Principal, id, connection string) error {
	if err := r.Auth.Authorize(ctx, by, id); err != nil {
		return err
	}
	return r.withConfig(ctx, func(cfg *config.Snapshot) error {
		_, err := r.Directory.updateExisting(ctx, cfg, id, func(h *heartbeatRecord) error {
			if h.Connection != "" && h.Connection != connection {
				h.endConnection(EndedByAgent, r.Now()) // The news of its end may come late, or never.
			}
			h.Connection, h.ConnectedWith, h.ConnectedAt = connection, by.Credential, r.Now()
			if !h.HeartbeatAt.IsZero() {
				h.HeartbeatAt = r.Now()
			}
			return nil
		})
		return err
	})
}

// Disconnect records that a connection has ended, and has the tasks that were sent over it looked at.
func (r *Registry) Disconnect(ctx context.Context, id, connection string, ending Ending) error {
	err := r.withConfig(ctx, func(cfg *config.Snapshot) error {
		return r.Directory.disconnect(ctx, cfg, id, connection, ending)
	})
	if err == nil {
		r.Jobs.WakeAgent(ctx, id, listingLag)
	}
	return err
}

// DisconnectAll is for a host that holds all connections itself, and has just started.
func (r *Registry) DisconnectAll(ctx context.Context) error {
	cfg, err := r.Configs.Current(ctx)
	if err != nil {
		return err
	}
	all, err := r.Directory.Find(ctx, cfg, protocol.Target{}, Fresh)
	if err != nil {
		return err
	}
	for _, agent := range all {
		if agent.Connection() == "" {
			continue
		}
		if err := r.Disconnect(ctx, agent.ID, agent.Connection(), EndedByRouter); err != nil {
			return err
		}
	}
	return nil
}

// disconnect forgets a connection, unless a newer one has replaced it.
func (d *Directory) disconnect(ctx context.Context, cfg *config.Snapshot, id, connection string, ending Ending) error {
	_, err := d.updateExisting(ctx, cfg, id, func(h *heartbeatRecord) error {
		if h.Connection != connection {
			return store.ErrUnchanged
		}
		h.endConnection(ending, d.now())
		return nil
	})
	return err
}
