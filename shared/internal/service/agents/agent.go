// Package agents keeps track of the agents. The Directory finds them, the Registry adds and changes them, and the
// Client calls them.
package agents

import (
	"cmp"
	"maps"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/core/toolcall"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Agent is an agent as it stood when it was looked up. Its Registration is shared: do not change it.
type Agent struct {
	*protocol.Registration
	Status protocol.AgentStatus
	// Detail says why the agent is not online.
	Detail   string
	Declared bool
	// Config is the config under which the agent was looked up. It is set even if the agent does not exist.
	Config *config.Snapshot
	// Account is that of whoever has the id now. Owner is the key that first registered it, if one did.
	Account   task.Account
	Owner     string
	heartbeat heartbeatRecord
	secrets   auth.Generation
}

// Exists is false for what a lookup of an unknown id gives.
func (a Agent) Exists() bool { return a.Registration != nil }

// Online reports whether the agent gets work.
func (a Agent) Online() bool { return a.Status == protocol.AgentOnline }

// Gone reports whether the agent is offline or removed. So is one that reported a fault, or was starting, and then
// fell silent, though its Status does not say so.
func (a Agent) Gone(now time.Time) bool {
	return !a.Exists() || a.Status == protocol.AgentOffline || a.heartbeat.silent(a.Config, now) ||
		a.Format == protocol.FormatWebSocket && a.Connection() == ""
}

// Load is what the agent last reported.
func (a Agent) Load() float64 { return a.heartbeat.Load }

// Connection is a WebSocket agent's current connection.
func (a Agent) Connection() string { return a.heartbeat.Connection }

// ConnectedAt is when a WebSocket agent's newest connection began.
func (a Agent) ConnectedAt() time.Time { return a.heartbeat.ConnectedAt }

// LastDrop is the last connection that a WebSocket agent dropped, or the zero Drop.
func (a Agent) LastDrop() Drop { return a.heartbeat.LastDrop }

// CallTimeout is how long a call to the agent may take.
func (a Agent) CallTimeout() time.Duration {
	return cmp.Or(a.Timeout.Duration(), a.Config.Settings.DefaultTimeout)
}

// CallOnce reports whether what a task asks of the agent is not idempotent.
func (a Agent) CallOnce(t *task.Task) bool {
	var capability string
	if len(a.IdempotentCapabilities) > 0 {
		// If the task names no capability, the agent as a whole decides.
		capability, _ = toolcall.Choose(a.Registration, t.Step().Action.Target.Role, t.Message())
	}
	return !toolcall.Idempotent(a.Registration, capability)
}

func waitsForHeartbeat(agent *protocol.Registration) bool { return agent.Ready != nil && !*agent.Ready }

// probeable reports whether a probe could change the agent's state.
func (a Agent) probeable(now time.Time) bool {
	downByProbes := a.heartbeat.FailedProbes > 0 && !a.heartbeat.silent(a.Config, now)
	return a.Online() || a.Status == protocol.AgentOffline && downByProbes
}

// viewFor is the agent as the API shows it. Only the agent itself and those who read the config see how it is called,
// only the agent and admins see the values in its URLs' queries, and nobody sees the values of its headers.
func (a Agent) viewFor(by auth.Principal, now time.Time) protocol.Agent {
	view := protocol.Agent{
		Registration: *a.Registration, Status: a.Status, Detail: a.Detail, Declared: a.Declared,
		Load: a.heartbeat.Load, LastHeartbeat: a.heartbeat.HeartbeatAt, RegisteredAt: a.heartbeat.RegisteredAt,
		Trouble: a.trouble(now),
	}
	view.Headers = maps.Clone(view.Headers)
	for name := range view.Headers {
		view.Headers[name] = protocol.Redacted
	}
	switch {
	case by.Name == a.ID || by.Admin():
	case by.May(auth.ReadConfig):
		view.Endpoint, view.HealthURL = config.RedactQuery(view.Endpoint), config.RedactQuery(view.HealthURL)
	default:
		view.Endpoint, view.HealthURL, view.System = "", "", ""
		view.Headers, view.Tools = nil, nil
	}
	return view
}
