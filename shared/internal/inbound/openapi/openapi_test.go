package openapi_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/slots"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/a2a"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/mcp"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/openai"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/openapi"
	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/service/deadletter"
	"github.com/agent-reach/agent-reach/shared/internal/store/pebblestore"
	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

var (
	placeholder = regexp.MustCompile(`\{\w+\}`)
	eventField  = regexp.MustCompile(`(?m)^(\w+):`)
)

// operations gives a document's operations by method and path.
func operations(document string) map[string]gjson.Result {
	found := map[string]gjson.Result{}
	for path, item := range gjson.Get(document, "paths").Map() {
		for method, operation := range item.Map() {
			found[strings.ToUpper(method)+" "+path] = operation
		}
	}
	return found
}

func TestEveryMountedRouteIsDescribedAndNoOther(t *testing.T) {
	api := httpapi.New(httpapi.Options{Services: service.New(service.Options{})})
	api.MountAgents()
	api.MountRouting()
	api.MountStreams()
	api.MountAdmin()
	a2a.Mount(api)
	mcp.Mount(api)
	openai.Mount(api)
	openapi.Mount(api)
	mux, reached := http.NewServeMux(), map[string]bool{}
	for _, pattern := range api.Patterns() {
		mux.Handle(pattern, api)
	}
	response := httptest.NewRecorder()
	api.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "http://localhost/openapi.json", nil))
	for name := range operations(response.Body.String()) {
		method, path, _ := strings.Cut(name, " ")
		_, pattern := mux.Handler(httptest.NewRequest(method, placeholder.ReplaceAllString(path, "x"), nil))
		reached[pattern] = true
	}
	assert.ElementsMatch(t, api.Patterns(), slices.Collect(maps.Keys(reached)))
}

// inspector makes requests, and holds both sides of each to the document.
type inspector struct {
	*testing.T
	router     *inboundtest.Router
	operations map[string]gjson.Result
	compiler   *jsonschema.Compiler
	// seen has each operation with each status that it has answered.
	seen map[string]bool
}

func inspect(t *testing.T, r *inboundtest.Router) *inspector {
	served := r.Do(t, "", "GET /openapi.json", "")
	require.Equal(t, r.URL, served.Get("servers.0.url").Str)
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(served.Body))
	require.NoError(t, err)
	// The document lets answers gain fields. Here a field that it lacks is a fault.
	for _, schema := range document.(map[string]any)["components"].(map[string]any)["schemas"].(map[string]any) {
		if schema := schema.(map[string]any); schema["properties"] != nil && schema["additionalProperties"] == nil {
			schema["additionalProperties"] = false
		}
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	require.NoError(t, compiler.AddResource("test:///openapi.json", document))
	return &inspector{t, r, operations(served.Body), compiler, map[string]bool{}}
}

func (i *inspector) validate(name, part, body string) {
	i.Helper()
	assert.NoError(i, i.misfit(name, part, body), "%s %s: %s", name, part, body)
}

// refuseBoth requires that the router refuses a body, and that the document says so beforehand.
func (i *inspector) refuseBoth(name, body string, values ...string) {
	i.Helper()
	i.call(400, name, body, values...)
	assert.Error(i, i.misfit(name, "requestBody", body), "%s: %s", name, body)
}

// misfit says how a body differs from the schema of a part of an operation.
func (i *inspector) misfit(name, part, body string) error {
	i.Helper()
	method, path, _ := strings.Cut(name, " ")
	pointer := "/paths/" + url.PathEscape(strings.ReplaceAll(path, "/", "~1")) + "/" + strings.ToLower(method) +
		"/" + part + "/content/application~1json/schema"
	schema, err := i.compiler.Compile("test:///openapi.json#" + pointer)
	require.NoError(i, err)
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(body))
	require.NoError(i, err, body)
	return schema.Validate(value)
}

