package engine_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const oneAgent = `agents: [{id: worker, endpoint: "http://worker.test"}]`

func isTask(record store.Record) bool { return strings.HasPrefix(record.Key.Partition, "task/") }

// beforeNextTaskWrite lets a rival act between the engine's decision and its write.
func beforeNextTaskWrite(r *servicetest.Router, rival func()) {
	r.OnPut = func(record store.Record, write func() error) error {
		if isTask(record) {
			r.OnPut = nil
			rival()
		}
		return write()
	}
}

func unreachable(context.Context, delivery.Call) (delivery.Reply, error) {
	return delivery.Reply{}, &delivery.Failure{Err: protocol.Errorf(protocol.CodeAgentUnreachable, "refused")}
}

func TestTheAttemptIsStoredBeforeTheAgentIsCalled(t *testing.T) {
	servicetest.Run(t, oneAgent, func(t *testing.T, r *servicetest.Router) {
		var duringCall protocol.Task
		r.OnCall = func(ctx context.Context, call delivery.Call) (delivery.Reply, error) {
			duringCall = r.Task(call.Envelope.TaskID)
			return servicetest.Says(`"done"`)(ctx, call)
		}
		id := r.Submit(servicetest.Request("worker"))
		r.Drain()

		assert.Equal(t, protocol.TaskSent, duringCall.Status)
		assert.Len(t, duringCall.Attempts, 1)
		assert.Equal(t, protocol.TaskSucceeded, r.Task(id).Status)
	})
}

func TestAWorkerThatLosesTheClaimToAnotherDoesNotCallTheAgentAgain(t *testing.T) {
	servicetest.Run(t, oneAgent, func(t *testing.T, r *servicetest.Router) {
		id := r.Submit(servicetest.Request("worker"))
		job := r.Take()[0]
		rival := service.New(r.Options)
		beforeNextTaskWrite(r, func() { require.NoError(t, rival.Consumer.Consume(t.Context(), job)) })

		require.NoError(t, r.Consumer.Consume(t.Context(), job))
		r.Drain()

		assert.Nil(t, r.OnPut, "the rival has had its turn")
		assert.Len(t, r.Calls(delivery.Work), 1)
		assert.Equal(t, protocol.TaskSucceeded, r.Task(id).Status)
	})
}

func TestAfterAWriteConflictTheEngineDecidesAgainAndCallsOnce(t *testing.T) {
	servicetest.Run(t, oneAgent, func(t *testing.T, r *servicetest.Router) {
		id := r.Submit(servicetest.Request("worker"))
		job := r.Take()[0]
		// A new hook changes the record, and leaves the call still to be made.
		hook := task.Hook{ID: "mine", URL: "http://hook.test"}
		beforeNextTaskWrite(r, func() { require.NoError(t, r.Outbox.SetHook(t.Context(), auth.Anonymous, id, hook)) })

		require.NoError(t, r.Consumer.Consume(t.Context(), job))
		assert.Equal(t, protocol.TaskSucceeded, r.Task(id).Status, "the same turn finishes the task")

		r.Drain()
		assert.Len(t, r.Calls(delivery.Work), 1)
		assert.Len(t, r.Calls(delivery.Push), 1, "the rival's write is kept")
	})
}

func TestACancelThatWinsOverTheClaimKeepsTheTaskFromTheAgent(t *testing.T) {
	servicetest.Run(t, oneAgent, func(t *testing.T, r *servicetest.Router) {
		id := r.Submit(servicetest.Request("worker"))
		beforeNextTaskWrite(r, func() {
			_, err := r.Intake.Cancel(t.Context(), auth.Anonymous, id)
			require.NoError(t, err)
		})
		r.Drain()

		assert.Empty(t, r.Calls(delivery.Work))
		assert.Equal(t, protocol.TaskCancelled, r.Task(id).Status)
	})
}

func TestAReplyWhoseWriteConflictsIsRecordedWithoutAnotherCall(t *testing.T) {
	servicetest.Run(t, oneAgent, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = func(ctx context.Context, call delivery.Call) (delivery.Reply, error) {
			progress := protocol.Envelope{TaskID: call.Envelope.TaskID, Payload: []byte(`{"status":"running"}`)}
			_, err := r.Intake.Ingest(ctx, auth.Anonymous, progress)
			require.NoError(t, err)
			return servicetest.Says(`"the result"`)(ctx, call)
		}
		answer, err := r.Intake.Route(t.Context(), auth.Anonymous, servicetest.Request("worker"))
		require.NoError(t, err)
		r.Drain()

		assert.JSONEq(t, `"the result"`, string(answer.Envelope.Payload))
		assert.Len(t, r.Calls(delivery.Work), 1)
	})
}

