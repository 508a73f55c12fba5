package e2e

import (
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
)

// patience bounds every wait. Only a failing test uses it up.
const patience = 45 * time.Second

func TestMain(m *testing.M) {
	// These tests mostly wait, so they may outnumber the processors. The command line still wins.
	if err := flag.Set("test.parallel", "12"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

type (
	obj  = map[string]any
	list = []any
)

// document is JSON that a test has got hold of. Its paths are gjson's.
type document struct {
	t *testing.T
	gjson.Result
}

func (d document) text(path string) string { return d.Get(path).String() }

// has checks the value at each path. Nil means that there is none.
func (d document) has(want obj) document {
	d.t.Helper()
	for path, value := range want {
		got := d.Get(path)
		if value == nil {
			assert.False(d.t, got.Exists(), "%s should be absent from %.2000s", path, d.Raw)
		} else if assert.True(d.t, got.Exists(), "%s is missing from %.2000s", path, d.Raw) {
			assert.JSONEq(d.t, string(jsontext.Raw(value)), got.Raw, "%s in %.2000s", path, d.Raw)
		}
	}
	return d
}

type reply struct {
	document
	status int
	header http.Header
	body   string
}

func (r reply) is(status int) reply {
	r.t.Helper()
	require.Equal(r.t, status, r.status, "%.2000s", r.body)
	return r
}

func (r reply) ok() reply {
	r.t.Helper()
	return r.is(http.StatusOK)
}

// from checks that the named agent answered.
func (r reply) from(agent string) reply {
	r.t.Helper()
	r.ok().has(obj{"msg_type": "response", "sender": agent})
	return r
}

// fails checks for an error envelope whose message holds all the words.
func (r reply) fails(status int, code string, words ...string) reply {
	r.t.Helper()
	r.is(status).has(obj{"msg_type": "error", "protocol_version": "1.0", "payload.error_code": code})
	assert.True(r.t, r.Get("payload.retryable").IsBool(), r.body)
	assert.NotEmpty(r.t, r.text("payload.error_message"))
	for _, word := range words {
		assert.Contains(r.t, r.text("payload.error_message"), word)
	}
	return r
}

// caller is someone with a router's address and a credential.
type caller struct {
	t        *testing.T
	url, key string
}

// A spare connection in a pool would hold up the router's shutdown.
var web = &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}

func encode(body any) string {
	if text, ok := body.(string); ok || body == nil {
		return text
	}
	return string(jsontext.Raw(body))
}

// do never fails the test, so any goroutine may call it. A reply that did not come has status zero.
func (c caller) do(method, path string, body any, headerPairs ...string) reply {
	got := reply{document: document{t: c.t}}
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(encode(body)))
	if err != nil {
		panic(err)
	}
	if c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	for i := 0; i < len(headerPairs); i += 2 {
		request.Header.Set(headerPairs[i], headerPairs[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := web.Do(request)
	if err != nil {
		got.body = err.Error()
		return got
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		got.body = err.Error()
		return got
	}
	got.status, got.header, got.body = response.StatusCode, response.Header, string(text)
	if json.Valid(text) {
		got.Result = gjson.Parse(got.body)
	}
	return got
}

func (c caller) get(path string) reply            { return c.do(http.MethodGet, path, nil) }
func (c caller) post(path string, body any) reply { return c.do(http.MethodPost, path, body) }
func (c caller) delete(path string) reply         { return c.do(http.MethodDelete, path, nil) }
func (c caller) route(envelope any) reply         { return c.post("/route", envelope) }

func (c caller) with(key string) caller {
	c.key = key
	return c
}

// at is the same caller at another instance.
func (c caller) at(other *host) caller {
	c.url = other.url
	return c
}

// to is the least request for a receiver.
func to(receiver string) obj { return obj{"receiver": receiver, "payload": obj{}} }

// ask is a bare question.
func ask(question string) obj { return obj{"payload": obj{"question": question}} }

// routeAside sends now, and gives a function that waits for the reply.
func (c caller) routeAside(envelope any) func() reply {
	done := make(chan reply, 1)
	go func() { done <- c.route(envelope) }()
	return func() reply { return <-done }
}

// submit gives the id of a new queued task.
func (c caller) submit(envelope any) string {
	c.t.Helper()
	return c.post("/tasks", envelope).is(http.StatusAccepted).text("task_id")
}

func (c caller) task(id string) reply {
	c.t.Helper()
	return c.get("/tasks/" + id).ok()
}

// await reads a task until it has the status.
func (c caller) await(id, status string) reply {
	c.t.Helper()
	return c.poll("/tasks/"+id, func(task reply) bool {
		c.t.Helper()
		now := task.ok().text("status")
		if task.Get("finished_at").Exists() {
			require.Equal(c.t, status, now, "%.3000s", task.body)
		}
		return now == status
	})
}

// poll reads a path until its reply is the one wanted.
func (c caller) poll(path string, wanted func(reply) bool) reply {
	c.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		got := c.get(path)
		if wanted(got) {
			return got
		}
		require.True(c.t, time.Now().Before(deadline), "%s stayed at %.3000s", path, got.body)
	}
}

func (c caller) configure(config string) reply {
	c.t.Helper()
	return c.do(http.MethodPut, "/config", config).ok()
}

// newKey gives a caller with a new key.
func (c caller) newKey(name, role string, limits ...obj) caller {
	c.t.Helper()
	return c.with(c.post("/keys", merge(obj{"name": name, "role": role}, limits...)).ok().text("key"))
}

// concurrently gives the replies to n calls that start together.
func concurrently(n int, call func(i int) reply) []reply {
	start, done := make(chan struct{}), make(chan reply)
	for i := range n {
		go func() {
			<-start
			done <- call(i)
		}()
	}
	close(start)
	replies := make([]reply, n)
	for i := range replies {
		replies[i] = <-done
	}
	return replies
}
