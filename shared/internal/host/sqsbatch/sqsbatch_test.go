package sqsbatch

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/service/consumer"
)

func TestAFailedMessageIsReportedEvenIfItCannotBeReleased(t *testing.T) {
	var begun sync.WaitGroup
	begun.Add(2)
	var released queue.Received
	c := handler{
		sources: []queue.Name{queue.Requests, queue.Priority}, log: slog.New(slog.DiscardHandler),
		urls: map[queue.Name]string{queue.Requests: "https://sqs/1/not-urgent", queue.Priority: "https://sqs/1/urgent"},
		consume: func(_ context.Context, message queue.Received) error {
			begun.Done()
			begun.Wait() // only concurrent handling gets past this
			if message.ID == "fails" {
				return errors.New("the store is away")
			}
			assert.Equal(t, queue.Received{Queue: queue.Requests, ID: "works", Body: []byte{}, Receives: 1}, message)
			return nil
		},
		release: func(_ context.Context, message queue.Received, delay time.Duration) error {
			released = message
			assert.Equal(t, consumer.RedeliveryDelay(3), delay)
			return errors.New("SQS is away")
		},
	}
	response, err := c.handle(t.Context(), events.SQSEvent{Records: []events.SQSMessage{{MessageId: "works"}, {
		MessageId: "fails", ReceiptHandle: "receipt", Body: "{}", EventSourceARN: "arn:aws:sqs:us-east-1:1:urgent",
		Attributes: map[string]string{
			"ApproximateReceiveCount": "3", "SenderId": "role:session", "AWSTraceHeader": "Root=1",
		},
	}}})
	require.NoError(t, err)
	assert.Equal(t, []events.SQSBatchItemFailure{{ItemIdentifier: "fails"}}, response.BatchItemFailures)
	assert.Equal(t, queue.Received{
		Queue: queue.Priority, ID: "fails", Receipt: "receipt", Body: []byte("{}"), TraceHeader: "Root=1", Receives: 3,
		SenderID: "role:session",
	}, released)
}
