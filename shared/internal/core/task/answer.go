package task

import (
	"cmp"
	"encoding/json"
	"strconv"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// RouterName is the sender of what the router says in its own name.
const RouterName = "router"

// Answered reports whether a waiting caller has something to go away with: the outcome, a question,
// or the word of an agent that will report later.
func (t *Task) Answered() bool {
	return t.Phase == Done || t.Phase == Asking || t.Phase == Working && t.WakeAt.IsZero() && !t.Branch
}

// Answer is the envelope that tells the sender how the task stands.
func (t *Task) Answer() protocol.Envelope {
	switch {
	case t.Error != nil:
		word := t.Error.Envelope()
		if t.Latest != nil {
			word = *t.Latest
			word.MsgType, word.Payload = protocol.TypeError, withError(word.Payload, t.Error)
		}
		return t.stamp(word, t.Said)
	case t.Answered() && t.Latest != nil:
		word := *t.Latest
		word.MsgType = protocol.TypeResponse
		return t.stamp(word, t.Said)
	default:
		return t.Receipt()
	}
}

// Receipt is the router's own word that it has the task.
func (t *Task) Receipt() protocol.Envelope {
	return t.stamp(protocol.Envelope{MsgType: protocol.TypeResponse, Payload: json.RawMessage(`{"status":"accepted"}`), Timestamp: t.CreatedAt}, 0)
}

// Notice is the envelope that pays a Notice debt: the agent's own words where there are any.
func (t *Task) Notice(debt Debt) protocol.Envelope {
	word := cmp.Or(debt.Word, t.Latest)
	if word == nil || debt.Word == nil && word.Sender == RouterName {
		return t.Answer()
	}
	return t.stamp(*word, debt.Number)
}

// CancelEvent is the envelope that tells an agent to stop.
func (t *Task) CancelEvent(agent string) protocol.Envelope {
	payload := json.RawMessage(`{"status":"cancelled"}`)
	if own := gjson.GetBytes(t.Message().Payload, "task_id"); own.Exists() {
		payload, _ = sjson.SetRawBytes(payload, "task_id", []byte(own.Raw)) // a fixed path into an object
	}
	event := t.stamp(protocol.Envelope{MsgType: protocol.TypeEvent, Intent: protocol.IntentCancel, Payload: payload}, 0)
	event.MsgID, event.Receiver, event.Context = t.ID+".cancel", agent, nil
	return event
}

// stamp addresses a word to the sender. Its msg_id is the same each time that it is sent.
func (t *Task) stamp(word protocol.Envelope, number int) protocol.Envelope {
	message := t.Message()
	word.ProtocolVersion, word.MsgID = protocol.Version, t.ID+"."+strconv.Itoa(number)
	word.CorrelationID, word.TraceID, word.TaskID, word.ParentTaskID = message.CorrelationID, message.TraceID, t.ID, message.ParentTaskID
	word.Sender, word.Receiver, word.Context = cmp.Or(word.Sender, RouterName), t.Request.Sender, t.Context.Doc
	if word.Timestamp.IsZero() {
		word.Timestamp = cmp.Or(t.FinishedAt, t.History[len(t.History)-1].At)
	}
	word.Metadata.Intent, word.Metadata.IntentScore = message.Metadata.Intent, message.Metadata.IntentScore
	word.Metadata.Rule, word.Metadata.Path, word.Metadata.Unrecorded = message.Metadata.Rule, message.Metadata.Path, message.Metadata.Unrecorded
	word.Metadata.ContextTrimmed = t.Attempt().Trimmed
	return word
}

// withError gives an agent's failure payload the fields that every error has, beside its own.
func withError(payload json.RawMessage, err *protocol.Error) json.RawMessage {
	var fields map[string]json.RawMessage
	if json.Unmarshal(payload, &fields) != nil || fields == nil {
		return err.Envelope().Payload
	}
	_ = json.Unmarshal(err.Envelope().Payload, &fields) // adds to the map
	return jsontext.Raw(fields)
}
