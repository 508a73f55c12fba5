package openapi

import (
	"reflect"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// enums are the values of package protocol's string types. Code has none, because agents add their own.
var enums = map[reflect.Type][]string{
	of[protocol.MsgType]():       {"request", "query", "response", "event", "error"},
	of[protocol.Priority]():      {"normal", "high"},
	of[protocol.AgentStatus]():   {"registering", "online", "offline", "faulted"},
	of[protocol.Health]():        {"ok", "fault"},
	of[protocol.Speaker]():       {"user", "assistant"},
	of[protocol.Format]():        config.Formats,
	of[protocol.History]():       config.Histories,
	of[protocol.ActionType]():    {"forward", "preprocess", "fanout", "reject"},
	of[protocol.Role]():          {"admin", "agent", "client", "viewer", "operator", "deployer"},
	of[protocol.Effect]():        {"deny", "approve"},
	of[protocol.ApprovalState](): {"pending", "approved", "denied", "expired"},
	of[protocol.BudgetScope]():   {"sender", "user", "trace"},
	of[protocol.BudgetPeriod]():  {"hour", "day", "month"},
	of[protocol.UsageGrouping](): {"agent", "sender", "user"},
	of[protocol.TaskStatus](): {
		"pending", "sent", "accepted", "running", "input_required", "succeeded", "failed", "cancelled",
	},
	of[protocol.Stage](): {
		"followup", "direct", "role", "rule", "capability", "semantic", "conversation", "default",
	},
	of[protocol.Strategy]():        config.Strategies,
	of[protocol.StreamEventType](): {"task", "status", "delta", "reset", "result"},
}

// strictTypes are the types in which the router refuses an unknown key. The other types may gain fields.
var strictTypes = []reflect.Type{
	of[protocol.Config](), of[protocol.ServerConfig](), of[protocol.RegistryConfig](), of[protocol.RouterConfig](),
	of[protocol.Embeddings](), of[protocol.Intent](), of[protocol.Rule](), of[protocol.Action](), of[protocol.Set](),
	of[protocol.Registration](), of[protocol.Rotation](), of[protocol.Rollback](), of[protocol.AuthConfig](),
	of[protocol.Issuer](), of[protocol.Policy](), of[protocol.Budget](), of[protocol.Price](), of[protocol.Decision](),
	of[protocol.BulkRequest](), of[protocol.TaskFilter](), of[protocol.IntentExamples](),
}

// descriptions explain the fields that people write by hand, where the name alone does not say enough.
var descriptions = map[string]string{
	"Envelope.msg_id":         "With sender, the idempotency key. Generated when missing",
	"Envelope.correlation_id": "The conversation. Generated when missing",
	"Envelope.trace_id":       "Taken from traceparent or X-Ray when missing",
	"Envelope.task_id":        "The router's id for the request",
	"Envelope.parent_task_id": "The task whose handling caused this request",
	"Envelope.sender":         "Comes from the credential; only an admin may name another",
	"Envelope.receiver":       "An agent's id or role:<capability>. Empty leaves the choice to the router",
	"Envelope.msg_type":       "request when missing; query means the same",
	"Envelope.allow_tools":    "True when missing. Once false, false down the chain",
	"Envelope.timestamp":      "With an offset, which may also be written +0000 or +00. A space may stand for the T",
	"Envelope.timeout":        "Seconds until the task's deadline",
	"Envelope.reply_to":       "A URL or SQS queue URL for the task's notices",
	"Envelope.payload":        "Any JSON value, passed on untouched",
	"Envelope.raw_payload":    "An agent's original output, where an adapter converted it",
	"Envelope.context":        "Meaning shared between agents",

	"Registration.id":                      "Required, except of an A2A or MCP server that registers by its URL",
	"Registration.endpoint":                "A URL, function ARN or queue URL, as the format needs",
	"Registration.main_capability":         "The first capability when missing",
	"Registration.descriptions":            "What each capability does",
	"Registration.examples":                "Sample phrases, by capability",
	"Registration.schemas":                 "JSON Schemas for the payload, by capability",
	"Registration.headers":                 "Sent with every call, and never listed. In a config, write ${A} as $${A}",
	"Registration.idempotent":              "False (mcp's default): call again only if the agent certainly did not act",
	"Registration.idempotent_capabilities": "Those that may be called again, though the agent is not idempotent",
	"Registration.ready":                   "False holds work back until the first heartbeat",

	"Config.version":                  "Set by GET /config and ignored by PUT",
	"Config.intents":                  "Examples that teach the semantic stage, by capability",
	"ServerConfig.allowed_origins":    "The origins whose pages may call the router (CORS), or *",
	"RouterConfig.default_timeout":    "Seconds for one call to an agent",
	"RouterConfig.max_tree_tasks":     "The most tasks that fan-outs may make under one root task",
	"RouterConfig.chain_timeout":      "Seconds for a synchronous request with all that it causes",
	"RouterConfig.task_timeout":       "Seconds until a task's deadline",
	"RouterConfig.context_quota":      "The most characters of context that an agent receives",
	"RouterConfig.classifier":         "An agent that classifies in place of the built-in model",
	"RouterConfig.summarizer":         "An agent that condenses a context over the quota",
	"RouterConfig.intent_threshold":   "The score below which the semantic stage abstains",
	"RouterConfig.auto_disable":       "Disable dead rules that are not pinned",
	"RouterConfig.forward_unrecorded": "Forward a /route without msg_id while the store is away",
	"RouterConfig.producers":          "The senders that each IAM role or user may claim on a queue",

	"Rule.match": "Conditions that must all hold: a value, a list, or gt, gte, lt, lte, regex, exists and not",

	"Policy.match":        "A rule's conditions, and agent, tool, on_behalf_of.id, .groups and .issuer",
	"Policy.approvers":    "The names of keys and the groups that may decide. Admins always may",
	"Policy.notify":       "A URL or SQS queue URL that hears of each task that waits",
	"Issuer.issuer":       "The provider's URL, exactly as its tokens give it",
	"Issuer.roles":        "The role of each group",
	"Issuer.default_role": "For a token whose groups have no role, which is refused otherwise",
	"Budget.tokens":       "Input and output tokens together",
	"Registration.price":  "What a million tokens cost",
	"Decision.number":     "That of the approval that was read; a later one is not decided",
	"Approval.doubt":      "Why the policy could not tell whether it matches",
	"Hop.total_usage":     "The hop's own usage, and that of all the hops below it",

	"Rule.priority":         "Higher goes first, ties by name",
	"Rule.fallthrough":      "Let lower rules try when none of this rule's agents is up",
	"Rule.pinned":           "Keep auto_disable away",
	"Action.min_confidence": "Try the fallback when the reply's payload.confidence is lower",
	"Action.wait":           "How many answers a fan-out needs",
	"Task.stalled":          "The agent that accepted it is gone, and it is not delivered again",
	"Hop.first_piece_ms":    "From the hop's start to the first piece of its last attempt, if that streamed",
	"Status.stalled_tasks":  "The ids of up to 100 stalled tasks",
	"Status.sweep_fault":    "Why the newest sweep did not finish",
}
