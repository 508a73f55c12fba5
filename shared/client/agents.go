package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// AgentFilter narrows Agents. Empty fields match everything.
type AgentFilter struct {
	Capability string
	Status     protocol.AgentStatus
}

// Register adds an agent, or updates it.
func (c *Client) Register(ctx context.Context, agent protocol.Registration) (protocol.Registered, error) {
	return call[protocol.Registered](ctx, c, post("/register", agent))
}

// Heartbeat tells the router that an agent is alive.
func (c *Client) Heartbeat(ctx context.Context, beat protocol.Heartbeat) (protocol.HeartbeatReply, error) {
	return call[protocol.HeartbeatReply](ctx, c, post("/heartbeat", beat))
}

// Agents lists the agents that the caller may see.
func (c *Client) Agents(ctx context.Context, filter AgentFilter) iter.Seq2[protocol.Agent, error] {
	query := map[string]string{"capability": filter.Capability, "status": string(filter.Status)}
	split := func(p protocol.AgentList) ([]protocol.Agent, string) { return p.Agents, p.Next }
	return list(ctx, c, "/agents", query, split)
}

// Agent reads one agent.
func (c *Client) Agent(ctx context.Context, id string) (protocol.Agent, error) {
	return call[protocol.Agent](ctx, c, get(agentPath(id), nil))
}

// RemoveAgent deletes an agent's registration.
func (c *Client) RemoveAgent(ctx context.Context, id string) error {
	return c.callNoContent(ctx, request{method: http.MethodDelete, path: agentPath(id)})
}

// RotateAgent gives an agent a new token and signing secret.
func (c *Client) RotateAgent(ctx context.Context, id string, rotation protocol.Rotation) (protocol.Registered, error) {
	return call[protocol.Registered](ctx, c, post(agentPath(id)+"/rotate", rotation))
}

func agentPath(id string) string { return "/agents/" + url.PathEscape(id) }
