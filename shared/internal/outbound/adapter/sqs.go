package adapter

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/smithy-go"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/lazyregexp"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// QueueSender sends to a queue that is not the router's.
type QueueSender interface {
	// SendTo never retries. An empty region stands for the router's own.
	SendTo(ctx context.Context, region, queueURL string, m queue.Message) error
}

var (
	queueHost = lazyregexp.New(
		`^(?:sqs(?:-fips)?\.([a-z0-9-]+)|([a-z0-9-]+)\.queue|queue)\.(?:amazonaws\.com(?:\.cn)?|api\.aws)$`)
	queuePath = lazyregexp.New(`^/(\d{12})/([\w-]+(?:\.fifo)?)$`)
)

// queueAddress holds the parts of a queue URL. The region is empty for an emulator's URL, and the name is
// empty for a URL that does not name a queue.
type queueAddress struct{ host, region, account, name string }

func parseQueueURL(raw string) queueAddress {
	u, err := url.Parse(raw)
	if err != nil || (u.Scheme != "https" && u.Scheme != "http") {
		return queueAddress{}
	}
	q := queueAddress{host: strings.ToLower(u.Host)}
	host := queueHost().FindStringSubmatch(strings.ToLower(u.Hostname()))
	if host != nil {
		q.region = cmp.Or(host[1], host[2], "us-east-1")
	}
	path := queuePath().FindStringSubmatch(u.EscapedPath())
	if path != nil && u.RawQuery == "" {
		q.account, q.name = path[1], path[2]
	}
	return q
}

func (q queueAddress) matches(pattern string) bool {
	// No queue URL names its partition, and an emulator's names no region. The pattern supplies them.
	partition, region := "aws", q.region
	fields := strings.Split(pattern, ":")
	if len(fields) > 4 {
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
	sameHost := func(own queueAddress) bool { return q.host != "" && own.host == q.host }
	return q.region != "" || slices.ContainsFunc(f.own, sameHost)
}

func (f sqsFormat) check(address string) error {
	q := parseQueueURL(address)
	// SQS finds a queue by its path alone, so another host does not make it another queue.
	sameQueue := func(own queueAddress) bool { return own.account == q.account && own.name == q.name }
	switch {
	case f.sender == nil:
		return unsupported(protocol.FormatSQS)
	case q.name == "":
		return forbidden("the address must be a queue URL, " +
			"such as https://sqs.us-east-1.amazonaws.com/123456789012/name")
	case strings.HasSuffix(q.name, ".fifo"):
		return forbidden("the queue must be a standard one, not FIFO")
	case slices.ContainsFunc(f.own, sameQueue):
		return forbidden("the queue is one of the router's own")
	case !slices.ContainsFunc(f.allowed, q.matches):
		return forbidden("the queue is not among the ARNs that the deployer listed")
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
		return delivery.Reply{}, protocol.Errorf(protocol.CodeTooLarge,
			"with the router's fields the envelope is over SQS's limit of %d bytes (1 MiB)", protocol.MaxEnvelopeBytes)
	}
	region := parseQueueURL(call.Agent.Endpoint).region
	err = f.sender.SendTo(ctx, region, call.Agent.Endpoint, queue.Message{Body: body, TraceHeader: call.TraceHeader})
	if err == nil {
		return delivery.Reply{}, nil
	}
	if ctx.Err() != nil {
		return delivery.Reply{}, interrupted(ctx, false)
	}
	refusal, ok := errors.AsType[smithy.APIError](err)
	if ok && refusal.ErrorFault() != smithy.FaultServer {
		failure := failed(protocol.CodeAgentUnreachable, "SQS refused the message (%s)", refusal.ErrorCode())
		failure.Untouched = refusal.ErrorFault() == smithy.FaultClient || notTakenByAWS(err)
		return delivery.Reply{}, failure
	}
	slog.WarnContext(ctx, "cannot send to an agent's queue", "agent", call.Agent.ID, "error", err)
	return delivery.Reply{}, routerFailure(notTakenByAWS(err), "the router could not reach SQS")
}

// linkToTask shrinks a notice that is too large for SQS to its status and a link to the task.
func linkToTask(notice protocol.Envelope) protocol.Envelope {
	short := func(field string) string {
		text := gjson.GetBytes(notice.Payload, field).Str
		if len(text) <= protocol.MaxIDBytes {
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
