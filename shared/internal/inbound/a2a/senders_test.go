package a2a_test

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
)

// withListener runs a router with the agent "server", whose every task ends in one state. It gives what that is sent.
func withListener(t *testing.T, state string) (*inboundtest.Router, chan gjson.Result) {
	messages := make(chan gjson.Result, 10)
	return withServer(t, func(_ http.ResponseWriter, call gjson.Result) string {
		if message := call.Get("params.message"); message.Exists() {
			messages <- message
		}
		return taskIn(state, "")
	}), messages
}

func TestOnlyAnA2AClientCanWriteTheRequestThatAServerGets(t *testing.T) {
	// The payload is the one that the router would make of this part, and lacks its text.
	const fields = `"receiver":"server","payload":{"n":1},"a2a_request":{
		"message":{"messageId":"m","parts":[{"text":"unseen","data":{"n":1}}],"referenceTaskIds":["x"]},
		"references":[{"task_id":"x","server_id":"unseen"}]}`
	r, messages := withListener(t, "COMPLETED")
	front := listen(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"msg_type":"request",`+fields+`}`)
	})
	_, err := r.Admin.PutConfig(t.Context(), fmt.Appendf(nil, `agents: [{id: front, endpoint: %q}]`, front))
	require.NoError(t, err)

	for _, way := range [][2]string{
		{"POST /route", "{" + fields + "}"},
		{"POST /tasks", "{" + fields + "}"},
		{"POST /stream", "{" + fields + "}"},
		{"POST /a2a/front/message:send", message(`"parts":[{"text":"hand it on"}],"metadata":{"k":"unseen"}`)},
	} {
		r.Do(t, admin, way[0], way[1])
		assert.NotContains(t, inboundtest.Next(t, messages).Raw, "unseen", way[0])
	}
}

func TestAReferenceLeadsOnlyToTheSendersOwnTask(t *testing.T) {
	r, messages := withListener(t, "COMPLETED")
	owner, stranger := r.Key(t, "owner"), r.Key(t, "stranger")
	id := r.Do(t, owner, "POST /a2a/server/message:send", scripted()).Get("task.id").Str
	inboundtest.Next(t, messages)

	for key, want := range map[string]string{owner: `["theirs"]`, stranger: ""} {
		fields := fmt.Sprintf(`"parts":[{"text":"again"}],"referenceTaskIds":[%q,"theirs"]`, id)
		r.Do(t, key, "POST /a2a/server/message:send", message(fields))
		assert.Equal(t, want, inboundtest.Next(t, messages).Get("referenceTaskIds").Raw)
	}
}

func TestARetryHasTheClientsOwnParts(t *testing.T) {
	const parts = `[{"text":"one"},{"text":"two"}]`
	r, messages := withListener(t, "FAILED")
	id := r.Do(t, admin, "POST /a2a/server/message:send", message(`"parts":`+parts)).Get("task.id").Str
	inboundtest.Next(t, messages)

	r.Do(t, admin, "POST /tasks/"+id+"/retry", "")
	assert.JSONEq(t, parts, inboundtest.Next(t, messages).Get("parts").Raw)
}

func TestAnAnswerByAnotherWayInDoesNotRepeatTheClientsParts(t *testing.T) {
	r, messages := withListener(t, "INPUT_REQUIRED")
	r.Do(t, admin, "POST /a2a/server/message:send", message(`"contextId":"c","parts":[{"text":"book"}]`))
	inboundtest.Next(t, messages)

	r.Do(t, admin, "POST /tasks", `{"receiver":"server","correlation_id":"c","payload":"Rome"}`)
	assert.JSONEq(t, `["theirs",[{"text":"Rome"}]]`, inboundtest.Next(t, messages).Get("[taskId,parts]").Raw)
}

func TestEachMessageWithAReusedIDIsSafeToRepeat(t *testing.T) {
	r, _ := withListener(t, "COMPLETED")
	taskOf := func(text string) string {
		body := `{"message":{"messageId":"1","parts":[{"text":"` + text + `"}]}}`
		return r.Do(t, admin, "POST /a2a/server/message:send", body).Get("task.id").Str
	}
	first, second := taskOf("one"), taskOf("two")
	assert.NotContains(t, []string{first, ""}, second)
	assert.Equal(t, []string{first, second}, []string{taskOf("one"), taskOf("two")})
}