// as calls an operation, with the values for its path, and requires a status.
func (i *inspector) as(key string, status int, request, body string, values ...string) inboundtest.Response {
	i.Helper()
	name, query, _ := strings.Cut(request, "?")
	operation, described := i.operations[name]
	require.True(i, described, name)
	parameters, _ := url.ParseQuery(query)
	for parameter := range parameters {
		assert.Contains(i, operation.Get("parameters.#.name").Raw, strconv.Quote(parameter))
	}
	request = placeholder.ReplaceAllStringFunc(request, func(string) (value string) {
		value, values = values[0], values[1:]
		return url.PathEscape(value)
	})
	got := i.router.Do(i.T, key, request, body, "Accept", "application/json, text/event-stream")
	require.Equal(i, status, got.Status, "%s: %s", request, got.Body)
	answer := strconv.Itoa(status)
	if status >= 400 && !operation.Get("responses."+answer).Exists() {
		answer = "default"
	}
	if status < 400 && body != "" {
		i.validate(name, "requestBody", body)
	}
	require.True(i, operation.Get("responses."+answer).Exists(), "%s does not list %d", name, status)
	i.seen[name+" "+answer] = true
	switch {
	case strings.HasPrefix(got.Header.Get("Content-Type"), "text/event-stream"):
		event := operation.Get("responses." + answer + ".content.text/event-stream.schema")
		for _, field := range eventField.FindAllStringSubmatch(got.Body, -1) {
			assert.True(i, event.Get("properties."+field[1]).Exists(), "%s: an event's %s", request, field[1])
		}
	case got.Header.Get("Content-Type") == "application/gzip":
		assert.True(i, operation.Get("responses."+answer+".content.application/gzip").Exists(), request)
	case strings.HasPrefix(got.Header.Get("Content-Type"), "text/plain"):
		assert.True(i, operation.Get("responses."+answer+".content.text/plain").Exists(), request)
	case operation.Get("responses." + answer + ".content").Exists():
		assert.Equal(i, "application/json", got.Header.Get("Content-Type"), request)
		i.validate(name, "responses/"+answer, got.Body)
	default:
		assert.Empty(i, got.Body, request)
	}
	return got
}

func (i *inspector) call(status int, request, body string, values ...string) inboundtest.Response {
	i.Helper()
	return i.as(inboundtest.AdminKey, status, request, body, values...)
}

