package intake_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const twoAgents = `agents: [{id: worker, endpoint: "http://worker.test"}, {id: other, endpoint: "http://other.test"}]`

var (
	alice  = auth.Principal{Name: "alice", Role: protocol.RoleClient}
	worker = auth.Principal{Name: "worker", Role: protocol.RoleAgent}
	other  = auth.Principal{Name: "other", Role: protocol.RoleAgent}
)

func withMsgID(id, payload string) protocol.Envelope {
	return protocol.Envelope{MsgID: id, Receiver: "worker", Payload: []byte(payload)}
}

func TestTheRouterFillsInIDsAndClearsWhatOnlyItMaySet(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		request := servicetest.Request("worker")
		request.ParentTaskID = "t_made_up"
		request.Metadata = protocol.Metadata{Rule: "made_up", Path: []string{"other"}, Unrecorded: true}
		_, err := r.Intake.Route(t.Context(), alice, request)
		require.NoError(t, err)

		got := r.Calls(delivery.Work)[0].Envelope
		assert.Equal(t, "alice", got.Sender)
		assert.NotContains(t, []string{got.MsgID, got.CorrelationID, got.TraceID, got.TaskID}, "")
		assert.Empty(t, got.ParentTaskID)
		assert.Equal(t, protocol.Metadata{Attempt: 1}, got.Metadata)
	})
}

func TestAMsgIDStandsForOneRequestOfOneSender(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		first, err := r.Intake.Submit(t.Context(), alice, withMsgID("m1", `"a"`))
		require.NoError(t, err)

		again, err := r.Intake.Submit(t.Context(), alice, withMsgID("m1", `"a"`))
		require.NoError(t, err)
		assert.Equal(t, first.TaskID, again.TaskID)

		_, err = r.Intake.Submit(t.Context(), alice, withMsgID("m1", `"b"`))
		assert.Equal(t, protocol.CodeConflict, protocol.CodeOf(err))

		assert.NotEqual(t, first.TaskID, r.Submit(withMsgID("m1", `"b"`)), "another sender may use the same msg_id")
		r.Drain()
		assert.Len(t, r.Calls(delivery.Work), 2)
	})
}

func TestAKeyIsCalledRandomOnlyAtItsFirstWriteAndNeverForASendersMsgID(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		var calledRandom []bool
		r.OnPut = func(record store.Record, write func() error) error {
			if strings.HasPrefix(record.Key.Partition, "task/") {
				calledRandom = append(calledRandom, record.RandomKey)
			}
			return write()
		}
		_, err := r.Intake.Route(t.Context(), alice, withMsgID("", `"a"`))
		require.NoError(t, err)
		assert.Equal(t, []bool{true, false}, calledRandom)

		calledRandom = nil
		madeUp := r.Calls(delivery.Work)[0].Envelope.MsgID
		for _, id := range []string{"m1", madeUp} {
			_, err = r.Intake.Route(t.Context(), alice, withMsgID(id, `"a"`))
			require.NoError(t, err)
		}
		assert.Equal(t, []bool{false, false, false}, calledRandom)
		assert.Len(t, r.Calls(delivery.Work), 2, "a resend under the router's msg_id finds its task")
	})
}

func TestAResendFindsTheTaskWhoseFirstWriteSeemedToFail(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		r.OnPut = func(_ store.Record, write func() error) error { return cmp.Or(write(), assert.AnError) }
		_, err := r.Intake.Submit(t.Context(), alice, withMsgID("m1", `"a"`))
		require.ErrorIs(t, err, assert.AnError, "no receipt is given for a write that may be lost")

		r.OnPut = nil
		answer, err := r.Intake.Route(t.Context(), alice, withMsgID("m1", `"a"`))
		require.NoError(t, err)
		require.True(t, answer.Pending, "the task is the queue's, and has no job yet")

		_, err = r.Sweeper.Sweep(t.Context())
		require.NoError(t, err)
		r.Drain()
		assert.Equal(t, protocol.TaskSucceeded, r.Task(answer.Envelope.TaskID).Status)
		assert.Len(t, r.Calls(delivery.Work), 1)
	})
}

func TestAResendKeepsItsOutcomeThoughItWouldNowBeRefused(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		first, err := r.Intake.Route(t.Context(), alice, withMsgID("m1", `"a"`))
		require.NoError(t, err)
		_, err = r.ConfigEditor.ApplyFile(t.Context(), []byte("agents: []"), "test")
		require.NoError(t, err)

		again, err := r.Intake.Route(t.Context(), alice, withMsgID("m1", `"a"`))
		require.NoError(t, err)
		assert.Equal(t, first.Envelope, again.Envelope)

		_, err = r.Intake.Route(t.Context(), alice, withMsgID("m2", `"a"`))
		assert.Equal(t, protocol.CodeAgentNotFound, protocol.CodeOf(err))
	})
}

func TestARefusalStoresNothingAndCanBeFoundInTheLog(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		r.OnPut = func(record store.Record, write func() error) error {
			t.Errorf("wrote %v", record.Key)
			return write()
		}
		ids, err := r.Intake.Submit(t.Context(), alice, servicetest.Request("nobody"))

		assert.Equal(t, protocol.CodeAgentNotFound, protocol.CodeOf(err))
		assert.Empty(t, r.Take())
		lines := r.Logged("message")
		require.Len(t, lines, 1)
		require.NotEmpty(t, ids.TraceID)
		assert.Equal(t, ids.TraceID, lines[0].Get("trace_id").Str)
		assert.Equal(t, "AGENT_NOT_FOUND", lines[0].Get("status").Str)
	})
}

