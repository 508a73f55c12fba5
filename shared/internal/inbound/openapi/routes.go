package openapi

import (
	"reflect"
	"time"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// group is the routes under one OpenAPI tag.
type group struct {
	tag    string
	routes []route
}

type route struct {
	pattern, id, summary string
	public               bool
	params               []parameter
	takes                reflect.Type
	gives                answers
	// events describes the server-sent events with which the route may answer 200.
	events string
	// download is the media type of the file with which the route answers 200.
	download string
}

// answers are a route's bodies by status. A nil type is no body.
type answers map[int]reflect.Type

const a2aEvents = "The task, then its status and artifact updates, for a streaming method"

// These stand for the bodies that have no type in package protocol.
type (
	errorEnvelope struct{}
	// anyObject is a JSON object that another standard describes.
	anyObject struct{}
	health    struct {
		Status string `json:"status"`
	}
)

const taskEvents = "Each event has an id, and JSON as its data. task {task_id, correlation_id, trace_id} is first. " +
	"Then come status {status, agent, payload, detail}, delta {text} and reset {reason}, which discards the text " +
	"so far. result is last, and holds the envelope of the reply, question or error."

func of[T any]() reflect.Type { return reflect.TypeFor[T]() }

func ok[T any]() answers { return answers{200: of[T]()} }

func query[T any](name, about string) parameter {
	return parameter{Name: name, In: "query", Description: about, kind: of[T]()}
}

func paged(filters ...parameter) []parameter {
	return append(filters,
		query[string]("cursor", "The next of the page before"),
		query[int]("limit", "The most items to give, from 1; 100 by default"))
}

// groups lists every route of the API.
func groups() []group {
	envelope := of[protocol.Envelope]()
	accepted, nothing := answers{202: envelope}, answers{204: nil}
	change := []parameter{
		{Name: "If-Match", In: "header", Description: "Change only this version of the config", kind: of[string]()},
		query[bool]("dry_run", "Store nothing, and replay recent requests instead"),
	}
	whoseConversation := query[string]("sender",
		"Whose conversation it is; an admin, a viewer or an operator may read another's")
	whichUser := query[string]("user", "The on_behalf_of.id of its turns, unless a token names the user")
	applied, object := ok[protocol.Applied](), ok[anyObject]()
	return []group{{tag: "tasks", routes: []route{
		{pattern: "POST /route", id: "route", summary: "Send a request and wait; 202 if the answer comes later",
			takes: envelope, gives: answers{200: envelope, 202: envelope}},
		{pattern: "POST /tasks", id: "submit", summary: "Send a request without waiting",
			takes: envelope, gives: accepted},
		{pattern: "POST /events", id: "report", summary: "Report progress or an outcome, as the working agent",
			takes: envelope, gives: accepted},
		{pattern: "POST /explain", id: "explain", summary: "Say where a request would go, and call no target",
			takes: envelope, gives: ok[protocol.Explanation](),
			params: []parameter{query[bool]("from_history", "Take context.history for the conversation so far")}},
		{pattern: "GET /tasks", id: "listTasks", summary: "List tasks, newest first", gives: ok[protocol.TaskList](),
			params: paged(
				query[protocol.TaskStatus]("status", ""),
				query[string]("agent", "Was given the task, or could have served one that found no agent"),
				query[string]("sender", ""), query[string]("correlation_id", ""),
				query[string]("msg_id", "Began the task, or followed it up"),
				query[bool]("open", "Only tasks without an outcome"),
				query[bool]("root", "No sub-requests or branches"), query[string]("error_code", ""),
				query[time.Time]("since", "Created at this time or later"),
				query[time.Time]("until", "Created before this time"))},
		{pattern: "POST /tasks/retry", id: "retryTasks",
			summary: "Retry one page of the failed or cancelled roots that pass a filter, each once",
			takes:   of[protocol.BulkRequest](), gives: ok[protocol.BulkResult]()},
		{pattern: "POST /tasks/cancel", id: "cancelTasks",
			summary: "Cancel one page of the open tasks that pass a filter",
			takes:   of[protocol.BulkRequest](), gives: ok[protocol.BulkResult]()},
		{pattern: "GET /tasks/{id}", id: "getTask", summary: "Read a task", gives: ok[protocol.Task](),
			params: []parameter{query[protocol.Seconds]("wait", "Seconds to wait for an outcome or a question")}},
		{pattern: "POST /tasks/{id}/cancel", id: "cancelTask", summary: "Cancel a task and its children",
			gives: ok[protocol.Task]()},
		{pattern: "POST /tasks/{id}/retry", id: "retryTask",
			summary: "Run a failed or cancelled task again, as a new one", gives: answers{202: of[protocol.Task]()}},
		{pattern: "GET /traces/{id}", id: "getTrace", summary: "Read the call tree of a trace",
			gives:  ok[protocol.Trace](),
			params: []parameter{query[bool]("envelopes", "Add each hop's request and result")}},
	}}, {tag: "streams", routes: []route{
		{pattern: "POST /stream", id: "stream", summary: "Send a request, and read its answer as it is written",
			takes: envelope, events: taskEvents},
		{pattern: "GET /tasks/{id}/stream", id: "followTask",
			summary: "Follow a task; 204 for a reader that has had its outcome", gives: nothing, events: taskEvents,
			params: []parameter{
				{Name: "Last-Event-ID", In: "header", Description: "Resume after this event", kind: of[string]()},
				query[string]("last_event_id", "The same, for a reader that cannot set headers"),
			}},
	}}, {tag: "approvals", routes: []route{
		{pattern: "GET /approvals", id: "listApprovals", summary: "List the tasks that wait for approval, oldest first",
			params: paged(), gives: ok[protocol.TaskList]()},
		{pattern: "POST /tasks/{id}/approve", id: "approveTask", summary: "Let a held task's call go ahead",
			takes: of[protocol.Decision](), gives: ok[protocol.Task]()},
		{pattern: "POST /tasks/{id}/deny", id: "denyTask", summary: "Fail a held task with FORBIDDEN",
			takes: of[protocol.Decision](), gives: ok[protocol.Task]()},
	}}, {tag: "conversations", routes: []route{
		{pattern: "GET /conversations/{id}", id: "getConversation", summary: "Read a conversation",
			gives: ok[protocol.Conversation](), params: []parameter{whoseConversation, whichUser}},
		{pattern: "DELETE /conversations/{id}", id: "forgetConversation",
			summary: "Forget a conversation's memory and its current agent",
			gives:   nothing, params: []parameter{whoseConversation, whichUser}},
	}}, {tag: "agents", routes: []route{
		{pattern: "POST /register", id: "register", summary: "Add or update an agent",
			takes: of[protocol.Registration](), gives: ok[protocol.Registered]()},
		{pattern: "POST /heartbeat", id: "heartbeat", summary: "Say that an agent lives",
			takes: of[protocol.Heartbeat](), gives: ok[protocol.HeartbeatReply]()},
		{pattern: "GET /agents", id: "listAgents", summary: "List agents", gives: ok[protocol.AgentList](),
			params: paged(query[string]("capability", ""), query[protocol.AgentStatus]("status", ""))},
		{pattern: "GET /agents/{id}", id: "getAgent", summary: "Read an agent", gives: ok[protocol.Agent]()},
		{pattern: "DELETE /agents/{id}", id: "removeAgent", summary: "Take an agent out", gives: nothing},
		{pattern: "POST /agents/{id}/rotate", id: "rotateAgent",
			summary: "Give an agent a new token and signing secret",
			takes:   of[protocol.Rotation](), gives: ok[protocol.Registered]()},
	}}, {tag: "config", routes: []route{
		{pattern: "GET /config", id: "getConfig", summary: "Read the config",
			gives: ok[protocol.Config](), params: []parameter{query[int]("version", "An earlier version")}},
		{pattern: "PUT /config", id: "putConfig", summary: "Replace the config",
			params: change, takes: of[protocol.Config](), gives: applied},
		{pattern: "GET /config/versions", id: "listConfigVersions", summary: "List the config's versions, newest first",
			params: paged(), gives: ok[protocol.ConfigVersionList]()},
		{pattern: "POST /config/rollback", id: "rollBack", summary: "Make an earlier config the newest",
			params: change, takes: of[protocol.Rollback](), gives: applied},
		{pattern: "GET /rules", id: "listRules", summary: "List rules in the order in which they are tried",
			params: paged(), gives: ok[protocol.RuleList]()},
		{pattern: "GET /rules/{name}", id: "getRule", summary: "Read a rule", gives: ok[protocol.Rule]()},
		{pattern: "PUT /rules/{name}", id: "putRule", summary: "Add or replace a rule",
			params: change, takes: of[protocol.Rule](), gives: applied},
		{pattern: "DELETE /rules/{name}", id: "deleteRule", summary: "Delete a rule", params: change, gives: applied},
		{pattern: "POST /intents/{name}/examples", id: "addExamples", summary: "Add examples to an intent",
			params: change, takes: of[protocol.IntentExamples](), gives: applied},
	}}, {tag: "operations", routes: []route{
		{pattern: "POST /keys", id: "createKey", summary: "Make a key, whose secret is given this once",
			takes: of[protocol.Key](), gives: ok[protocol.Key]()},
		{pattern: "GET /keys", id: "listKeys", summary: "List keys", params: paged(), gives: ok[protocol.KeyList]()},
		{pattern: "DELETE /keys/{name}", id: "revokeKey", summary: "Revoke a key", gives: nothing},
		{pattern: "POST /keys/{name}/rotate", id: "rotateKey", summary: "Give a key a new secret",
			takes: of[protocol.Rotation](), gives: ok[protocol.Key]()},
		{pattern: "GET /dead-letters", id: "listDeadLetters", summary: "List dead letters, newest first",
			params: paged(), gives: ok[protocol.DeadLetterList]()},
		{pattern: "GET /dead-letters/{id}", id: "getDeadLetter", summary: "Read a dead letter whole",
			gives: ok[protocol.DeadLetter]()},
		{pattern: "POST /dead-letters/{id}/redrive", id: "redriveDeadLetter", summary: "Try a dead letter again",
			gives: nothing},
		{pattern: "DELETE /dead-letters/{id}", id: "discardDeadLetter", summary: "Discard a dead letter",
			gives: nothing},
		{pattern: "GET /reports/rules", id: "reportRules", summary: "Report each rule's traffic and health",
			params: paged(), gives: ok[protocol.RuleReport]()},
		{pattern: "GET /reports/agents", id: "reportAgents", summary: "Report recent traffic by agent",
			gives: ok[protocol.TrafficReport]()},
		{pattern: "GET /reports/unrouted", id: "reportUnrouted",
			summary: "Report the newest texts that got NO_ROUTE or the default target",
			gives:   ok[protocol.UnroutedReport]()},
		{pattern: "POST /backup", id: "backUp", download: "application/gzip",
			summary: "Download all the data of reach serve, secrets included; on AWS it answers NOT_FOUND"},
		{pattern: "GET /audit", id: "listAudit", summary: "List who changed or decided what, newest first",
			gives: ok[protocol.AuditLog](), params: paged(
				query[string]("actor", ""), query[string]("action", "Such as key.create, or key for all on keys"),
				query[string]("target", ""))},
	}}, {tag: "about", routes: []route{
		{pattern: "GET /healthz", id: "checkHealth", summary: "Say that the router answers",
			public: true, gives: ok[health]()},
		{
			pattern: "GET /status",
			id:      "getStatus",
			summary: "Say who the caller is and, if it reads the config, how the router stands",
			gives:   ok[protocol.Status](),
		},
		{pattern: "GET /metrics", id: "getMetrics", summary: "Give Prometheus the metrics of reach serve; 404 on AWS",
			download: "text/plain"},
		{pattern: "GET /openapi.json", id: "getOpenAPI", summary: "This document", public: true, gives: object},
		{pattern: "GET /schemas/envelope.json", id: "getEnvelopeSchema", summary: "The envelope's JSON Schema",
			public: true, gives: object},
		{pattern: "GET /schemas/config.json", id: "getConfigSchema", summary: "The config's JSON Schema",
			public: true, gives: object},
	}}, signInGroup(), usageGroup(), openAIGroup(), {tag: "a2a", routes: []route{
		{pattern: "GET /.well-known/agent-card.json", id: "getHostCard",
			summary: "The router's card, where clients look first", public: true, gives: object},
		{pattern: "GET /a2a/.well-known/agent-card.json", id: "getRouterCard",
			summary: "The router's card; it has skills only for a caller with a key", public: true, gives: object},
		{pattern: "GET /a2a/{id}/.well-known/agent-card.json", id: "getAgentCard", summary: "An agent's card",
			public: true, gives: object},
		{pattern: "POST /a2a", id: "a2aCallRouter", summary: "A2A JSON-RPC, 1.0 or 0.3, to the router as one agent",
			takes: of[anyObject](), gives: object, events: a2aEvents},
		{pattern: "POST /a2a/{id}", id: "a2aCallAgent",
			summary: "A2A JSON-RPC to one agent; all of A2A's REST paths stand below it too",
			takes:   of[anyObject](), gives: object, events: a2aEvents},
		{pattern: "POST /a2a/message:send", id: "a2aSendMessage", summary: "Send a message",
			takes: of[anyObject](), gives: object},
		{pattern: "POST /a2a/message:stream", id: "a2aSendStreamingMessage",
			summary: "Send a message, and read its answer as it is written", takes: of[anyObject](), events: a2aEvents},
		{pattern: "POST /a2a/tasks/{id}:subscribe", id: "a2aSubscribeToTask", summary: "Follow an open task",
			events: a2aEvents},
		{pattern: "GET /a2a/tasks", id: "a2aListTasks", summary: "List tasks", gives: object},
		{pattern: "GET /a2a/tasks/{id}", id: "a2aGetTask", summary: "Read a task", gives: object},
		{pattern: "POST /a2a/tasks/{id}:cancel", id: "a2aCancelTask", summary: "Cancel a task", gives: object},
		{pattern: "POST /a2a/tasks/{id}/pushNotificationConfigs", id: "a2aSetPushConfig",
			summary: "Have a task's news pushed to a URL", takes: of[anyObject](), gives: object},
		{pattern: "GET /a2a/tasks/{id}/pushNotificationConfigs", id: "a2aListPushConfigs",
			summary: "List a task's push configs, without their secrets", gives: object},
		{pattern: "GET /a2a/tasks/{id}/pushNotificationConfigs/{config}", id: "a2aGetPushConfig",
			summary: "Read a push config, without its secrets", gives: object},
		{pattern: "DELETE /a2a/tasks/{id}/pushNotificationConfigs/{config}", id: "a2aDeletePushConfig",
			summary: "Delete a push config", gives: answers{200: nil}},
	}}, {tag: "mcp", routes: []route{
		{pattern: "POST /mcp", id: "mcpCall", summary: "MCP over stateless HTTP; 202 for a notification",
			takes: of[anyObject](), gives: answers{200: of[anyObject](), 202: nil},
			events: "Progress notifications and then the result, for a tool call with a progressToken"},
		{pattern: "POST /mcp/", id: "mcpCallWithSlash", summary: "The same as /mcp",
			takes: of[anyObject](), gives: answers{200: of[anyObject](), 202: nil},
			events: "The same as at /mcp"},
	}}}
}
