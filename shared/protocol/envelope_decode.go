package protocol

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsonsyntax"
	"github.com/agent-reach/agent-reach/shared/internal/core/timetext"
)

// ParseEnvelope reads an envelope from outside and checks it against the limits. It leaves missing
// fields empty. Its errors are of type *Error and name the field.
func ParseEnvelope(data []byte) (Envelope, error) {
	if len(data) > MaxEnvelopeBytes {
		return Envelope{}, Errorf(CodeTooLarge, "the envelope is over the limit of %d bytes (1 MiB)", MaxEnvelopeBytes)
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if !utf8.Valid(data) {
		return Envelope{}, Errorf(CodeInvalidEnvelope, "the envelope is not UTF-8 text")
	}
	if jsonsyntax.DeeperThan(data, MaxNesting) {
		return Envelope{}, Errorf(CodeInvalidEnvelope,
			"the envelope is over the nesting limit of %d levels", MaxNesting)
	}
	var e Envelope
	if err := e.UnmarshalJSON(data); err != nil {
		return Envelope{}, err
	}
	return e, e.Validate()
}

var envelopeFields = []string{
	"payload", "receiver", "sender", "msg_id", "correlation_id", "trace_id", "task_id", "parent_task_id",
	"msg_type", "protocol_version", "intent", "labels", "timestamp", "priority", "allow_tools", "timeout",
	"reply_to", "raw_payload", "context", "metadata",
}

// UnmarshalJSON keeps unknown fields in Extra. It checks types only; ParseEnvelope checks the rest.
func (e *Envelope) UnmarshalJSON(data []byte) error {
	r, err := readObject(data, "the envelope", "")
	if err != nil {
		return err
	}
	if err := r.normalizeNames(envelopeFields); err != nil {
		return err
	}
	*e = Envelope{}
	var timestamp string
	version := string(r.raw("protocol_version"))
	if version != "null" {
		e.ProtocolVersion = strings.Trim(version, `" `) // the number 1.0 is read as "1.0"
	}
	r.text("msg_id", &e.MsgID)
	r.text("correlation_id", &e.CorrelationID)
	r.text("trace_id", &e.TraceID)
	r.text("task_id", &e.TaskID)
	r.text("parent_task_id", &e.ParentTaskID)
	r.text("sender", &e.Sender)
	r.text("receiver", &e.Receiver)
	r.text("msg_type", (*string)(&e.MsgType))
	r.text("intent", &e.Intent)
	r.text("timestamp", &timestamp)
	r.text("priority", (*string)(&e.Priority))
	r.text("reply_to", &e.ReplyTo)
	r.value("labels", &e.Labels, "an object of strings")
	r.value("allow_tools", &e.AllowTools, "true or false")
	r.value("timeout", &e.Timeout, timetext.DurationForm)
	r.value("metadata", &e.Metadata, "an object")
	e.Payload, e.RawPayload, e.Context = r.raw("payload"), r.raw("raw_payload"), r.raw("context")
	e.Extra = r.rest()

	if string(e.Context) == "null" {
		e.Context = nil
	}
	e.Priority = Priority(strings.ToLower(string(e.Priority)))
	e.MsgType = MsgType(strings.ToLower(string(e.MsgType)))
	if e.MsgType == "query" {
		e.MsgType = TypeRequest
	}
	if timestamp != "" {
		at, ok := timetext.Time(timestamp)
		e.Timestamp = at.UTC()
		if !ok || e.Timestamp.Year() < 0 || e.Timestamp.Year() > 9999 {
			r.fail("timestamp", "an RFC 3339 time with an offset, such as 2026-01-31T09:30:00Z")
		}
	}
	if err := e.checkVersion(); err != nil {
		return err // this comes first, because another major version may give the fields other types
	}
	return r.err
}

// UnmarshalJSON keeps the caller's own keys in Notes.
func (m *Metadata) UnmarshalJSON(data []byte) error {
	r, err := readObject(data, "metadata", "metadata.")
	if err != nil {
		return err
	}
	*m = Metadata{}
	r.text("intent", &m.Intent)
	r.value("intent_score", &m.IntentScore, "a number")
	err = r.err
	// The router overwrites the rest, so a caller's value of another type is dropped, not refused.
	r.text("rule", &m.Rule)
	r.value("attempt", &m.Attempt, "")
	r.value("path", &m.Path, "")
	r.value("context_trimmed", &m.ContextTrimmed, "")
	r.value("unrecorded", &m.Unrecorded, "")
	m.Notes = r.rest()
	return err
}

// Validate checks the envelope's fields. Its errors are of type *Error.
func (e Envelope) Validate() error {
	if err := e.checkVersion(); err != nil {
		return err
	}
	for _, id := range [...]struct{ field, value string }{
		{"msg_id", e.MsgID}, {"correlation_id", e.CorrelationID}, {"trace_id", e.TraceID},
		{"task_id", e.TaskID}, {"parent_task_id", e.ParentTaskID}, {"sender", e.Sender},
		{"receiver", strings.TrimPrefix(e.Receiver, RolePrefix)}, {"intent", e.Intent},
		{"metadata.intent", e.Metadata.Intent},
	} {
		if len(id.value) > MaxIDBytes {
			return Errorf(CodeInvalidEnvelope, "%s is over the limit of %d bytes", id.field, MaxIDBytes)
		}
		if strings.ContainsFunc(id.value, func(r rune) bool { return !unicode.IsGraphic(r) }) {
			return Errorf(CodeInvalidEnvelope, "%s must be printable text", id.field)
		}
	}
	switch {
	case !slices.Contains([]MsgType{"", TypeRequest, TypeResponse, TypeEvent, TypeError}, e.MsgType):
		return Errorf(CodeInvalidEnvelope, "msg_type %.40q must be request, response, event or error", e.MsgType)
	case len(e.Payload) == 0 && e.carriesMalformedPiece():
		return Errorf(CodeInvalidEnvelope,
			"payload is missing, and delta is no piece: delta.seq must be a number from 1, and delta.text a string")
	case len(e.Payload) == 0 && !e.carriesPiece():
		return Errorf(CodeInvalidEnvelope, "payload is missing")
	case e.Priority != "" && e.Priority != PriorityNormal && e.Priority != PriorityHigh:
		return Errorf(CodeInvalidEnvelope, "priority %.40q must be normal or high", e.Priority)
	case e.Timeout < 0 || e.Timeout > MaxTaskTimeout:
		return Errorf(CodeInvalidEnvelope, "timeout must be between 0 and %.0f seconds", MaxTaskTimeout)
	case len(e.Context) > 0 && !bytes.HasPrefix(bytes.TrimSpace(e.Context), []byte("{")):
		return Errorf(CodeInvalidEnvelope, "context must be an object")
	case e.Receiver == RolePrefix:
		return Errorf(CodeInvalidEnvelope, "receiver %q names no capability", e.Receiver)
	}
	return nil
}

func (e Envelope) checkVersion() error {
	major, _, _ := strings.Cut(e.ProtocolVersion, ".")
	if e.ProtocolVersion != "" && major != "1" {
		return Errorf(CodeUnsupportedVersion,
			"protocol_version %.40q is not supported; this router speaks 1.x", e.ProtocolVersion)
	}
	return nil
}

// objectReader takes the members out of a JSON object one by one. It keeps the first type error in err.
type objectReader struct {
	members map[string]json.RawMessage
	prefix  string
	err     error
}

func readObject(data []byte, name, prefix string) (*objectReader, error) {
	// gjson validates several times faster, so encoding/json is only asked to describe a syntax error.
	if !gjson.ValidBytes(data) {
		if fault := jsonsyntax.Fault(data); fault != "" {
			return nil, Errorf(CodeInvalidEnvelope, "%s is not valid JSON: %s", name, fault)
		}
	}
	document := gjson.ParseBytes(data)
	if !document.IsObject() && document.Type != gjson.Null {
		return nil, Errorf(CodeInvalidEnvelope, "%s must be a JSON object", name)
	}
	r := &objectReader{prefix: prefix, members: map[string]json.RawMessage{}}
	for key, value := range document.ForEach {
		if key.Exists() {
			r.members[key.Str] = json.RawMessage(value.Raw)
		}
	}
	return r, nil
}

// normalizeNames renames a member such as "Sender" to "sender". If it were passed on as an unknown field,
// a receiver whose decoder ignores letter case would take it for the real sender.
func (r *objectReader) normalizeNames(known []string) error {
	for name, value := range r.members {
		i := slices.IndexFunc(known, func(field string) bool { return strings.EqualFold(field, name) })
		if i < 0 || known[i] == name {
			continue
		}
		if _, ok := r.members[known[i]]; ok {
			return Errorf(CodeInvalidEnvelope, "%s is given twice, once as %q", known[i], name)
		}
		delete(r.members, name)
		r.members[known[i]] = value
	}
	return nil
}

func (r *objectReader) raw(name string) json.RawMessage {
	value := r.members[name]
	delete(r.members, name)
	return value
}

func (r *objectReader) value(name string, into any, want string) {
	raw := r.raw(name)
	if raw == nil {
		return
	}
	err := json.Unmarshal(raw, into)
	if CodeOf(err) != "" && r.err == nil {
		r.err = err // a nested reader has already named the field
	} else if err != nil {
		r.fail(name, want)
	}
}

func (r *objectReader) text(name string, into *string) {
	r.value(name, into, "a string")
	*into = strings.TrimSpace(*into)
}

func (r *objectReader) fail(name, want string) {
	if r.err == nil {
		r.err = Errorf(CodeInvalidEnvelope, "%s%s must be %s", r.prefix, name, want)
	}
}

func (r *objectReader) rest() map[string]json.RawMessage {
	if len(r.members) == 0 {
		return nil
	}
	return r.members
}
