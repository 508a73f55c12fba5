package compat

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// config is the routing config. Its arguments are the agents' URL and longestWait in seconds.
const config = `
registry: {heartbeat_timeout: 3600}
router:
  default_timeout: %[2]v
  auto_disable: true
  classifier: slow-classifier
  embeddings: {provider: bedrock}
intents:
  parcels: {examples: [where is my parcel, track the parcel, has my parcel left]}
  refunds: {examples: [i want my money back, refund the order, give me a refund]}
agents:
  - {id: declared, endpoint: "%[1]s/declared", capabilities: [shop, parcels], headers: {X-Agent-Key: declared}}
  - {id: redeclared, format: websocket}
rules:
  - {name: orders, match: {intent: order}, target: echo, priority: 5}
  - {name: backed-up, match: {intent: back-up}, target: nobody, fallback: [sleeper]}
  - {name: doubt, match: {intent: doubt}, action: {target: unsure, min_confidence: 0.9, fallback: [slow-broken]}}
  - {name: clean, match: {intent: clean}, priority: 2, action: {type: preprocess, target: slow-cleaner}}
  - {name: cleaned, match: {intent: clean}, priority: 1, target: echo}
  - {name: poll, match: {intent: poll}, action: {type: fanout, targets: [echo, worker]}}
  - {name: vote, match: {intent: vote}, action: {type: fanout, targets: [echo, worker], aggregator: aggregator}}
  - {name: sum, match: {intent: sum}, action: {type: fanout, targets: [echo, declared], aggregator: slow-aggregator}}
`

// reachable puts an agent within the scope of the key "shop".
const reachable = `"capabilities":["shop"]`

// auxiliary describes an agent that works only as a preprocessor or an aggregator: it is outside the
// sender's scope, and no payload fits its schema.
const auxiliary = `"capabilities":["auxiliary"],"schemas":{"auxiliary":{"required":["absent"]}}`

// registrations holds the fields of each HTTP agent, apart from its id and endpoint.
var registrations = map[string]string{
	"echo":            reachable + `,"labels":{"region":"eu"},"headers":{"X-Agent-Key":"registered"},"weight":2`,
	"redeclared":      reachable,
	"broken":          reachable,
	"asker":           reachable,
	"unsure":          reachable,
	"away":            reachable,
	"worker":          reachable,
	"worker-helper":   reachable,
	"worker-dropped":  reachable,
	"worker-capped":   reachable + `,"max_concurrency":1`,
	"sleeper":         `"capabilities":["shop","night"],"ready":false`,
	"napper":          reachable + `,"ready":false`,
	"slow":            reachable,
	"slow-once":       reachable + `,"idempotent":false`,
	"slow-broken":     reachable,
	"slow-reporter":   reachable,
	"slow-classifier": `"description":"Names intents."`,
	"slow-cleaner":    auxiliary,
	"slow-aggregator": auxiliary,
	"aggregator":      auxiliary,
	"a2a-server":      reachable + `,"format":"a2a"`,
}

// writeRecords has the release store everything but open tasks.
func (u user) writeRecords() {
	u.call("admin", "PUT /config", fmt.Sprintf(config, u.AgentsURL, longestWait.Seconds()))
	u.call("admin", "PUT /rules/spam", `{"match":{"intent":"spam"},"action":{"type":"reject","message":"No."}}`)
	u.writeKeys()
	u.writeAgents()
	u.writeFinishedTasks()
	u.writeDeadNotice()
}

func (u user) writeKeys() {
	create := func(name, fields string) {
		body := fmt.Sprintf(`{"name":%q,%s}`, name, fields)
		u.Credentials[name] = u.call("admin", "POST /keys", body).Get("key").Str
	}
	create("shop", `"role":"client","capabilities":["shop"],"rate_limit":100000`)
	create("fleet", `"role":"agent","ids":["owned"]`)
	create("rival", `"role":"agent"`)
	create("operator", `"role":"admin"`)
	create("revoked", `"role":"client"`)
	u.call("admin", "DELETE /keys/revoked", "")

	u.Credentials["operator, in grace"] = u.Credentials["operator"]
	u.Credentials["operator"] = u.call("admin", "POST /keys/operator/rotate", `{"grace":3600}`).Get("key").Str
}

func (u user) writeAgents() {
	keep := func(registered gjson.Result) {
		id := registered.Get("id").Str
		u.Credentials[id] = registered.Get("token").Str
		u.SigningSecrets[id] = registered.Get("signing_secret").Str
	}
	for id, fields := range registrations {
		keep(u.call("admin", "POST /register", u.registration(id, fields)))
	}
	keep(u.call("admin", "POST /register", `{"id":"socket","format":"websocket","timeout":840,`+reachable+`}`))
	keep(u.call("fleet", "POST /register", u.registration("owned", reachable)))
	u.call("owned", "POST /heartbeat", `{"status":"fault","detail":"The disk is full.","load":0.5}`)

	u.Credentials["echo, rotated out"] = u.Credentials["echo"]
	keep(u.call("admin", "POST /agents/echo/rotate", `{"grace":0}`))
}

