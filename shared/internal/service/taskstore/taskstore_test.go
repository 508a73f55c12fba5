package taskstore_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const oneAgent = `agents: [{id: worker, endpoint: "http://worker.test"}]`

var errNoReply = errors.New("the store's reply was lost")

func tasksOf(r *servicetest.Router) *taskstore.Store { return r.Query.Tasks }

func load(t *testing.T, r *servicetest.Router, id string) *taskstore.Handle {
	t.Helper()
	handle, err := tasksOf(r).Load(t.Context(), id)
	require.NoError(t, err)
	return handle
}

// appendChild is a transition that leaves a mark each time that it is stored.
func appendChild(id string) taskstore.Transition {
	return func(t *task.Task, _ time.Time) bool {
		t.Children = append(t.Children, id)
		return true
	}
}

// failNextWrite has meanwhile stand in for the next write, which then reports a failure.
func failNextWrite(r *servicetest.Router, meanwhile func(write func() error)) {
	r.OnPut = func(_ store.Record, write func() error) error {
		r.OnPut = nil
		meanwhile(write)
		return errNoReply
	}
}

func TestAChangeToAStaleTaskIsMadeAgainOnTheNewerOne(t *testing.T) {
	servicetest.Run(t, oneAgent, func(t *testing.T, r *servicetest.Router) {
		id := r.Submit(servicetest.Request("worker"))
		first, stale := load(t, r, id), load(t, r, id)

		require.NoError(t, tasksOf(r).Apply(t.Context(), first, appendChild("first")))
		require.NoError(t, tasksOf(r).Apply(t.Context(), stale, appendChild("second")))

		assert.Equal(t, []string{"first", "second"}, load(t, r, id).Children)
	})
}

func TestAWriteWhoseReplyWasLostIsRecognizedAndNotMadeTwice(t *testing.T) {
	servicetest.Run(t, oneAgent, func(t *testing.T, r *servicetest.Router) {
		handle := load(t, r, r.Submit(servicetest.Request("worker")))
		failNextWrite(r, func(write func() error) { require.NoError(t, write()) })

		require.NoError(t, tasksOf(r).Apply(t.Context(), handle, appendChild("mine")))

		stored := load(t, r, handle.ID)
		assert.Equal(t, []string{"mine"}, stored.Children)
		assert.Equal(t, stored.Version(), handle.Version())
	})
}

func TestAnotherWritersChangeIsNotMistakenForAWriteThatFailed(t *testing.T) {
	servicetest.Run(t, oneAgent, func(t *testing.T, r *servicetest.Router) {
		id := r.Submit(servicetest.Request("worker"))
		failNextWrite(r, func(func() error) {
			require.NoError(t, tasksOf(r).Apply(t.Context(), load(t, r, id), appendChild("theirs")))
		})

		require.NoError(t, tasksOf(r).Apply(t.Context(), load(t, r, id), appendChild("mine")))

		assert.Equal(t, []string{"theirs", "mine"}, load(t, r, id).Children)
	})
}

func TestAWriteGivesUpWithinSecondsAndQueuesNothing(t *testing.T) {
	servicetest.Run(t, oneAgent, func(t *testing.T, r *servicetest.Router) {
		handle := load(t, r, r.Submit(servicetest.Request("worker")))
		r.Take()
		r.OnPut = func(store.Record, func() error) error { return errNoReply }
		began := time.Now()

		err := tasksOf(r).Apply(t.Context(), handle, appendChild("mine"))

		require.ErrorIs(t, err, errNoReply)
		assert.Less(t, time.Since(began), 5*time.Second, "the tries must fit in the margin of an attempt's lease")
		assert.Empty(t, r.Take())
	})
}

func TestATransitionThatChangesNothingCostsNoWriteAndNoJob(t *testing.T) {
	servicetest.Run(t, oneAgent, func(t *testing.T, r *servicetest.Router) {
		id := r.Submit(servicetest.Request("worker"))
		r.Take()
		before := load(t, r, id).Version()

		unchanged := func(*task.Task, time.Time) bool { return false }
		require.NoError(t, tasksOf(r).Apply(t.Context(), load(t, r, id), unchanged))

		assert.Equal(t, before, load(t, r, id).Version())
		assert.Empty(t, r.Take())
	})
}

func TestAnOutcomeIsLoggedOnceThoughTheTaskIsWrittenAgain(t *testing.T) {
	servicetest.Run(t, oneAgent, func(t *testing.T, r *servicetest.Router) {
		id := r.Submit(servicetest.Request("worker"))
		r.Drain()
		require.NoError(t, tasksOf(r).Apply(t.Context(), load(t, r, id), appendChild("late")))

		outcomes := r.Logged("task")
		require.Len(t, outcomes, 1)
		assert.Equal(t, id, outcomes[0].Get("task_id").Str)
		assert.Equal(t, "succeeded", outcomes[0].Get("status").Str)
	})
}

func TestRetentionRemovesAFinishedTaskAndNeverAnOpenOne(t *testing.T) {
	servicetest.Run(t, oneAgent+"\nrouter: {task_retention: 600}", func(t *testing.T, r *servicetest.Router) {
		finished := r.Submit(servicetest.Request("worker"))
		r.Drain()
		open := r.Submit(servicetest.Request("worker"))

		r.Advance(599 * time.Second)
		assert.False(t, load(t, r, finished).Open())

		r.Advance(2 * time.Second)
		_, err := tasksOf(r).Load(t.Context(), finished)
		assert.Equal(t, protocol.CodeTaskNotFound, protocol.CodeOf(err))
		assert.True(t, load(t, r, open).Open())
	})
}

func TestEveryOverdueTaskIsVisitedThoughOneOfThemFails(t *testing.T) {
	servicetest.Run(t, oneAgent, func(t *testing.T, r *servicetest.Router) {
		const moreThanAPage = 250
		broken := r.Submit(servicetest.Request("worker"))
		r.Advance(time.Second)
		for range moreThanAPage - 1 {
			r.Submit(servicetest.Request("worker"))
		}
		r.Advance(time.Minute)
		r.Submit(servicetest.Request("worker")) // This one is not overdue yet.

		var visited atomic.Int64
		err := tasksOf(r).EachOverdue(t.Context(), func(handle *taskstore.Handle) error {
			visited.Add(1)
			if handle.ID == broken {
				return assert.AnError
			}
			return nil
		})

		require.ErrorIs(t, err, assert.AnError)
		assert.EqualValues(t, moreThanAPage, visited.Load())
	})
}
