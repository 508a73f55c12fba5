package router

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Register adds or updates an agent, teaches the classifier its examples and wakes its tasks.
func (r *Router) Register(ctx context.Context, by registry.Principal, agent protocol.Registration) (protocol.Registered, error) {
	if by.Role == protocol.RoleClient {
		return protocol.Registered{}, protocol.Errorf(protocol.CodeForbidden, "a client key cannot register agents")
	}
	agent, err := r.inspect(ctx, agent)
	if err != nil {
		return protocol.Registered{}, err
	}
	cfg, err := r.Configs.Fresh(ctx)
	if err != nil {
		return protocol.Registered{}, err
	}
	old, known, err := r.Registry.Lookup(ctx, cfg, agent.ID, registry.Fresh)
	if err != nil {
		return protocol.Registered{}, err
	}
	registered, err := r.Registry.Register(ctx, cfg, by, agent)
	if err != nil {
		return registered, err
	}
	r.log.InfoContext(ctx, "agent registered", "agent", agent.ID, "status", registered.Status, "by", by.Name)
	if len(agent.Examples) > 0 || known && len(old.Examples) > 0 {
		r.train(ctx, cfg, examplesTrainedAtOnce)
	}
	if registered.Status == protocol.AgentOnline {
		r.Wake(ctx, agent.ID)
	}
	return registered, nil
}

// inspect checks an agent's addresses and adds what the agent publishes about itself.
func (r *Router) inspect(ctx context.Context, agent protocol.Registration) (protocol.Registration, error) {
	if err := r.agents.Check(agent); err != nil || agent.Format != protocol.FormatA2A {
		return agent, err
	}
	described, err := r.agents.Describe(ctx, agent)
	if err != nil {
		return agent, err
	}
	return config.ParseRegistration(jsontext.Raw(described)) // a card is input like any other
}

// Wake has the tasks that wait for an agent looked at again.
func (r *Router) Wake(ctx context.Context, agent string) { r.WakeAfter(ctx, agent, 0) }

// WakeAfter is Wake for an agent that will be reachable in a moment.
func (r *Router) WakeAfter(ctx context.Context, agent string, delay time.Duration) {
	r.send(ctx, errand{Agent: agent}, protocol.PriorityHigh, delay)
}

// Heartbeat records that an agent lives, and wakes its tasks if it was down.
func (r *Router) Heartbeat(ctx context.Context, by registry.Principal, beat protocol.Heartbeat) (protocol.HeartbeatReply, error) {
	if beat.ID = strings.TrimSpace(beat.ID); beat.ID == "" && by.Role == protocol.RoleAgent {
		beat.ID = by.Name
	}
	if err := config.CheckID("id", beat.ID); err != nil {
		return protocol.HeartbeatReply{}, err
	}
	beat.Status = protocol.Health(strings.ToLower(strings.TrimSpace(string(beat.Status))))
	if beat.Status != "" && beat.Status != protocol.HealthOK && beat.Status != protocol.HealthFault {
		return protocol.HeartbeatReply{}, protocol.Errorf(protocol.CodeInvalidParams, "status %.40q must be ok or fault", beat.Status)
	}
	if beat.Load < 0 {
		return protocol.HeartbeatReply{}, protocol.Errorf(protocol.CodeInvalidParams, "load must not be negative")
	}
	var reply protocol.HeartbeatReply
	err := r.withConfig(ctx, func(cfg *config.Snapshot) error {
		agent, cameUp, err := r.Registry.Heartbeat(ctx, cfg, by, beat)
		if reply.Status = agent.Status; cameUp {
			r.Wake(ctx, beat.ID)
		}
		return err
	})
	return reply, err
}

// withConfig runs do under the cached config, and under the newest if that knew no such agent.
func (r *Router) withConfig(ctx context.Context, do func(*config.Snapshot) error) error {
	cached, err := r.Configs.Current(ctx)
	if err != nil {
		return err
	}
	if err = do(cached); protocol.CodeOf(err) != protocol.CodeAgentNotFound {
		return err
	}
	newest, freshErr := r.Configs.Fresh(ctx)
	if freshErr != nil {
		return freshErr
	}
	if newest.Version == cached.Version {
		return err
	}
	return do(newest)
}

