// Package a2atask shows a task as A2A does. If an A2A server has the task, that is the server's own answer under the
// router's ids. For any other agent it is made of the task's payloads.
package a2atask

import (
	"cmp"
	"encoding/json"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2amodel"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// ArtifactID names the artifact that holds an answer for which no server has made one.
const ArtifactID = "result"

var states = map[protocol.TaskStatus]a2amodel.State{
	protocol.TaskPending:       a2amodel.Submitted,
	protocol.TaskSent:          a2amodel.Working,
	protocol.TaskAccepted:      a2amodel.Working,
	protocol.TaskRunning:       a2amodel.Working,
	protocol.TaskInputRequired: a2amodel.InputRequired,
	protocol.TaskSucceeded:     a2amodel.Completed,
	protocol.TaskFailed:        a2amodel.Failed,
	protocol.TaskCancelled:     a2amodel.Canceled,
}

// FromPayloads shows a task without regard to what an A2A server has said.
func FromPayloads(t protocol.Task) a2amodel.Task {
	shown := a2amodel.Task{
		ID: t.TaskID, ContextID: t.CorrelationID, Status: a2amodel.Status{State: states[t.Status]}, History: history(t),
		Metadata: metadataOf(t.TraceID, t.Receiver),
	}
	last := t.History[len(t.History)-1]
	shown.Status.Timestamp = cmp.Or(t.FinishedAt, last.At).Truncate(time.Millisecond)
	switch {
	case t.Error != nil:
		failure := t.Error.Envelope().Payload
		if t.Result != nil {
			failure = t.Result.Payload // It has the agent's own fields too.
		}
		shown.Status.Message = new(message(t, t.TaskID+".outcome", a2amodel.RoleAgent, parts(failure, "error_message")))
	case t.Status == protocol.TaskSucceeded && t.Result != nil:
		shown.Artifacts = []a2amodel.Artifact{{ID: ArtifactID, Parts: parts(t.Result.Payload, "answer")}}
	case t.Result != nil:
		last.Agent, last.Payload = t.Result.Sender, t.Result.Payload // The history keeps only small payloads.
		shown.Status.Message = new(turn(t, last))
	case t.Approval.Pending():
		waiting := []a2amodel.Part{a2amodel.TextPart("Waiting for approval under policy " + t.Approval.Policy + ".")}
		id := t.TaskID + ".approval" + strconv.Itoa(t.Approval.Number)
		shown.Status.Message = new(message(t, id, a2amodel.RoleAgent, waiting))
	case last.Agent != "" && last.Payload != nil:
		shown.Status.Message = new(turn(t, last))
	}
	return shown
}

// metadataOf is what the router tells of every task: its trace, and the agent that has or had it.
func metadataOf(traceID, agent string) a2amodel.Metadata {
	return a2amodel.Metadata{"trace_id": jsontext.Raw(traceID), "agent": jsontext.Raw(agent)}
}

// history lists the request, then the progress, questions and follow-ups that the task has kept.
func history(t protocol.Task) []a2amodel.Message {
	first := message(t, t.Request.MsgID, a2amodel.RoleUser, nil)
	if request, carried := a2amodel.RequestOf(*t.Request); carried {
		first = request.Message
		first.ID, first.TaskID, first.ContextID = t.Request.MsgID, t.TaskID, t.CorrelationID
	} else {
		first.Parts = parts(t.Request.Payload, "question")
	}
	messages := []a2amodel.Message{first}
	for _, entry := range t.History {
		if entry.Payload != nil && !entry.Status.Terminal() {
			messages = append(messages, turn(t, entry))
		}
	}
	return messages
}

// turn shows a history entry as a message. Its id comes from its time, since trimming a history changes positions.
func turn(t protocol.Task, entry protocol.HistoryEntry) a2amodel.Message {
	role := a2amodel.RoleAgent
	if entry.Agent == "" {
		role = a2amodel.RoleUser
	}
	id := t.TaskID + "." + strconv.FormatInt(entry.At.UnixMicro(), 36)
	return message(t, id, role, parts(entry.Payload, "question", "message", "answer"))
}

func message(t protocol.Task, id, role string, parts []a2amodel.Part) a2amodel.Message {
	return a2amodel.Message{ID: id, TaskID: t.TaskID, ContextID: t.CorrelationID, Role: role, Parts: parts}
}

// parts gives a payload's text, from the first field that has any, then the payload itself unless that text is all of
// it, and then its files.
func parts(payload json.RawMessage, textFields ...string) (list []a2amodel.Part) {
	files, payload := a2amodel.SplitFiles(payload)
	value := gjson.ParseBytes(payload)
	text := value.Str
	for _, field := range textFields {
		text = cmp.Or(text, value.Get(field).Str)
	}
	if text != "" {
		list = append(list, a2amodel.TextPart(text))
	}
	switch fields := len(value.Map()); {
	case value.Type == gjson.Null:
		list = append(list, a2amodel.Part{Data: json.RawMessage(`{}`)}) // Clients read null as a part with no content.
	case fields > 1, text == "" && (fields > 0 || len(files) == 0):
		list = append(list, a2amodel.Part{Data: payload})
	}
	if files == nil {
		files = a2amodel.FilesOf(payload) // Entries with more fields, as an A2A server's have, are in the data too.
	}
	return append(list, files...)
}

// Notification is the body of a push notification: a stream response in 1.0, the bare task in 0.3.
func Notification(t *task.Task, legacy bool) json.RawMessage {
	view := Of(t, "")
	view.Task.History = nil
	if legacy {
		return a2amodel.WriteLegacyTask(view.Task)
	}
	return jsontext.Raw(a2amodel.Event{Task: &view.Task})
}
