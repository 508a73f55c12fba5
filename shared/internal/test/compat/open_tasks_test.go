package compat

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// scenarios are those of both hosts, in the order in which they start and finish.
var scenarios = slices.Concat(waitingScenarios, workingScenarios, fanOutScenarios, outboxScenarios, callScenarios)

var waitingScenarios = []scenario{
	{
		name:   "parked",
		stored: fields{"phase": "parked"},
		start:  submitAndAwait(`"receiver":"sleeper"`, historyLength, "2"),
		finish: func(u user, name string) {
			waiting := u.get("/tasks?status=pending").Get("tasks.#.task_id").Raw
			assert.Contains(u, waiting, u.Tasks[name])
			u.call("sleeper", "POST /heartbeat", "{}")
			answeredBy("sleeper")(u, name)
		},
	},
	{
		name:   "parked for a role",
		stored: fields{"phase": "parked"},
		start:  submitAndAwait(`"receiver":"role:night"`, historyLength, "2"),
		finish: answeredBy("sleeper"),
	},
	{
		name:   "parked for a fallback",
		stored: fields{"phase": "parked"},
		start:  submitAndAwait(`"intent":"back-up"`, historyLength, "2"),
		finish: answeredBy("sleeper"),
	},
	{
		name:   "parked with a large body",
		stored: fields{"phase": "parked"},
		start:  submitAndAwait(`"receiver":"sleeper","attachment":"`+attachment+`"`, historyLength, "2"),
		finish: func(u user, name string) {
			answeredBy("sleeper")(u, name)
			isWhole := func(body gjson.Result) bool { return body.Get("attachment").Str == attachment }
			assert.True(u, slices.ContainsFunc(u.agents.bodies("sleeper"), isWhole))
		},
	},
	{
		name:   "parked after a hand-off",
		stored: fields{"phase": "parked", "legs.1.changes.no_tools": "true"},
		start: func(u user, name string) {
			submitAndAwait(`"receiver":"worker"`, "status", "accepted")(u, name)
			const handOff = `{"msg_type":"request","task_id":%q,"receiver":"sleeper","payload":%s,
				"allow_tools":false,"ticket":7,"metadata":{"shift":"late"}}`
			u.call("worker", "POST /events", fmt.Sprintf(handOff, u.Tasks[name], payloadOf(name)))
			u.await(name, historyLength, "5")
		},
		finish: func(u user, name string) {
			answeredBy("sleeper")(u, name)
			bodies := u.agents.bodies("sleeper")
			i := slices.IndexFunc(bodies, func(body gjson.Result) bool { return body.Get("ticket").Int() == 7 })
			require.GreaterOrEqual(u, i, 0)
			assert.Equal(u, "worker", bodies[i].Get("sender").Str)
			assert.Equal(u, "false", bodies[i].Get("allow_tools").Raw)
			assert.Equal(u, "late", bodies[i].Get("metadata.shift").Str)
		},
	},
	{
		name:   "waiting for a retry",
		stored: fields{"phase": "ready", "spent": "1"},
		start:  submitAndAwait(`"receiver":"away"`, "attempts.0.error.error_code", "AGENT_UNAVAILABLE"),
		finish: answeredBy("away"),
	},
	{
		name:   "in line",
		stored: fields{"phase": "parked", "seat": "worker-capped"},
		start: func(u user, name string) {
			const capped = `"receiver":"worker-capped"`
			submitAndAwait(capped, "status", "accepted")(u, "holding the permit")
			submitAndAwait(capped, historyLength, "2")(u, name)
			submitAndAwait(capped+`,"priority":"high"`, historyLength, "2")(u, "first in line")
		},
		finish: func(u user, name string) {
			assert.Empty(u, u.agents.bodies("worker-capped"), "the agent's one permit is taken")
			u.report("worker-capped", "holding the permit", finished)
			u.awaitResult("holding the permit", finished)
			answeredBy("worker-capped")(u, "first in line")
			answeredBy("worker-capped")(u, name)
			assert.Equal(u, "first in line", u.agents.bodies("worker-capped")[0].Get("msg_id").Str)
		},
	},
	{
		name:   "waiting for input",
		stored: fields{"phase": "asking", "legs.#": "2"},
		start: func(u user, name string) {
			submitAndAwait(`"receiver":"asker"`, "status", "input_required")(u, name)
			u.call("shop", "POST /tasks", followUp(name, "red"))
			u.await(name, "attempts.#", "2")
			u.await(name, "status", "input_required")
		},
		finish: func(u user, name string) {
			repeated := u.call("shop", "POST /route", followUp(name, "red"))
			assert.Equal(u, u.Tasks[name], repeated.Get("task_id").Str)
			assert.Equal(u, "Which one?", repeated.Get("payload.question").Str)
			u.call("shop", "POST /tasks", followUp(name, "blue"))
			u.awaitResult(name, echo("asker", `"blue"`))
			remembered := u.call("shop", "GET /conversations/"+url.PathEscape(name), "").Get("turns.#.content")
			assert.Contains(u, remembered.Raw, `"red","Which one?","blue"`)
		},
	},
}

