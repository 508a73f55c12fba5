package compat

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

const (
	// adminKey is the first admin key, which scripts/local_aws.py gives to every stack too.
	adminKey = "local-admin-key"
	patience = 90 * time.Second
	moment   = 20 * time.Millisecond
)

// host is a running router: `reach serve`, or the functions of a stack.
type host interface {
	url() string
	// connect opens a WebSocket connection for the agent that has the token.
	connect(t *testing.T, token string)
	// sendFrame sends a frame as that agent, on the release's connection if that outlives an upgrade.
	sendFrame(t *testing.T, token, frame string)
}

// user works with a router through its public interface, before an upgrade or after it.
type user struct {
	*testing.T
	*manifest
	host   host
	agents *agents
}

func newUser(t *testing.T, h host, a *agents) user {
	empty := &manifest{
		AgentsURL:      a.url,
		Credentials:    map[string]string{},
		SigningSecrets: map[string]string{},
		Tasks:          map[string]string{},
		Answers:        map[string]json.RawMessage{},
	}
	return user{T: t, manifest: empty, host: h, agents: a}
}

// run runs a subtest as the same user.
func (u user) run(name string, test func(user)) {
	u.Run(name, func(t *testing.T) {
		u.T = t
		test(u)
	})
}

// try sends a request such as "GET /tasks" as the admin, or with the named credential.
func (u user) try(as, request, body string) (status int, answer gjson.Result) {
	u.Helper()
	method, path, _ := strings.Cut(request, " ")
	outgoing, err := http.NewRequestWithContext(u.Context(), method, u.host.url()+path, strings.NewReader(body))
	require.NoError(u, err)
	secret := adminKey
	if as != "admin" {
		require.Contains(u, u.Credentials, as)
		secret = u.Credentials[as]
	}
	outgoing.Header.Set("Authorization", "Bearer "+secret)
	outgoing.Header.Set("Content-Type", "application/json")

	response, err := http.DefaultClient.Do(outgoing)
	require.NoError(u, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(u, err)
	return response.StatusCode, gjson.ParseBytes(text)
}

// call is try for a request that must succeed.
func (u user) call(as, request, body string) gjson.Result {
	u.Helper()
	status, answer := u.try(as, request, body)
	require.Equal(u, 2, status/100, "%s gave %d %.2000s", request, status, answer.Raw)
	return answer
}

func (u user) get(path string) gjson.Result {
	u.Helper()
	return u.call("admin", "GET "+path, "")
}

// request is an envelope with the given further fields. Its name is its msg_id, its conversation and its payload.
func request(name, fields string) string {
	return fmt.Sprintf(`{"msg_id":%[1]q,"correlation_id":%[1]q,"payload":{"name":%[1]q},%s}`, name, fields)
}

// submit queues a request from the client "shop".
func (u user) submit(name, fields string) {
	u.Helper()
	u.Tasks[name] = u.call("shop", "POST /tasks", request(name, fields)).Get("task_id").Str
}

// report sends an agent's event about a task.
func (u user) report(agent, name, payload string) {
	u.Helper()
	u.call(agent, "POST /events", fmt.Sprintf(`{"task_id":%q,"payload":%s}`, u.Tasks[name], payload))
}

func (u user) task(name string) gjson.Result {
	u.Helper()
	require.Contains(u, u.Tasks, name)
	return u.get("/tasks/" + u.Tasks[name])
}

// await waits until the task has the given value at a path, and gives the task.
func (u user) await(name, path, want string) (task gjson.Result) {
	u.Helper()
	u.until(func() (bool, string) {
		task = u.task(name)
		done := task.Get(path).String() == want
		complaint := fmt.Sprintf("the %s of task %q is not %q: %.3000s", path, name, want, task.Raw)
		require.True(u, done || !task.Get("finished_at").Exists(), complaint)
		return done, complaint
	})
	return task
}

// awaitResult waits for the task to succeed with the given payload.
func (u user) awaitResult(name, payload string) gjson.Result {
	u.Helper()
	task := u.await(name, "status", "succeeded")
	require.JSONEq(u, payload, task.Get("result.payload").Raw)
	return task
}

// awaitCalls waits until an agent has had at least n calls, and gives their bodies.
func (u user) awaitCalls(agent string, n int) (bodies []gjson.Result) {
	u.Helper()
	u.until(func() (bool, string) {
		bodies = u.agents.bodies(agent)
		return len(bodies) >= n, fmt.Sprintf("%s has had %d calls of %d", agent, len(bodies), n)
	})
	return bodies
}

// until polls, and fails with the last complaint when its patience is over.
func (u user) until(check func() (done bool, complaint string)) {
	u.Helper()
	deadline := time.Now().Add(patience)
	for {
		done, complaint := check()
		if done {
			return
		}
		require.True(u, time.Now().Before(deadline), complaint)
		time.Sleep(moment)
	}
}
