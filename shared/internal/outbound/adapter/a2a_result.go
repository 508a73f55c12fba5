package adapter

import (
	"cmp"
	"errors"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2amodel"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// a2aEvent is something that a server has said.
type a2aEvent struct {
	a2amodel.Event
	// written is the task, message or update as the server wrote it.
	written string
}

// a2aResult is what a task or a message means for the router.
type a2aResult struct {
	said    a2aEvent
	state   protocol.TaskStatus
	remote  a2aRemote
	content a2aContent
	// askedBefore says that the task shows a question which the sender has had.
	askedBefore bool
	// streamOpen says that the server has kept its stream open while it waits for a sign-in.
	streamOpen bool
}

// read gives the task, message or update in a response or in an event of a stream, or else the server's error.
// The event is empty for something that A2A does not define.
func (s a2aService) read(body string) (a2aEvent, error) {
	root := gjson.Parse(body)
	if fault := root.Get("error"); fault.IsObject() {
		return a2aEvent{}, readA2AError(fault)
	}
	if !s.REST {
		root = root.Get("result")
	}
	event, err := s.ReadEvent(root)
	if err != nil && !errors.Is(err, a2amodel.ErrUnknownEvent) {
		return a2aEvent{}, invalidReply("the agent's reply cannot be used: %v", err)
	}
	return a2aEvent{event, a2amodel.Unwrap(root).Raw}, nil
}

// resultOf reads a task or a message. known is what earlier responses said about the task.
func resultOf(said a2aEvent, known a2aRemote) (a2aResult, error) {
	result := a2aResult{said: said, state: said.State().TaskStatus(), remote: known}
	t := said.Task
	switch {
	case said.Message != nil:
		result.remote.Context = cmp.Or(said.Message.ContextID, known.Context)
		result.content.add(said.Message.Parts)
		return result, nil
	case t == nil:
		return a2aResult{}, invalidReply("the agent's reply is neither an A2A task nor a message")
	case t.ID == "":
		return a2aResult{}, invalidReply("the agent's task has no id")
	}
	result.remote.Task, result.remote.Context = t.ID, cmp.Or(t.ContextID, known.Context)
	message := t.Status.Message
	switch result.state {
	case protocol.TaskInputRequired:
		result.remote.Asked, result.remote.SignIn = questionID(t.Status), t.Status.State == a2amodel.AuthRequired
		if known.Asked != "" && sameQuestion(known.Asked, t.Status) {
			result.state, result.askedBefore = protocol.TaskRunning, true
			return result, nil
		}
	case protocol.TaskSucceeded:
		for _, artifact := range t.Artifacts {
			result.content.add(artifact.Parts)
		}
		if last := len(t.History) - 1; message == nil && last >= 0 && t.History[last].Role == a2amodel.RoleAgent {
			message = &t.History[last]
		}
	case protocol.TaskRunning:
		if message != nil && message.Role == a2amodel.RoleUser {
			message = nil // Google's Agent Development Kit begins with the sender's own words, which are no progress.
		}
	default:
	}
	if result.content.empty() && message != nil {
		result.content.add(message.Parts)
	}
	return result, nil
}

// questionID takes the timestamp as a last resort: some servers renew it when they store the answer.
func questionID(status a2amodel.Status) string {
	switch {
	case status.Message != nil && status.Message.ID != "":
		return status.Message.ID
	case status.Timestamp.IsZero():
		return ""
	default:
		return status.Timestamp.Format(time.RFC3339Nano)
	}
}

// sameQuestion also knows a timestamp as the server wrote it, which is how older records have it.
func sameQuestion(asked string, status a2amodel.Status) bool {
	if at := a2amodel.ReadTime(asked); !at.IsZero() {
		asked = at.Format(time.RFC3339Nano)
	}
	return asked == questionID(status)
}

func (r a2aResult) reply() (delivery.Reply, error) {
	var payload []byte
	original := []byte(r.said.written)
	switch r.state {
	case protocol.TaskRunning:
		payload = r.content.payload("message", "running")
		original = nil // each poll would store the task's whole history again
	case protocol.TaskInputRequired:
		payload = r.content.payload("question", "input_required")
	case protocol.TaskSucceeded:
		payload = r.content.payload("answer", "")
	case protocol.TaskFailed:
		reason := cmp.Or(r.content.text(), "the agent failed or rejected the task and gave no reason")
		payload = jsontext.Raw(protocol.Errorf(protocol.CodeExecutionFailed, "%s", reason))
	case protocol.TaskCancelled:
		reason := cmp.Or(r.content.text(), "the agent cancelled the task")
		payload = jsontext.Raw(protocol.Errorf(protocol.CodeTaskCancelled, "%s", reason))
	}
	reply, err := wrapForeignReply(payload, original)
	if err != nil {
		return reply, err
	}
	if r.state == protocol.TaskFailed || r.state == protocol.TaskCancelled {
		reply.Envelope.MsgType = protocol.TypeError
	}
	reply.Opaque = r.state == protocol.TaskSucceeded
	reply.Poll = r.state == protocol.TaskRunning || r.awaitsSignIn()
	reply.Remote = string(jsontext.Raw(r.remote))
	return reply, nil
}

func (r a2aResult) awaitsSignIn() bool {
	return r.state == protocol.TaskInputRequired && r.remote.SignIn
}
