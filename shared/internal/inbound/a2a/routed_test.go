package a2a_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
)

func TestTheRouterAsOneAgentAnswersWithItsOwnTaskWhateverAServerSays(t *testing.T) {
	const parts = `"parts":[{"text":"Hmm.","metadata":{"adk_thought":true}},{"text":"Tomor"},{"text":"row."}]`
	const answered = `["TASK_STATE_COMPLETED",["result"],[{"text":"Tomorrow."}]]`
	for name, c := range map[string]struct{ says, want string }{
		"a message": {`"result":{"message":{"messageId":"m",` + parts + `}}`, answered},
		"artifacts": {taskIn("COMPLETED", `,"artifacts":[{"artifactId":"own",`+parts+`}]`), answered},
		"a status":  {taskIn("COMPLETED", ""), `["TASK_STATE_COMPLETED",["result"],[{"text":"COMPLETED"}]]`},
		"an error":  {`"error":{"code":-32005,"message":"no videos"}`, `["TASK_STATE_FAILED"]`},
		"rejected":  {taskIn("REJECTED", ""), `["TASK_STATE_FAILED"]`},
		"a sign-in": {taskIn("AUTH_REQUIRED", ""), `["TASK_STATE_INPUT_REQUIRED"]`},
		"a file": {
			`"result":{"message":{"messageId":"m","parts":[{"raw":"AA==","filename":"f"}]}}`,
			`["TASK_STATE_COMPLETED",["result"],[
				{"data":{"files":[{"raw":"AA==","filename":"f","data":"AA==","name":"f"}]}},
				{"raw":"AA==","filename":"f"}]]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := withServer(t, func(http.ResponseWriter, gjson.Result) string { return c.says })
			_, err := r.Admin.PutConfig(t.Context(), []byte(`router: {default_target: server}`))
			require.NoError(t, err)

			got := r.Do(t, admin, "POST /a2a/message:send", scripted())
			assert.JSONEq(t, c.want, got.Get("task.[status.state,artifacts.#.artifactId,artifacts.0.parts]").Raw)
			assert.Equal(t, got.Get("task.id").Str, r.Do(t, admin, "GET /a2a/tasks", "").Get("tasks.0.id").Str)

			stream := r.Do(t, admin, "POST /a2a/message:stream", scripted()).Body
			assert.True(t, strings.HasPrefix(stream, `data: {"task":`), stream)
			assert.Contains(t, stream, got.Get("task.status.state").Str)
		})
	}
}

func TestTheSendersOwnWordsAreNoProgress(t *testing.T) {
	r := inboundtest.Start(t, serve.Options{})
	registerA2A(t, r, "server", listen(t, func(w http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodGet {
			_, _ = io.WriteString(w, `{"capabilities":{"streaming":true},
				"supportedInterfaces":[{"url":"/","protocolBinding":"HTTP+JSON"}]}`)
			return
		}
		const event = `data: {"taskId":"t","status":{"state":%q,"message":{"role":%q,"parts":[{"text":%q}]}}}` + "\n\n"
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = fmt.Fprintf(w, event, "submitted", "user", "When?")
		_, _ = fmt.Fprintf(w, event, "working", "agent", "Looking")
		_, _ = fmt.Fprintf(w, event, "completed", "agent", "Tomorrow.")
	}))
	events := r.Do(t, admin, "POST /stream", `{"receiver":"server","payload":"When?"}`).Body
	assert.Contains(t, events, `"message":"Looking"`)
	assert.NotContains(t, events, "When?")
}
