package limiter_test

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const oneAtATime = `agents: [{id: worker, endpoint: "http://worker.test", max_concurrency: 1, max_queue: 3}]`

// run starts each test with the agent's only permit held by a task that the agent has accepted.
func run(t *testing.T, test func(t *testing.T, r *servicetest.Router, holder string)) {
	servicetest.Run(t, oneAtATime, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = servicetest.Says(`{"status":"accepted"}`)
		holder := r.Submit(servicetest.Request("worker"))
		r.Drain()
		require.Equal(t, []string{holder}, served(r))
		test(t, r, holder)
	})
}

// served lists the tasks that have reached the agent, in order.
func served(r *servicetest.Router) (ids []string) {
	for _, call := range r.Calls(delivery.Work) {
		ids = append(ids, call.Envelope.TaskID)
	}
	return ids
}

func report(t *testing.T, r *servicetest.Router, id string, status protocol.TaskStatus) {
	t.Helper()
	event := protocol.Envelope{TaskID: id, Payload: []byte(`{"status":"` + status + `"}`)}
	_, err := r.Intake.Ingest(t.Context(), auth.Anonymous, event)
	require.NoError(t, err)
}

func sweepAndDrain(t *testing.T, r *servicetest.Router) {
	t.Helper()
	_, err := r.Sweeper.Sweep(t.Context())
	require.NoError(t, err)
	r.Drain()
}

func isTask(record store.Record) bool { return strings.HasPrefix(record.Key.Partition, "task/") }

func TestAFreedPermitGoesToOneTaskByPriorityAndThenByArrival(t *testing.T) {
	run(t, func(t *testing.T, r *servicetest.Router, holder string) {
		first, second := r.Submit(servicetest.Request("worker")), r.Submit(servicetest.Request("worker"))
		request := servicetest.Request("worker")
		request.Priority = protocol.PriorityHigh
		order := []string{holder, r.Submit(request), first, second}

		for i, id := range order {
			r.Drain()
			require.Equal(t, order[:i+1], served(r))
			report(t, r, id, protocol.TaskSucceeded)
		}
	})
}

func TestAFullLineRefusesANewTaskUntilOneLeavesIt(t *testing.T) {
	run(t, func(t *testing.T, r *servicetest.Router, _ string) {
		var last string
		for range 3 {
			last = r.Submit(servicetest.Request("worker"))
		}
		_, err := r.Intake.Submit(t.Context(), auth.Anonymous, servicetest.Request("worker"))
		assert.Equal(t, protocol.CodeBufferOverflow, protocol.CodeOf(err))

		_, err = r.Intake.Cancel(t.Context(), auth.Anonymous, last)
		require.NoError(t, err)
		_, err = r.Intake.Submit(t.Context(), auth.Anonymous, servicetest.Request("worker"))
		assert.NoError(t, err)
	})
}

func TestATaskThatAskedForInputGivesUpItsPermitAndFitsBackIntoAFullLine(t *testing.T) {
	run(t, func(t *testing.T, r *servicetest.Router, asking string) {
		report(t, r, asking, protocol.TaskInputRequired)
		for range 4 {
			r.Submit(servicetest.Request("worker"))
		}
		r.Drain()
		require.Len(t, served(r), 2)

		followUp := protocol.Envelope{TaskID: asking, Payload: []byte(`"blue"`)}
		require.NoError(t, r.Intake.FollowUp(t.Context(), auth.Anonymous, followUp))
		r.Drain()
		r.OnCall = servicetest.Says(`"done"`)
		report(t, r, served(r)[1], protocol.TaskSucceeded)
		r.Drain()

		assert.Equal(t, protocol.TaskSucceeded, r.Task(asking).Status)
	})
}

func TestTheSweepLeavesAPermitWithATaskThatIsStillAtWork(t *testing.T) {
	run(t, func(t *testing.T, r *servicetest.Router, holder string) {
		r.Submit(servicetest.Request("worker"))
		r.Advance(10 * time.Minute)
		sweepAndDrain(t, r)

		assert.Equal(t, []string{holder}, served(r))
	})
}

func TestAPermitThatCouldNotBeReleasedIsFreedByTheSweep(t *testing.T) {
	run(t, func(t *testing.T, r *servicetest.Router, holder string) {
		waiting := r.Submit(servicetest.Request("worker"))
		r.OnPut = func(record store.Record, write func() error) error {
			if isTask(record) {
				return write()
			}
			return assert.AnError
		}
		report(t, r, holder, protocol.TaskSucceeded)
		r.OnPut = nil
		r.Drain()
		require.Equal(t, []string{holder}, served(r))

		r.Advance(time.Minute)
		sweepAndDrain(t, r)
		assert.Equal(t, []string{holder, waiting}, served(r))
	})
}

func TestAReleaseWhoseReplyWasLostStillWakesTheNextTask(t *testing.T) {
	run(t, func(t *testing.T, r *servicetest.Router, holder string) {
		waiting := r.Submit(servicetest.Request("worker"))
		r.Drain()
		r.OnPut = func(record store.Record, write func() error) error {
			if isTask(record) {
				return write()
			}
			r.OnPut = nil
			return cmp.Or(write(), assert.AnError)
		}
		report(t, r, holder, protocol.TaskSucceeded)
		r.Drain()

		assert.Nil(t, r.OnPut, "a reply was lost")
		assert.Equal(t, []string{holder, waiting}, served(r))
	})
}

func TestTheLimitHoldsAcrossInstances(t *testing.T) {
	run(t, func(t *testing.T, r *servicetest.Router, holder string) {
		r.Services = service.New(r.Options)
		waiting := r.Submit(servicetest.Request("worker"))
		r.Drain()
		assert.Equal(t, []string{holder}, served(r))

		r.Services = service.New(r.Options)
		report(t, r, holder, protocol.TaskSucceeded)
		r.Drain()
		assert.Equal(t, []string{holder, waiting}, served(r))
	})
}
