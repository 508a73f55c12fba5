package httpapi

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// SocketPath is where WebSocket agents connect to a host that serves them itself.
const SocketPath = "/socket"

// MountAgents adds the routes of functions/register.
func (a *API) MountAgents() {
	routes := agentRoutes{a.Agents, a.SocketURL}
	a.Handle("POST /register", routes.register)
	a.Handle("POST /heartbeat", routes.heartbeat)
	a.Handle("GET /agents", routes.list)
	a.Handle("GET /agents/{id}", byID(a.Agents.Get))
	a.Handle("DELETE /agents/{id}", withPathValue("id", routes.remove))
	a.Handle("POST /agents/{id}/rotate", withPathValue("id", routes.rotate))
}

type agentRoutes struct {
	registry  *agents.Registry
	socketURL string
}

func (a agentRoutes) register(w http.ResponseWriter, r *http.Request, by auth.Principal) error {
	agent, err := parseBody(r, config.ParseRegistration)
	if err != nil {
		return err
	}
	registered, err := a.registry.Register(r.Context(), by, agent)
	if agent.Format == protocol.FormatWebSocket {
		registered.SocketURL = cmp.Or(a.socketURL, "ws"+strings.TrimPrefix(BaseURL(r), "http")+SocketPath)
	}
	return answer(w, registered, err)
}

func (a agentRoutes) heartbeat(w http.ResponseWriter, r *http.Request, by auth.Principal) error {
	// An agent must not be called offline over a field that it added.
	beat, err := readJSON[protocol.Heartbeat](r, ignoreUnknown)
	if err != nil {
		return err
	}
	reply, err := a.registry.Heartbeat(r.Context(), by, beat)
	return answer(w, reply, err)
}

func (a agentRoutes) list(w http.ResponseWriter, r *http.Request, by auth.Principal) error {
	p := params{request: r}
	capability := p.text("capability")
	status := oneOf(&p, "status",
		protocol.AgentRegistering, protocol.AgentOnline, protocol.AgentOffline, protocol.AgentFaulted)
	cursor, limit := p.page()
	if p.err != nil {
		return p.err
	}
	found, err := a.registry.List(r.Context(), by, capability)
	if err != nil {
		return err
	}
	found = slices.DeleteFunc(found, func(agent protocol.Agent) bool {
		return agent.ID <= cursor || status != "" && agent.Status != status
	})
	list := protocol.AgentList{Agents: firstPage(found, limit)}
	if n := len(list.Agents); n < len(found) {
		list.Next = found[n-1].ID
	}
	return WriteJSON(w, http.StatusOK, list)
}

func (a agentRoutes) remove(w http.ResponseWriter, r *http.Request, by auth.Principal, id string) error {
	return noContent(w, a.registry.Remove(r.Context(), by, id))
}

func (a agentRoutes) rotate(w http.ResponseWriter, r *http.Request, by auth.Principal, id string) error {
	grace, err := readGrace(r)
	if err != nil {
		return err
	}
	registered, err := a.registry.Rotate(r.Context(), by, id, grace)
	return answer(w, registered, err)
}

func readGrace(r *http.Request) (time.Duration, error) {
	rotation, err := readJSON[protocol.Rotation](r, refuseUnknown)
	switch {
	case err != nil || rotation.Grace == nil:
		return time.Hour, err
	case *rotation.Grace < 0 || *rotation.Grace > protocol.MaxTaskTimeout:
		return 0, Invalid("grace must be between 0 and %.0f seconds", protocol.MaxTaskTimeout)
	}
	return rotation.Grace.Duration(), nil
}
