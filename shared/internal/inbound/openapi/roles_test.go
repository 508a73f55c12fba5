package openapi_test

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These say who may call, in the order in which the document names the roles.
const (
	public      = "none admin agent client viewer operator deployer"
	anyKey      = "admin agent client viewer operator deployer"
	senders     = "admin agent client"
	agentOwners = "admin agent"
	taskReaders = "admin agent client viewer operator"
	cancellers  = "admin agent client operator"
	viewers     = "admin viewer operator"
	operators   = "admin operator"
	configRead  = "admin viewer operator deployer"
	deployers   = "admin deployer"
	adminOnly   = "admin"
)

const (
	ask        = `{"receiver":"desk","payload":{"question":"hello"}}`
	a2aMessage = `{"message":{"messageId":"<new>","role":"ROLE_USER","parts":[{"text":"hello"}]}}`
	a2aGetTask = `{"jsonrpc":"2.0","id":1,"method":"GetTask","params":{"id":"<done>"}}`
	mcpGetTask = `{"jsonrpc":"2.0","id":1,"method":"tools/call",` +
		`"params":{"name":"get_task","arguments":{"task_id":"<done>"}}}`
)

// expectation says who may call an operation, and how. A word in angle brackets is something that company.fill makes.
type expectation struct {
	may string
	// id stands for the path's first parameter.
	id, query, body string
	// status is what those who may call get, if that is no success.
	status int
}

