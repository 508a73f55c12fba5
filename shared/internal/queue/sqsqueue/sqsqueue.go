// Package sqsqueue is the queue on Amazon SQS.
package sqsqueue

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/agent-reach/agent-reach/shared/internal/core/lazyregexp"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
)

// SQS's limits.
const (
	maxBatch      = 10
	shortestWait  = time.Second
	maxWait       = 20 * time.Second
	maxVisibility = 12 * time.Hour
)

const (
	attributeTrace    = types.MessageSystemAttributeNameAWSTraceHeader
	attributeReceives = types.MessageSystemAttributeNameApproximateReceiveCount
	attributeSender   = types.MessageSystemAttributeNameSenderId
)

var (
	// SQS refuses these two characters, which JSON encoders leave as they are.
	noncharacters = strings.NewReplacer("\uFFFE", `\ufffe`, "\uFFFF", `\uffff`)
	// SQS refuses a message whose trace header is malformed, so a header that does not match is left out.
	traceHeader = lazyregexp.New(`^(\w+=[\w:|-]+;)*Root=1-[0-9a-f]{8}-[0-9a-f]{24}(;\w+=[\w:|?-]+)*$`)
)

// Queue implements queue.Queue.
type Queue struct {
	client *sqs.Client
	urls   map[queue.Name]string
}

// New returns the queues at urls. A queue that is left out cannot be used.
func New(cfg aws.Config, urls map[queue.Name]string) *Queue {
	client := sqs.NewFromConfig(cfg, func(o *sqs.Options) {
		o.Retryer = retry.NewStandard(func(o *retry.StandardOptions) {
			o.RateLimiter = ratelimit.None // a burst of failures must not use up later calls' retries
			o.MaxBackoff = 250 * time.Millisecond
		})
	})
	return &Queue{client: client, urls: urls}
}

// Send implements queue.Queue.
func (q *Queue) Send(ctx context.Context, to queue.Name, message queue.Message) error {
	url, err := q.url(to)
	if err != nil {
		return err
	}
	return q.send(ctx, url, message)
}

// SendTo sends to any standard queue, in the given region or, if that is empty, in the router's. It makes one
// attempt, because only the caller knows whether the receiver may get the message twice.
func (q *Queue) SendTo(ctx context.Context, region, queueURL string, message queue.Message) error {
	return q.send(ctx, queueURL, message, func(o *sqs.Options) {
		o.Region = cmp.Or(region, o.Region) // The SDK does not read the region from the queue's URL.
		o.Retryer = aws.NopRetryer{}
	})
}

// send sends one message. U+FFFE and U+FFFF in a JSON body arrive as escapes.
func (q *Queue) send(ctx context.Context, queueURL string, message queue.Message, options ...func(*sqs.Options)) error {
	body := string(message.Body)
	escaped := noncharacters.Replace(body)
	if escaped != body && json.Valid(message.Body) {
		body = escaped
	}
	if err := queue.CheckBody([]byte(body)); err != nil {
		return err
	}
	delay := seconds(message.CappedDelay())
	input := &sqs.SendMessageInput{QueueUrl: &queueURL, MessageBody: &body, DelaySeconds: delay}
	if traceHeader().MatchString(message.TraceHeader) {
		input.MessageSystemAttributes = map[string]types.MessageSystemAttributeValue{
			string(attributeTrace): {DataType: aws.String("String"), StringValue: &message.TraceHeader},
		}
	}
	_, err := q.client.SendMessage(ctx, input, options...)
	return err
}

// Receive implements queue.Queue. It waits 20 seconds at most, and hides a message for at least a second.
// Without a wait, it may not yet find a message of the last minute.
func (q *Queue) Receive(
	ctx context.Context, from queue.Name, limit int, visibility, wait time.Duration,
) ([]queue.Received, error) {
	url, err := q.url(from)
	if err != nil {
		return nil, err
	}
	if wait <= 0 {
		// A poll without a wait asks only some of SQS's servers, and may miss messages. One with a wait asks them all,
		// but lasts if there are none, and Lambda bills for that time.
		empty, err := q.looksEmpty(ctx, url)
		if empty || err != nil {
			return nil, err
		}
		wait = shortestWait
	}
	attributes := []types.MessageSystemAttributeName{attributeTrace, attributeReceives, attributeSender}
	output, err := q.client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl:            &url,
		MaxNumberOfMessages: int32(min(max(limit, 1), maxBatch)),
		// The SDK omits a zero, and SQS would then use the queue's own timeout, which is long.
		VisibilityTimeout:           max(seconds(min(visibility, maxVisibility)), 1),
		WaitTimeSeconds:             seconds(min(wait, maxWait)),
		MessageSystemAttributeNames: attributes,
	})
	if err != nil {
		return nil, err
	}
	var received []queue.Received
	for _, m := range output.Messages {
		receives, err := strconv.Atoi(m.Attributes[string(attributeReceives)])
		if err != nil {
			return nil, fmt.Errorf("read a message's receive count: %w", err)
		}
		received = append(received, queue.Received{
			Queue:       from,
			ID:          aws.ToString(m.MessageId),
			Receipt:     aws.ToString(m.ReceiptHandle),
			Body:        []byte(aws.ToString(m.Body)),
			TraceHeader: m.Attributes[string(attributeTrace)],
			Receives:    receives,
			SenderID:    m.Attributes[string(attributeSender)],
		})
	}
	return received, nil
}

// looksEmpty goes by SQS's count of the visible messages, which may be a minute old.
func (q *Queue) looksEmpty(ctx context.Context, url string) (bool, error) {
	const count = types.QueueAttributeNameApproximateNumberOfMessages
	output, err := q.client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{
		QueueUrl: &url, AttributeNames: []types.QueueAttributeName{count},
	})
	if err != nil {
		return false, err
	}
	return output.Attributes[string(count)] == "0", nil
}

// Delete implements queue.Queue.
func (q *Queue) Delete(ctx context.Context, message queue.Received) error {
	url, err := q.url(message.Queue)
	if err != nil {
		return err
	}
	_, err = q.client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: &url, ReceiptHandle: &message.Receipt})
	return err
}

// Release implements queue.Queue.
func (q *Queue) Release(ctx context.Context, message queue.Received, delay time.Duration) error {
	url, err := q.url(message.Queue)
	if err != nil {
		return err
	}
	_, err = q.client.ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{
		QueueUrl: &url, ReceiptHandle: &message.Receipt, VisibilityTimeout: seconds(min(delay, maxVisibility)),
	})
	if _, visible := errors.AsType[*types.MessageNotInflight](err); visible {
		return nil
	}
	return err
}

func (q *Queue) url(name queue.Name) (string, error) {
	if q.urls[name] == "" {
		return "", fmt.Errorf("no URL is set for queue %q", name)
	}
	return q.urls[name], nil
}

// seconds rounds up, so that no message is delivered early.
func seconds(d time.Duration) int32 { return int32((max(d, 0) + time.Second - 1) / time.Second) }
