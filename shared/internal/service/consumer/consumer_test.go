package consumer_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/service/consumer"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const oneAgent = `agents: [{id: worker, endpoint: "http://worker.test"}]`

const request = `{"receiver":"worker","payload":"hello"}`

func message(id, body string) queue.Received {
	return queue.Received{Queue: queue.Requests, ID: id, Body: []byte(body), Receives: 1}
}

func deadLetters(t *testing.T, r *servicetest.Router) []protocol.DeadLetter {
	t.Helper()
	list, err := r.DeadLetters.List(t.Context(), "", 10)
	require.NoError(t, err)
	return list.DeadLetters
}

func TestAPanicInACallIsLoggedWithItsStackAndKeptAsAnInternalError(t *testing.T) {
	servicetest.Run(t, oneAgent, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = func(context.Context, delivery.Call) (delivery.Reply, error) { panic("boom") }
		id := r.Submit(servicetest.Request("worker"))
		job := r.Take()[0]

		require.NoError(t, r.Consumer.Consume(t.Context(), job), "the message must not come again")

		panics := r.Logged("panic")
		require.Len(t, panics, 1)
		assert.Equal(t, "boom", panics[0].Get("cause").Str)
		assert.Equal(t, job.ID, panics[0].Get("message_id").Str)
		assert.Contains(t, panics[0].Get("stack").Str, t.Name())
		letters := deadLetters(t, r)
		require.Len(t, letters, 1)
		assert.Equal(t, id, letters[0].TaskID)
		assert.Contains(t, letters[0].Reason, "INTERNAL_ERROR")
		assert.NotContains(t, letters[0].Reason, "STORE_UNAVAILABLE")
	})
}

func TestAProducersMessageThatComesTwiceIsOneTask(t *testing.T) {
	notification := `{"Type":"Notification","MessageId":"sns-1","Message":` + strconv.Quote(request) + `}`
	event := `{"id":"event-1","detail-type":"request","detail":` + request + `}`
	for name, deliveries := range map[string][]queue.Received{
		"from SQS":         {message("q1", request), message("q1", request)},
		"from SNS":         {message("q1", notification), message("q2", notification)},
		"from EventBridge": {message("q1", event), message("q2", event)},
		"after a BOM":      {message("q1", "\uFEFF"+event), message("q2", event)},
	} {
		t.Run(name, func(t *testing.T) {
			servicetest.Run(t, oneAgent, func(t *testing.T, r *servicetest.Router) {
				for _, delivered := range deliveries {
					require.NoError(t, r.Consumer.Consume(t.Context(), delivered))
					r.Drain()
				}
				assert.Len(t, r.Calls(delivery.Work), 1)
				assert.Empty(t, deadLetters(t, r))
			})
		})
	}
}

func TestThePriorityQueueRaisesARequestThatNamesNoPriority(t *testing.T) {
	servicetest.Run(t, oneAgent, func(t *testing.T, r *servicetest.Router) {
		for body, want := range map[string]protocol.Priority{
			request: protocol.PriorityHigh,
			`{"receiver":"worker","priority":"normal","payload":1}`: protocol.PriorityNormal,
		} {
			urgent := message(string(want), body)
			urgent.Queue = queue.Priority
			require.NoError(t, r.Consumer.Consume(t.Context(), urgent))
			r.Drain()
			calls := r.Calls(delivery.Work)
			assert.Equal(t, want, calls[len(calls)-1].Envelope.Priority)
		}
	})
}

func TestAFailingMessageComesAgainOnlyWhileThatCouldHelp(t *testing.T) {
	const unknownTask = "t_00000000000000000000000000"
	for name, c := range map[string]struct {
		body       string
		deliveries int
		kept       int
	}{
		"text that is no envelope":     {`not JSON`, 1, 1},
		"an event for an unknown task": {`{"msg_type":"event","task_id":"` + unknownTask + `","payload":{}}`, 3, 1},
		"a job for an unknown task":    {`{"reach_errand":1,"task":"` + unknownTask + `"}`, 3, 0},
		"a job from a newer release":   {`{"reach_errand":2,"task":"` + unknownTask + `"}`, queue.MaxReceives, 1},
	} {
		t.Run(name, func(t *testing.T) {
			servicetest.Run(t, oneAgent, func(t *testing.T, r *servicetest.Router) {
				failing := message("q1", c.body)
				for ; failing.Receives < c.deliveries; failing.Receives++ {
					require.Error(t, r.Consumer.Consume(t.Context(), failing))
					require.Empty(t, deadLetters(t, r))
				}
				require.NoError(t, r.Consumer.Consume(t.Context(), failing))
				assert.Len(t, deadLetters(t, r), c.kept)
			})
		})
	}
}

func TestAMessageThatCannotBeKeptAsADeadLetterStaysOnItsQueue(t *testing.T) {
	servicetest.Run(t, oneAgent, func(t *testing.T, r *servicetest.Router) {
		r.OnPut = func(store.Record, func() error) error { return assert.AnError }
		assert.ErrorIs(t, r.Consumer.Consume(t.Context(), message("q1", `not JSON`)), assert.AnError)
	})
}

func TestARedrivenMessageKeepsItsIDAndItsProducer(t *testing.T) {
	servicetest.Run(t, oneAgent+"\nrouter: {producers: {AROASHOP: [shop]}}", func(t *testing.T, r *servicetest.Router) {
		sent := message("q1", request)
		sent.SenderID = "AROABILLING:some-session"
		require.NoError(t, r.Consumer.Consume(t.Context(), sent))
		redrive := func() {
			letters := deadLetters(t, r)
			require.Len(t, letters, 1)
			assert.Contains(t, letters[0].Reason, "FORBIDDEN")
			require.NoError(t, r.DeadLetters.Redrive(t.Context(), letters[0].ID))
			r.Drain()
		}

		redrive()
		assert.Empty(t, r.Calls(delivery.Work), "the producer is still not allowed")

		allowed := oneAgent + "\nrouter: {producers: {AROABILLING: [billing]}}"
		_, err := r.ConfigEditor.ApplyFile(t.Context(), []byte(allowed), "test")
		require.NoError(t, err)
		redrive()
		calls := r.Calls(delivery.Work)
		require.Len(t, calls, 1)
		assert.Equal(t, "billing", calls[0].Envelope.Sender)
		assert.Equal(t, "q1", calls[0].Envelope.MsgID)
		assert.Empty(t, deadLetters(t, r))
	})
}

func TestTheRedeliveriesOutlastAnOutageOfAQuarterOfAnHour(t *testing.T) {
	var total time.Duration
	for receives := 1; receives < queue.MaxReceives; receives++ {
		delay := consumer.RedeliveryDelay(receives)
		assert.Greater(t, delay, total, "the waits grow")
		total += delay
	}
	assert.GreaterOrEqual(t, total, 15*time.Minute)
}
