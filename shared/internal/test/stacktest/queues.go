package stacktest

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/aws/aws-lambda-go/events"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/test/awstest"
)

// Consumers names the function that the template connects to each queue.
var Consumers = map[queue.Name]string{queue.Priority: "dispatch", queue.Requests: "dispatch", queue.Events: "ingest"}

// QueueARN gives the ARN of one of a stack's queues.
func QueueARN(stack *awstest.Stack, name queue.Name) string {
	return ARN("sqs", path.Base(stack.Queues[name]))
}

// Batch makes the event with which an event source mapping hands messages to a function.
func Batch(stack *awstest.Stack, messages []queue.Received) []byte {
	var batch events.SQSEvent
	for _, m := range messages {
		batch.Records = append(batch.Records, events.SQSMessage{
			MessageId: m.ID, ReceiptHandle: m.Receipt, Body: string(m.Body), EventSourceARN: QueueARN(stack, m.Queue),
			Attributes: map[string]string{
				"ApproximateReceiveCount": fmt.Sprint(m.Receives),
				"AWSTraceHeader":          m.TraceHeader,
				"SenderId":                m.SenderID,
			},
		})
	}
	return jsontext.Raw(batch)
}

// Settle deletes the messages of a batch that the function's answer does not list as failed, and gives the others' ids.
func Settle(
	ctx context.Context, queues queue.Queue, messages []queue.Received, answer gjson.Result,
) (failed []string, _ error) {
	for _, id := range answer.Get("batchItemFailures.#.itemIdentifier").Array() {
		failed = append(failed, id.Str)
	}
	for _, m := range messages {
		if slices.Contains(failed, m.ID) {
			continue
		}
		if err := queues.Delete(ctx, m); err != nil {
			return nil, err
		}
	}
	return failed, nil
}
