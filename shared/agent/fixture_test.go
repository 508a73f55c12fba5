package agent_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/agent-reach/agent-reach/shared/agent"
	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const adminKey = "the admin key of the test"

// TestMain gives the examples a router at REACH_URL, and can be an agent in a process of its own.
func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	if os.Getenv(doomedAgentVariable) != "" {
		runDoomedAgent()
		return
	}
	data := must(os.MkdirTemp("", "agent-test-"))
	defer os.RemoveAll(data)
	server := must(serve.Start(context.Background(), serve.Options{Listen: "127.0.0.1:0", DataDir: data}))
	defer server.Close()
	os.Setenv("REACH_URL", server.URL())
	os.Unsetenv("REACH_KEY")
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// bench is a router that asks for keys, with the agents of one format.
type bench struct {
	*testing.T
	*client.Client
	ctx    context.Context
	server *serve.Server
	data   string
	format protocol.Format
	key    string
}

func newBench(t *testing.T, format protocol.Format) *bench {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	b := &bench{T: t, ctx: ctx, format: format}
	b.startRouterOn(t.TempDir(), "127.0.0.1:0")
	b.key = must(b.CreateKey(ctx, protocol.Key{Name: "team", Role: protocol.RoleAgent})).Key
	return b
}

func (b *bench) startRouterOn(data, address string) {
	server := must(serve.Start(b.ctx, serve.Options{Listen: address, DataDir: data, AdminKey: adminKey}))
	b.Cleanup(func() { _ = server.Close() })
	b.server, b.data, b.Client = server, data, client.New(server.URL(), adminKey)
	const config = "{registry: {heartbeat_interval: 0.2, heartbeat_timeout: 120}, router: {retry_delay: 0.01}}"
	must(b.PutConfig(b.ctx, []byte(config)))
}

func eachFormat(t *testing.T, test func(*bench)) {
	t.Parallel()
	for _, format := range []protocol.Format{protocol.FormatJSON, protocol.FormatWebSocket} {
		t.Run(string(format), func(t *testing.T) { test(newBench(t, format)) })
	}
}

func (b *bench) describe(id string, handler agent.Handler) agent.Agent {
	registration := protocol.Registration{ID: id, Format: b.format}
	return agent.Agent{Registration: registration, Handler: handler, Router: b.server.URL(), Key: b.key}
}

// run starts an agent and waits until it is ready. Stopping it waits for Run.
func (b *bench) run(a agent.Agent) (stop func()) {
	ctx, cancel := context.WithCancel(b.ctx)
	ready, ended := make(chan struct{}), make(chan error, 1)
	a.OnReady = func() { close(ready) }
	go func() { ended <- a.Run(ctx) }()
	select {
	case <-ready:
	case err := <-ended:
		b.Fatalf("Run ended with %v", err)
	}
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			b.Errorf("Run ended with %v", err)
		}
	})
	b.Cleanup(stop)
	return stop
}

// spawn runs a program until it is killed or the test ends.
func (b *bench) spawn(program string, env ...string) (kill func()) {
	cmd := exec.Command(program)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), b.Output()
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	kill = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	b.Cleanup(kill)
	return kill
}

func to(receiver, payload string) protocol.Envelope {
	return protocol.Envelope{Receiver: receiver, Payload: json.RawMessage(payload)}
}

func (b *bench) expectReply(request protocol.Envelope, want string) protocol.Envelope {
	b.Helper()
	reply, err := b.Send(b.ctx, request)
	if err != nil || string(reply.Payload) != want {
		b.Fatalf("got %.200s, %v; want %.200s", reply.Payload, err, want)
	}
	return reply
}

func (b *bench) expectOutcome(id string, want protocol.TaskStatus) protocol.Task {
	b.Helper()
	task := must(b.Wait(b.ctx, id))
	if task.Status != want {
		b.Fatalf("the task is %s with %v, want %s", task.Status, task.Error, want)
	}
	return task
}

func (b *bench) until(what string, holds func() bool) {
	b.Helper()
	for !holds() {
		if b.ctx.Err() != nil {
			b.Fatalf("never happened: %s", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (b *bench) untilAgentIs(id string, status protocol.AgentStatus) {
	b.Helper()
	b.until(id+" is "+string(status), func() bool {
		found, _ := b.Agent(b.ctx, id)
		return found.Status == status
	})
}

func receive[T any](b *bench, from <-chan T) (value T) {
	b.Helper()
	select {
	case value = <-from:
	case <-b.ctx.Done():
		b.Fatal("nothing came")
	}
	return value
}

func shout(_ context.Context, task *agent.Task) (any, error) {
	return strings.ToUpper(task.Text()), nil
}
