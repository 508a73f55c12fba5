package protocol

import (
	"encoding/json"
	"time"
)

// Format says how the router talks to an agent.
type Format string

// The agent formats. Empty means FormatJSON.
const (
	FormatJSON      Format = "json"
	FormatPlain     Format = "plain"
	FormatOpenAI    Format = "openai"
	FormatReAct     Format = "react"
	FormatA2A       Format = "a2a"
	FormatLambda    Format = "lambda"
	FormatSQS       Format = "sqs"
	FormatWebSocket Format = "websocket"
	FormatMCP       Format = "mcp"
)

// AgentStatus is an agent's state. Only an online agent gets work.
type AgentStatus string

// The agent states.
const (
	AgentRegistering AgentStatus = "registering"
	AgentOnline      AgentStatus = "online"
	AgentOffline     AgentStatus = "offline"
	AgentFaulted     AgentStatus = "faulted"
)

// Redacted replaces a header's value in every answer of the router, because the value may be a secret.
const Redacted = "[redacted]"

// Registration describes an agent: the body of POST /register, or an entry of the config's agents.
type Registration struct {
	ID string `json:"id"`
	// Endpoint is a URL, a function ARN or a queue URL, as Format needs. A WebSocket agent has none.
	Endpoint     string   `json:"endpoint,omitempty"`
	Capabilities []string `json:"capabilities,omitempty"`
	// MainCapability defaults to the first of Capabilities.
	MainCapability string            `json:"main_capability,omitempty"`
	Labels         map[string]string `json:"labels,omitempty"`
	Description    string            `json:"description,omitempty"`
	Format         Format            `json:"format,omitempty"`
	// Descriptions say what each capability does, where Description does not say enough.
	Descriptions map[string]string `json:"descriptions,omitempty"`
	// Examples are sample phrases, by capability.
	Examples map[string][]string `json:"examples,omitempty"`
	// Schemas are JSON Schemas for the payload, by capability.
	Schemas map[string]json.RawMessage `json:"schemas,omitempty"`
	// Headers go with every call to the agent. The router shows their values as Redacted.
	Headers map[string]string `json:"headers,omitempty"`
	// Timeout bounds one call. It defaults to router.default_timeout.
	Timeout Seconds `json:"timeout,omitempty"`
	// Weight defaults to 1.
	Weight float64 `json:"weight,omitempty"`
	Cost   float64 `json:"cost,omitempty"`
	// Price gives the cost of a reply whose usage has tokens and no cost.
	Price Price `json:"price,omitzero"`
	// MaxConcurrency limits the tasks that the agent works on at once. Zero means no limit.
	MaxConcurrency int `json:"max_concurrency,omitempty"`
	// MaxQueue bounds the tasks that wait for the agent. With MaxConcurrency it defaults to 1,000.
	MaxQueue *int `json:"max_queue,omitempty"`
	// Idempotent says whether a call may be repeated. If it is false, the router calls again only when the
	// agent certainly did not act. Nil means true, but false for FormatMCP.
	Idempotent *bool `json:"idempotent,omitempty"`
	// IdempotentCapabilities may be called again although the agent as a whole is not idempotent.
	IdempotentCapabilities []string `json:"idempotent_capabilities,omitempty"`
	HealthURL              string   `json:"health_url,omitempty"`
	// Ready set to false holds work back until the first heartbeat. Nil means true.
	Ready *bool `json:"ready,omitempty"`
	// History says which earlier turns of a conversation the agent gets.
	History History `json:"history,omitempty"`
	// Model, System and Tools go into the request of FormatOpenAI.
	Model  string          `json:"model,omitempty"`
	System string          `json:"system,omitempty"`
	Tools  json.RawMessage `json:"tools,omitempty"`
}

// Registered answers POST /register and POST /agents/{id}/rotate.
type Registered struct {
	ID                string      `json:"id"`
	Status            AgentStatus `json:"status"`
	Token             string      `json:"token"`
	SigningSecret     string      `json:"signing_secret"`
	HeartbeatInterval Seconds     `json:"heartbeat_interval"`
	// RegisteredAt is the Agent's too, until another process registers under the id.
	RegisteredAt time.Time `json:"registered_at,omitzero"`
	// SocketURL is where a WebSocket agent connects.
	SocketURL string `json:"socket_url,omitempty"`
}

// Health is what an agent says of itself in a heartbeat.
type Health string

// The health values. A heartbeat with an empty Health keeps the one that was last reported.
const (
	HealthOK    Health = "ok"
	HealthFault Health = "fault"
)

// Heartbeat is the body of POST /heartbeat.
type Heartbeat struct {
	ID     string  `json:"id,omitempty"`
	Status Health  `json:"status,omitempty"`
	Detail string  `json:"detail,omitempty"`
	Load   float64 `json:"load,omitempty"`
}

// HeartbeatReply answers POST /heartbeat.
type HeartbeatReply struct {
	Status AgentStatus `json:"status"`
}

// Agent is a registration with its present state.
type Agent struct {
	Registration
	Status AgentStatus `json:"status"`
	// Detail says why the agent is not online.
	Detail        string    `json:"detail,omitempty"`
	Load          float64   `json:"load,omitempty"`
	LastHeartbeat time.Time `json:"last_heartbeat,omitzero"`
	// RegisteredAt is when the agent last registered.
	RegisteredAt time.Time `json:"registered_at,omitzero"`
	// Declared is true when the config, not a registration, describes the agent.
	Declared bool `json:"declared,omitempty"`
	// Trouble is set while the agent is offline or faulted, or is online but turns calls away.
	Trouble *Trouble `json:"trouble,omitempty"`
}

// Trouble says since when an agent has not been well, and why.
type Trouble struct {
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
}

// AgentList answers GET /agents. Like every list, it takes ?limit= and ?cursor=<Next>.
type AgentList struct {
	Agents []Agent `json:"agents"`
	Next   string  `json:"next,omitempty"`
}
