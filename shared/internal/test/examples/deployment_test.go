//go:build examples

package examples

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/test/proxytest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// deployment is a router, and a load balancer for replicas of the FastAPI example.
type deployment struct {
	*bench
	balancer string
	target   atomic.Pointer[replica]
}

type replica struct {
	*exec.Cmd
	url             string
	reportedSuccess atomic.Bool
}

// gate holds a replica's calls to the router that contain a text, until open is closed.
type gate struct {
	text          string
	reached, open chan struct{}
	once          sync.Once
}

func newGate(text string) *gate {
	return &gate{text: text, reached: make(chan struct{}), open: make(chan struct{})}
}

func (g *gate) hold(r *http.Request, body string) {
	if g == nil || !strings.Contains(r.URL.Path+body, g.text) {
		return
	}
	g.once.Do(func() { close(g.reached) })
	select {
	case <-g.open:
	case <-r.Context().Done():
	}
}

func deploy(t *testing.T) *deployment {
	d := &deployment{bench: newRouter(t)}
	d.balancer = d.listen(func(w http.ResponseWriter, r *http.Request) {
		target := d.target.Load()
		if target == nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		d.proxyTo(target.url).ServeHTTP(w, r)
	})
	return d
}

// listen serves a handler on loopback until the test ends, and returns its URL.
func (b *bench) listen(handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	b.Cleanup(server.Close)
	return server.URL
}

// proxyTo answers 503 for a target that is away, as docs/delivery.md asks of a proxy.
func (b *bench) proxyTo(target string) *httputil.ReverseProxy {
	parsed, err := url.Parse(target)
	require.NoError(b, err)
	proxy := proxytest.New(parsed)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	return proxy
}

// startReplica runs the example until it listens. The gate may be nil.
func (d *deployment) startReplica(calls *gate, variables ...string) *replica {
	port := freePort(d.T)
	started := &replica{url: "http://127.0.0.1:" + port}
	router := d.listen(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A call that broke off is the router's to refuse.
		r.Body = io.NopCloser(bytes.NewReader(body))
		if bytes.Contains(body, []byte("The report is ready.")) {
			started.reportedSuccess.Store(true)
		}
		calls.hold(r, string(body))
		d.proxyTo(d.url).ServeHTTP(w, r)
	})
	variables = append(variables, "PORT="+port, "ENDPOINT="+d.balancer, "REACH_URL="+router)
	started.Cmd = d.with(variables...).run("python3", reportsExample)
	require.Eventually(d, func() bool { return answers(started.url) }, patience, 20*time.Millisecond)
	return started
}

func (d *deployment) sendTo(target *replica) { d.target.Store(target) }

// submitUntil gives a replica a task, and returns the task's id once the work has reached the gate.
func (d *deployment) submitUntil(target *replica, progress *gate) string {
	d.sendTo(target)
	receipt, err := d.Submit(d.ctx, protocol.Envelope{Receiver: "reports", Payload: []byte(`"a report"`)})
	require.NoError(d, err)
	d.await(progress.reached, "the task's progress")
	require.Eventually(d, func() bool {
		task, _ := d.Task(d.ctx, receipt.TaskID)
		return task.Status == protocol.TaskAccepted
	}, patience, 20*time.Millisecond)
	return receipt.TaskID
}

// terminate sends SIGTERM, and waits for the replica to close its port.
func (d *deployment) terminate(target *replica) {
	require.NoError(d, target.Process.Signal(syscall.SIGTERM))
	require.Eventually(d, func() bool { return !answers(target.url) }, patience, 20*time.Millisecond)
}

func (d *deployment) expectOnline() protocol.Agent {
	found, err := d.Agent(d.ctx, "reports")
	require.NoError(d, err)
	require.Equal(d, protocol.AgentOnline, found.Status)
	return found
}
