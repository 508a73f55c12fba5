package outbox_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const cancelTries = 6

// withDeadCancel starts a test with a cancel that the agent has refused each time.
func withDeadCancel(t *testing.T, test func(t *testing.T, r *servicetest.Router, letter protocol.DeadLetter)) {
	servicetest.Run(t, oneAgent, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = func(ctx context.Context, call delivery.Call) (delivery.Reply, error) {
			if call.Purpose == delivery.Cancel {
				return delivery.Reply{}, &delivery.Failure{Err: protocol.Errorf(protocol.CodeAgentUnavailable, "busy")}
			}
			reply, err := servicetest.Says(`{"status":"accepted"}`)(ctx, call)
			reply.Remote = "job 7"
			return reply, err
		}
		id := r.Submit(servicetest.Request("worker"))
		r.Drain()
		_, err := r.Intake.Cancel(t.Context(), auth.Anonymous, id)
		require.NoError(t, err)
		tryRounds(r, cancelTries+1)
		require.Len(t, r.Calls(delivery.Cancel), cancelTries)
		letters := deadLetters(t, r)
		require.Len(t, letters, 1)
		require.Equal(t, id, letters[0].TaskID)
		test(t, r, letters[0])
	})
}

func TestACancelThatWasNeverTakenIsADeadLetterThatCanBeRedriven(t *testing.T) {
	withDeadCancel(t, func(t *testing.T, r *servicetest.Router, letter protocol.DeadLetter) {
		assert.Equal(t, "cancels", letter.Source)
		assert.Equal(t, "worker", letter.Destination)
		assert.Equal(t, "AGENT_UNAVAILABLE: busy", letter.Reason)

		require.NoError(t, r.DeadLetters.Redrive(t.Context(), letter.ID))
		r.Drain()
		require.Len(t, deadLetters(t, r), 1, "the agent still refuses")

		r.OnCall = servicetest.Says(`{}`)
		require.NoError(t, r.DeadLetters.Redrive(t.Context(), letter.ID))
		r.Drain()
		assert.Empty(t, deadLetters(t, r))
		calls := r.Calls(delivery.Cancel)
		require.Len(t, calls, cancelTries+2)
		last := calls[len(calls)-1]
		assert.Equal(t, "job 7", last.Remote)
		assert.Equal(t, calls[0].Envelope.MsgID, last.Envelope.MsgID)
		assert.Equal(t, protocol.IntentCancel, last.Envelope.Intent)
	})
}

func TestTheHistoryTellsOfACancelThatWasNeverTakenAndStillKeepsOneLateResult(t *testing.T) {
	withDeadCancel(t, func(t *testing.T, r *servicetest.Router, letter protocol.DeadLetter) {
		report(t, r, letter.TaskID, "succeeded")
		report(t, r, letter.TaskID, "succeeded")
		var details []string
		for _, entry := range r.Task(letter.TaskID).History {
			if entry.Status == protocol.TaskCancelled {
				details = append(details, entry.Detail)
			}
		}
		assert.Equal(t, []string{
			"TASK_CANCELLED", "agent worker did not take the cancel, which became a dead letter",
			"a result came after the outcome, which stands",
		}, details)
	})
}

func TestARedriveDuringARedriveDeliversNothingMore(t *testing.T) {
	withDeadCancel(t, func(t *testing.T, r *servicetest.Router, letter protocol.DeadLetter) {
		r.OnCall = func(ctx context.Context, _ delivery.Call) (delivery.Reply, error) {
			assert.NoError(t, r.DeadLetters.Redrive(ctx, letter.ID))
			assert.Empty(t, r.Take())
			return delivery.Reply{}, nil
		}
		require.NoError(t, r.DeadLetters.Redrive(t.Context(), letter.ID))
		r.Drain()
		assert.Len(t, r.Calls(delivery.Cancel), cancelTries+1)
		assert.Empty(t, deadLetters(t, r))
	})
}

func TestOfTwoJobsForOneLetterOnlyTheFirstDelivers(t *testing.T) {
	withDeadCancel(t, func(t *testing.T, r *servicetest.Router, letter protocol.DeadLetter) {
		// The second redrive comes before the first has noted that its job is queued.
		writes := 0
		r.OnPut = func(_ store.Record, write func() error) error {
			if writes++; writes == 2 {
				assert.NoError(t, service.New(r.Options).DeadLetters.Redrive(t.Context(), letter.ID))
			}
			return write()
		}
		require.NoError(t, r.DeadLetters.Redrive(t.Context(), letter.ID))
		jobs := r.Take()
		require.Len(t, jobs, 2)

		consume := func(job queue.Received) { assert.NoError(t, r.Consumer.Consume(t.Context(), job)) }
		r.OnCall = func(context.Context, delivery.Call) (delivery.Reply, error) {
			r.OnCall = servicetest.Says(`{}`)
			consume(jobs[1])
			return delivery.Reply{}, nil
		}
		consume(jobs[0])
		assert.Len(t, r.Calls(delivery.Cancel), cancelTries+1)
		assert.Empty(t, deadLetters(t, r))
	})
}

func TestCancellingATaskThatItsAgentOnlyRefusedLeavesNoLetter(t *testing.T) {
	servicetest.Run(t, oneAgent, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = func(context.Context, delivery.Call) (delivery.Reply, error) {
			busy := &protocol.Error{Code: protocol.CodeAgentUnavailable, Message: "busy", Retryable: true}
			return delivery.Reply{}, &delivery.Failure{Err: busy, Untouched: true}
		}
		id := r.Submit(servicetest.Request("worker"))
		r.Drain()
		_, err := r.Intake.Cancel(t.Context(), auth.Anonymous, id)
		require.NoError(t, err)
		tryRounds(r, cancelTries+1)
		assert.Len(t, r.Calls(delivery.Cancel), 1)
		assert.Empty(t, deadLetters(t, r))
	})
}