func (u user) registration(id, fields string) string {
	return fmt.Sprintf(`{"id":%[1]q,"endpoint":"%[2]s/%[1]s",%[3]s}`, id, u.AgentsURL, fields)
}

const orderFields = `"intent":"order","context":{"summary":"An order."},"labels":{"tier":"gold"},"custom":[1]`

func (u user) writeFinishedTasks() {
	u.Tasks["succeeded"] = u.call("shop", "POST /route", request("succeeded", orderFields)).Get("task_id").Str

	u.Tasks["classified"] = u.call("shop", "POST /tasks", `{"payload":"track my parcel"}`).Get("task_id").Str
	u.await("classified", "result.metadata.intent", "parcels")

	u.submit("failed", `"receiver":"broken"`)
	u.await("failed", "status", "failed")
	u.Tasks["retried"] = u.call("shop", "POST /tasks/"+u.Tasks["failed"]+"/retry", "").Get("task_id").Str
	u.await("retried", "status", "failed")

	u.submit("cancelled", `"receiver":"sleeper"`)
	u.call("shop", "POST /tasks/"+u.Tasks["cancelled"]+"/cancel", "")
}

// writeDeadNotice takes half a minute, in which the router gives up on a notice of progress.
func (u user) writeDeadNotice() {
	u.submit("dead notice", `"receiver":"worker","reply_to":"`+u.AgentsURL+`/refusing-inbox"`)
	u.awaitDeadLetters(1)
}

func (u user) awaitDeadLetters(n int) (letters []gjson.Result) {
	u.Helper()
	u.until(func() (bool, string) {
		list := u.get("/dead-letters")
		letters = list.Get("dead_letters").Array()
		return len(letters) == n, fmt.Sprintf("there should be %d dead letters: %s", n, list.Raw)
	})
	return letters
}

// writeAnswers notes how the release shows the records that an upgrade leaves alone.
func (u user) writeAnswers() {
	paths := []string{
		"/keys", "/config", "/config/versions", "/rules/orders",
		"/agents/echo", "/agents/owned", "/agents/sleeper", "/agents/declared", "/agents/redeclared",
		"/agents/aggregator", "/tasks?correlation_id=failed",
		"/traces/" + u.task("succeeded").Get("trace_id").Str,
		"/dead-letters/" + u.get("/dead-letters").Get(`dead_letters.#(source=="notices").id`).Str,
	}
	for _, name := range []string{"succeeded", "classified", "failed", "retried", "cancelled"} {
		paths = append(paths, "/tasks/"+u.Tasks[name])
	}
	for _, path := range paths {
		u.Answers[path] = json.RawMessage(u.get(path).Raw)
	}
}

// checkRecords checks everything that writeRecords stored, and changes nothing that a scenario needs.
func (u user) checkRecords() {
	u.run("reads give what the release gave", func(u user) {
		require.NotEmpty(u, u.Answers)
		for path, released := range u.Answers {
			assertHolds(u, "GET "+path+": ", gjson.ParseBytes(released), u.get(path))
		}
	})
	u.run("a task that the release retried says so", func(u user) {
		assert.Equal(u, u.Tasks["retried"], u.task("failed").Get("retried_as").Str)
	})
	u.run("keys and tokens", user.checkCredentials)
	u.run("rule counters", func(u user) {
		orders := u.get("/reports/rules").Get(`rules.#(name=="orders")`)
		assert.EqualValues(u, 1, orders.Get("hits").Int(), orders.Raw)
	})
	u.run("signing secrets and agents' headers", user.checkCallsToAgents)
	u.run("intent models", user.checkIntentModels)
	u.run("a repeated msg_id gives the stored result", func(u user) {
		reply := u.call("shop", "POST /route", request("succeeded", orderFields))
		assert.Equal(u, u.Tasks["succeeded"], reply.Get("task_id").Str)
		assert.Len(u, u.task("succeeded").Get("attempts").Array(), 1)
	})
	u.run("a conversation goes back to its agent", func(u user) {
		explained := u.call("shop", "POST /explain", `{"correlation_id":"succeeded","payload":12345}`)
		assert.Equal(u, "conversation", explained.Get("stage").Str, explained.Raw)
	})
	u.run("a conversation goes on, and remembers what was said under the release", func(u user) {
		before := u.task("succeeded")
		reply := u.call("shop", "POST /route", `{"correlation_id":"succeeded","payload":12345}`)
		assert.Equal(u, before.Get("result.sender").Str, reply.Get("sender").Str)
		calls := u.agents.bodies(reply.Get("sender").Str)
		assert.JSONEq(u, before.Get("request.payload").Raw, calls[len(calls)-1].Get("context.history.0.content").Str)
		assert.Len(u, u.call("shop", "GET /conversations/succeeded", "").Get("turns").Array(), 4)
	})
}

