package protocol

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
)

// MarshalJSON writes the envelope as one flat object, with Extra beside the known fields. It writes field
// by field for speed: a request is encoded three times, and encoding/json scans the payload slowly.
func (e Envelope) MarshalJSON() ([]byte, error) {
	w := objectWriter{out: make([]byte, 0, 512+len(e.Payload)+len(e.Context))}
	w.text("protocol_version", e.ProtocolVersion)
	w.text("msg_id", e.MsgID)
	w.text("correlation_id", e.CorrelationID)
	w.text("trace_id", e.TraceID)
	w.text("task_id", e.TaskID)
	w.text("parent_task_id", e.ParentTaskID)
	w.text("sender", e.Sender)
	w.text("receiver", e.Receiver)
	w.text("msg_type", string(e.MsgType))
	w.text("intent", e.Intent)
	writeIf(&w, "labels", e.Labels, len(e.Labels) > 0)
	if !e.Timestamp.IsZero() {
		w.key("timestamp")
		w.out = append(e.Timestamp.UTC().AppendFormat(append(w.out, '"'), time.RFC3339Nano), '"')
	}
	w.text("priority", string(e.Priority))
	writeIf(&w, "allow_tools", e.AllowTools, e.AllowTools != nil)
	writeIf(&w, "timeout", e.Timeout, e.Timeout != 0)
	w.text("reply_to", e.ReplyTo)
	w.raw("payload", e.Payload)
	if len(e.Payload) == 0 {
		w.raw("payload", []byte("null"))
	}
	w.raw("raw_payload", e.RawPayload)
	w.raw("context", e.Context)
	metadata, err := e.Metadata.MarshalJSON()
	w.err = cmp.Or(w.err, err)
	if string(metadata) != "{}" {
		w.raw("metadata", metadata)
	}
	return w.close(e.Extra)
}

// MarshalJSON writes the caller's notes beside the known fields.
func (m Metadata) MarshalJSON() ([]byte, error) {
	w := objectWriter{out: make([]byte, 0, 64)}
	w.text("intent", m.Intent)
	writeIf(&w, "intent_score", m.IntentScore, m.IntentScore != 0)
	w.text("rule", m.Rule)
	if m.Attempt != 0 {
		w.key("attempt")
		w.out = strconv.AppendInt(w.out, int64(m.Attempt), 10)
	}
	writeIf(&w, "path", m.Path, len(m.Path) > 0)
	writeIf(&w, "context_trimmed", true, m.ContextTrimmed)
	writeIf(&w, "unrecorded", true, m.Unrecorded)
	return w.close(m.Notes)
}

// objectWriter builds a JSON object without its empty members, and keeps the first error. It writes a comma
// before every member; close replaces the first comma with the opening brace.
type objectWriter struct {
	out []byte
	err error
}

func (w *objectWriter) key(name string) {
	w.out = append(append(append(w.out, `,"`...), name...), `":`...)
}

func (w *objectWriter) text(name, value string) {
	if value != "" {
		w.key(name)
		w.out = gjson.AppendJSONString(w.out, value)
	}
}

// raw copies JSON that is valid and on one line. Anything else goes to encoding/json, to be compacted or refused.
func (w *objectWriter) raw(name string, value json.RawMessage) {
	if len(value) == 0 {
		return
	}
	if bytes.IndexByte(value, '\n') >= 0 || !gjson.ValidBytes(value) {
		w.value(name, value)
		return
	}
	w.key(name)
	w.out = append(w.out, value...)
}

func writeIf[T any](w *objectWriter, name string, value T, present bool) {
	if present {
		w.value(name, value)
	}
}

func (w *objectWriter) value(name string, value any) {
	encoded, err := marshal(value)
	w.key(name)
	w.out = append(w.out, encoded...)
	w.err = cmp.Or(w.err, err)
}

func (w *objectWriter) close(extra map[string]json.RawMessage) ([]byte, error) {
	if len(extra) > 0 {
		rest, err := marshal(extra)
		if err != nil {
			return nil, err
		}
		w.out = append(append(w.out, ','), rest[1:len(rest)-1]...)
	}
	if len(w.out) == 0 {
		return []byte("{}"), w.err
	}
	w.out[0] = '{'
	return append(w.out, '}'), w.err
}

// marshal is json.Marshal without the escaping of <, > and &, which could grow a payload sixfold.
func marshal(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}
