// Package sqsbatch hands the messages of an SQS event to the router, all at once, and reports those that
// must come again.
package sqsbatch

import (
	"context"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/agent-reach/agent-reach/shared/internal/host"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/service/consumer"
)

// releaseTime bounds the one call that is made after a message has failed.
const releaseTime = 2 * time.Second

// Handler is the handler of a function that SQS invokes.
type Handler = host.Handler[events.SQSEvent, events.SQSEventResponse]

// New handles the events of the given queues. The first stands for any queue that it cannot tell by name.
func New(h *host.Host, sources ...queue.Name) Handler {
	return handler{sources: sources, urls: h.Queues, consume: h.Router.Consumer.Consume, release: h.Queue.Release, log: h.Log}.handle
}

type handler struct {
	sources []queue.Name
	urls    map[queue.Name]string
	consume func(context.Context, queue.Received) error
	release func(context.Context, queue.Received, time.Duration) error
	log     *slog.Logger
}

// handle never fails as a whole, which would bring back the messages that are done.
func (h handler) handle(ctx context.Context, batch events.SQSEvent) (events.SQSEventResponse, error) {
	done := make([]bool, len(batch.Records))
	var handling sync.WaitGroup
	for i, record := range batch.Records {
		handling.Go(func() { done[i] = h.settle(ctx, h.received(record)) })
	}
	handling.Wait()
	response := events.SQSEventResponse{BatchItemFailures: []events.SQSBatchItemFailure{}}
	for i, record := range batch.Records {
		if !done[i] {
			response.BatchItemFailures = append(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: record.MessageId})
		}
	}
	return response, nil
}

// settle reports whether the message is done with. If not, it shortens the wait for the next try, which
// would otherwise be the queue's whole visibility timeout.
func (h handler) settle(ctx context.Context, message queue.Received) bool {
	if h.consume(ctx, message) == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, releaseTime)
	defer cancel()
	if err := h.release(ctx, message, consumer.RedeliveryDelay(message.Receives)); err != nil {
		h.log.WarnContext(ctx, "queue message will wait out its visibility timeout", "message_id", message.ID, "error", err)
	}
	return false
}

func (h handler) received(record events.SQSMessage) queue.Received {
	receives, _ := strconv.Atoi(record.Attributes["ApproximateReceiveCount"]) // an event made by hand may have none
	return queue.Received{
		Queue: h.source(record.EventSourceARN), ID: record.MessageId, Receipt: record.ReceiptHandle, Body: []byte(record.Body),
		TraceHeader: record.Attributes["AWSTraceHeader"], SenderID: record.Attributes["SenderId"], Receives: max(receives, 1),
	}
}

func (h handler) source(arn string) queue.Name {
	name := arn[strings.LastIndexByte(arn, ':')+1:]
	for _, source := range h.sources {
		if strings.HasSuffix(h.urls[source], "/"+name) {
			return source
		}
	}
	return h.sources[0]
}