// assertHolds checks that today's JSON has every value of the released one. Objects may have gained fields.
func assertHolds(u user, path string, released, today gjson.Result) {
	u.Helper()
	switch {
	case released.IsObject():
		fields := today.Map()
		for name, value := range released.Map() {
			assertHolds(u, path+"."+name, value, fields[name])
		}
	case released.IsArray():
		items := today.Array()
		if assert.Len(u, items, len(released.Array()), path) {
			for i, value := range released.Array() {
				assertHolds(u, fmt.Sprintf("%s.%d", path, i), value, items[i])
			}
		}
	default:
		assert.Equal(u, released.Value(), today.Value(), path)
	}
}

func (u user) checkCredentials() {
	roles := map[string]string{
		"shop": "client", "fleet": "agent", "echo": "agent", "operator": "admin", "operator, in grace": "admin",
	}
	for name, role := range roles {
		assert.Equal(u, role, u.call(name, "GET /status", "").Get("role").Str, name)
	}
	for _, name := range []string{"revoked", "echo, rotated out"} {
		status, _ := u.try(name, "GET /status", "")
		assert.Equal(u, http.StatusUnauthorized, status, name)
	}

	_, refusal := u.try("shop", "POST /route", `{"receiver":"slow-classifier","payload":{}}`)
	assert.Equal(u, "FORBIDDEN", refusal.Get("payload.error_code").Str, "a key keeps its scope")
	status, _ := u.try("rival", "POST /register", u.registration("owned", reachable))
	assert.Equal(u, http.StatusForbidden, status, "an agent's id stays with the key that registered it")
}

func (u user) checkCallsToAgents() {
	lastCall := func(agent string) call {
		u.call("shop", "POST /route", fmt.Sprintf(`{"receiver":%q,"payload":{"check":"call"}}`, agent))
		calls := u.agents.callsTo(agent)
		i := slices.IndexFunc(calls, func(c call) bool { return c.body.Get("payload.check").Exists() })
		require.GreaterOrEqual(u, i, 0)
		return calls[i]
	}
	assert.Equal(u, "declared", lastCall("declared").header.Get("X-Agent-Key"))
	toEcho := lastCall("echo")
	assert.Equal(u, "registered", toEcho.header.Get("X-Agent-Key"))

	webhook, err := standardwebhooks.NewWebhook(u.SigningSecrets["echo"])
	require.NoError(u, err)
	assert.NoError(u, webhook.Verify([]byte(toEcho.body.Raw), toEcho.header))
}

func (u user) checkIntentModels() {
	intentOf := func(text string) string {
		explained := u.call("admin", "POST /explain", fmt.Sprintf(`{"payload":{"question":%q}}`, text))
		return explained.Get("intent").Str
	}
	assert.Equal(u, "parcels", intentOf("shipment"), "by the stored embeddings")
	assert.Equal(u, "parcels", intentOf("where is my parcel, unembedded"), "by the built-in model")
	for _, body := range u.agents.bodies("model") {
		assert.NotEqual(u, "track the parcel", body.Get("inputText").Str, "an example was embedded again")
	}
}

// checkDeadLetters redrives the given number of letters. Any other letter is a stored message that
// today's code could not handle.
func (u user) checkDeadLetters(n int) {
	for _, letter := range u.awaitDeadLetters(n) {
		u.call("admin", "POST /dead-letters/"+letter.Get("id").Str+"/redrive", "")
	}
	notice := u.awaitCalls("refusing-inbox", 1)[0]
	assert.Equal(u, u.Tasks["dead notice"], notice.Get("task_id").Str)
	assert.Equal(u, "accepted", notice.Get("payload.status").Str)

	u.report("worker", "dead notice", finished)
	u.awaitResult("dead notice", finished)
	u.awaitDeadLetters(0)
}

// checkRollback goes back to the version before the rule "spam", whose body only the release wrote.
func (u user) checkRollback() {
	earlier := u.get("/config").Get("version").Int() - 1
	u.call("admin", "POST /config/rollback", fmt.Sprintf(`{"version":%d}`, earlier))
	rules := u.get("/config").Get("rules.#.name").Raw
	assert.Contains(u, rules, "orders")
	assert.NotContains(u, rules, "spam")
}

// recordKinds holds the start of the partition key of each kind of record and counter.
var recordKinds = []string{
	"task/", "room/", "dead-letter/", "last-sweep",
	"identities", "pulses", "credential/", "signing-seed", "rate/", "connection/",
	"config", "config#", "rules#", "governance", "semantic", "semantic-vectors",
}

// storedRecords holds the JSON of a fixture's records by partition, one for each.
type storedRecords map[string]string

// requireEveryKind keeps a fixture from being recorded with a kind of record missing.
func (u user) requireEveryKind(records storedRecords) {
	for _, kind := range recordKinds {
		found := false
		for partition := range records {
			isPrefix := strings.ContainsAny(kind, "/#") && strings.HasPrefix(partition, kind)
			found = found || isPrefix || partition == kind
		}
		require.True(u, found, "the fixture has no record of the kind %q", kind)
	}
}

// longestWait is the timeout of calls and the delay of retries. A recording is over before it passes.
const longestWait = 4 * time.Minute
