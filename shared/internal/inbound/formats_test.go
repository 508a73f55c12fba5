package inbound_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	answered = `{"payload":{"answer":"here"}}`
	declined = `{"msg_type":"error","payload":{"error_code":"EXECUTION_FAILED","error_message":"no such order"}}`
	busy     = `{"msg_type":"error","payload":{"error_code":"BUSY","retryable":true}}`
	secret   = "the-agents-own-secret"
)

// result is what a caller was shown of a task.
type result struct{ taskID, answer, failure string }

// ways send a question to an agent, whose capability is named after it.
var ways = map[string]func(t *testing.T, r *inboundtest.Router, key, agent, question string) result{
	"route": func(t *testing.T, r *inboundtest.Router, key, agent, question string) result {
		got := r.Do(t, key, "POST /route", fmt.Sprintf(`{"receiver":%q,"payload":{"question":%q}}`, agent, question))
		return result{got.Get("task_id").Str, got.Get("payload.answer").Str, got.Get("payload").Raw}
	},
	"tasks": func(t *testing.T, r *inboundtest.Router, key, agent, question string) result {
		body := fmt.Sprintf(`{"receiver":%q,"payload":{"question":%q}}`, agent, question)
		id := r.Do(t, key, "POST /tasks", body).Get("task_id").Str
		got := r.Do(t, key, "GET /tasks/"+id+"?wait=60", "")
		return result{id, got.Get("result.payload.answer").Str, got.Get("error").Raw}
	},
	"a2a": func(t *testing.T, r *inboundtest.Router, key, agent, question string) result {
		body := fmt.Sprintf(`{"message":{"messageId":%q,"role":"ROLE_USER","parts":[{"text":%[1]q}]}}`, question)
		sent := r.Do(t, key, "POST /a2a/"+agent+"/message:send", body)
		if answer := sent.Get("message.parts.0.text"); answer.Exists() { // An A2A server's message names no task.
			return result{r.Do(t, key, "GET /tasks?msg_id="+question, "").Get("tasks.0.task_id").Str, answer.Str, ""}
		}
		got := sent.Get("task")
		return result{got.Get("id").Str, got.Get("artifacts.0.parts.0.text").Str, got.Get("status.message").Raw}
	},
	"mcp": func(t *testing.T, r *inboundtest.Router, key, agent, question string) result {
		params := fmt.Sprintf(`{"name":%q,"arguments":{"question":%q}}`, agent, question)
		call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` + params + `}`
		response := r.Do(t, key, "POST /mcp", call, "Accept", "application/json, text/event-stream")
		got := response.Get("result.structuredContent")
		return result{got.Get("task_id").Str, got.Get("payload.answer").Str, got.Get("error").Raw}
	},
}

func TestEveryFormatByEveryWayIn(t *testing.T) {
	agents := startAgents(t)
	r := inboundtest.Start(t, serve.Options{AllowedARNs: []string{"arn:aws:lambda:*", "arn:aws:sqs:*"}})
	agents.router = r.Admin
	_, err := r.Admin.PutConfig(t.Context(),
		[]byte(`router: {retry_delay: 0.01, max_retries: 1, async_max_attempts: 2}`))
	require.NoError(t, err)
	key := r.Key(t, "app")

	for format, c := range map[protocol.Format]struct{ endpoint, raw string }{
		protocol.FormatJSON:      {agents.URL + "/json", ""},
		protocol.FormatPlain:     {agents.URL + "/plain", "here"},
		protocol.FormatReAct:     {agents.URL + "/react", "Thought"},
		protocol.FormatOpenAI:    {agents.URL + "/openai", "choices"},
		protocol.FormatA2A:       {agents.URL + "/a2a", "parts"},
		protocol.FormatLambda:    {"arn:aws:lambda:us-east-1:123456789012:function:orders", ""},
		protocol.FormatSQS:       {"https://sqs.us-east-1.amazonaws.com/123456789012/orders", ""},
		protocol.FormatWebSocket: {},
	} {
		for outcome, want := range map[string]struct {
			timeout         protocol.Seconds
			attempts        int
			answer, failure string
		}{
			"success":   {60, 1, "here", ""},
			"temporary": {60, 2, "here", ""},
			"business":  {60, 1, "", "no such order"},
			"timeout":   {0.05, 2, "", "AGENT_TIMEOUT"},
		} {
			id := string(format) + "-" + outcome
			registered, err := r.Admin.Register(t.Context(), protocol.Registration{
				ID: id, Capabilities: []string{id}, Format: format, Endpoint: c.endpoint, Timeout: want.timeout,
				Headers: map[string]string{"X-Api-Key": secret},
			})
			require.NoError(t, err)
			if format == protocol.FormatWebSocket {
				agents.connect(t, registered)
			}
			for way, ask := range ways {
				t.Run(id+" by "+way, func(t *testing.T) {
					got := ask(t, r, key, id, "case-"+id+"-"+way)
					assert.Equal(t, want.answer, got.answer, got.failure)
					assert.Contains(t, got.failure, want.failure)
					task := r.Do(t, key, "GET /tasks/"+got.taskID, "")
					assert.Len(t, task.Get("attempts").Array(), want.attempts)
					assert.NotContains(t, task.Body, secret)
					if want.answer != "" {
						assert.Contains(t, task.Get("result.raw_payload").Raw, c.raw)
					}
				})
			}
		}
	}
}

// agents answers in every format, and stands in for Lambda and SQS. A question names the outcome.
type agents struct {
	*httptest.Server
	t      *testing.T
	router *client.Client
	asked  sync.Map
}

func startAgents(t *testing.T) *agents {
	a := &agents{t: t}
	a.Server = httptest.NewServer(a)
	t.Cleanup(a.Close)
	noFile := filepath.Join(t.TempDir(), "none")
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": a.URL, "AWS_REGION": "us-east-1",
		"AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_PROFILE": "",
		"AWS_CONFIG_FILE": noFile, "AWS_SHARED_CREDENTIALS_FILE": noFile,
		"AWS_ENDPOINT_URL_SQS": a.URL, "AWS_ENDPOINT_URL_LAMBDA": a.URL,
	} {
		t.Setenv(name, value)
	}
	return a
}

var question = regexp.MustCompile(`case-(\w+)-(\w+)-\w+`)

// reply is the envelope that a message calls for, or empty for none.
func (a *agents) reply(message string) (format protocol.Format, envelope string) {
	found := question.FindStringSubmatch(message)
	if found == nil {
		return "", answered // a probe
	}
	replies := map[string]string{"success": answered, "temporary": busy, "business": declined}
	if _, again := a.asked.LoadOrStore(found[0], true); again {
		replies["temporary"] = answered
	}
	return protocol.Format(found[1]), replies[found[2]]
}

func (a *agents) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if r.Method == http.MethodGet {
		_, _ = fmt.Fprintf(w, `{"name":"orders","url":"http://%s/a2a"}`, r.Host)
		return
	}
	format, reply := a.reply(string(body))
	if r.Header.Get("X-Amz-Target") != "" {
		_, _ = io.WriteString(w, `{"MessageId":"1"}`)
		if request := gjson.Parse(gjson.GetBytes(body, "MessageBody").Str); reply != "" {
			event, _ := protocol.ParseEnvelope([]byte(addressed(reply, request)))
			_, err := a.router.Report(context.WithoutCancel(r.Context()), event)
			assert.NoError(a.t, err)
		}
		return
	}
	assert.NotEmpty(a.t, cmp.Or(r.Header.Get("X-Api-Key"), r.Header.Get("X-Amz-Client-Context")),
		"the headers of a %s agent", format)
	switch {
	case reply == "":
		<-r.Context().Done()
	case format == protocol.FormatJSON || format == protocol.FormatLambda:
		_, _ = io.WriteString(w, reply)
	case reply == busy:
		w.WriteHeader(http.StatusServiceUnavailable)
	case reply == declined:
		http.Error(w, "no such order for the key "+secret, http.StatusUnprocessableEntity)
	default:
		_, _ = io.WriteString(w, map[protocol.Format]string{
			protocol.FormatPlain:  "here",
			protocol.FormatReAct:  "Thought: I know this.\nFinal Answer: here",
			protocol.FormatOpenAI: `{"choices":[{"message":{"content":"here"}}]}`,
			protocol.FormatA2A:    `{"result":{"kind":"message","parts":[{"kind":"text","text":"here"}]}}`,
		}[format])
	}
}

func (a *agents) connect(t *testing.T, agent protocol.Registered) {
	options := &websocket.DialOptions{HTTPClient: inboundtest.Bearer(agent.Token)}
	conn, _, err := websocket.Dial(t.Context(), agent.SocketURL, options) //nolint:bodyclose // the library closes it
	require.NoError(t, err)
	go func() {
		for {
			_, frame, err := conn.Read(t.Context()) // the test's end closes the connection
			if err != nil {
				return
			}
			request := gjson.GetBytes(frame, "envelope")
			if _, reply := a.reply(request.Raw); reply != "" && request.Get("msg_type").Str == "request" {
				_ = conn.Write(t.Context(), websocket.MessageText,
					[]byte(`{"type":"envelope","envelope":`+addressed(reply, request)+`}`))
			}
		}
	}()
}

// addressed makes a reply an event about one attempt.
func addressed(reply string, request gjson.Result) string {
	if !strings.Contains(reply, "msg_type") {
		reply = `{"msg_type":"response",` + reply[1:]
	}
	return fmt.Sprintf(`{"sender":%s,"task_id":%s,"metadata":{"attempt":%s},%s`,
		request.Get("receiver").Raw, request.Get("task_id").Raw, request.Get("metadata.attempt").Raw, reply[1:])
}
