package httpapi

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// SocketPath is where WebSocket agents connect to a host that serves them itself.
const SocketPath = "/socket"

// MountAgents adds the routes of functions/register.
func (a *API) MountAgents() {
	a.Handle("POST /register", a.register)
	a.Handle("POST /heartbeat", a.heartbeat)
	a.Handle("GET /agents", a.listAgents)
	a.Handle("GET /agents/{id}", byName("id", func(w http.ResponseWriter, r *http.Request, by registry.Principal, id string) error {
		agent, err := a.Router.Agent(r.Context(), by, id)
		return answer(w, agent, err)
	}))
	a.Handle("DELETE /agents/{id}", byName("id", func(w http.ResponseWriter, r *http.Request, by registry.Principal, id string) error {
		return noContent(w, a.Router.RemoveAgent(r.Context(), by, id))
	}))
	a.Handle("POST /agents/{id}/rotate", byName("id", a.rotateAgent))
}

// byName hands a handler one checked value of the path.
func byName(name string, handler func(http.ResponseWriter, *http.Request, registry.Principal, string) error) Handler {
	return func(w http.ResponseWriter, r *http.Request, by registry.Principal) error {
		p := params{request: r}
		value := p.text(name)
		if value == "" {
			p.fail(name, "given")
		}
		if p.err != nil {
			return p.err
		}
		return handler(w, r, by, value)
	}
}

func (a *API) register(w http.ResponseWriter, r *http.Request, by registry.Principal) error {
	body, err := ReadBody(r, protocol.MaxEnvelopeBytes)
	if err != nil {
		return err
	}
	agent, err := config.ParseRegistration(body)
	if err != nil {
		return err
	}
	registered, err := a.Router.Register(r.Context(), by, agent)
	if agent.Format == protocol.FormatWebSocket {
		registered.SocketURL = cmp.Or(a.SocketURL, "ws"+strings.TrimPrefix(BaseURL(r), "http")+SocketPath)
	}
	return answer(w, registered, err)
}

func (a *API) heartbeat(w http.ResponseWriter, r *http.Request, by registry.Principal) error {
	// An agent must not be called offline over a field that it added.
	beat, err := readJSON[protocol.Heartbeat](r, ignoreUnknown)
	if err != nil {
		return err
	}
	reply, err := a.Router.Heartbeat(r.Context(), by, beat)
	return answer(w, reply, err)
}

func (a *API) listAgents(w http.ResponseWriter, r *http.Request, by registry.Principal) error {
	p := params{request: r}
	capability := p.text("capability")
	status := oneOf(&p, "status", protocol.AgentRegistering, protocol.AgentOnline, protocol.AgentOffline, protocol.AgentFaulted)
	cursor, limit := p.page()
	if p.err != nil {
		return p.err
	}
	agents, err := a.Router.Agents(r.Context(), by, capability)
	if err != nil {
		return err
	}
	agents = slices.DeleteFunc(agents, func(agent protocol.Agent) bool { return agent.ID <= cursor || status != "" && agent.Status != status })
	list := protocol.AgentList{Agents: firstPage(agents, limit)}
	if n := len(list.Agents); n < len(agents) {
		list.Next = agents[n-1].ID
	}
	return WriteJSON(w, http.StatusOK, list)
}

func (a *API) rotateAgent(w http.ResponseWriter, r *http.Request, by registry.Principal, id string) error {
	grace, err := readGrace(r)
	if err != nil {
		return err
	}
	registered, err := a.Router.RotateAgent(r.Context(), by, id, grace)
	return answer(w, registered, err)
}

func readGrace(r *http.Request) (time.Duration, error) {
	rotation, err := readJSON[protocol.Rotation](r, refuseUnknown)
	switch {
	case err != nil || rotation.Grace == nil:
		return time.Hour, err
	case *rotation.Grace < 0 || *rotation.Grace > protocol.MaxTaskTimeout:
		return 0, protocol.Errorf(protocol.CodeInvalidParams, "grace must be between 0 and %.0f seconds", protocol.MaxTaskTimeout)
	}
	return rotation.Grace.Duration(), nil
}
