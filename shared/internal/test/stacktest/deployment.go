package stacktest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/queue/sqsqueue"
	"github.com/agent-reach/agent-reach/shared/internal/test/awstest"
	"github.com/agent-reach/agent-reach/shared/internal/test/lambdatest"
)

// Deployment is a stack that runs by itself: the real functions behind a gateway, with their queues polled. It does
// not check IAM, which the tests in package stack do.
type Deployment struct {
	*awstest.Stack
	// URL is the REST API's, and ends with the stage.
	URL string

	t         testing.TB
	template  Template
	queues    *sqsqueue.Queue
	functions map[string]*function
	work      sync.WaitGroup
	// polling is held by every poll, so that CrashOn can have the queues to itself.
	polling sync.RWMutex
}

// Deploy runs the binaries in a folder on a stack, until the test ends.
func Deploy(t testing.TB, stack *awstest.Stack, binaries string) *Deployment {
	t.Helper()
	d := &Deployment{
		Stack: stack, t: t, template: TemplateOf(t, stack, nil), queues: sqsqueue.New(stack.Config, stack.Queues),
		functions: map[string]*function{},
	}
	files, err := os.ReadDir(binaries)
	require.NoError(t, err)
	log := &Transcript{}
	overrides := map[string]string{"REACH_ALLOW_LOOPBACK": "true", "AWS_XRAY_DAEMON_ADDRESS": Daemon(t, io.Discard)}
	for _, file := range files {
		name := file.Name()
		environment := append(d.template.Variables(name, overrides), stack.Env()...)
		d.functions[name] = &function{t: t, binary: filepath.Join(binaries, name), environment: environment, log: log}
	}
	gateway := httptest.NewServer(http.StripPrefix("/prod", http.HandlerFunc(d.serve)))
	d.URL = gateway.URL + "/prod"
	for from := range Consumers {
		d.work.Go(func() { d.poll(from) })
	}
	t.Cleanup(func() {
		gateway.Close()
		d.work.Wait()
		for _, f := range d.functions {
			f.awaitExit()
		}
		if t.Failed() {
			t.Logf("the functions logged:\n%s", log)
		}
	})
	return d
}

// check fails the test for an error, unless that comes from the test's end.
func (d *Deployment) check(err error) bool {
	if err != nil && d.t.Context().Err() == nil {
		d.t.Errorf("the deployment failed: %v", err)
	}
	return err == nil
}

func (d *Deployment) serve(w http.ResponseWriter, r *http.Request) {
	now := time.Now()
	r.Header.Set("X-Amzn-Trace-Id", fmt.Sprintf("Root=1-%08x-%024x", now.Unix(), now.UnixNano()))
	name, event := d.template.EventOf(r)
	passOn := func(upload *lambdatest.Response) error { return d.template.PassOn(w, r, upload) }
	if !d.check(d.functions[name].invoke(event, passOn)) {
		http.Error(w, `{"message": "Internal server error"}`, http.StatusBadGateway)
	}
}

// invoke gives a function an event that does not come from the gateway.
func (d *Deployment) invoke(name string, event []byte) (answer gjson.Result, _ error) {
	err := d.functions[name].invoke(event, func(upload *lambdatest.Response) error {
		whole, err := io.ReadAll(upload)
		if answer = gjson.ParseBytes(whole); upload.Failed {
			return fmt.Errorf("%s answered %s", name, whole)
		}
		return err
	})
	return answer, err
}

func (d *Deployment) poll(from queue.Name) {
	const batch, wait = 10, time.Second
	for ctx := d.t.Context(); ctx.Err() == nil; {
		d.polling.RLock()
		messages, err := d.queues.Receive(ctx, from, batch, time.Hour, wait)
		d.polling.RUnlock()
		if !d.check(err) {
			return
		}
		if len(messages) > 0 {
			d.work.Go(func() { d.check(d.deliver(from, messages)) })
		}
	}
}

func (d *Deployment) deliver(from queue.Name, messages []queue.Received) error {
	answer, err := d.invoke(Consumers[from], Batch(d.Stack, messages))
	if err == nil {
		_, err = Settle(d.t.Context(), d.queues, messages, answer)
	}
	return err
}

// SweepEvery starts the sweep's schedule. On AWS its interval is a minute, which no test can wait for.
func (d *Deployment) SweepEvery(interval time.Duration) {
	d.work.Go(func() {
		for {
			select {
			case <-d.t.Context().Done():
				return
			case <-time.After(interval):
				_, err := d.invoke("sweep", []byte("{}"))
				d.check(err)
			}
		}
	})
}

// Produce sends a message to a queue, as a producer would.
func (d *Deployment) Produce(to queue.Name, body string) {
	d.t.Helper()
	require.NoError(d.t, d.queues.Send(d.t.Context(), to, queue.Message{Body: []byte(body)}))
}

// CrashOn sends a message whose consumer crashes every time, until the queue's redrive policy gives up on it.
func (d *Deployment) CrashOn(to queue.Name, body string) {
	d.t.Helper()
	d.polling.Lock()
	defer d.polling.Unlock()
	d.Produce(to, body)
	for range queue.MaxReceives + 1 {
		messages, err := d.queues.Receive(d.t.Context(), to, 1, time.Hour, 0)
		require.NoError(d.t, err)
		for _, message := range messages {
			require.Equal(d.t, body, string(message.Body), "the queue holds other work")
			require.NoError(d.t, d.queues.Release(d.t.Context(), message, 0))
		}
	}
}

// Restart gives the next events to new instances. A test need then not wait for the old ones' caches to expire.
func (d *Deployment) Restart() {
	for _, f := range d.functions {
		f.retire()
	}
}
