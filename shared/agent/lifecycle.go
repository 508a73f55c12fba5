package agent

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// shutdownStepTimeout bounds each step of a shutdown that waits for the router or for a cancelled handler.
const shutdownStepTimeout = 3 * time.Second

// run serves until ctx ends, then shuts down. The transport stays up while the worker drains, so that
// answers and cancellations still get through.
func (w *worker) run(ctx context.Context, serve transport) (err error) {
	defer w.session.http.CloseIdleConnections()
	ready := func() {}
	if w.OnReady != nil {
		// OnReady gets its own goroutine, because it may send this agent a request and wait for the reply.
		ready = sync.OnceFunc(func() { go w.OnReady() })
	}
	w.lookForEarlierReplica(ctx)
	lost := w.findLostTasks(ctx)
	go w.giveBack(w.lifetime, lost)
	served := make(chan struct{})
	go func() {
		defer close(served)
		err = serve(w.lifetime, ready)
	}()
	select {
	case <-ctx.Done():
	case <-served:
	}
	w.lookForLaterReplica(context.WithoutCancel(ctx))
	w.drain()
	w.stop()
	<-served
	w.lookForLaterReplica(context.WithoutCancel(ctx)) // One may have started during the drain.
	// Removing the agent revokes its tokens, so an agent whose Key is a token could never register again.
	if err == nil && !w.hasReplicas() && !strings.HasPrefix(w.Key, "reach_token_") {
		w.tellRouter(func(ctx context.Context, creds *credentials) error {
			return creds.client.RemoveAgent(ctx, creds.ID)
		})
	}
	return err
}

// drain refuses new work and waits for the running handlers. It cancels those that outlast the grace
// time, and stops waiting for those that ignore the cancellation.
func (w *worker) drain() {
	w.mu.Lock()
	w.draining = true
	w.mu.Unlock()
	if !w.hasReplicas() {
		w.tellRouter(func(ctx context.Context, creds *credentials) error {
			_, err := creds.client.Heartbeat(ctx, w.nextHeartbeat(ctx))
			return err
		})
	}
	idle := make(chan struct{})
	go func() {
		w.busy.Wait()
		close(idle)
	}()
	stages := []struct {
		wait time.Duration
		then func(*execution)
	}{
		{w.Grace, func(e *execution) { e.cancel(w.interruption()) }},
		{shutdownStepTimeout, func(e *execution) { close(e.abandoned) }},
		{shutdownStepTimeout, func(*execution) {}}, // for the last reports
	}
	for _, stage := range stages {
		select {
		case <-idle:
			return
		case <-time.After(stage.wait):
		}
		w.mu.Lock()
		for _, e := range w.running {
			stage.then(e)
		}
		w.mu.Unlock()
	}
}

// interruption is the error for a task that outlasts the grace time. It is retryable only for an idempotent
// agent, because the handler may already have acted.
func (w *worker) interruption() *protocol.Error {
	failure := protocol.Errorf(protocol.CodeAgentUnavailable,
		"agent %s shut down in the middle of the task", w.Registration.ID)
	failure.Retryable = w.idempotent()
	return failure
}

func (w *worker) idempotent() bool {
	return w.Registration.Idempotent == nil || *w.Registration.Idempotent
}

func (w *worker) tellRouter(call func(context.Context, *credentials) error) {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownStepTimeout)
	defer cancel()
	err := call(ctx, w.session.current.Load())
	if err != nil && !isUnknownAgent(err) {
		w.Log.WarnContext(ctx, "the router was not told that the agent leaves; it will miss the heartbeats",
			"error", err)
	}
}

// nextHeartbeat describes the agent's present health and load.
func (w *worker) nextHeartbeat(ctx context.Context) protocol.Heartbeat {
	w.mu.Lock()
	beat := protocol.Heartbeat{ID: w.Registration.ID, Status: protocol.HealthOK, Load: float64(len(w.running))}
	draining := w.draining
	w.mu.Unlock()
	if draining && !w.hasReplicas() {
		beat.Status, beat.Detail = protocol.HealthFault, "shutting down"
	} else if w.Health != nil {
		if err := w.Health(ctx); err != nil {
			beat.Status, beat.Detail = protocol.HealthFault, clip(err.Error())
		}
	}
	return beat
}
