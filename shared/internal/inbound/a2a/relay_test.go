package a2a_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const admin = inboundtest.AdminKey

func registerA2A(t *testing.T, r *inboundtest.Router, id, endpoint string) {
	_, err := r.Admin.Register(t.Context(), protocol.Registration{
		ID: id, Endpoint: endpoint, Format: protocol.FormatA2A, Headers: map[string]string{"X-Api-Key": "own-secret"},
	})
	require.NoError(t, err)
}

// withPlayer runs a router with the agent "player".
func withPlayer(t *testing.T) *inboundtest.Router {
	r, server := inboundtest.Start(t, serve.Options{}), startPlayer(t, dialects[0])
	registerA2A(t, r, "player", cardOf(t, dialects[0], server))
	return r
}

func scripted(steps ...string) string {
	return message(`"parts":[{"text":"hello"}],"metadata":{"script":` + script(steps...) + `}`)
}

// withServer runs a router with the agent "server". Answer gives the result or error member of each response.
func withServer(t *testing.T, answer func(w http.ResponseWriter, call gjson.Result) string) *inboundtest.Router {
	r := inboundtest.Start(t, serve.Options{})
	registerA2A(t, r, "server", listen(t, func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		response := `"name":"Server","supportedInterfaces":[{"url":"/","protocolBinding":"JSONRPC"}]`
		if req.Method == http.MethodPost {
			response = answer(w, gjson.ParseBytes(body))
		}
		_, _ = io.WriteString(w, "{"+response+"}")
	}))
	return r
}

func taskIn(state, more string) string {
	return `"result":{"id":"theirs","status":{"state":"TASK_STATE_` + state +
		`","message":{"messageId":"` + state + `","role":"ROLE_AGENT","parts":[{"text":"` + state + `"}]}}` + more + `}`
}

func TestThoughtsReachOnlyTheRawPayloadAndA2AClients(t *testing.T) {
	r := withPlayer(t)
	const thought = `{"text":"Hmm.","metadata":{"adk_thought":true}}`
	steps := []string{
		`{"state":"TASK_STATE_WORKING","parts":[` + thought + `]}`,
		`{"artifact":{"artifactId":"a","parts":[` + thought + `]}}`,
		`{"artifact":{"artifactId":"a","parts":[{"text":"Tomorrow."}]},"append":true}`, completed,
	}
	for _, way := range []string{"message:send", "message:stream"} {
		require.Contains(t, r.Do(t, admin, "POST /a2a/player/"+way, scripted(steps...)).Body, "Hmm.")
		task := r.Do(t, admin, "GET /tasks/"+r.Do(t, admin, "GET /tasks", "").Get("tasks.0.task_id").Str, "")
		assert.JSONEq(t, `{"answer":"Tomorrow."}`, task.Get("result.payload").Raw)
		assert.Contains(t, task.Get("result.raw_payload").Raw, "Hmm.")
		assert.NotContains(t, task.Get("history").Raw, "Hmm.")

		events := r.Do(t, admin, "GET /tasks/"+task.Get("task_id").Str+"/stream", "").Body
		pieces, _, _ := strings.Cut(events, "event: result")
		assert.NotContains(t, pieces, "Hmm.")
		assert.Equal(t, way == "message:stream", strings.Contains(pieces, "Tomorrow."))
		memory := r.Do(t, admin, "GET /conversations/"+task.Get("correlation_id").Str, "")
		assert.Equal(t, `["hello","Tomorrow."]`, memory.Get("turns.#.content").Raw)
	}
}

func TestATaskIsFollowedWhileItsServerWaitsForASignIn(t *testing.T) {
	states := make(chan string)
	r := withServer(t, func(_ http.ResponseWriter, call gjson.Result) string {
		if call.Get("method").Str == "SendMessage" {
			return taskIn("AUTH_REQUIRED", "")
		}
		select {
		case state := <-states:
			return taskIn(state, "")
		case <-t.Context().Done():
			return taskIn("FAILED", "")
		}
	})
	asking := r.Do(t, admin, "POST /route", `{"receiver":"server","payload":"pay"}`)
	require.JSONEq(t, `{"status":"input_required","question":"AUTH_REQUIRED"}`, asking.Get("payload").Raw)
	task := func() inboundtest.Response { return r.Do(t, admin, "GET /tasks/"+asking.Get("task_id").Str, "") }
	states <- "AUTH_REQUIRED"
	for _, next := range [][2]string{{"WORKING", "running"}, {"COMPLETED", "succeeded"}} {
		states <- next[0]
		require.Eventually(t, func() bool { return task().Get("status").Str == next[1] },
			inboundtest.Patience, pollInterval)
	}
	assert.Equal(t, `["pending","sent","input_required","running","succeeded"]`, task().Get("history.#.status").Raw)
}