// withDeadLetters makes a data folder with two, which traffic would take half an hour to leave.
func withDeadLetters(t *testing.T) string {
	dir := t.TempDir()
	s, err := pebblestore.Open(filepath.Join(dir, "store"), time.Now, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	defer s.Close()
	for _, id := range []string{"one", "two"} {
		dead := protocol.DeadLetter{Source: "events", Reason: "not JSON", Body: "{"}
		letter := deadletter.Letter{DeadLetter: dead, MessageID: id}
		box := deadletter.Box{Store: s, Log: slog.New(slog.DiscardHandler), Now: time.Now}
		require.NoError(t, box.Keep(t.Context(), letter))
	}
	return dir
}

const fullConfig = `{
	"server": {"host": "127.0.0.1", "port": 8000, "allowed_origins": ["https://chat.example.com"]},
	"registry": {"heartbeat_interval": 15, "heartbeat_timeout": 45, "storage_backend": "memory"},
	"router": {"strategy": "cheapest", "retry_delay": 0.5, "max_retries": 0,
		"rules": [{"name": "nested", "match": {"intent": "x"}, "target": "role:booking"}]},
	"intents": {"booking": {"examples": ["book a flight"]}},
	"agents": [{"id": "declared", "format": "websocket", "capabilities": ["news"],
		"schemas": {"news": {"type": "object"}}}],
	"rules": [
		{"name": "vip", "match": {"payload.amount": {"gte": 500}}, "priority": 2,
		 "action": {"type": "forward", "target": {"labels": {"tier": "gold"}},
				"fallback": ["shop"], "set": {"priority": "high"}}},
		{"name": "poll", "match": {"intent": "poll"},
			"action": {"type": "fanout", "targets": ["shop", "role:news"], "wait": "first"}}
	]}`

func TestRealResponsesFitTheDocument(t *testing.T) {
	r := inboundtest.Start(t, serve.Options{DataDir: withDeadLetters(t)})
	i := inspect(t, r)
	readAll := func() {
		for name := range i.operations {
			needsIssuer := strings.Contains(name, "oauth-protected-resource")
			if strings.HasPrefix(name, "GET") && !strings.Contains(name, "{") && !needsIssuer {
				i.call(200, name, "")
			}
		}
	}
	readAll() // an empty list must not be null
	shop := r.Agent(t, protocol.Registration{ID: "shop", Capabilities: []string{"booking"}})
	i.configure()
	i.runTasks(shop)
	i.readStreams()
	i.runAgents()
	i.useFrontDoors()
	i.chat()
	readAll()
	i.operate()
	i.runTeam()

	client := r.Key(t, "client")
	for name, operation := range i.operations {
		if !operation.Get("security").Exists() {
			i.as("", 401, name, "", "x", "x")
		}
		if operation.Get("description").Str == "Needs an admin key." {
			i.as(client, 403, name, "", "x")
		}
		for status := range operation.Get("responses").Map() {
			assert.True(t, i.seen[name+" "+status] || status == "default" && operation.Get("security").Exists(),
				"%s never answered %s", name, status)
		}
	}
}

func (i *inspector) configure() {
	i.call(200, "PUT /config", fullConfig)
	i.call(400, "PUT /config", `{"rulez":[]}`)
	i.call(200, "GET /config?version=1", "")
	i.call(200, "PUT /rules/{name}", `{"match":{"intent":"no"},"action":{"type":"reject","message":"no"}}`, "closed")
	i.call(200, "GET /rules/{name}", "", "poll")
	i.call(200, "DELETE /rules/{name}", "", "closed")
	i.call(404, "DELETE /rules/{name}", "", "closed")
	i.call(200, "POST /intents/{name}/examples", `{"examples":["reserve a seat"]}`, "booking")
	i.refuseBoth("POST /intents/{name}/examples", `{"examples":[]}`, "booking")
	i.call(200, "POST /config/rollback", `{"version":1}`)
}

func (i *inspector) runTasks(shop *inboundtest.Agent) {
	const ask = `{"receiver":"shop","trace_id":"trace","own":1,"metadata":{"note":1},"payload":{"question":%q}}`
	done := i.call(200, "POST /route", fmt.Sprintf(ask, "hello")).Get("task_id").Str
	failed := i.call(502, "POST /route", fmt.Sprintf(ask, "fail")).Get("task_id").Str
	open := i.call(202, "POST /route", fmt.Sprintf(ask, "wait")).Get("task_id").Str
	i.call(200, "POST /route", `{"payload":{"amount":900}}`)
	i.call(400, "POST /route", `{}`)
	i.call(404, "POST /route", `{"receiver":"nobody","payload":1}`)
	i.call(413, "POST /route", `{"payload":"`+strings.Repeat("a", 1<<20)+`"}`)
	i.call(202, "POST /tasks", fmt.Sprintf(ask, "book"))
	i.call(202, "POST /events", `{"task_id":"`+open+`","payload":{"status":"running"}}`)
	for _, request := range []string{
		`{"payload":"book a flight"}`, `{"intent":"poll","payload":1}`,
		`{"receiver":"nobody","payload":1}`, `{"payload":1}`,
	} {
		i.call(200, "POST /explain", request)
	}
	i.call(200, "POST /tasks/{id}/cancel", "", open)
	i.call(409, "POST /tasks/{id}/cancel", "", done)
	i.call(202, "POST /tasks/{id}/retry", "", failed)
	i.call(202, "POST /tasks/{id}/retry", "", failed)
	i.call(200, "POST /tasks/retry", `{"filter": {"status": "failed", "since": "2020-01-01T00:00:00Z"}}`)
	i.call(200, "POST /tasks/cancel", `{"filter": {"open": true}, "dry_run": true}`)
	i.call(200, "POST /tasks/cancel", `{"dry_run": true}`)
	i.refuseBoth("POST /tasks/cancel", `{"filter": {"open": true, "agent": ""}}`)
	i.call(200, "GET /tasks?open=true&root=true&error_code=NO_ROUTE&msg_id=m&since=2020-01-01&until=2020-01-02", "")
	for _, id := range []string{done, failed, open} {
		i.call(200, "GET /tasks/{id}?wait=1", "", id)
	}
	i.call(200, "GET /tasks?status=failed&agent=shop&sender=admin&correlation_id=none&limit=1", "")
	i.call(200, "GET /traces/{id}?envelopes=true", "", "trace")
	i.call(200, "POST /route", `{"receiver": "shop", "correlation_id": "chat", "payload": "hello"}`)
	i.call(200, "GET /conversations/{id}?sender=admin", "", "chat")
	i.call(204, "DELETE /conversations/{id}", "", "chat")
	i.call(200, "PUT /config?dry_run=true", `{}`)
	i.call(200, "PUT /config?dry_run=true", fullConfig)
	i.validate("POST /route", "requestBody", string(must(json.Marshal(inboundtest.Next(i.T, shop.Heard)))))
}

func (i *inspector) runAgents() {
	i.call(200, "POST /register", `{"id":"roamer","format":"websocket","ready":false,"labels":{"a":"b"}}`)
	i.call(200, "POST /heartbeat", `{"id":"shop","status":"ok","load":0.5}`)
	i.call(200, "GET /agents?capability=booking&status=online", "")
	i.call(200, "GET /metrics", "")
	i.call(200, "GET /agents/{id}", "", "roamer")
	i.call(200, "POST /agents/{id}/rotate", `{"grace":0}`, "roamer")
	i.call(204, "DELETE /agents/{id}", "", "roamer")
}

func (i *inspector) useFrontDoors() {
	const message = `{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"text":"book"}],
		"metadata":{"intent":"booking"}}}`
	const configs = "/a2a/tasks/{id}/pushNotificationConfigs"
	id := i.call(200, "POST /a2a/message:send", message).Get("task.id").Str
	i.call(200, "POST /a2a/message:stream", message)
	i.call(200, "POST /a2a/tasks/{id}:subscribe", "", id)
	get := `{"jsonrpc":"2.0","id":1,"method":"GetTask","params":{"id":"` + id + `"}}`
	i.call(200, "POST /a2a", get)
	i.call(200, "POST /a2a/{id}", get, "shop")
	i.call(200, "GET /a2a/{id}/.well-known/agent-card.json", "", "shop")
	i.call(200, "GET /a2a/tasks/{id}", "", id)
	i.call(404, "GET /a2a/tasks/{id}", "", "none")
	i.call(200, "POST "+configs, `{"id":"hook","url":"`+i.router.URL+`/nowhere"}`, id)
	i.call(200, "GET "+configs, "", id)
	i.call(200, "GET "+configs+"/{config}", "", id, "hook")
	i.call(200, "DELETE "+configs+"/{config}", "", id, "hook")
	i.call(200, "POST /a2a/tasks/{id}:cancel", "", id)
	for _, route := range []string{"POST /mcp", "POST /mcp/"} {
		i.call(200, route, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
		i.call(202, route, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
		i.call(400, route, `{}`)
		i.call(400, route, `[]`)
	}
}

func (i *inspector) chat() {
	i.call(200, "GET /v1/models/{id}", "", "role:booking")
	i.call(200, "POST /v1/chat/completions", `{"model":"shop","messages":[{"role":"user","content":"hello"}]}`)
	i.call(400, "POST /v1/chat/completions", `{}`)
	id := i.call(200, "POST /v1/responses", `{"model":"shop","input":"wait","background":true}`).Get("id").Str
	i.call(200, "POST /v1/responses/{id}/cancel", "", id)
	i.call(200, "GET /v1/responses/{id}?stream=true&starting_after=0", "", id)
}

func (i *inspector) operate() {
	key := i.call(200, "POST /keys", `{"name":"slow","role":"client","rate_limit":1}`).Get("key").Str
	require.Eventually(i, func() bool { return i.router.Do(i.T, key, "GET /status", "").Status == 429 },
		inboundtest.Patience, time.Millisecond)
	limited := i.router.Do(i.T, key, "GET /status", "")
	if limited.Status == 429 { // unless a new minute has just begun
		i.validate("GET /status", "responses/default", limited.Body)
	}
	i.call(200, "GET /keys", "")
	i.call(200, "POST /keys/{name}/rotate", "", "slow")
	i.call(204, "DELETE /keys/{name}", "", "slow")
	letters := i.call(200, "GET /dead-letters", "").Get("dead_letters.#.id").Array()
	i.call(200, "GET /dead-letters/{id}", "", letters[0].Str)
	i.call(204, "POST /dead-letters/{id}/redrive", "", letters[0].Str)
	i.call(204, "DELETE /dead-letters/{id}", "", letters[1].Str)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestSchemasAgreeWithTheParsers(t *testing.T) {
	r := inboundtest.Start(t, serve.Options{})
	envelope := must(slots.Compile([]byte(r.Do(t, "", "GET /schemas/envelope.json", "").Body)))
	for document, valid := range map[string]bool{
		`{"payload":null}`: true,
		`{"payload":1,"msg_type":"query","protocol_version":"1.7","unknown":1,"metadata":{"own":1}}`: true,
		`{}`:                                                        false,
		`{"payload":1,"protocol_version":"2.0"}`:                    false,
		`{"payload":1,"priority":"asap"}`:                           false,
		`{"payload":1,"timeout":"5m"}`:                              true,
		`{"payload":1,"timeout":-1}`:                                false,
		`{"payload":1,"timeout":1e9}`:                               false,
		`{"payload":1,"context":[]}`:                                false,
		`{"payload":1,"labels":{"a":1}}`:                            false,
		`{"payload":1,"msg_id":"` + strings.Repeat("a", 129) + `"}`: false,
	} {
		_, err := protocol.ParseEnvelope([]byte(document))
		assert.Equal(t, []bool{valid, valid}, []bool{err == nil, envelope.Check([]byte(document)) == nil}, document)
	}
	settings := must(slots.Compile([]byte(r.Do(t, "", "GET /schemas/config.json", "").Body)))
	for document, valid := range map[string]bool{
		`{}`: true, fullConfig: true,
		`{"router":{"strategi":"random"}}`:                          false,
		`{"router":{"strategy":"best"}}`:                            false,
		`{"router":{"default_timeout":"30s"}}`:                      true,
		`{"router":{"task_retention":"1 Day 12h"}}`:                 true,
		`{"router":{"default_timeout":"soon"}}`:                     false,
		`{"x-defaults":{"timeout":5}}`:                              true,
		`{"router":{"x-defaults":1}}`:                               false,
		`{"rules":[{"target":"a"}]}`:                                false,
		`{"rules":[{"name":"a","target":{"role":"b"}}]}`:            false,
		`{"agents":[{"format":"websocket"}]}`:                       false,
		`{"agents":[{"id":"a","format":"websocket","colour":"b"}]}`: false,
	} {
		_, _, err := config.Parse([]byte(document))
		assert.Equal(t, []bool{valid, valid}, []bool{err == nil, settings.Check([]byte(document)) == nil}, document)
	}
}

func (i *inspector) readStreams() {
	events := i.call(200, "POST /stream", `{"receiver":"shop","stream":true,"payload":"hello"}`)
	id := events.Header.Get("X-Task-Id")
	i.call(200, "GET /tasks/{id}/stream", "", id)
	ids := regexp.MustCompile(`(?m)^id: (.+)$`).FindAllStringSubmatch(events.Body, -1)
	i.call(204, "GET /tasks/{id}/stream?last_event_id="+ids[len(ids)-1][1], "", id)
	i.call(404, "GET /tasks/{id}/stream", "", "t_unknown")
}
