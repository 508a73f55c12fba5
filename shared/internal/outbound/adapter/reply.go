package adapter

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsonsyntax"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// routerFieldsBytes is the space that raw_payload must leave for the ids that the router adds.
const routerFieldsBytes = 4 << 10

// routerSetFields are the fields of a reply that the router overwrites. A bad value in one of them is no
// reason to throw the agent's work away.
var routerSetFields = []string{
	"timestamp", "msg_id", "correlation_id", "trace_id", "task_id", "parent_task_id", "sender",
}

func parseReply(body []byte) (*protocol.Envelope, error) {
	envelope, err := protocol.ParseEnvelope(body)
	if err != nil {
		var fields map[string]json.RawMessage
		if json.Unmarshal(body, &fields) == nil {
			for _, name := range routerSetFields {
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
	envelope.MsgType = cmp.Or(envelope.MsgType, protocol.TypeResponse)
	return &envelope, err
}

// wrapForeignReply wraps the answer of an agent that does not write envelopes, under an envelope's limits.
// The original answer, which is JSON or nil, is kept as raw_payload if it fits.
func wrapForeignReply(payload, original []byte) (delivery.Reply, error) {
	if original != nil && len(payload)+len(original) <= protocol.MaxEnvelopeBytes-routerFieldsBytes {
		body := slices.Concat([]byte(`{"payload":`), payload, []byte(`,"raw_payload":`), original, []byte(`}`))
		envelope, err := parseReply(body)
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

// isJSON looks at the body too, because small servers often leave Content-Type at its default.
func (r response) isJSON() bool {
	body := bytes.TrimSpace(r.body)
	return json.Valid(body) && (body[0] == '{' || body[0] == '[' || r.claimsJSON())
}

func (r response) claimsJSON() bool {
	return strings.Contains(strings.ToLower(r.header.Get("Content-Type")), "json")
}

func (r response) claimsPlainText() bool {
	return strings.HasPrefix(r.header.Get("Content-Type"), "text/plain")
}

// requireJSON returns an error unless the body is JSON.
func (r response) requireJSON() error {
	if r.isJSON() {
		return nil
	}
	return cmp.Or(r.rejectHTML(), notJSON("the agent's reply", r.body))
}

func notJSON(what string, text []byte) error {
	return invalidReply("%s is not valid JSON: %s", what, cmp.Or(jsonsyntax.Fault(text), "it is no object"))
}

// rejectHTML returns an error for an HTML page. It judges by the body, because Flask labels any text text/html.
func (r response) rejectHTML() error {
	if !r.claimsPlainText() && strings.HasPrefix(http.DetectContentType(r.body), "text/html") {
		return invalidReply("the agent answered with an HTML page; check its endpoint")
	}
	return nil
}