// attachment makes a task too large for a DynamoDB item of its own, so that it lies in S3.
var attachment = strings.Repeat("large ", 12_000)

func followUp(conversation, text string) string {
	return fmt.Sprintf(`{"msg_id":%[1]q,"correlation_id":%[2]q,"payload":%[1]q}`, text, conversation)
}

var workingScenarios = []scenario{
	{
		name:   "working",
		stored: fields{"phase": "working", "status": "running"},
		start: func(u user, name string) {
			u.Tasks[name] = u.call("shop", "POST /tasks", job("job")).Get("task_id").Str
			u.await(name, "status", "accepted")
			u.call("worker", "POST /events", jobProgress)
			require.Equal(u, u.Tasks[name], u.call("shop", "POST /tasks", job("job again")).Get("task_id").Str)
		},
		finish: func(u user, name string) {
			entries := u.task(name).Get(historyLength).Int()
			u.call("worker", "POST /events", jobProgress)
			assert.Equal(u, entries, u.task(name).Get(historyLength).Int(), "a repeated event is known")

			u.call("worker", "POST /events", `{"correlation_id":"jobs","payload":`+finished+`}`)
			u.awaitResult(name, finished)
			resent := u.call("shop", "POST /tasks", job("job again"))
			assert.Equal(u, u.Tasks[name], resent.Get("task_id").Str, "the second msg_id leads to the task")
		},
	},
	{
		name:   "with a large context",
		stored: fields{"phase": "working", "attempts.0.trimmed": "true", "context.owners./plan": "worker"},
		start: func(u user, name string) {
			overQuota := fmt.Sprintf(`{"notes":%q}`, strings.Repeat("long ", 5000))
			submitAndAwait(`"receiver":"worker","context":`+overQuota, "status", "accepted")(u, name)
			const progress = `{"task_id":%q,"payload":{"status":"running"},"context":{"plan":"old"}}`
			u.call("worker", "POST /events", fmt.Sprintf(progress, u.Tasks[name]))
		},
		finish: func(u user, name string) {
			const success = `{"task_id":%q,"payload":%s,"context":{"plan":"new"}}`
			u.call("worker", "POST /events", fmt.Sprintf(success, u.Tasks[name], finished))
			result := u.awaitResult(name, finished).Get("result")
			assert.Equal(u, "new", result.Get("context.plan").Str, "an agent may change the key that it wrote")
			assert.True(u, result.Get("metadata.context_trimmed").Bool())
		},
	},
	{
		name:   "with a sub-request",
		stored: fields{"phase": "working", "children.#": "1"},
		start: func(u user, name string) {
			submitAndAwait(`"receiver":"worker"`, "status", "accepted")(u, name)
			child := request("sub-request", `"receiver":"worker-helper","parent_task_id":"`+u.Tasks[name]+`"`)
			u.Tasks["sub-request"] = u.call("worker", "POST /tasks", child).Get("task_id").Str
			u.await("sub-request", "status", "accepted")
		},
		finish: func(u user, name string) {
			u.call("shop", "POST /tasks/"+u.Tasks[name]+"/cancel", "")
			u.await(name, "status", "cancelled")
			u.await("sub-request", "status", "cancelled")
		},
	},
	{
		name:   "polled at an A2A server",
		stored: fields{"phase": "working"},
		start:  submitAndAwait(`"receiver":"a2a-server"`, "status", "running"),
		finish: func(u user, name string) {
			task := u.await(name, "status", "succeeded")
			assert.Equal(u, "Done.", task.Get("result.payload.answer").Str)
			poll := u.awaitCalls("a2a-server", 1)[0]
			assert.Equal(u, "tasks/get", poll.Get("method").Str)
			assert.Equal(u, "remote-1", poll.Get("params.id").Str)
		},
	},
	{
		name:   "handed to a WebSocket agent",
		stored: fields{"phase": "handed"},
		start: func(u user, name string) {
			u.host.connect(u.T, u.Credentials["socket"])
			submitAndAwait(`"receiver":"socket"`, "status", "sent")(u, name)
		},
		finish: func(u user, name string) {
			const frame = `{"type":"envelope","envelope":{"msg_type":"response","task_id":%q,"payload":%s}}`
			u.host.sendFrame(u.T, u.Credentials["socket"], fmt.Sprintf(frame, u.Tasks[name], finished))
			u.awaitResult(name, finished)
		},
	},
}