func TestAnAnswerToASignInThatIsOverGetsTheOutcome(t *testing.T) {
	answered := make(chan struct{})
	r := withServer(t, func(_ http.ResponseWriter, call gjson.Result) string {
		if call.Get("params.message.taskId").Exists() {
			close(answered)
			return `"error":{"code":-32004,"message":"the task has ended"}`
		}
		select {
		case <-answered:
			return taskIn("COMPLETED", "")
		default:
			return taskIn("AUTH_REQUIRED", "")
		}
	})
	const turn = `{"receiver":"server","correlation_id":"c","payload":"done"}`
	r.Do(t, admin, "POST /route", turn)
	assert.JSONEq(t, `{"answer":"COMPLETED"}`, r.Do(t, admin, "POST /route", turn).Get("payload").Raw)
}

func TestAServersErrorKeepsItsCodeAndLosesTheRoutersSecret(t *testing.T) {
	r := withServer(t, func(http.ResponseWriter, gjson.Result) string {
		return `"error":{"code":-40001,"message":"own-secret is over its quota","data":{"limit":5}}`
	})
	got := r.Do(t, admin, "POST /a2a/server", rpc("SendMessage", scripted()))
	assert.Equal(t, `[-40001,"[redacted] is over its quota",5]`, got.Get("error.[code,message,data.0.limit]").Raw)
	assert.Equal(t, "EXECUTION_FAILED", r.Do(t, admin, "GET /tasks", "").Get("tasks.0.error.error_code").Str)
	assert.Empty(t, r.Do(t, admin, "GET /a2a/server/tasks", "").Get("tasks").Array())
}

func TestTheClientLearnsWhichExtensionsTheServerActivated(t *testing.T) {
	r := withServer(t, func(w http.ResponseWriter, _ gjson.Result) string {
		w.Header().Set("A2A-Extensions", "https://ext.test/a")
		return taskIn("COMPLETED", "")
	})
	for path, name := range map[string]string{
		"message:send": "A2A-Extensions", "message:stream": "A2A-Extensions", "v1/message:send": "X-A2A-Extensions",
	} {
		body := message(`"parts":[{"text":"a"}]`)
		if strings.HasPrefix(path, "v1") {
			body = strings.Replace(body, "parts", "content", 1)
		}
		got := r.Do(t, admin, "POST /a2a/server/"+path, body, name, "https://ext.test/a,https://ext.test/b")
		assert.Equal(t, "https://ext.test/a", got.Header.Get(name), path)
	}
}

func TestAServerThatCannotStreamIsStreamedByTheRouter(t *testing.T) {
	r := withServer(t, func(http.ResponseWriter, gjson.Result) string {
		return taskIn(
			"REJECTED",
			`,"artifacts":[{"artifactId":"why","name":"Why","parts":[{"text":"a"},{"text":"b"}]}]`,
		)
	})
	inEachDialect(t, func(t *testing.T, d dialect) {
		reader := stream(t, d.connect(t, r.URL+"/a2a/server", admin), say("hello"))
		assert.Equal(t, reader.awaitState(a2a.TaskStateRejected).Artifacts, reader.task.Artifacts)
		assert.Equal(t, "Why", reader.task.Artifacts[0].Name)
	})
}

func TestALargeFileComesBackThoughTheHistoryHasItToo(t *testing.T) {
	r := withPlayer(t)
	file := base64.StdEncoding.EncodeToString(make([]byte, 500<<10))
	got := r.Do(t, admin, "POST /a2a/player/message:send",
		message(`"parts":[{"raw":"`+file+`"}],"metadata":{"script":`+script(echo, completed)+`}`))
	assert.True(t, got.Get("task.artifacts.0.parts.0.raw").Str == file, "%.300s", got.Body)
}

