package agents

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/trouble"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const probesToFail = 3

// heartbeats is the partition that holds every heartbeatRecord.
const heartbeats = "pulses"

func heartbeatKey(id string) store.Key { return store.Key{Partition: heartbeats, Sort: id} }

// heartbeatRecord is the part of an agent that is written often. It is kept apart from the registration, because
// DynamoDB bills a write by the size of the record.
type heartbeatRecord struct {
	// Revision is the version of the agent's identity, so that caches read that only when it has changed.
	Revision     int64     `json:"revision,omitempty"`
	RegisteredAt time.Time `json:"registered_at,omitzero"`
	HeartbeatAt  time.Time `json:"heartbeat_at,omitzero"`
	NotReady     bool      `json:"not_ready,omitempty"`
	Fault        bool      `json:"fault,omitempty"`
	Detail       string    `json:"detail,omitempty"`
	Load         float64   `json:"load,omitempty"`
	FailedProbes int       `json:"failed_probes,omitempty"`
	Connection   string    `json:"connection,omitempty"`
	// ConnectedWith is the digest of the key or token that opened Connection.
	ConnectedWith string    `json:"connected_with,omitempty"`
	ConnectedAt   time.Time `json:"connected_at,omitzero"`
	LastDrop      Drop      `json:"last_drop,omitzero"`
	// FaultAt, DisconnectedAt and Failures say since when the agent has been in trouble. Nothing is routed by them.
	FaultAt        time.Time      `json:"fault_at,omitzero"`
	DisconnectedAt time.Time      `json:"disconnected_at,omitzero"`
	Failures       trouble.Streak `json:"failures,omitzero"`
	// Recorded is the state that the sweep last saw, unless that was online. Nothing is routed by it.
	Recorded protocol.AgentStatus `json:"recorded,omitempty"`
}

// silent reports whether the agent's heartbeats have run out. One that never sent any is never silent.
func (h heartbeatRecord) silent(cfg *config.Snapshot, now time.Time) bool {
	quiet := min(now.Sub(h.HeartbeatAt), now.Sub(h.RegisteredAt))
	return !h.HeartbeatAt.IsZero() && quiet >= cfg.Settings.HeartbeatTimeout
}

// status computes liveness, with the reason for any state but online.
func (h heartbeatRecord) status(cfg *config.Snapshot, f protocol.Format, now time.Time) (protocol.AgentStatus, string) {
	switch {
	case h.NotReady:
		return protocol.AgentRegistering, "waiting for its first heartbeat"
	case h.Fault:
		return protocol.AgentFaulted, h.Detail
	case h.silent(cfg, now):
		return protocol.AgentOffline, fmt.Sprintf("no heartbeat for %s", now.Sub(h.HeartbeatAt).Round(time.Second))
	case h.FailedProbes >= probesToFail:
		return protocol.AgentOffline, fmt.Sprintf("%d probes in a row failed", probesToFail)
	case f == protocol.FormatWebSocket && h.Connection == "":
		return protocol.AgentOffline, "not connected"
	default:
		return protocol.AgentOnline, ""
	}
}

// update changes an agent's heartbeat record, and this instance's view of the agent.
func (d *Directory) update(
	ctx context.Context, cfg *config.Snapshot, id string, change func(*heartbeatRecord) error,
) (Agent, error) {
	heartbeat, version, err := store.Update(ctx, d.store, heartbeatKey(id), change)
	if err != nil {
		return Agent{}, err
	}
	e, err := d.complete(ctx, id, &entry{reading: d.reading(), stored: version > 0, heartbeat: heartbeat})
	if err != nil {
		return Agent{}, err
	}
	agent := e.agent(cfg, id, d.now())
	if !agent.Exists() {
		return agent, auth.AgentNotFound(id)
	}
	return agent, nil
}

// updateExisting is update for an agent that must be registered or declared already.
func (d *Directory) updateExisting(
	ctx context.Context, cfg *config.Snapshot, id string, change func(*heartbeatRecord) error,
) (Agent, error) {
	_, declared := cfg.Agents[id]
	return d.update(ctx, cfg, id, func(h *heartbeatRecord) error {
		if h.Revision == 0 && !declared {
			return auth.AgentNotFound(id)
		}
		return change(h)
	})
}

// ProbeResult is the sweep's finding about an agent.
type ProbeResult struct {
	// Ran is false if there was no probe, or it says nothing about the agent.
	Ran bool
	// Failure says why the probe failed. It is empty if it passed.
	Failure string
}

// RecordProbe records a probe of the agent as it was seen, and reports whether its state has changed. It writes only
// what is new. It judges by the stored record, so a heartbeat or registration that races it wins.
func (d *Directory) RecordProbe(ctx context.Context, seen Agent, result ProbeResult) (Agent, bool, error) {
	changed := false
	apply := func(h *heartbeatRecord) error {
		before := *h
		if h.Revision == seen.heartbeat.Revision { // Otherwise the probe was of an earlier registration.
			h.noteProbe(result, d.now())
		}
		if seen.Format == protocol.FormatWebSocket && h.Connection == "" {
			h.DisconnectedAt = cmp.Or(h.DisconnectedAt, h.RegisteredAt, d.now()) // It may never have connected.
		}
		h.Recorded, _ = h.status(seen.Config, seen.Format, d.now())
		if h.Recorded == protocol.AgentOnline {
			h.Recorded = ""
		}
		changed = h.Recorded != before.Recorded
		if *h == before {
			return store.ErrUnchanged
		}
		return nil
	}
	// Trying it on a copy first spares a read for every agent that is as it was.
	if trial := seen.heartbeat; apply(&trial) != nil {
		return seen, false, nil
	}
	agent, err := d.updateExisting(ctx, seen.Config, seen.ID, apply)
	return agent, changed, err
}
