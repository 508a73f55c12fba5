package main

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	testAdminKey = "the-first-admin-key"
	shopConfig   = `
router: {retry_delay: 0}
rules:
  - {name: order_words, match: {payload.keywords: [order]}, target: echo, priority: 10}
`
)

// terminal runs commands with one environment.
type terminal struct {
	t     *testing.T
	env   map[string]string
	stdin string
}

// screen is output that a test may read while the command still writes it.
type screen struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func (s *screen) await(t *testing.T, text string) {
	t.Helper()
	shown := func(c *assert.CollectT) { assert.Contains(c, s.String(), text) }
	require.EventuallyWithT(t, shown, time.Minute, 5*time.Millisecond)
}

// process is a command that has been started.
type process struct {
	stdout, stderr screen
	interrupt      context.CancelFunc
	wait           func() (exitCode int)
}

func (term terminal) start(args ...string) *process {
	ctx, interrupt := context.WithCancel(term.t.Context())
	code := make(chan int, 1)
	p := &process{interrupt: interrupt, wait: sync.OnceValue(func() int { return <-code })}
	go func() {
		getenv := func(name string) string { return term.env[name] }
		code <- run(ctx, args, getenv, strings.NewReader(term.stdin), &p.stdout, &p.stderr)
	}()
	term.t.Cleanup(func() { p.wait() })
	return p
}

func (term terminal) exits(code int, args ...string) (stdout, stderr string) {
	term.t.Helper()
	p := term.start(args...)
	require.Equal(term.t, code, p.wait(), "reach %q\n%s%s", args, &p.stdout, &p.stderr)
	return p.stdout.String(), p.stderr.String()
}

// ok gives the standard output of a command that succeeds.
func (term terminal) ok(args ...string) string {
	term.t.Helper()
	stdout, _ := term.exits(0, args...)
	return stdout
}

// fails gives the standard error of a command that fails.
func (term terminal) fails(args ...string) string {
	term.t.Helper()
	_, stderr := term.exits(exitFailure, args...)
	return stderr
}

func (term terminal) withKey(key string) terminal {
	term.env = map[string]string{"REACH_URL": term.env["REACH_URL"], "REACH_KEY": strings.TrimSpace(key)}
	return term
}

func (term terminal) piping(stdin string) terminal {
	term.stdin = stdin
	return term
}

func (term terminal) file(name, content string) string {
	path := filepath.Join(term.t.TempDir(), name)
	require.NoError(term.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func decoded[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

// testRouter is a real router, and an admin's terminal that points at it.
type testRouter struct {
	terminal
	api *client.Client
	// mended makes the agent "stock" succeed.
	mended atomic.Bool
}

func emptyRouter(t *testing.T) *testRouter {
	options := serve.Options{Listen: "127.0.0.1:0", DataDir: t.TempDir(), AdminKey: testAdminKey}
	server, err := serve.Start(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() {
		http.DefaultClient.CloseIdleConnections() // as the command's exit would; Close waits for those never used
		assert.NoError(t, server.Close())
	})
	return &testRouter{
		terminal: terminal{t: t, env: map[string]string{"REACH_URL": server.URL(), "REACH_KEY": testAdminKey}},
		api:      client.New(server.URL(), testAdminKey),
	}
}

func shopRouter(t *testing.T) *testRouter {
	r := emptyRouter(t)
	r.piping(shopConfig).ok("apply", "-")
	r.agent("echo", func(request protocol.Envelope) protocol.Envelope {
		return protocol.Envelope{Payload: request.Payload}
	})
	r.agent("slow", func(protocol.Envelope) protocol.Envelope { return withPayload(`{"status":"accepted"}`) })
	r.agent("stock", func(protocol.Envelope) protocol.Envelope {
		if r.mended.Load() {
			return withPayload(`{"answer":"in stock"}`)
		}
		return (&protocol.Error{Code: "OUT_OF_STOCK", Message: "none left"}).Envelope()
	})
	return r
}

func withPayload(text string) protocol.Envelope {
	return protocol.Envelope{Payload: json.RawMessage(text)}
}

func (r *testRouter) agent(id string, answer func(protocol.Envelope) protocol.Envelope) protocol.Registration {
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, call *http.Request) {
		var request protocol.Envelope
		reply := withPayload(`{}`)
		err := json.NewDecoder(call.Body).Decode(&request)
		if err == nil && request.MsgType == protocol.TypeRequest && request.Intent != protocol.IntentPing {
			reply = answer(request)
		}
		_ = json.NewEncoder(w).Encode(reply)
	}))
	r.t.Cleanup(endpoint.Close)
	registration := protocol.Registration{ID: id, Endpoint: endpoint.URL, Capabilities: []string{id + "ing"}}
	r.register(registration)
	return registration
}

func (r *testRouter) register(agent protocol.Registration) {
	_, err := r.api.Register(r.t.Context(), agent)
	require.NoError(r.t, err)
}

// submit starts a task without waiting for it, and gives its id.
func (r *testRouter) submit(receiver string) string {
	return decoded[protocol.Envelope](r.t, r.ok("send", "--async", "--json", "--to", receiver, "anything")).TaskID
}

// report waits until the agent "slow" has the task, and speaks for it.
func (r *testRouter) report(taskID, payload string) {
	require.Eventually(r.t, func() bool {
		task, err := r.api.Task(r.t.Context(), taskID)
		return err == nil && task.Status != protocol.TaskPending && task.Status != protocol.TaskSent
	}, time.Minute, 5*time.Millisecond)
	event := withPayload(payload)
	event.MsgType, event.Sender, event.TaskID = protocol.TypeEvent, "slow", taskID
	_, err := r.api.Report(r.t.Context(), event)
	require.NoError(r.t, err)
}