// expectations is written by hand from the documented roles, and must not be derived from the router's own table.
var expectations = map[string]expectation{
	"POST /route":   {may: senders, body: ask},
	"POST /tasks":   {may: senders, body: ask},
	"POST /stream":  {may: senders, body: ask},
	"POST /explain": {may: anyKey, body: ask},
	"POST /events":  {may: senders, body: `{"task_id":"t_none","payload":{}}`, status: http.StatusNotFound},

	"GET /tasks":                 {may: taskReaders},
	"GET /tasks/{id}":            {may: taskReaders, id: "<done>"},
	"GET /tasks/{id}/stream":     {may: taskReaders, id: "<done>"},
	"GET /traces/{id}":           {may: taskReaders, id: "<trace>", query: "?envelopes"},
	"POST /tasks/cancel":         {may: cancellers, body: `{"dry_run":true}`},
	"POST /tasks/retry":          {may: cancellers, body: `{"dry_run":true}`},
	"POST /tasks/{id}/cancel":    {may: cancellers, id: "<open>"},
	"POST /tasks/{id}/retry":     {may: cancellers, id: "<failed>"},
	"GET /conversations/{id}":    {may: taskReaders, id: "<conversation>", query: "?sender=<sender>"},
	"DELETE /conversations/{id}": {may: senders, id: "<conversation>", query: "?sender=<sender>"},

	"GET /approvals":           {may: taskReaders},
	"POST /tasks/{id}/approve": {may: taskReaders, id: "<held>"},
	"POST /tasks/{id}/deny":    {may: taskReaders, id: "<held>"},

	"GET /agents":              {may: anyKey},
	"GET /agents/{id}":         {may: anyKey, id: "desk"},
	"POST /register":           {may: agentOwners, body: `{"id":"<new>","format":"websocket"}`},
	"POST /heartbeat":          {may: agentOwners, body: `{"id":"<agent>"}`},
	"DELETE /agents/{id}":      {may: agentOwners, id: "<agent>"},
	"POST /agents/{id}/rotate": {may: agentOwners, id: "<agent>"},

	"GET /config":                   {may: configRead},
	"GET /config/versions":          {may: configRead},
	"GET /rules":                    {may: configRead},
	"GET /rules/{name}":             {may: configRead, id: "<rule>"},
	"PUT /config":                   {may: deployers, body: "<config>"},
	"POST /config/rollback":         {may: deployers, body: `{"version":1}`},
	"PUT /rules/{name}":             {may: deployers, id: "<new>", body: someRule},
	"DELETE /rules/{name}":          {may: deployers, id: "<rule>"},
	"POST /intents/{name}/examples": {may: deployers, id: "help", body: `{"examples":["<new>"]}`},

	"GET /status":           {may: anyKey},
	"GET /reports/rules":    {may: configRead},
	"GET /reports/agents":   {may: viewers},
	"GET /reports/unrouted": {may: viewers},
	"GET /reports/usage":    {may: viewers},
	"GET /metrics":          {may: viewers},
	"GET /audit":            {may: viewers},

	"GET /keys":                {may: viewers},
	"POST /keys":               {may: adminOnly, body: `{"name":"<new>","role":"viewer"}`},
	"DELETE /keys/{name}":      {may: adminOnly, id: "<key>"},
	"POST /keys/{name}/rotate": {may: adminOnly, id: "<key>"},

	"POST /backup": {may: adminOnly},

	"GET /dead-letters":               {may: viewers},
	"GET /dead-letters/{id}":          {may: viewers, id: "<letter>"},
	"POST /dead-letters/{id}/redrive": {may: operators, id: "<letter>"},
	"DELETE /dead-letters/{id}":       {may: adminOnly, id: "<letter>"},

	"GET /v1/models":      {may: anyKey},
	"GET /v1/models/{id}": {may: anyKey, id: "desk"},
	"POST /v1/chat/completions": {
		may: senders, body: `{"model":"desk","messages":[{"role":"user","content":"hello"}]}`,
	},
	"POST /v1/responses":             {may: senders, body: `{"model":"desk","input":"hello"}`},
	"GET /v1/responses/{id}":         {may: taskReaders, id: "<done response>"},
	"POST /v1/responses/{id}/cancel": {may: cancellers, id: "<open response>"},

	"POST /mcp":                      {may: taskReaders, body: mcpGetTask},
	"POST /mcp/":                     {may: taskReaders, body: mcpGetTask},
	"POST /a2a":                      {may: taskReaders, body: a2aGetTask},
	"POST /a2a/{id}":                 {may: taskReaders, id: "desk", body: a2aGetTask},
	"POST /a2a/message:send":         {may: senders, body: a2aMessage},
	"POST /a2a/message:stream":       {may: senders, body: a2aMessage},
	"GET /a2a/tasks":                 {may: taskReaders, query: "?includeArtifacts=true&historyLength=9"},
	"GET /a2a/tasks/{id}":            {may: taskReaders, id: "<hooked>"},
	"POST /a2a/tasks/{id}:subscribe": {may: taskReaders, id: "<done>", status: http.StatusBadRequest},
	"POST /a2a/tasks/{id}:cancel":    {may: cancellers, id: "<open>"},

	"POST /a2a/tasks/{id}/pushNotificationConfigs":            {may: senders, id: "<open>", body: "<hook>"},
	"GET /a2a/tasks/{id}/pushNotificationConfigs":             {may: senders, id: "<hooked>"},
	"GET /a2a/tasks/{id}/pushNotificationConfigs/{config}":    {may: senders, id: "<hooked>"},
	"DELETE /a2a/tasks/{id}/pushNotificationConfigs/{config}": {may: senders, id: "<hooked>"},

	"GET /healthz":                                  {may: public},
	"GET /openapi.json":                             {may: public},
	"GET /schemas/envelope.json":                    {may: public},
	"GET /schemas/config.json":                      {may: public},
	"GET /.well-known/agent-card.json":              {may: public},
	"GET /a2a/.well-known/agent-card.json":          {may: public},
	"GET /a2a/{id}/.well-known/agent-card.json":     {may: public, id: "desk"},
	"GET /auth/issuers":                             {may: public},
	"POST /auth/token":                              {may: public, body: `{}`, status: http.StatusBadRequest},
	"GET /.well-known/oauth-protected-resource":     {may: public},
	"GET /.well-known/oauth-protected-resource/mcp": {may: public},
}

func (e expectation) allows(role string) bool { return slices.Contains(strings.Fields(e.may), role) }

// request is a method and a path for an operation. A second parameter can only be a push config's id.
func (e expectation) request(operation string) string {
	return placeholder.ReplaceAllString(strings.Replace(operation, "{config}", hookID, 1), e.id) + e.query
}

