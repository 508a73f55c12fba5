// Package agent writes an agent for an Agent-Reach router. You give it a registration and a handler.
// The package registers the agent, sends heartbeats, verifies signatures, drops repeated messages, cancels
// handlers when their tasks are cancelled, and shuts down cleanly.
//
// [Agent.Run] serves over HTTP or, with the format "websocket", over a connection to the router.
// Package awslambda runs the same Agent as a Lambda function.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	defaultRouter = "http://127.0.0.1:8000"
	// defaultGrace leaves time to report within the 30 seconds that container platforms commonly allow.
	defaultGrace = 20 * time.Second
)

// Handler does one task, and may be called for many at once. Its context ends when the task is
// cancelled or out of time; [context.Cause] says which.
//
// The result becomes the reply's payload, as JSON. A string is short for {"answer": …}, and a
// [protocol.Envelope], such as [InputRequired] and [HandOff] give, is the whole reply. A handler that
// streams writes its answer to the task, and returns nil: see [Task.Write].
//
// An error fails the task with EXECUTION_FAILED and the error's text. A [*protocol.Error] keeps its
// own code and, if it is Retryable, has the router try again.
type Handler func(ctx context.Context, task *Task) (any, error)

// Agent describes an agent. Only Registration.ID and Handler are required.
type Agent struct {
	// Registration is what the router is told. Its Endpoint defaults to the address listened on.
	Registration protocol.Registration
	Handler      Handler

	// Router is the router's URL. The default is REACH_URL, else http://127.0.0.1:8000.
	Router string
	// Key is a key with the role "agent". The default is REACH_KEY; an open router needs none.
	Key string
	// Listen is the address for the router's HTTP calls. The default is a free port on loopback.
	Listen string

	// OnReady is called once, when the agent can be reached.
	OnReady func()
	// OnNotice receives the progress and outcomes of the tasks that this agent sent, in order for each task.
	OnNotice func(ctx context.Context, notice protocol.Envelope)
	// Health is asked before each heartbeat. While it fails the agent is faulted, and gets no work.
	Health func(ctx context.Context) error

	// Grace is how long running tasks get to finish when Run's context ends. The default is 20 seconds.
	Grace time.Duration
	// KeepRegistration makes Run return without removing the registration or reporting the shutdown, and start
	// without giving back the tasks that another process accepted. Set it where several processes share the id,
	// as replicas do. Without it, Run still leaves the registration to a replica that it has seen.
	KeepRegistration bool
	// Log defaults to [slog.Default].
	Log *slog.Logger
}

// transport brings the router's messages to a worker and sends the agent's heartbeats, until ctx ends or the
// router refuses the agent for good. It calls ready each time that the agent becomes reachable.
type transport func(ctx context.Context, ready func()) error

// Run serves until ctx ends. Then it takes no more work, lets running tasks finish, gives the
// unfinished back to the router, removes the registration unless a replica shares it, and returns nil.
//
// It waits for a router that does not answer, and registers again with one that has forgotten the
// agent. It returns an error if the router refuses the key or the registration.
func (a Agent) Run(ctx context.Context) error {
	w, err := a.newWorker()
	if err != nil {
		return err
	}
	var serve transport
	switch a.Registration.Format {
	case "", protocol.FormatJSON:
		server, err := listen(ctx, w)
		if err != nil {
			return err
		}
		defer server.close()
		serve = server.serve
	case protocol.FormatWebSocket:
		serve = socket{worker: w}.serve
	default:
		return fmt.Errorf("agent: Run serves the formats json and websocket, not %q", a.Registration.Format)
	}
	if err := w.session.register(ctx); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	return w.run(ctx, serve)
}

// Function returns the agent as a function from an envelope's JSON to the reply's JSON. It is for a host
// such as Lambda, which authenticates the router itself and runs nothing between calls. The function
// neither registers nor sends heartbeats, so declare the agent in the router's config. To send
// sub-requests, report progress or stream, it needs a Key that is named after the agent.
func (a Agent) Function() (func(ctx context.Context, envelope []byte) ([]byte, error), error) {
	w, err := a.newWorker()
	if err != nil {
		return nil, err
	}
	w.serverless = true
	return func(ctx context.Context, envelope []byte) ([]byte, error) {
		return w.answer(ctx, envelope, nil).MarshalJSON()
	}, nil
}

func (a Agent) newWorker() (*worker, error) {
	if a.Registration.ID == "" || a.Handler == nil {
		return nil, errors.New("agent: Registration.ID and Handler are required")
	}
	a.Router = cmp.Or(a.Router, os.Getenv("REACH_URL"), defaultRouter)
	a.Key = cmp.Or(a.Key, os.Getenv("REACH_KEY"))
	a.Grace = cmp.Or(a.Grace, defaultGrace)
	a.Log = cmp.Or(a.Log, slog.Default()).With("agent", a.Registration.ID)
	w := &worker{Agent: a, running: map[string]*execution{}, seen: newSeenMessages()}
	w.session = newSession(&w.Agent)
	w.lifetime, w.stop = context.WithCancel(context.Background())
	return w, nil
}
