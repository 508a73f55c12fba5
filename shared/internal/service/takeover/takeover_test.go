package takeover_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const agents = `
agents:
  - {id: worker, endpoint: "http://worker.test"}
  - {id: payer, endpoint: "http://payer.test", idempotent: false}`

// crashDuring leaves each job stuck in a call with the purpose, runs meanwhile, and has a new instance take over.
// The clock stands still throughout, so no lease runs out.
func crashDuring(t *testing.T, r *servicetest.Router, purpose delivery.Purpose, meanwhile func()) {
	answer := r.OnCall
	r.OnCall = func(ctx context.Context, call delivery.Call) (delivery.Reply, error) {
		if call.Purpose == purpose {
			<-t.Context().Done()
		}
		return answer(ctx, call)
	}
	for _, job := range r.Take() {
		go func() { _ = r.Consumer.Consume(t.Context(), job) }()
		// The jobs start in turn, because the loser of a race for a record would wait for the clock.
		synctest.Wait()
	}
	meanwhile()
	r.OnCall = answer
	r.Take() // The jobs that were not on disk are lost.
	r.Services = service.New(r.Options)
	require.NoError(t, r.Takeover.Run(t.Context()))
	r.Drain()
}

func TestAnInterruptedCallIsMadeAgainAtOnceUnlessItsAgentIsNotIdempotent(t *testing.T) {
	servicetest.Run(t, agents, func(t *testing.T, r *servicetest.Router) {
		working, paying := r.Submit(servicetest.Request("worker")), r.Submit(servicetest.Request("payer"))
		crashDuring(t, r, delivery.Work, func() {})

		assert.Equal(t, protocol.TaskSucceeded, r.Task(working).Status)
		assert.Equal(t, protocol.TaskFailed, r.Task(paying).Status)
		assert.Len(t, r.Calls(delivery.Work), 3)
	})
}

func TestACallThatWasInterruptedAfterProgressIsMadeAgainAtOnce(t *testing.T) {
	servicetest.Run(t, agents, func(t *testing.T, r *servicetest.Router) {
		id := r.Submit(servicetest.Request("worker"))
		crashDuring(t, r, delivery.Work, func() {
			_, err := r.Intake.Ingest(t.Context(), auth.Anonymous, protocol.Envelope{
				MsgType: protocol.TypeEvent, Sender: "worker", TaskID: id, Payload: []byte(`{"status":"running"}`),
			})
			require.NoError(t, err)
		})
		assert.Equal(t, protocol.TaskSucceeded, r.Task(id).Status)
	})
}

func TestAnInterruptedNoticeIsSentAgainAtOnce(t *testing.T) {
	servicetest.Run(t, agents, func(t *testing.T, r *servicetest.Router) {
		request := servicetest.Request("worker")
		request.ReplyTo = "http://sender.test"
		r.Submit(request)
		crashDuring(t, r, delivery.Notify, func() {})
		assert.Len(t, r.Calls(delivery.Notify), 2)
	})
}

func TestATaskWhoseJobWasLostGoesOnAtOnce(t *testing.T) {
	servicetest.Run(t, agents, func(t *testing.T, r *servicetest.Router) {
		var id string
		crashDuring(t, r, delivery.Work, func() { id = r.Submit(servicetest.Request("payer")) })
		assert.Equal(t, protocol.TaskSucceeded, r.Task(id).Status)
	})
}