// job is a request with the sender's own name for the work, by which a second msg_id joins its task.
func job(msgID string) string {
	return fmt.Sprintf(`{"msg_id":%q,"correlation_id":"jobs","receiver":"worker","payload":{"task_id":"7"}}`, msgID)
}

const jobProgress = `{"msg_id":"half","correlation_id":"jobs","payload":{"task_id":"7","status":"running"}}`

var fanOutScenarios = []scenario{
	{
		name:   "in a fan-out",
		stored: fields{"phase": "gathering"},
		start:  startFanOut("poll"),
		finish: func(u user, name string) {
			u.report("worker", name+": branch", finished)
			u.awaitResult(name, fmt.Sprintf(`{"results":%s}`, resultsOf(name, "worker", finished)))
		},
	},
	{
		name:   "in a fan-out with an aggregator",
		stored: fields{"phase": "gathering"},
		start:  startFanOut("vote"),
		finish: func(u user, name string) {
			u.report("worker", name+": branch", finished)
			u.awaitResult(name, aggregated("aggregator", name, resultsOf(name, "worker", finished)))
		},
	},
	{
		// Only the step's note says that it is the aggregator's, and so free of the sender's scope and the schema.
		name:   "at the aggregator",
		stored: fields{"phase": "calling", "legs.1.note": "the aggregator of the fan-out"},
		start:  submitAndHang(`"intent":"sum"`, "slow-aggregator"),
		finish: func(u user, name string) {
			results := resultsOf(name, "declared", echo("declared", payloadOf(name)))
			u.awaitResult(name, aggregated("slow-aggregator", name, results))
		},
	},
}

// startFanOut leaves the branch of the agent "echo" finished, and that of "worker" open.
func startFanOut(intent string) func(user, string) {
	return func(u user, name string) {
		u.submit(name, fmt.Sprintf(`"intent":%q`, intent))
		trace := "/traces/" + u.task(name).Get("trace_id").Str
		u.until(func() (bool, string) {
			hops := u.get(trace).Get("hops")
			answered := hops.Get(`#(agent=="echo")`)
			working := hops.Get(`#(agent=="worker")`)
			u.Tasks[name+": branch"] = working.Get("task_id").Str
			return answered.Get("status").Str == "succeeded" && working.Get("status").Str == "accepted", hops.Raw
		})
	}
}

// resultsOf gives the results of a fan-out to "echo" and one other agent.
func resultsOf(name, other, result string) string {
	return fmt.Sprintf(`{"echo":%s,%q:%s}`, echo("echo", payloadOf(name)), other, result)
}

func aggregated(aggregator, name, results string) string {
	return echo(aggregator, fmt.Sprintf(`{"results":%s,"request":%s}`, results, payloadOf(name)))
}

