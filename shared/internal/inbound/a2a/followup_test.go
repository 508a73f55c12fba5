package a2a_test

import (
	"fmt"
	"sync"
	"testing"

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