func TestAPushHasTheServersOwnTask(t *testing.T) {
	r := withPlayer(t)
	pushes := make(chan gjson.Result, 100)
	hook := listen(t, func(_ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		pushes <- gjson.ParseBytes(body)
	})
	inEachDialect(t, func(t *testing.T, d dialect) {
		s := &session{t: t, names: map[string]string{}}
		config := &a2a.SendMessageConfig{PushConfig: &a2a.PushConfig{URL: hook}}
		sent := s.message(script(report, saying(a2a.TaskStateRejected)), hello)
		id := send(t, d.connect(t, r.URL+"/a2a/player", admin), sent, config).ID
		path, want := "task.[id,status.state,artifacts.0.name,artifacts.0.parts.4.raw]", "TASK_STATE_REJECTED"
		if d.version != a2a.Version {
			path, want = "[id,status.state,artifacts.0.name,artifacts.0.parts.4.file.bytes]", "rejected"
		}
		for inboundtest.Next(t, pushes).Get(path).Raw != fmt.Sprintf(`[%q,%q,"Report","AAEC/w=="]`, id, want) {
			continue // Progress may come first.
		}
	})
}

func TestASubscriptionOutlastsAServersQuestion(t *testing.T) {
	r := withPlayer(t)
	c, s := dialects[0].connect(t, r.URL+"/a2a/player", admin), &session{t: t, names: map[string]string{}}
	watcher := &reader{t: t, client: c}
	watcher.task = send(t, c, s.message(script(draft, saying(a2a.TaskStateInputRequired)), hello), nil)
	watcher.subscribe()
	answer := s.message(script(moreDraft, completed), hello)
	answer.TaskID = watcher.task.ID
	send(t, c, answer, nil)
	watcher.awaitState(a2a.TaskStateCompleted)
	assert.Equal(t, "Ann", watcher.printed)
}

func TestAStreamIsReplayedFromTheStore(t *testing.T) {
	r := withPlayer(t)
	request := scripted(working, report, draft, moreDraft, completed)
	live := r.Do(t, admin, "POST /a2a/player/message:stream", request).Body
	require.Equal(t, 6, strings.Count(live, "data: "))
	r.Restart(t)
	assert.Equal(t, live, r.Do(t, admin, "POST /a2a/player/message:stream", request).Body)
}

func TestAClientGetsAllOfAStreamThatOutgrowsItsLog(t *testing.T) {
	const tokens = 12_000
	padding := strings.Repeat("x", 400)
	r := inboundtest.Start(t, serve.Options{})
	registerA2A(t, r, "server", listen(t, func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path != "/message:stream" {
			_, _ = io.WriteString(w, `{"capabilities":{"streaming":true},
				"supportedInterfaces":[{"url":"/","protocolBinding":"HTTP+JSON"}]}`)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		event := func(format string, args ...any) { _, _ = fmt.Fprintf(w, "data: "+format+"\n\n", args...) }
		event(`{"task":{"id":"t","status":{"state":"TASK_STATE_WORKING"}}}`)
		for i := range tokens {
			event(
				`{"artifact":{"artifactId":"a","parts":[{"text":"la"}]},"append":%t,"metadata":{"p":%q}}`,
				i > 0,
				padding,
			)
		}
		event(`{"statusUpdate":{"taskId":"t","status":{"state":"TASK_STATE_COMPLETED"}}}`)
	}))
	var text string
	var last gjson.Result
	for line := range strings.Lines(r.Do(t, admin, "POST /a2a/server/message:stream", scripted()).Body) {
		if data, isEvent := strings.CutPrefix(line, "data: "); isEvent {
			last = gjson.Parse(data)
			if update := last.Get("artifactUpdate"); update.Exists() && !update.Get("append").Bool() {
				text = ""
			}
			for _, part := range last.Get("artifactUpdate.artifact.parts.#.text").Array() {
				text += part.Str
			}
		}
	}
	assert.Equal(t, len("la")*tokens, len(text))
	assert.Equal(t, "TASK_STATE_COMPLETED", last.Get("statusUpdate.status.state").Str)
}
