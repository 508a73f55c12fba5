//go:build aws

package compat

import (
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func TestStack(t *testing.T) {
	if recording() {
		recordStack(t)
		return
	}
	forEachFormat(t, func(t *testing.T, fixtures string) {
		agents := startAgents(t)
		d := deploy(t, agents)
		manifest, relocation := openManifest(t, filepath.Join(fixtures, "stack.json"), agents)
		d.restore(unzip(t, filepath.Join(fixtures, "stack.zip")), relocation)

		// No sweep runs at first, so only the stored messages can move the queued tasks.
		u := user{T: t, manifest: manifest, host: d, agents: agents}
		d.startConsumers()
		u.finishScenarios(queuedScenarios(d))

		d.startSweeps()
		u.checkRecords()
		u.finishScenarios(scenarios)
		assert.Empty(t, u.Scenarios, "the fixture holds scenarios that no test finishes")
		u.run("dead letters", func(u user) {
			u.awaitDeadLetters(3)
			unreadable := u.get("/dead-letters").Get(fmt.Sprintf(`dead_letters.#(body==%q).id`, noEnvelope))
			u.call("admin", "DELETE /dead-letters/"+unreadable.Str, "")
			u.checkDeadLetters(2)
			u.awaitProduced("given up by its queue")
		})
		u.run("rollback", user.checkRollback)
	})
}

const noEnvelope = "not an envelope"

func recordStack(t *testing.T) {
	agents := startAgents(t)
	d := deploy(t, agents)
	d.startConsumers()
	d.startSweeps()
	u := newUser(t, d, agents)
	u.writeRecords()
	u.writeAnswers()

	// The queued scenarios start from these.
	submitAndAwait(`"receiver":"worker"`, "status", "accepted")(u, "with an event in the queue")
	submitAndAwait(`"receiver":"napper"`, historyLength, "2")(u, "woken by a queue message")
	submitAndAwait(`"receiver":"worker"`, "status", "accepted")(u, "with a child to cancel")
	child := request("child", `"receiver":"napper","parent_task_id":"`+u.Tasks["with a child to cancel"]+`"`)
	u.Tasks["child"] = u.call("worker", "POST /tasks", child).Get("task_id").Str
	d.produce(t, requestQueue, noEnvelope)
	d.produce(t, requestQueue+deadSuffix, produced("being redriven"))
	u.awaitDeadLetters(3)

	u.startScenarios(scenarios)
	d.killWorkers()
	u.startScenarios(queuedScenarios(d))
	d.produce(t, requestQueue+deadSuffix, produced("given up by its queue"))

	folder := t.TempDir()
	records := d.dump(folder)
	u.requireEveryKind(records)
	u.requireStored(slices.Concat(scenarios, queuedScenarios(d)), records)
	zipFolder(t, folder, filepath.Join(*recordInto, "stack.zip"))
	u.write(t, filepath.Join(*recordInto, "stack.json"))
}

// queuedScenarios start when no function reads the queues any more, and so leave each kind of message in them.
func queuedScenarios(d *deployment) []scenario {
	return []scenario{
		{
			name:   "queued",
			stored: fields{"phase": "ready"},
			start:  func(u user, name string) { u.submit(name, `"receiver":"echo"`) },
			finish: answeredBy("echo"),
		},
		{
			name:   "queued with high priority",
			stored: fields{"phase": "ready"},
			start:  func(u user, name string) { u.submit(name, `"receiver":"echo","priority":"high"`) },
			finish: answeredBy("echo"),
		},
		{
			name:   "with a child to cancel",
			stored: fields{"phase": "done", "owed.#.kind": `["cancel_agent","cancel_child"]`},
			start: func(u user, name string) {
				u.call("shop", "POST /tasks/"+u.Tasks[name]+"/cancel", "")
			},
			finish: func(u user, _ string) { u.await("child", "status", "cancelled") },
		},
		{
			name:   "woken by a queue message",
			stored: fields{"phase": "parked"},
			start:  func(u user, _ string) { u.call("napper", "POST /heartbeat", "{}") },
			finish: answeredBy("napper"),
		},
		{
			name:   "with an event in the queue",
			stored: fields{"phase": "working"},
			start: func(u user, name string) {
				d.produce(u.T, eventQueue, fmt.Sprintf(`{"task_id":%q,"payload":%s}`, u.Tasks[name], finished))
			},
			finish: func(u user, name string) { u.awaitResult(name, finished) },
		},
		{
			name:   "sent by a producer",
			start:  func(u user, name string) { d.produce(u.T, requestQueue, produced(name)) },
			finish: user.awaitProduced,
		},
		{
			name: "being redriven",
			start: func(u user, name string) {
				letters := u.get("/dead-letters").Get("dead_letters").Array()
				i := slices.IndexFunc(letters, func(l gjson.Result) bool { return l.Get("body").Str == produced(name) })
				require.GreaterOrEqual(u, i, 0)
				u.call("admin", "POST /dead-letters/"+letters[i].Get("id").Str+"/redrive", "")
			},
			finish: user.awaitProduced,
		},
	}
}

// produced is a request as a producer puts it on a queue.
func produced(name string) string { return request(name, `"sender":"producer","receiver":"echo"`) }

// awaitProduced finds the task of a producer's request, and waits for its outcome.
func (u user) awaitProduced(name string) {
	u.until(func() (bool, string) {
		u.Tasks[name] = u.get("/tasks?correlation_id=" + url.QueryEscape(name)).Get("tasks.0.task_id").Str
		return u.Tasks[name] != "", fmt.Sprintf("the message %q made no task", name)
	})
	answeredBy("echo")(u, name)
}
