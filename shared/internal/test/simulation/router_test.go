package simulation

import (
	"context"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/service"
	registry "github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/consumer"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// testRouter is the router as an anonymous caller uses it. Only this file calls the router's Go API.
type testRouter struct{ services *service.Services }

// newTestRouter makes a router. A sync budget of zero means the default.
func newTestRouter(s store.Store, q queue.Queue, formats registry.Formats, syncBudget time.Duration) testRouter {
	return testRouter{service.New(service.Options{Store: s, Queue: q, Agents: formats, SyncBudget: syncBudget})}
}

func (r testRouter) stop() { r.services.Stop() }

func (r testRouter) configure(ctx context.Context, file string) error {
	_, err := r.services.ConfigEditor.ApplyFile(ctx, []byte(file), "simulation")
	return err
}

func (r testRouter) register(ctx context.Context, agent protocol.Registration) error {
	_, err := r.services.Agents.Register(ctx, auth.Anonymous, agent)
	return err
}

func (r testRouter) heartbeat(ctx context.Context, beat protocol.Heartbeat) error {
	_, err := r.services.Agents.Heartbeat(ctx, auth.Anonymous, beat)
	return err
}

// route sends a request and waits. Pending says that the answer is neither an outcome nor a question.
func (r testRouter) route(ctx context.Context, request protocol.Envelope) (_ protocol.Envelope, pending bool, _ error) {
	answer, err := r.services.Intake.Route(ctx, auth.Anonymous, request)
	return answer.Envelope, answer.Pending, err
}

func (r testRouter) submit(ctx context.Context, request protocol.Envelope) error {
	_, err := r.services.Intake.Submit(ctx, auth.Anonymous, request)
	return err
}

func (r testRouter) ingest(ctx context.Context, event protocol.Envelope) error {
	_, err := r.services.Intake.Ingest(ctx, auth.Anonymous, event)
	return err
}

func (r testRouter) cancel(ctx context.Context, taskID string) error {
	_, err := r.services.Intake.Cancel(ctx, auth.Anonymous, taskID)
	return err
}

func (r testRouter) task(ctx context.Context, taskID string) (protocol.Task, error) {
	return r.services.Query.Task(ctx, auth.Anonymous, taskID, 0)
}

func (r testRouter) sweep(ctx context.Context) error {
	_, err := r.services.Sweeper.Sweep(ctx)
	return err
}

func (r testRouter) consume(ctx context.Context, message queue.Received) error {
	return r.services.Consumer.Consume(ctx, message)
}

func redeliveryDelay(message queue.Received) time.Duration {
	return consumer.RedeliveryDelay(message.Receives)
}

// tasksInLimiter lists the tasks that hold one of an agent's permits or wait for one.
func tasksInLimiter(ctx context.Context, s store.Store, agent string) ([]string, error) {
	type stored struct{ Seated, Line []struct{ Task string } }
	limiter, _, err := store.Load[stored](ctx, s, store.Key{Partition: "room/" + agent})
	var ids []string
	for _, place := range slices.Concat(limiter.Seated, limiter.Line) {
		ids = append(ids, place.Task)
	}
	return ids, err
}
