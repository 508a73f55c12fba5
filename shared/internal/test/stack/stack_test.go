//go:build aws

package stack

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/queue/sqsqueue"
	"github.com/agent-reach/agent-reach/shared/internal/test/awstest"
	"github.com/agent-reach/agent-reach/shared/internal/test/stacktest"
)

const (
	adminKey = awstest.AdminKey
	// sampleRoot is the X-Ray trace of the samples in events/.
	sampleRoot = "1-6b2ec4a0-0f1e2d3c4b5a69788796a5b4"
)

// stack is a deployment of the template, whose functions start when first needed.
type stack struct {
	*awstest.Stack
	t        testing.TB
	template stacktest.Template
	queues   *sqsqueue.Queue
	// overrides are to the functions' environment what events/env.json is.
	overrides map[string]string
	running   map[string]*instance
	// segments holds what reached the X-Ray daemon, and frames what was posted to WebSocket connections.
	segments, frames transcript
	daemon           string
}

func deploy(t testing.TB, parameters map[string]string) *stack {
	t.Helper()
	s := &stack{
		Stack:     awstest.NewStack(t),
		t:         t,
		running:   map[string]*instance{},
		overrides: map[string]string{"REACH_ALLOW_LOOPBACK": "true"},
	}
	s.queues = sqsqueue.New(s.Config, s.Queues)
	s.template = stacktest.TemplateOf(t, s.Stack, parameters)
	s.daemon = stacktest.Daemon(t, &s.segments)
	return s
}

type instance struct {
	*emulator
	aws *cloud
}

// start makes one more instance of a function.
func (s *stack) start(function string) *instance {
	s.t.Helper()
	aws, endpoint := s.serveCloud(function)
	return &instance{emulate(s.t, function, s.environment(function, endpoint)), aws}
}

// serveCloud gives an instance of a function its own way to AWS.
func (s *stack) serveCloud(function string) (aws *cloud, endpoint string) {
	aws = &cloud{stack: s, function: function, grants: s.template.Grants(function)}
	// A port that the system hands out may be one that another test still calls, as an agent that is gone.
	listener, err := net.Listen("tcp", freeAddress(s.t))
	require.NoError(s.t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: aws}}
	server.Start()
	s.t.Cleanup(server.Close)
	return aws, server.URL
}

// environment is what the template declares and what Lambda adds.
func (s *stack) environment(function, endpoint string) []string {
	overrides := maps.Clone(s.overrides)
	overrides["AWS_ENDPOINT_URL"], overrides["AWS_XRAY_DAEMON_ADDRESS"] = endpoint, s.daemon
	return append(s.Env(), s.template.Variables(function, overrides)...)
}

func (s *stack) function(name string) *instance {
	s.t.Helper()
	if s.running[name] == nil {
		s.running[name] = s.start(name)
	}
	return s.running[name]
}

// sample gives a function its file of events/, with the sample agent at the given address.
func (s *stack) sample(name string, agentURL ...string) gjson.Result {
	s.t.Helper()
	event, err := os.ReadFile(root + "/events/" + name + ".json")
	require.NoError(s.t, err)
	function, _, _ := strings.Cut(name, "-")
	address := cmp.Or(append(agentURL, s.Endpoint+"/_agent")...)
	local := strings.ReplaceAll(string(event), "http://local-aws:4566/_agent", address)
	return s.function(function).invoke([]byte(local))
}

// reply is an answer of the REST API.
type reply struct {
	status int
	header gjson.Result
	gjson.Result
}

func replyOf(answer gjson.Result) reply {
	return reply{
		int(answer.Get("statusCode").Int()),
		answer.Get("multiValueHeaders"),
		gjson.Parse(answer.Get("body").Str),
	}
}

// request makes the event that API Gateway would of a line such as "GET /tasks?limit=1", under /prod.
func (s *stack) request(key, line, body string, headers ...string) (function string, event []byte) {
	all := map[string]string{"authorization": "Bearer " + key, "content-type": "application/json"}
	for pair := range slices.Chunk(headers, 2) {
		all[pair[0]] = pair[1]
	}
	return s.template.Event(line, body, all)
}

