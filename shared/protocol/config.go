package protocol

// Config is the whole routing configuration. Fields left empty take their defaults.
type Config struct {
	// Version is set by GET /config and ignored by PUT; If-Match makes a write conditional.
	Version  int64             `json:"version,omitempty"`
	Server   ServerConfig      `json:"server,omitzero"`
	Registry RegistryConfig    `json:"registry,omitzero"`
	Router   RouterConfig      `json:"router,omitzero"`
	Rules    []Rule            `json:"rules,omitempty"`
	Intents  map[string]Intent `json:"intents,omitempty"`
	Agents   []Registration    `json:"agents,omitempty"`
	Auth     AuthConfig        `json:"auth,omitzero"`
	Policies []Policy          `json:"policies,omitempty"`
	Budgets  []Budget          `json:"budgets,omitempty"`
	// Traffic splits capabilities between agents.
	Traffic map[string]Split `json:"traffic,omitempty"`
}

// Split gives each agent's share of a capability, by the agent's id. An agent with the share 0, or none, gets nothing.
type Split map[string]float64

// ServerConfig is where `reach serve` listens, and which web pages may call the router on either host.
type ServerConfig struct {
	Host string `json:"host,omitempty"`
	Port int    `json:"port,omitempty"`
	// AllowedOrigins are origins such as "https://chat.example.com", or "*". It is a pointer so that ServerConfig stays
	// comparable.
	AllowedOrigins *[]string `json:"allowed_origins,omitempty"`
}

// RegistryConfig sets how often agents send heartbeats, and when a silent agent counts as offline.
type RegistryConfig struct {
	HeartbeatInterval Seconds `json:"heartbeat_interval,omitempty"`
	HeartbeatTimeout  Seconds `json:"heartbeat_timeout,omitempty"`
}

// RouterConfig sets how requests are routed and delivered.
type RouterConfig struct {
	Strategy         Strategy `json:"strategy,omitempty"`
	DefaultTimeout   Seconds  `json:"default_timeout,omitempty"`
	ConnectTimeout   Seconds  `json:"connect_timeout,omitempty"`
	ChainTimeout     Seconds  `json:"chain_timeout,omitempty"`
	TaskTimeout      Seconds  `json:"task_timeout,omitempty"`
	TaskRetention    Seconds  `json:"task_retention,omitempty"`
	MaxDepth         int      `json:"max_depth,omitempty"`
	MaxTreeTasks     int      `json:"max_tree_tasks,omitempty"`
	MaxRetries       *int     `json:"max_retries,omitempty"`
	AsyncMaxAttempts int      `json:"async_max_attempts,omitempty"`
	RetryDelay       *Seconds `json:"retry_delay,omitempty"`
	ContextQuota     int      `json:"context_quota,omitempty"`
	DefaultTarget    Target   `json:"default_target,omitzero"`
	// Classifier and Summarizer are agent ids.
	Classifier        string      `json:"classifier,omitempty"`
	Summarizer        string      `json:"summarizer,omitempty"`
	Embeddings        *Embeddings `json:"embeddings,omitempty"`
	IntentThreshold   *float64    `json:"intent_threshold,omitempty"`
	AutoDisable       bool        `json:"auto_disable,omitempty"`
	ForwardUnrecorded bool        `json:"forward_unrecorded,omitempty"`
	// Sticky keeps a turn with the conversation's agent, unless it changes the topic. Nil means true.
	Sticky *bool `json:"sticky,omitempty"`
	// Memory keeps the text of conversations for the agents of later turns. Nil means true.
	Memory *bool `json:"memory,omitempty"`
	// Producers maps the IAM role or user id in an SQS SenderId to the senders it may claim.
	Producers map[string][]string `json:"producers,omitempty"`
}

// Embeddings names a service that turns text into vectors.
type Embeddings struct {
	// Provider is "openai" (the default: any compatible endpoint) or "bedrock".
	Provider string `json:"provider,omitempty"`
	Endpoint string `json:"endpoint,omitempty"`
	Model    string `json:"model,omitempty"`
	// Headers go with every call to the service. The router shows their values as Redacted.
	Headers map[string]string `json:"headers,omitempty"`
	// Threshold, if set, makes the nearest example decide, and is the cosine similarity below which it abstains.
	Threshold *float64 `json:"threshold,omitempty"`
}

// Intent describes one capability, so that the semantic stage can recognize requests for it.
type Intent struct {
	Description string   `json:"description,omitempty"`
	Examples    []string `json:"examples,omitempty"`
}

// Strategy chooses among the agents that could all take a request.
type Strategy string

// The strategies.
const (
	StrategyIntentPriority     Strategy = "intent_priority"
	StrategyRandom             Strategy = "random"
	StrategyLeastLoaded        Strategy = "least_loaded"
	StrategyWeightedRoundRobin Strategy = "weighted_round_robin"
	StrategyFastest            Strategy = "fastest"
	StrategyCheapest           Strategy = "cheapest"
)