// Connect records a WebSocket agent's new connection. Once that can carry messages, call Wake.
func (r *Router) Connect(ctx context.Context, by registry.Principal, id, connection string) error {
	return r.withConfig(ctx, func(cfg *config.Snapshot) error { return r.Registry.Connect(ctx, cfg, by, id, connection) })
}

// Disconnect records that a connection has ended.
func (r *Router) Disconnect(ctx context.Context, id, connection string) error {
	return r.withConfig(ctx, func(cfg *config.Snapshot) error { return r.Registry.Disconnect(ctx, cfg, id, connection) })
}

// RemoveAgent takes an agent out. The sweep takes its examples out of the classifier if there are many.
func (r *Router) RemoveAgent(ctx context.Context, by registry.Principal, id string) error {
	cfg, err := r.Configs.Fresh(ctx)
	if err != nil {
		return err
	}
	old, known, err := r.Registry.Lookup(ctx, cfg, id, registry.Fresh)
	if err == nil {
		err = r.Registry.Remove(ctx, cfg, by, id)
	}
	if err == nil && known && len(old.Examples) > 0 {
		r.train(ctx, cfg, examplesTrainedAtOnce)
	}
	return err
}

// RotateAgent gives an agent a new token and signing secret.
func (r *Router) RotateAgent(ctx context.Context, by registry.Principal, id string, grace time.Duration) (registered protocol.Registered, err error) {
	err = r.withConfig(ctx, func(cfg *config.Snapshot) (err error) {
		registered, err = r.Registry.RotateAgent(ctx, cfg, by, id, grace)
		return err
	})
	return registered, err
}

func (r *Router) freshAgent(ctx context.Context, id string) (agent registry.Agent, known bool, err error) {
	cfg, err := r.Configs.Fresh(ctx)
	if err != nil {
		return agent, false, err
	}
	return r.Registry.Lookup(ctx, cfg, id, registry.Fresh)
}

// Agent gives one agent that the principal may see.
func (r *Router) Agent(ctx context.Context, by registry.Principal, id string) (protocol.Agent, error) {
	agent, known, err := r.freshAgent(ctx, id)
	if err != nil {
		return protocol.Agent{}, err
	}
	if !known || !by.Reach().Allows(agent.Registration) {
		return protocol.Agent{}, registry.NotFound(id)
	}
	return agentFor(by, agent), nil
}

// Agents gives the agents that the principal may see, in the order of their ids: all, or those with a
// capability.
func (r *Router) Agents(ctx context.Context, by registry.Principal, capability string) ([]protocol.Agent, error) {
	cfg, err := r.Configs.Fresh(ctx)
	if err != nil {
		return nil, err
	}
	agents, err := r.Registry.Find(ctx, cfg, protocol.Target{Role: capability}, registry.Fresh)
	views := make([]protocol.Agent, 0, len(agents))
	for _, agent := range slices.DeleteFunc(agents, func(a registry.Agent) bool { return !by.Reach().Allows(a.Registration) }) {
		views = append(views, agentFor(by, agent))
	}
	return views, err
}

// agentFor shows how an agent is called, which may hold a secret, only to admins and the agent itself.
func agentFor(by registry.Principal, agent registry.Agent) protocol.Agent {
	view := agent.View()
	if !by.Admin() && by.Name != agent.ID {
		view.Endpoint, view.HealthURL, view.Headers, view.System, view.Tools = "", "", nil, "", nil
	}
	return view
}

// wakeFor sends for the tasks that have waited for an agent, and for those that went down a connection
// that it has since replaced.
func (r *Router) wakeFor(ctx context.Context, id string) error {
	agent, known, err := r.freshAgent(ctx, id)
	if err != nil || !known || !agent.Online() {
		return err
	}
	if hasRoom(agent) {
		if err := r.tidyRoom(ctx, agent); err != nil {
			return err
		}
	}
	listings := append(parkedForAnyOf(agent), parkedFor(protocol.Target{Agent: id}))
	if agent.Connection() != "" {
		listings = append(listings, onSocket(id))
	}
	for _, listing := range listings {
		err := r.eachListed(ctx, listing, "", func(h *handle) error {
			if h.Phase == task.Parked {
				r.send(ctx, errand{Task: h.ID}, h.Message().Priority, 0)
				return nil
			}
			_, err := r.change(ctx, h, func() (bool, error) { return h.Reconnected(id, agent.Connection(), r.now()), nil })
			if err == nil {
				r.schedule(ctx, h)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
