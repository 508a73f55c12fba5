package protocol

import "time"

// Role says what a key or a token may do.
type Role string

// The roles.
const (
	RoleAdmin  Role = "admin"
	RoleAgent  Role = "agent"
	RoleClient Role = "client"
	// RoleViewer reads everything but secrets.
	RoleViewer Role = "viewer"
	// RoleOperator is a viewer who also cancels, retries and redrives.
	RoleOperator Role = "operator"
	// RoleDeployer reads and applies config, and sees no payload.
	RoleDeployer Role = "deployer"
)

// Key describes an API key: the body of POST /keys, its answer, and an entry of GET /keys.
type Key struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// IDs and Capabilities, where given, limit the agents that an agent key may register and
	// those that a client key may see and reach.
	IDs          []string `json:"ids,omitempty"`
	Capabilities []string `json:"capabilities,omitempty"`
	// RateLimit is in requests a minute. Zero is no limit.
	RateLimit int       `json:"rate_limit,omitempty"`
	CreatedAt time.Time `json:"created_at,omitzero"`
	// ExpiresAt, if set, is when the key stops working.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// Key is the secret. The router returns it only when the key is created or rotated.
	Key string `json:"key,omitempty"`
	// SigningSecret verifies the notices that the router posts to the key's reply_to. It comes with Key.
	SigningSecret string `json:"signing_secret,omitempty"`
}

// KeyList answers GET /keys.
type KeyList struct {
	Keys []Key  `json:"keys"`
	Next string `json:"next,omitempty"`
}

// Rotation is the optional body of POST /keys/{name}/rotate and POST /agents/{id}/rotate.
type Rotation struct {
	// Grace is how long the old secrets stay valid: an hour when nil.
	Grace *Seconds `json:"grace,omitempty"`
}

// DeadLetter is a message that the router could not process or deliver.
type DeadLetter struct {
	ID string `json:"id"`
	// Source is "requests", "priority" or "events" for a queue, or "notices" or "cancels" for what the router sent.
	Source string    `json:"source"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
	TaskID string    `json:"task_id,omitempty"`
	// Destination is the agent or the URL that the message was going to, if that is known.
	Destination string `json:"destination,omitempty"`
	// Body is cut short in lists. GET /dead-letters/{id} gives all of it.
	Body string `json:"body"`
}

// DeadLetterList answers GET /dead-letters, newest first.
type DeadLetterList struct {
	DeadLetters []DeadLetter `json:"dead_letters"`
	Next        string       `json:"next,omitempty"`
}

// TrafficReport answers GET /reports/agents, from a sample of the newest tasks.
type TrafficReport struct {
	Sampled int            `json:"sampled"`
	Agents  []AgentTraffic `json:"agents"`
	Calls   []CallEdge     `json:"calls"`
}

// AgentTraffic is one agent's share of a TrafficReport.
type AgentTraffic struct {
	ID            string  `json:"id"`
	Attempts      int     `json:"attempts"`
	Errors        int     `json:"errors"`
	ErrorRate     float64 `json:"error_rate"`
	MeanLatencyMS float64 `json:"mean_latency_ms"`
}

// CallEdge counts the attempts from one sender to one agent.
type CallEdge struct {
	From   string `json:"from"`
	To     string `json:"to"`
	Calls  int    `json:"calls"`
	Errors int    `json:"errors"`
}

// Status answers GET /status. An agent or a client gets only who it is, and Open.
type Status struct {
	Caller string `json:"caller"`
	Role   Role   `json:"role"`
	// Roles are all those of a caller who has signed in, and Role is the highest of them.
	Roles []Role `json:"roles,omitempty"`
	// User is set for a caller who has signed in, or has sent a user's token.
	User *User `json:"user,omitempty"`
	// Open is true when the router asks for no key.
	Open          bool      `json:"open"`
	ConfigVersion int64     `json:"config_version,omitempty"`
	LastSweep     time.Time `json:"last_sweep,omitzero"`
	// SweepFault says why the newest sweep did not finish. LastSweep is then the last that did.
	SweepFault string `json:"sweep_fault,omitempty"`
	// StalledTasks are the ids of stalled tasks, up to 100.
	StalledTasks []string `json:"stalled_tasks,omitempty"`
	// DeadLetters is the number of dead letters. Counting stops at 100.
	DeadLetters int `json:"dead_letters,omitempty"`
	// StrandedRules are enabled rules none of whose targets is online.
	StrandedRules []string `json:"stranded_rules,omitempty"`
	// TroubledAgents are the ids of the agents that have a Trouble, up to 100.
	TroubledAgents []string `json:"troubled_agents,omitempty"`
	// Region is set on AWS, for links to X-Ray.
	Region string `json:"region,omitempty"`
}