// call sends a request to the function that the template routes it to.
func (s *stack) call(key, line, body string, headers ...string) reply {
	s.t.Helper()
	function, event := s.request(key, line, body, headers...)
	return replyOf(s.function(function).invoke(event))
}

// must is call for a request that has to succeed.
func (s *stack) must(key, line, body string, headers ...string) reply {
	s.t.Helper()
	got := s.call(key, line, body, headers...)
	require.Equal(s.t, 2, got.status/100, "%s: %d %.2000s", line, got.status, got.Raw)
	return got
}

func (s *stack) produce(to queue.Name, body string) {
	s.t.Helper()
	traceHeader := "Root=" + sampleRoot + ";Parent=53995c3f42cd8ad8;Sampled=1"
	require.NoError(s.t, s.queues.Send(s.t.Context(), to, queue.Message{Body: []byte(body), TraceHeader: traceHeader}))
}

// poll does once what an event source mapping does, and gives the ids of the messages that failed.
func (s *stack) poll(from queue.Name, function string) (failed []string) {
	s.t.Helper()
	return s.deliver(function, s.receive(from))
}

// receive takes a batch of the messages that are due, and hides them for an hour.
func (s *stack) receive(from queue.Name) []queue.Received {
	s.t.Helper()
	messages, err := s.queues.Receive(s.t.Context(), from, 10, time.Hour, 0)
	require.NoError(s.t, err)
	return messages
}

// deliver invokes a function with a batch. It deletes the messages that succeeded, and gives the others' ids.
func (s *stack) deliver(function string, messages []queue.Received) (failed []string) {
	s.t.Helper()
	if len(messages) == 0 {
		return nil
	}
	answer := s.function(function).invoke(stacktest.Batch(s.Stack, messages))
	failed, err := stacktest.Settle(s.t.Context(), s.queues, messages, answer)
	require.NoError(s.t, err)
	return failed
}

// pollAll polls each queue once, and reports whether any had a message.
func (s *stack) pollAll() (found bool) {
	s.t.Helper()
	for _, from := range []queue.Name{queue.Priority, queue.Requests, queue.Events} {
		messages := s.receive(from)
		s.deliver(stacktest.Consumers[from], messages)
		found = found || len(messages) > 0
	}
	return found
}

// workUntil lets dispatch and ingest work off the queues until done holds.
func (s *stack) workUntil(done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(moment) {
		require.True(s.t, time.Now().Before(deadline), "the queues did not bring it about")
		s.pollAll()
	}
}

// assertReceived checks how many messages an agent got. It first runs a sweep and handles every queue
// message that is due, so that a duplicate that is still on its way counts.
func (s *stack) assertReceived(a *agent, want int) {
	s.t.Helper()
	s.sample("sweep")
	s.workUntil(func() bool { return !s.pollAll() })
	assert.Equal(s.t, want, a.received(), "%s", a.inbox.String())
}

// agent is an HTTP agent. Its inbox has a line {"envelope":…,"xray":…} for each message but probes.
type agent struct {
	url   string
	inbox transcript
}

func (s *stack) serveAgent(answer func(envelope gjson.Result) string) *agent {
	a := &agent{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if envelope := gjson.ParseBytes(body); envelope.Get("intent").Str != "ping" {
			fmt.Fprintf(&a.inbox, "{\"envelope\":%s,\"xray\":%q}\n", body, r.Header.Get("X-Amzn-Trace-Id"))
			fmt.Fprintf(w, `{"payload":%s}`, answer(envelope))
		}
	}))
	s.t.Cleanup(server.Close)
	a.url = server.URL
	return a
}

func always(payload string) func(gjson.Result) string {
	return func(gjson.Result) string { return payload }
}

func (a *agent) received() int { return strings.Count(a.inbox.String(), "\n") }

// register gives the agent's token.
func (s *stack) register(id string, a *agent) string {
	s.t.Helper()
	return s.must(adminKey, "POST /register", fmt.Sprintf(`{"id":%q,"endpoint":%q}`, id, a.url)).Get("token").Str
}

func (s *stack) clientKey() string {
	s.t.Helper()
	return s.must(adminKey, "POST /keys", `{"name":"shop","role":"client"}`).Get("key").Str
}
