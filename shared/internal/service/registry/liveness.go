package registry

import (
	"fmt"
	"maps"
	"time"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

const probesToFail = 3

// pulse is the small, often written half of an agent: a heartbeat is billed by the size of its record.
type pulse struct {
	// Revision is the version of the agent's identity, so that caches read that only when it changed.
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
	ConnectedWith string `json:"connected_with,omitempty"`
	// Recorded is the state that the sweep last saw. Nothing is routed by it.
	Recorded protocol.AgentStatus `json:"recorded,omitempty"`
}

// silentFrom is when the agent's heartbeats run out. It is zero for one that never sent any.
func (p pulse) silentFrom(timeout time.Duration) time.Time {
	switch {
	case p.HeartbeatAt.IsZero():
		return time.Time{}
	case p.RegisteredAt.After(p.HeartbeatAt):
		return p.RegisteredAt.Add(timeout)
	default:
		return p.HeartbeatAt.Add(timeout)
	}
}

func (p pulse) silent(timeout time.Duration, now time.Time) bool {
	from := p.silentFrom(timeout)
	return !from.IsZero() && !now.Before(from)
}

// status computes liveness, with the reason for any state but online.
func (p pulse) status(format protocol.Format, timeout time.Duration, now time.Time) (protocol.AgentStatus, string) {
	switch {
	case p.NotReady:
		return protocol.AgentRegistering, "waiting for its first heartbeat"
	case p.Fault:
		return protocol.AgentFaulted, p.Detail
	case p.silent(timeout, now):
		return protocol.AgentOffline, fmt.Sprintf("no heartbeat for %s", now.Sub(p.HeartbeatAt).Round(time.Second))
	case p.FailedProbes >= probesToFail:
		return protocol.AgentOffline, fmt.Sprintf("%d probes in a row failed", probesToFail)
	case format == protocol.FormatWebSocket && p.Connection == "":
		return protocol.AgentOffline, "not connected"
	default:
		return protocol.AgentOnline, ""
	}
}

// Agent is an agent as it stood when it was looked up. Its Registration is shared: do not change it.
type Agent struct {
	*protocol.Registration
	Status protocol.AgentStatus
	// Detail says why the agent is not online.
	Detail   string
	Declared bool
	pulse    pulse
	secrets  generation
}

// Online reports whether the agent gets work.
func (a Agent) Online() bool { return a.Status == protocol.AgentOnline }

// Load is what the agent last reported.
func (a Agent) Load() float64 { return a.pulse.Load }

// Connection is a WebSocket agent's present connection.
func (a Agent) Connection() string { return a.pulse.Connection }

// View is the agent as the API lists it, without its secrets.
func (a Agent) View() protocol.Agent {
	view := protocol.Agent{
		Registration: *a.Registration, Status: a.Status, Detail: a.Detail, Declared: a.Declared,
		Load: a.pulse.Load, LastHeartbeat: a.pulse.HeartbeatAt,
	}
	view.Headers = maps.Clone(view.Headers)
	for name := range view.Headers {
		view.Headers[name] = protocol.Redacted
	}
	return view
}
