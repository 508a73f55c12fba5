package adapter

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// stampBytes is the room that raw_payload leaves for the ids that the router adds.
const stampBytes = 4 << 10

// overwritten are the fields of a reply that the router sets itself, so a bad one is no reason to
// throw the agent's work away.
var overwritten = []string{"timestamp", "msg_id", "correlation_id", "trace_id", "task_id", "parent_task_id", "sender"}

func parseReply(body []byte) (*protocol.Envelope, error) {
	envelope, err := protocol.ParseEnvelope(body)
	if err != nil {
		if fields := map[string]json.RawMessage(nil); json.Unmarshal(body, &fields) == nil {
			for _, name := range overwritten {
				delete(fields, name)
			}
			envelope, err = protocol.ParseEnvelope(jsontext.Raw(fields))
		}
	}
	if cause, ok := errors.AsType[*protocol.Error](err); ok {
		if cause.Code == protocol.CodeTooLarge {
			return nil, replyTooLarge()
		}
		return nil, invalidReply("the agent's reply cannot be used: %s", cause.Message)
	}
	if envelope.MsgType == "" {
		envelope.MsgType = protocol.TypeResponse
	}
	return &envelope, err
}

// converted makes a reply from a foreign answer, under the same limits as an envelope. The
// original, which is JSON or nil, is kept as raw_payload if there is room.
func converted(payload, original []byte) (delivery.Reply, error) {
	if original != nil && len(payload)+len(original) <= protocol.MaxEnvelopeBytes-stampBytes {
		envelope, err := parseReply(slices.Concat([]byte(`{"payload":`), payload, []byte(`,"raw_payload":`), original, []byte(`}`)))
		if err == nil {
			return delivery.Reply{Envelope: envelope, Opaque: true}, nil
		}
	}
	envelope, err := parseReply(slices.Concat([]byte(`{"payload":`), payload, []byte(`}`)))
	return delivery.Reply{Envelope: envelope, Opaque: true}, err
}

func answerPayload(text string) []byte {
	return jsontext.Raw(map[string]string{"answer": text})
}

func replyTooLarge() error {
	return invalidReply("the agent's reply is over the limit of %d bytes (1 MiB)", protocol.MaxEnvelopeBytes)
}

// isJSON does not trust Content-Type alone, which small servers often leave at their default.
func (a answer) isJSON() bool {
	body := bytes.TrimSpace(a.body)
	return json.Valid(body) && (body[0] == '{' || body[0] == '[' || a.claimsJSON())
}

func (a answer) claimsJSON() bool {
	return strings.Contains(strings.ToLower(a.header.Get("Content-Type")), "json")
}

// rejectHTML goes by the body as well as the label, since Flask calls any text text/html.
func (a answer) rejectHTML() error {
	if !strings.HasPrefix(a.header.Get("Content-Type"), "text/plain") && strings.HasPrefix(http.DetectContentType(a.body), "text/html") {
		return invalidReply("the agent answered with an HTML page; check its endpoint")
	}
	return nil
}