func TestAnEventMovesATaskOnlyIfItsSenderWasGivenIt(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = servicetest.Says(`{"status":"accepted"}`)
		receipt, err := r.Intake.Submit(t.Context(), alice, servicetest.Request("worker"))
		require.NoError(t, err)
		r.Drain()
		success := protocol.Envelope{TaskID: receipt.TaskID, Payload: []byte(`{"status":"succeeded"}`)}

		_, err = r.Intake.Ingest(t.Context(), other, success)
		assert.Equal(t, protocol.CodeTaskNotFound, protocol.CodeOf(err), "a stranger does not learn of the task")
		_, err = r.Intake.Ingest(t.Context(), alice, success)
		assert.Equal(t, protocol.CodeForbidden, protocol.CodeOf(err))
		assert.Equal(t, protocol.TaskAccepted, r.Task(receipt.TaskID).Status)

		_, err = r.Intake.Ingest(t.Context(), worker, success)
		require.NoError(t, err)
		assert.Equal(t, protocol.TaskSucceeded, r.Task(receipt.TaskID).Status)
	})
}

func TestAnEventThatFitsTwoOpenTasksMovesNeither(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = servicetest.Says(`{"status":"accepted"}`)
		request := protocol.Envelope{Receiver: "worker", CorrelationID: "c1", Payload: []byte(`{"task_id":"a"}`)}
		first := r.Submit(request)
		request.Payload = []byte(`{"task_id":"b"}`)
		second := r.Submit(request)
		r.Drain()

		event := protocol.Envelope{CorrelationID: "c1", Payload: []byte(`{"status":"succeeded"}`)}
		_, err := r.Intake.Ingest(t.Context(), worker, event)
		assert.Equal(t, protocol.CodeConflict, protocol.CodeOf(err))

		event.Payload = []byte(`{"status":"succeeded","task_id":"a"}`)
		_, err = r.Intake.Ingest(t.Context(), worker, event)
		require.NoError(t, err)
		assert.Equal(t, protocol.TaskSucceeded, r.Task(first).Status)
		assert.Equal(t, protocol.TaskAccepted, r.Task(second).Status)
	})
}

func TestAFollowUpIsSafeToRepeatAndNeedsAQuestion(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = servicetest.Says(`{"status":"input_required"}`)
		question, err := r.Intake.Route(t.Context(), alice, servicetest.Request("worker"))
		require.NoError(t, err)
		r.OnCall = servicetest.Says(`"done"`)
		followUp := protocol.Envelope{MsgID: "m2", TaskID: question.Envelope.TaskID, Payload: []byte(`"blue"`)}

		for range 2 {
			require.NoError(t, r.Intake.FollowUp(t.Context(), alice, followUp))
			r.Drain()
		}
		calls := r.Calls(delivery.Work)
		require.Len(t, calls, 2)
		assert.JSONEq(t, `"blue"`, string(calls[1].Envelope.Payload))

		followUp.MsgID = "m3"
		assert.Equal(t, protocol.CodeConflict, protocol.CodeOf(r.Intake.FollowUp(t.Context(), alice, followUp)))
	})
}

func TestASubRequestInheritsFromItsParentAndCannotAllowItselfTools(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = servicetest.Says(`{"status":"accepted"}`)
		request := servicetest.Request("worker")
		request.Priority, request.AllowTools = protocol.PriorityHigh, new(false)
		parent := r.Task(r.Submit(request))
		r.Drain()

		sub := servicetest.Request("other")
		sub.ParentTaskID, sub.AllowTools = parent.TaskID, new(true)
		_, err := r.Intake.Route(t.Context(), worker, sub)
		require.NoError(t, err)

		got := r.Calls(delivery.Work)[1].Envelope
		assert.Equal(t, parent.TaskID, got.ParentTaskID)
		assert.Equal(t, parent.TraceID, got.TraceID)
		assert.Equal(t, protocol.PriorityHigh, got.Priority)
		assert.False(t, got.ToolsAllowed())
	})
}

func TestAnOpenTaskIsNotRetriedAndAskingTwiceGivesOneNewTask(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		id := r.Submit(servicetest.Request("worker"))
		_, err := r.Intake.Retry(t.Context(), auth.Anonymous, id)
		assert.Equal(t, protocol.CodeConflict, protocol.CodeOf(err))
		_, err = r.Intake.Cancel(t.Context(), auth.Anonymous, id)
		require.NoError(t, err)

		for range 2 {
			retry, err := r.Intake.Retry(t.Context(), auth.Anonymous, id)
			require.NoError(t, err)
			assert.Equal(t, id, retry.RetryOf)
			r.Drain()
		}
		assert.Len(t, r.Calls(delivery.Work), 1)
	})
}

func TestAPanicDuringAdmissionKeepsItsCause(t *testing.T) {
	const config = `agents: [{id: worker, endpoint: "http://worker.test"}]`
	servicetest.Run(t, config, func(t *testing.T, r *servicetest.Router) {
		r.OnPut = func(store.Record, func() error) error { panic("boom") }
		assert.PanicsWithValue(t, "boom", func() { r.Submit(servicetest.Request("worker")) })
	})
}
