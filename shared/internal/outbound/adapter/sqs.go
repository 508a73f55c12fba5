package adapter

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/smithy-go"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// QueueSender sends to a queue that is not the router's.
type QueueSender interface {
	SendTo(ctx context.Context, queueURL string, m queue.Message) error
}

var (
	queueHost = regexp.MustCompile(`^(?:sqs(?:-fips)?\.([a-z0-9-]+)|([a-z0-9-]+)\.queue|queue)\.(?:amazonaws\.com(?:\.cn)?|api\.aws)$`)
	queuePath = regexp.MustCompile(`^/(\d{12})/([\w-]+(?:\.fifo)?)$`)
)

// queueAddress is a queue URL taken apart. Its region is empty for an emulator's, and its name for
// a URL that is no queue's.
type queueAddress struct{ host, region, account, name string }

func parseQueueURL(raw string) queueAddress {
	u, err := url.Parse(raw)
	if err != nil || (u.Scheme != "https" && u.Scheme != "http") {
		return queueAddress{}
	}
	q := queueAddress{host: strings.ToLower(u.Host)}
	if host := queueHost.FindStringSubmatch(strings.ToLower(u.Hostname())); host != nil {
		q.region = cmp.Or(host[1], host[2], "us-east-1")
	}
	if path := queuePath.FindStringSubmatch(u.EscapedPath()); path != nil && u.RawQuery == "" {
		q.account, q.name = path[1], path[2]
	}
	return q
}

func (q queueAddress) matches(pattern string) bool {
	// A queue URL does not name its partition, nor an emulator's its region.
	partition, region := "aws", q.region
	if fields := strings.Split(pattern, ":"); len(fields) > 4 {
		partition, region = fields[1], cmp.Or(region, fields[3])
	}
	return matchesARN(pattern, strings.Join([]string{"arn", partition, "sqs", region, q.account, q.name}, ":"))
}

// sqsFormat puts the envelope on the agent's queue; the agent answers with events.
type sqsFormat struct {
	sender  QueueSender
	allowed []string
	own     []queueAddress
}

func newSQS(o Options) sqsFormat {
	f := sqsFormat{sender: o.Queues, allowed: o.AllowedARNs}
	for _, own := range o.OwnQueues {
		f.own = append(f.own, parseQueueURL(own))
	}
	return f
}

// recognizes says whether address is on SQS, or on the emulator that holds the router's queues.
func (f sqsFormat) recognizes(address string) bool {
	q := parseQueueURL(address)
	return q.region != "" || slices.ContainsFunc(f.own, func(own queueAddress) bool { return q.host != "" && own.host == q.host })
}

func (f sqsFormat) check(address string) error {
	q := parseQueueURL(address)
	switch {
	case f.sender == nil:
		return unsupported(protocol.FormatSQS)
	case q.name == "":
		return protocol.Errorf(protocol.CodeEndpointForbidden, "the address must be a queue URL, such as https://sqs.us-east-1.amazonaws.com/123456789012/name")
	case strings.HasSuffix(q.name, ".fifo"):
		return protocol.Errorf(protocol.CodeEndpointForbidden, "the queue must be a standard one, not FIFO")
	// SQS finds a queue by the path alone, so another host does not make it another queue.
	case slices.ContainsFunc(f.own, func(own queueAddress) bool { return own.account == q.account && own.name == q.name }):
		return protocol.Errorf(protocol.CodeEndpointForbidden, "the queue is one of the router's own")
	case !slices.ContainsFunc(f.allowed, q.matches):
		return protocol.Errorf(protocol.CodeEndpointForbidden, "the queue is not among the ARNs that the deployer listed")
	}
	return nil
}

func (f sqsFormat) call(ctx context.Context, call delivery.Call) (delivery.Reply, error) {
	if call.Purpose == delivery.Probe || call.Purpose == delivery.Poll {
		return delivery.Reply{}, nil
	}
	body, err := call.Envelope.MarshalJSON()
	if len(body) > protocol.MaxEnvelopeBytes && call.Purpose != delivery.Work {
		body, err = linkToTask(call.Envelope).MarshalJSON()
	}
	if err != nil {
		return delivery.Reply{}, err
	}
	if len(body) > protocol.MaxEnvelopeBytes {
		return delivery.Reply{}, protocol.Errorf(protocol.CodeTooLarge, "with the router's fields the envelope is over SQS's limit of %d bytes (1 MiB)", protocol.MaxEnvelopeBytes)
	}
	err = f.sender.SendTo(ctx, call.Agent.Endpoint, queue.Message{Body: body, TraceHeader: call.TraceHeader})
	if err == nil {
		return delivery.Reply{}, nil
	}
	if ctx.Err() != nil {
		return delivery.Reply{}, interrupted(ctx, false)
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok && refusal.ErrorFault() != smithy.FaultServer {
		// An error that SQS does not model may follow a send that it took.
		failure := failed(protocol.CodeAgentUnreachable, "SQS refused the message (%s)", refusal.ErrorCode())
		failure.Untouched = refusal.ErrorFault() == smithy.FaultClient
		return delivery.Reply{}, failure
	}
	slog.WarnContext(ctx, "cannot send to an agent's queue", "agent", call.Agent.ID, "error", err)
	return delivery.Reply{}, ours(false, "the router could not reach SQS")
}

// linkToTask replaces the bulk of a notice with the place where it can be read.
func linkToTask(notice protocol.Envelope) protocol.Envelope {
	short := func(field string) string {
		if text := gjson.GetBytes(notice.Payload, field).Str; len(text) <= protocol.MaxIDBytes {
			return text
		}
		return ""
	}
	notice.Payload = jsontext.Raw(struct {
		Status    string `json:"status,omitempty"`
		ErrorCode string `json:"error_code,omitempty"`
		Truncated bool   `json:"truncated"`
		Link      string `json:"link"`
	}{short("status"), short("error_code"), true, "/tasks/" + url.PathEscape(notice.TaskID)})
	notice.RawPayload, notice.Context, notice.Extra, notice.Labels, notice.Metadata.Notes = nil, nil, nil, nil, nil
	return notice
}