func TestARetryWaitsForItsDelayAndTheAttemptsEndAtTheirLimit(t *testing.T) {
	const config = oneAgent + "\nrouter: {retry_delay: 10, async_max_attempts: 2}"
	servicetest.Run(t, config, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = unreachable
		id := r.Submit(servicetest.Request("worker"))
		job := r.Take()[0]
		require.NoError(t, r.Consumer.Consume(t.Context(), job))

		r.Advance(5 * time.Second)
		require.NoError(t, r.Consumer.Consume(t.Context(), job))
		assert.Len(t, r.Calls(delivery.Work), 1, "a job that comes twice does not hasten the retry")

		r.Advance(time.Minute)
		r.Drain()
		assert.Len(t, r.Calls(delivery.Work), 2)
		require.Equal(t, protocol.TaskFailed, r.Task(id).Status)
		assert.Equal(t, protocol.CodeAgentUnreachable, r.Task(id).Error.Code)
	})
}

func TestACallThatTheRouterCutsShortSpendsNoAttempt(t *testing.T) {
	servicetest.Run(t, oneAgent+"\nrouter: {max_retries: 0}", func(t *testing.T, r *servicetest.Router) {
		r.OnCall = func(ctx context.Context, call delivery.Call) (delivery.Reply, error) {
			r.Stop()
			<-ctx.Done()
			return unreachable(ctx, call)
		}
		answer, err := r.Intake.Route(t.Context(), auth.Anonymous, servicetest.Request("worker"))
		require.NoError(t, err)
		require.True(t, answer.Pending)

		r.OnCall = servicetest.Says(`"done"`)
		r.Drain()
		assert.Equal(t, protocol.TaskSucceeded, r.Task(answer.Envelope.TaskID).Status)
	})
}

func TestAConsumerLeavesACallThatItHasNoTimeForToAnother(t *testing.T) {
	servicetest.Run(t, oneAgent+"\nrouter: {default_timeout: 60}", func(t *testing.T, r *servicetest.Router) {
		id := r.Submit(servicetest.Request("worker"))
		hurried, cancel := context.WithTimeout(t.Context(), 40*time.Second)
		defer cancel()
		require.NoError(t, r.Consumer.Consume(hurried, r.Take()[0]))
		assert.Empty(t, r.Calls(delivery.Work))

		r.Drain()
		assert.Equal(t, protocol.TaskSucceeded, r.Task(id).Status)
	})
}

func TestAnAgentThatSendsNoEventsIsPolledUntilItHasAResult(t *testing.T) {
	servicetest.Run(t, oneAgent, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = func(ctx context.Context, call delivery.Call) (delivery.Reply, error) {
			if len(r.Calls(delivery.Poll)) == 2 {
				return servicetest.Says(`"the result"`)(ctx, call)
			}
			reply, err := servicetest.Says(`{"status":"running"}`)(ctx, call)
			reply.Poll, reply.Remote = true, "job-7"
			return reply, err
		}
		answer, err := r.Intake.Route(t.Context(), auth.Anonymous, servicetest.Request("worker"))
		require.NoError(t, err)

		assert.JSONEq(t, `"the result"`, string(answer.Envelope.Payload))
		assert.Len(t, r.Calls(delivery.Work), 1)
		assert.Equal(t, "job-7", r.Calls(delivery.Poll)[1].Remote)
	})
}

func TestAPanicInABranchOfAFanOutIsLoggedWithItsStackAndIsAnInternalError(t *testing.T) {
	const config = oneAgent + "\nrules: [{name: all, action: {type: fanout, targets: [worker]}}]"
	servicetest.Run(t, config, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = func(context.Context, delivery.Call) (delivery.Reply, error) { panic("boom") }
		_, err := r.Intake.Route(t.Context(), auth.Anonymous, servicetest.Request(""))

		assert.Equal(t, protocol.CodeInternal, protocol.CodeOf(err))
		panics := r.Logged("panic")
		require.Len(t, panics, 1)
		assert.Equal(t, "boom", panics[0].Get("cause").Str)
		assert.Contains(t, panics[0].Get("stack").Str, t.Name())
	})
}