var outboxScenarios = []scenario{
	{
		name:   "with notices to send",
		stored: fields{"phase": "done", "owed.#.kind": `["notice","notice"]`},
		start: func(u user, name string) {
			submitAndHang(`"receiver":"worker","reply_to":"`+u.AgentsURL+`/away-inbox"`, "away-inbox")(u, name)
			u.report("worker", name, finished)
		},
		finish: func(u user, name string) {
			notices := u.awaitCalls("away-inbox", 2)
			assert.Equal(u, "accepted", notices[0].Get("payload.status").Str)
			assert.Equal(u, u.Tasks[name], notices[1].Get("task_id").Str)
			assert.JSONEq(u, finished, notices[1].Get("payload").Raw)
		},
	},
	{
		name:   "with a push to send",
		stored: fields{"phase": "done", "owed.#.kind": `["push"]`},
		start: func(u user, name string) {
			const send = `{"message":{"messageId":%q,"role":"ROLE_USER","parts":[{"text":"Hello."}]},
				"configuration":{"taskPushNotificationConfig":{"url":"%s/away-hook","token":"hook token"}}}`
			sent := u.call("shop", "POST /a2a/echo/message:send", fmt.Sprintf(send, name, u.AgentsURL))
			u.Tasks[name] = sent.Get("task.id").Str
			u.awaitCalls("away-hook", 1)
		},
		finish: func(u user, name string) {
			pushed := u.awaitCalls("away-hook", 1)[0]
			assert.Equal(u, u.Tasks[name], pushed.Get("task.id").Str)
			assert.Equal(u, "TASK_STATE_COMPLETED", pushed.Get("task.status.state").Str)
			assert.Equal(u, "hook token", u.agents.callsTo("away-hook")[0].header.Get("A2A-Notification-Token"))
		},
	},
	{
		name:   "with a push to send in A2A 0.3",
		stored: fields{"phase": "done", "owed.#.kind": `["push"]`},
		start: func(u user, name string) {
			const send = `{"jsonrpc":"2.0","id":1,"method":"message/send","params":{
				"message":{"kind":"message","messageId":%q,"role":"user","parts":[{"kind":"text","text":"Hello."}]},
				"configuration":{"pushNotificationConfig":{
					"url":"%s/away-old-hook","authentication":{"schemes":["Basic"],"credentials":"hook"}}}}}`
			sent := u.call("shop", "POST /a2a/echo", fmt.Sprintf(send, name, u.AgentsURL))
			u.Tasks[name] = sent.Get("result.id").Str
			u.awaitCalls("away-old-hook", 1)
		},
		finish: func(u user, name string) {
			pushed := u.awaitCalls("away-old-hook", 1)[0]
			assert.Equal(u, u.Tasks[name], pushed.Get("id").Str)
			assert.Equal(u, "completed", pushed.Get("status.state").Str)
			assert.Equal(u, "Basic hook", u.agents.callsTo("away-old-hook")[0].header.Get("Authorization"))
		},
	},
	{
		name:   "with a cancellation to send",
		stored: fields{"phase": "done", "owed.#.kind": `["cancel_agent"]`, "paying": "true"},
		start: func(u user, name string) {
			submitAndAwait(`"receiver":"worker-dropped"`, "status", "accepted")(u, name)
			u.call("shop", "POST /tasks/"+u.Tasks[name]+"/cancel", "")
			u.awaitCalls("worker-dropped", 2)
		},
		finish: func(u user, name string) {
			event := u.awaitCalls("worker-dropped", 1)[0]
			assert.Equal(u, "cancel", event.Get("intent").Str)
			assert.Equal(u, u.Tasks[name], event.Get("task_id").Str)
		},
	},
}

// callScenarios have a call open when the release is killed.
var callScenarios = []scenario{
	{
		name:   "in a call",
		stored: fields{"phase": "calling"},
		start:  submitAndHang(`"receiver":"slow"`, "slow"),
		finish: func(u user, name string) {
			answeredBy("slow")(u, name)
			again := u.awaitCalls("slow", 1)[0]
			assert.Equal(u, u.Tasks[name], again.Get("task_id").Str)
			assert.Equal(u, name, again.Get("msg_id").Str)
			assert.EqualValues(u, 2, again.Get("metadata.attempt").Int())
		},
	},
	{
		name:   "in a call that may not be repeated",
		stored: fields{"phase": "calling", "attempts.0.once": "true"},
		start:  submitAndHang(`"receiver":"slow-once"`, "slow-once"),
		finish: func(u user, name string) {
			task := u.await(name, "status", "failed")
			assert.Equal(u, "AGENT_TIMEOUT", task.Get("error.error_code").Str)
			assert.Empty(u, u.agents.bodies("slow-once"))
		},
	},
	{
		name:   "in a call that an event has accepted",
		stored: fields{"phase": "working"},
		start: func(u user, name string) {
			submitAndHang(`"receiver":"slow-reporter"`, "slow-reporter")(u, name)
			u.report("slow-reporter", name, `{"status":"accepted"}`)
		},
		finish: answeredBy("slow-reporter"),
	},
	{
		name:   "at a preprocessor",
		stored: fields{"phase": "calling", "legs.0.action.type": "preprocess"},
		start:  submitAndHang(`"intent":"clean"`, "slow-cleaner"),
		finish: func(u user, name string) {
			u.awaitResult(name, echo("echo", echo("slow-cleaner", payloadOf(name))))
		},
	},
	{
		name:   "with a doubtful answer",
		stored: fields{"phase": "calling", "doubtful.sender": "unsure"},
		start:  submitAndHang(`"intent":"doubt"`, "slow-broken"),
		finish: func(u user, name string) { u.awaitResult(name, `{"answer":"Perhaps.","confidence":0.2}`) },
	},
	{
		// This one is last, because the router waits only ten seconds for its classifier.
		name:   "being routed after a hand-off",
		stored: fields{"phase": "deciding"},
		start: func(u user, name string) {
			submitAndAwait(`"receiver":"worker"`, "status", "accepted")(u, name)
			const handOff = `{"msg_type":"request","task_id":%q,"payload":"track my parcel"}`
			u.call("worker", "POST /events", fmt.Sprintf(handOff, u.Tasks[name]))
			u.awaitCalls("slow-classifier", 2) // the first call was for the task "classified"
		},
		finish: func(u user, name string) { u.awaitResult(name, echo("declared", `"track my parcel"`)) },
	},
}