func TestEachRoleOnEachRoute(t *testing.T) {
	c := newCompany(t)
	described := operations(c.Do(t, "", "GET /openapi.json", "").Body)
	require.NotEmpty(t, described)
	for _, operation := range slices.Sorted(maps.Keys(described)) {
		want, listed := expectations[operation]
		if !assert.True(t, listed, "%s has no row in expectations: say who may call it", operation) {
			continue
		}
		for role := range strings.FieldsSeq(public) {
			got := c.as(role, want.request(operation), want.body)
			about := []any{"%s as %s: %s", operation, role, got.Body}
			switch {
			case want.allows(role) && want.status == 0:
				assert.Less(t, got.Status, http.StatusMultipleChoices, about...)
			case want.allows(role):
				assert.Equal(t, want.status, got.Status, about...)
			case role == "none":
				assert.Equal(t, http.StatusUnauthorized, got.Status, about...)
			default:
				assert.Equal(t, http.StatusForbidden, got.Status, about...)
			}
			if got.Status == http.StatusForbidden && strings.Contains(operation, " /v1/") {
				assert.Equal(t, "permission_error", got.Get("error.type").Str, about...)
			}
		}
		// On the A2A door the document gives the roles of the whole door.
		if want.may != public && !strings.Contains(operation, " /a2a/") {
			words := strings.NewReplacer(",", "", " or", "").Replace(described[operation].Get("description").Str)
			assert.Contains(t, words, "Needs the role "+want.may+".", operation)
		}
	}
	t.Run("no answer holds what its reader may not see", c.checkAnswers)
}

// checkAnswers looks for the markers in every answer so far. Those who may see a marker show that it was there to find.
func (c *company) checkAnswers(t *testing.T) {
	for _, role := range []string{"viewer", "operator", "deployer"} {
		assert.Empty(t, c.answersWith(role, secretMarker), "%s saw a secret", role)
		assert.Empty(t, c.answersWith(role, "whsec_"), "%s saw a signing secret", role)
		assert.Empty(t, c.answersWith(role, "reach_key_"), "%s saw a key", role)
	}
	assert.Empty(t, c.answersWith("deployer", payloadMarker), "the deployer saw a payload")
	assert.NotEmpty(t, c.answersWith("admin", secretMarker))
	assert.NotEmpty(t, c.answersWith("viewer", payloadMarker))
}

func TestTheDoorsWithManyMethodsHoldEachToTheRoles(t *testing.T) {
	rpc := func(method, params string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":` + params + `}`
	}
	tool := func(name, arguments string) string {
		return rpc("tools/call", `{"name":"`+name+`","arguments":`+arguments+`}`)
	}
	const oldMessage = `{"message":{"messageId":"<new>","role":"user","parts":[{"kind":"text","text":"hello"}]}}`
	const withProgress = `{"name":"ask_router","arguments":{"question":"hi"},"_meta":{"progressToken":1}}`
	c := newCompany(t)
	for _, call := range []struct{ path, may, body string }{
		{"/a2a", senders, rpc("SendMessage", a2aMessage)},
		{"/a2a/desk", senders, rpc("SendStreamingMessage", a2aMessage)},
		{"/a2a", senders, rpc("message/send", oldMessage)},
		{"/a2a", senders, rpc("message/stream", oldMessage)},
		{"/a2a", cancellers, rpc("CancelTask", `{"id":"<open>"}`)},
		{"/a2a", senders, rpc("CreateTaskPushNotificationConfig", `{"taskId":"<open>","url":"<address>"}`)},
		{"/a2a", senders, rpc("ListTaskPushNotificationConfigs", `{"taskId":"<hooked>"}`)},
		{"/a2a", senders, rpc("DeleteTaskPushNotificationConfig", `{"taskId":"<hooked>","id":"`+hookID+`"}`)},
		{"/mcp", senders, tool("ask_router", `{"receiver":"desk","question":"hello"}`)},
		{"/mcp", senders, tool("ask_router", `{"task_id":"<asking>","question":"Paris"}`)},
		{"/mcp", senders, tool("help", `{"question":"hello"}`)},
		{"/mcp", senders, rpc("tools/call", withProgress)},
	} {
		for role := range strings.FieldsSeq(anyKey) {
			got := c.as(role, "POST "+call.path, call.body)
			allowed := expectation{may: call.may}.allows(role)
			assert.Equal(
				t,
				!allowed,
				strings.Contains(got.Body, "FORBIDDEN"),
				"%s as %s: %s",
				call.body,
				role,
				got.Body,
			)
			if allowed {
				assert.NotContains(t, got.Body, `"error"`, "%s as %s", call.body, role)
			}
		}
	}
	tools := c.as("viewer", "POST /mcp", rpc("tools/list", `{}`))
	assert.JSONEq(t, `["get_task"]`, cmp.Or(tools.Get("result.tools.#.name").Raw, tools.Body))
}
