package adapter

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

type a2aState int

const (
	stateWorking a2aState = iota
	stateAsking
	stateCompleted
	stateFailed
	stateCancelled
)

var a2aStates = map[string]a2aState{
	"submitted": stateWorking, "working": stateWorking,
	"input_required": stateAsking, "auth_required": stateAsking,
	"completed": stateCompleted, "failed": stateFailed, "rejected": stateFailed,
	"canceled": stateCancelled, "cancelled": stateCancelled,
}

// a2aResult is a task or a message, in whatever dialect it came.
type a2aResult struct {
	state    a2aState
	remote   a2aRemote
	content  a2aContent
	original string
}

// a2aContent is the parts of a result, by kind.
type a2aContent struct {
	texts       []string
	data, files []json.RawMessage
}

func (s a2aService) readResult(body []byte, known a2aRemote) (a2aResult, error) {
	root := gjson.ParseBytes(body)
	if fault := root.Get("error"); fault.IsObject() {
		return a2aResult{}, failed(protocol.CodeExecutionFailed, "the agent answered A2A error %d: %s", fault.Get("code").Int(), fault.Get("message").Str)
	}
	if !s.rest {
		root = root.Get("result")
	}
	if wrapped := either(root, "task", "message", "msg"); wrapped.IsObject() {
		root = wrapped
	}
	result := a2aResult{state: stateCompleted, remote: known, original: root.Raw}
	result.remote.Context = cmp.Or(either(root, "contextId", "context_id").Str, known.Context)
	status := root.Get("status")
	if !status.IsObject() {
		if !either(root, "parts", "content").IsArray() {
			return a2aResult{}, invalidReply("the agent's reply is neither an A2A task nor a message")
		}
		result.content.add(root, s)
		return result, nil
	}

	name := status.Get("state").Str
	state, ok := a2aStates[strings.ReplaceAll(strings.TrimPrefix(strings.ToLower(name), "task_state_"), "-", "_")]
	if result.remote.Task = root.Get("id").Str; !ok || result.remote.Task == "" {
		return a2aResult{}, invalidReply("the agent's task has no id, or the unknown state %.40q", name)
	}
	result.state = state
	message := either(status, "message", "update")
	if state == stateAsking {
		// The timestamp is a last resort: some servers renew it when they store the answer.
		result.remote.Asked = cmp.Or(either(message, "messageId", "message_id").Str, status.Get("timestamp").Str)
		if known.Asked != "" && known.Asked == result.remote.Asked {
			result.state = stateWorking
			return result, nil
		}
	}
	if state == stateCompleted {
		for _, artifact := range root.Get("artifacts").Array() {
			result.content.add(artifact, s)
		}
		if last := root.Get("history.@reverse.0"); !message.IsObject() && strings.HasSuffix(strings.ToLower(last.Get("role").Str), "agent") {
			message = last
		}
	}
	if len(result.content.texts)+len(result.content.data)+len(result.content.files) == 0 {
		result.content.add(message, s)
	}
	return result, nil
}

// add takes the parts of a message or an artifact. Its text parts are pieces of one text, since a
// streaming agent appends one for each token.
func (c *a2aContent) add(holder gjson.Result, s a2aService) {
	var text strings.Builder
	for _, part := range either(holder, "parts", "content").Array() {
		data := part.Get("data")
		if s.legacy && s.rest && data.Get("data").IsObject() {
			data = data.Get("data")
		}
		switch {
		case data.Exists():
			c.data = append(c.data, json.RawMessage(data.Raw))
		case either(part, "file", "url", "raw").Exists():
			c.files = append(c.files, json.RawMessage(part.Raw))
		default:
			text.WriteString(part.Get("text").Str)
		}
	}
	if text.Len() > 0 {
		c.texts = append(c.texts, text.String())
	}
}

func (c a2aContent) text() string { return strings.Join(c.texts, "\n\n") }

// payload is a lone data part itself, with the text added as textField. Data that cannot take the
// other fields without loss goes under "data".
func (c a2aContent) payload(textField, status string) []byte {
	added := map[string]json.RawMessage{}
	if status != "" {
		added["status"] = jsontext.Raw(status)
	}
	if len(c.texts) > 0 {
		added[textField] = jsontext.Raw(c.text())
	}
	if len(c.files) > 0 {
		added["files"] = jsontext.Raw(c.files)
	}
	if len(c.data) == 1 {
		if merged, ok := merge(c.data[0], added); ok {
			return merged
		}
	}
	if len(c.data) > 0 {
		added["data"] = jsontext.Raw(c.data)
	}
	return jsontext.Raw(added)
}

func merge(data []byte, fields map[string]json.RawMessage) ([]byte, bool) {
	for _, name := range [...]string{"status", "message", "question", "answer", "files"} {
		value, ok := fields[name]
		if !ok {
			continue
		}
		held := gjson.GetBytes(data, name)
		if !gjson.ParseBytes(data).IsObject() || (held.Exists() && held.String() != gjson.ParseBytes(value).String()) {
			return nil, false
		}
		var err error
		if data, err = sjson.SetRawBytes(data, name, value); err != nil {
			return nil, false
		}
	}
	return data, true
}

func (r a2aResult) reply() (delivery.Reply, error) {
	var payload []byte
	switch r.state {
	case stateWorking:
		payload = r.content.payload("message", "running")
	case stateAsking:
		payload = r.content.payload("question", "input_required")
	case stateCompleted:
		payload = r.content.payload("answer", "")
	case stateFailed:
		payload = jsontext.Raw(protocol.Errorf(protocol.CodeExecutionFailed, "%s", cmp.Or(r.content.text(), "the agent failed or rejected the task and gave no reason")))
	case stateCancelled:
		payload = jsontext.Raw(protocol.Errorf(protocol.CodeTaskCancelled, "%s", cmp.Or(r.content.text(), "the agent cancelled the task")))
	}
	original := []byte(r.original)
	if r.state == stateWorking {
		original = nil // each poll would store the task's whole history again
	}
	reply, err := converted(payload, original)
	if err != nil {
		return reply, err
	}
	if r.state == stateFailed || r.state == stateCancelled {
		reply.Envelope.MsgType = protocol.TypeError
	}
	reply.Opaque, reply.Poll, reply.Remote = r.state == stateCompleted, r.state == stateWorking, string(jsontext.Raw(r.remote))
	return reply, nil
}

// either is the first of the named members that exists.
func either(object gjson.Result, names ...string) gjson.Result {
	for _, name := range names {
		if value := object.Get(name); value.Exists() {
			return value
		}
	}
	return gjson.Result{}
}
