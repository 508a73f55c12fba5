package outbox_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const oneAgent = `agents: [{id: worker, endpoint: "http://worker.test"}]`

// run starts each test with a task that the agent has accepted. The notice of that has gone to the task's reply_to.
func run(t *testing.T, test func(t *testing.T, r *servicetest.Router, id string)) {
	servicetest.Run(t, oneAgent, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = servicetest.Says(`{"status":"accepted"}`)
		request := servicetest.Request("worker")
		request.ReplyTo = "http://sender.test"
		id := r.Submit(request)
		r.Drain()
		require.Equal(t, []string{"accepted"}, notices(r))
		test(t, r, id)
	})
}

// notices gives the status in each notice that was tried.
func notices(r *servicetest.Router) (statuses []string) {
	for _, call := range r.Calls(delivery.Notify) {
		statuses = append(statuses, gjson.GetBytes(call.Envelope.Payload, "status").Str)
	}
	return statuses
}

func report(t *testing.T, r *servicetest.Router, id, status string) {
	t.Helper()
	event := protocol.Envelope{TaskID: id, Payload: []byte(`{"status":"` + status + `"}`)}
	_, err := r.Intake.Ingest(t.Context(), auth.Anonymous, event)
	require.NoError(t, err)
}

// failNotices makes every notice fail, through the receiver's fault or the router's own.
func failNotices(r *servicetest.Router, ours bool) {
	r.OnCall = func(_ context.Context, call delivery.Call) (delivery.Reply, error) {
		if call.Purpose != delivery.Notify {
			return delivery.Reply{}, nil
		}
		cause := protocol.Errorf(protocol.CodeAgentUnreachable, "refused")
		return delivery.Reply{}, &delivery.Failure{Err: cause, Ours: ours}
	}
}

// tryRounds runs the given number of rounds, each after the longest pause.
func tryRounds(r *servicetest.Router, rounds int) {
	for range rounds {
		r.Drain()
		r.Advance(queue.MaxDelay)
	}
}

func deadLetters(t *testing.T, r *servicetest.Router) []protocol.DeadLetter {
	t.Helper()
	list, err := r.DeadLetters.List(t.Context(), "", 10)
	require.NoError(t, err)
	return list.DeadLetters
}

func TestANoticeThatFailsHoldsBackTheLaterOnesAndKeepsItsID(t *testing.T) {
	run(t, func(t *testing.T, r *servicetest.Router, id string) {
		failNotices(r, false)
		report(t, r, id, "running")
		report(t, r, id, "succeeded")
		require.NoError(t, r.Consumer.Consume(t.Context(), r.Take()[0]))
		r.OnCall = servicetest.Says(`"thanks"`)
		tryRounds(r, 3)

		require.Equal(t, []string{"accepted", "running", "running", "succeeded"}, notices(r))
		calls := r.Calls(delivery.Notify)
		assert.Equal(t, calls[1].Envelope.MsgID, calls[2].Envelope.MsgID)
		assert.Equal(t, "http://sender.test", calls[3].Agent.Endpoint)
	})
}

func TestANoticeIsKeptAfterTwelveTriesAndCanBeRedrivenToItsAddress(t *testing.T) {
	run(t, func(t *testing.T, r *servicetest.Router, id string) {
		failNotices(r, false)
		report(t, r, id, "succeeded")
		tryRounds(r, 15)
		assert.Len(t, notices(r), 1+12)
		letters := deadLetters(t, r)
		require.Len(t, letters, 1)
		assert.Equal(t, id, letters[0].TaskID)

		r.OnCall = servicetest.Says(`"thanks"`)
		require.NoError(t, r.DeadLetters.Redrive(t.Context(), letters[0].ID))
		r.Drain()
		calls := r.Calls(delivery.Notify)
		require.Len(t, calls, 1+12+1)
		assert.Equal(t, calls[1].Envelope.MsgID, calls[13].Envelope.MsgID)
		assert.Equal(t, "http://sender.test", calls[13].Agent.Endpoint)
		assert.Empty(t, deadLetters(t, r))
	})
}

