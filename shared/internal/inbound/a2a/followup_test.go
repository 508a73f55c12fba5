package a2a_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestOfRacingAnswersOneIsTakenAndTheRestAreRefused(t *testing.T) {
	r, _ := start(t, serve.Options{})
	const rounds = 5
	for range rounds {
		asking := r.Do(t, inboundtest.AdminKey, "POST /a2a/message:send", message(`"parts":[{"text":"book"}]`))
		id := asking.Get("task.id").Str
		answers := make([]string, 8)
		var racing sync.WaitGroup
		for i := range answers {
			racing.Go(func() {
				got := r.Do(t, inboundtest.AdminKey, "POST /a2a",
					rpc("SendMessage", message(fmt.Sprintf(`"taskId":%q,"parts":[{"text":"city %d"}]`, id, i))))
				answers[i] = got.Get("result.task.id").Str + got.Get("error.code").Raw
			})
		}
		racing.Wait()
		assert.ElementsMatch(t, []string{id, "-32004", "-32004", "-32004", "-32004", "-32004", "-32004", "-32004"},
			answers)
	}
	assert.Len(t, r.Do(t, inboundtest.AdminKey, "GET /tasks", "").Get("tasks").Array(), rounds)
}

func TestAnAnswerGoesToTheTaskThatItNamesWhateverItsPayload(t *testing.T) {
	r, _ := start(t, serve.Options{})
	post := func(fields string) inboundtest.Response {
		return r.Do(t, inboundtest.AdminKey, "POST /a2a/message:send", message(fields))
	}
	id := post(`"parts":[{"data":{"question":"book","task_id":"trip-1"}}]`).Get("task.id").Str
	done := post(`"taskId":"` + id + `","parts":[{"data":{"task_id":"another"}}]`)
	assert.Equal(t, []string{id, "TASK_STATE_COMPLETED"},
		[]string{done.Get("task.id").Str, done.Get("task.status.state").Str})
}

func TestAnAnswerCannotReuseTheMessageIDOfAnotherTask(t *testing.T) {
	r, _ := start(t, serve.Options{})
	r.Do(t, inboundtest.AdminKey, "POST /route", `{"msg_id":"used","payload":{"question":"Rome"}}`)
	asking := r.Do(t, inboundtest.AdminKey, "POST /a2a/message:send", message(`"parts":[{"text":"book"}]`))
	id := asking.Get("task.id").Str
	got := r.Do(t, inboundtest.AdminKey, "POST /a2a/message:send",
		`{"message":{"messageId":"used","taskId":"`+id+`","parts":[{"text":"Rome"}]}}`)
	assert.Contains(t, got.Get("error.message").Str, "was used before", got.Body)
}

// The second router stands for any A2A server that deduplicates, and knows the first by one key.
func TestSendersWhoShareAMessageIDGetTheirOwnAnswersFromAnA2AServer(t *testing.T) {
	far, _ := start(t, serve.Options{})
	near := inboundtest.Start(t, serve.Options{})
	_, err := near.Admin.Register(t.Context(), protocol.Registration{
		ID: "far", Format: protocol.FormatA2A, Endpoint: far.URL + "/a2a",
		Headers: map[string]string{"Authorization": "Bearer " + far.Key(t, "near")},
	})
	require.NoError(t, err)
	for _, sender := range []string{"one", "two"} {
		got := near.Do(t, near.Key(t, sender), "POST /route",
			`{"msg_id":"1","receiver":"far","payload":{"question":"`+sender+`"}}`)
		assert.Equal(t, sender, got.Get("payload.got.question").Str, got.Body)
	}
}

func TestARouterThatIsItsOwnA2AAgentDoesNotMakeTasksForEver(t *testing.T) {
	r, _ := start(t, serve.Options{})
	_, err := r.Admin.Register(t.Context(), protocol.Registration{
		ID: "shop", Format: protocol.FormatA2A, Endpoint: r.URL + "/a2a",
		Headers: map[string]string{"Authorization": "Bearer " + r.Key(t, "self")},
	})
	require.NoError(t, err)
	r.Do(t, inboundtest.AdminKey, "POST /route", `{"timeout":0.5,"payload":{"question":"round"}}`)
	assert.LessOrEqual(t, len(r.Do(t, inboundtest.AdminKey, "GET /tasks", "").Get("tasks").Array()), 2)
}

func TestAMessageWithOnlyAContextAnswersUnlessItOpensAnotherTopic(t *testing.T) {
	r := inboundtest.Start(t, serve.Options{})
	r.Agent(
		t,
		protocol.Registration{ID: "shop", Capabilities: []string{"booking", "weather"}, Examples: map[string][]string{
			"booking": {"book", "book a flight to Paris", "I need a plane ticket"},
			"weather": {"what is the weather forecast", "will it rain tomorrow", "how warm is it today"},
		}},
	)
	for i, path := range []string{"/a2a", "/a2a/shop"} {
		post := func(text string) string {
			fields := fmt.Sprintf(`"contextId":"c%d","parts":[{"text":%q}]`, i, text)
			return r.Do(t, admin, "POST "+path+"/message:send", message(fields)).Get("task.id").Str
		}
		asking := post("book")
		require.NotEmpty(t, asking)
		assert.Equal(t, asking, post("Rome"), path)

		asking = post("book")
		another := post("what is the weather forecast")
		assert.NotContains(t, []string{asking, ""}, another, path)
		assert.Equal(t, "input_required", r.Do(t, admin, "GET /tasks/"+asking, "").Get("status").Str, path)
	}
}

func TestAListHasTheLastChangedTaskFirstAndCountsAllPages(t *testing.T) {
	r, _ := start(t, serve.Options{})
	post := func(fields string) inboundtest.Response {
		return r.Do(t, admin, "POST /a2a/message:send", message(fields))
	}
	oldest := post(`"parts":[{"text":"book"}]`).Get("task.id").Str
	post(`"parts":[{"text":"hello"}]`)
	newest := post(`"parts":[{"text":"hello"}]`).Get("task")
	require.Eventually(t, func() bool { return time.Since(newest.Get("status.timestamp").Time()) > 2*time.Millisecond },
		inboundtest.Patience, time.Millisecond, "timestamps are in milliseconds")
	post(`"taskId":"` + oldest + `","parts":[{"text":"Rome"}]`)

	first := r.Do(t, admin, "GET /a2a/tasks?pageSize=2", "")
	second := r.Do(t, admin, "GET /a2a/tasks?pageSize=2&pageToken="+first.Get("nextPageToken").Str, "")
	assert.Equal(t, fmt.Sprintf(`[3,[%q,%s]]`, oldest, newest.Get("id").Raw), first.Get("[totalSize,tasks.#.id]").Raw)
	assert.Equal(t, `[3,1,""]`, second.Get("[totalSize,tasks.#,nextPageToken]").Raw)
}

func TestAnotherAgentsFilesAreFileParts(t *testing.T) {
	r, shop := start(t, serve.Options{})
	id := r.Do(t, admin, "POST /route", `{"payload":{"question":"wait"}}`).Get("task_id").Str
	shop.Report(t, id, `{"status":"succeeded","answer":"Here","files":[{"name":"f","media_type":"a/b","data":"AA=="}]}`)
	assert.JSONEq(t, `[{"text":"Here"},{"data":{"status":"succeeded","answer":"Here"}},
		{"raw":"AA==","filename":"f","mediaType":"a/b"}]`,
		r.Do(t, admin, "GET /a2a/tasks/"+id, "").Get("artifacts.0.parts").Raw)
}