func TestANoticeIsNeverGivenUpOverTheRoutersOwnOutage(t *testing.T) {
	run(t, func(t *testing.T, r *servicetest.Router, id string) {
		failNotices(r, true)
		report(t, r, id, "succeeded")
		tryRounds(r, 15)

		assert.Len(t, notices(r), 1+15)
		assert.Empty(t, deadLetters(t, r))
	})
}

func TestAWorkerDoesNotSendWhatAnotherIsSending(t *testing.T) {
	run(t, func(t *testing.T, r *servicetest.Router, id string) {
		report(t, r, id, "succeeded")
		job := r.Take()[0]
		r.OnCall = func(context.Context, delivery.Call) (delivery.Reply, error) {
			r.OnCall = servicetest.Says(`"thanks"`)
			return delivery.Reply{}, service.New(r.Options).Consumer.Consume(t.Context(), job)
		}
		require.NoError(t, r.Consumer.Consume(t.Context(), job))
		tryRounds(r, 2)

		assert.Equal(t, []string{"accepted", "succeeded"}, notices(r))
	})
}

func TestACancellationDoesNotWaitBehindANoticeThatFails(t *testing.T) {
	run(t, func(t *testing.T, r *servicetest.Router, id string) {
		failNotices(r, false)
		report(t, r, id, "running")
		r.Drain()
		_, err := r.Intake.Cancel(t.Context(), auth.Anonymous, id)
		require.NoError(t, err)
		r.Drain()

		cancellations := r.Calls(delivery.Cancel)
		require.Len(t, cancellations, 1)
		assert.Equal(t, "worker", cancellations[0].Agent.ID)
		assert.Equal(t, id, cancellations[0].Envelope.TaskID)
	})
}

func TestAHooksSecretsGoWithItsPushesAndAreNeverListed(t *testing.T) {
	run(t, func(t *testing.T, r *servicetest.Router, id string) {
		hook := task.Hook{ID: "mine", URL: "http://hook.test", Token: "a-token", Scheme: "Bearer", Credentials: "a-key"}
		require.NoError(t, r.Outbox.SetHook(t.Context(), auth.Anonymous, id, hook))
		listed, err := r.Outbox.Hooks(t.Context(), auth.Anonymous, id)
		require.NoError(t, err)
		assert.Equal(t, []task.Hook{{ID: "mine", URL: "http://hook.test", Scheme: "Bearer"}}, listed)

		r.Drain()
		pushes := r.Calls(delivery.Push)
		require.Len(t, pushes, 1)
		assert.Equal(t, "Bearer a-key", pushes[0].Agent.Headers["Authorization"])
		assert.Equal(t, "a-token", pushes[0].Agent.Headers["X-A2A-Notification-Token"])
	})
}

func TestARemovedHookDoesNotGetThePushThatWaitedForIt(t *testing.T) {
	run(t, func(t *testing.T, r *servicetest.Router, id string) {
		for _, name := range []string{"removed", "kept"} {
			hook := task.Hook{ID: name, URL: "http://" + name + ".test"}
			require.NoError(t, r.Outbox.SetHook(t.Context(), auth.Anonymous, id, hook))
		}
		require.NoError(t, r.Outbox.RemoveHook(t.Context(), auth.Anonymous, id, "removed"))
		r.Drain()

		pushes := r.Calls(delivery.Push)
		require.Len(t, pushes, 1)
		assert.Equal(t, "http://kept.test", pushes[0].Agent.Endpoint)
	})
}

func TestTheAgentOfATaskMayNotSetItsHooks(t *testing.T) {
	run(t, func(t *testing.T, r *servicetest.Router, id string) {
		agent := auth.Principal{Name: "worker", Role: protocol.RoleAgent}
		err := r.Outbox.SetHook(t.Context(), agent, id, task.Hook{ID: "mine", URL: "http://hook.test"})
		assert.Equal(t, protocol.CodeForbidden, protocol.CodeOf(err))
	})
}
