package a2a

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2amodel"
	"github.com/agent-reach/agent-reach/shared/internal/core/a2atask"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/core/taskview"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// updates turns a stream's events into A2A's, for an agent that does not speak A2A itself. A client that applies them
// to the first has the task that GetTask shows.
type updates struct {
	first a2amodel.Task
	// firstUntil is the time of the last change that the first event shows.
	firstUntil time.Time
	// settled says that the task had its outcome or question before the stream began, so its text needs no preview.
	settled bool

	// The client has this state and agent, and this text in its artifact.
	state a2amodel.State
	agent string
	text  strings.Builder
}

// newUpdates begins with the task as it stood at first. By now it may have gone on.
func newUpdates(first, now protocol.Task) *updates {
	shown := a2atask.FromPayloads(first)
	return &updates{
		first: shown, firstUntil: first.History[len(first.History)-1].At, settled: now.Result != nil,
		state: shown.Status.State, agent: first.Receiver,
	}
}

// atTurnStart is a task as it stood when its sender had last written.
func atTurnStart(t protocol.Task) protocol.Task {
	for i, entry := range slices.Backward(t.History) {
		isFollowUp := entry.Agent == "" && entry.Payload != nil && !entry.Status.Terminal()
		if isFollowUp || i == 0 {
			return asOf(t, i)
		}
	}
	return t
}

// asOf is a task as it stood at an entry of its history that is no outcome.
func asOf(t protocol.Task, index int) protocol.Task {
	t.History, t.Status = t.History[:index+1], t.History[index].Status
	t.Result, t.Error, t.FinishedAt = nil, nil, time.Time{}
	return t
}

// after gives the A2A events for one event of the stream. The SDK writes the keep-alive comments.
func (u *updates) after(event protocol.StreamEvent, t *task.Task) []a2amodel.Event {
	switch event.Type {
	case protocol.EventStatus:
		return u.progress(event.Status, taskview.Full(t))
	case protocol.EventDelta:
		return u.piece(event.Text)
	case protocol.EventReset:
		return u.clear(false)
	case protocol.EventResult:
		return u.result(a2atask.FromPayloads(taskview.Full(t)))
	default:
		return nil
	}
}

func (u *updates) progress(status protocol.StreamStatus, t protocol.Task) []a2amodel.Event {
	index := indexOf(t.History, status)
	// A question that is no longer open would end the stream for the client.
	if index < 0 || !t.History[index].At.After(u.firstUntil) || status.Status == protocol.TaskInputRequired {
		return nil
	}
	shown := a2atask.FromPayloads(asOf(t, index))
	if shown.Status.Message == nil && shown.Status.State == u.state && t.Receiver == u.agent {
		return nil
	}
	u.state, u.agent = shown.Status.State, t.Receiver
	return []a2amodel.Event{statusUpdate(shown)}
}

// indexOf finds the entry that a status event tells of. Its time gives the message the id that GetTask gives it.
func indexOf(history []protocol.HistoryEntry, status protocol.StreamStatus) int {
	for i, entry := range slices.Backward(history) {
		sameWords := entry.Detail == status.Detail && bytes.Equal(entry.Payload, status.Payload)
		if sameWords && entry.Status == status.Status && entry.Agent == status.Agent {
			return i
		}
	}
	return -1
}

func statusUpdate(t a2amodel.Task) a2amodel.Event {
	update := &a2amodel.StatusUpdate{TaskID: t.ID, ContextID: t.ContextID, Status: t.Status, Metadata: t.Metadata}
	return a2amodel.Event{Status: update}
}

// piece appends to the artifact. The first piece replaces it, so a client that subscribes again has no text twice.
func (u *updates) piece(text string) []a2amodel.Event {
	if u.settled {
		return nil
	}
	update := u.artifactUpdate(a2amodel.TextPart(text))
	update.Append = u.text.Len() > 0
	u.text.WriteString(text)
	return []a2amodel.Event{{Artifact: update}}
}

// clear empties the artifact, since A2A has no way to remove one.
func (u *updates) clear(last bool) []a2amodel.Event {
	if u.text.Len() == 0 {
		return nil
	}
	u.text.Reset()
	update := u.artifactUpdate()
	update.LastChunk = last
	return []a2amodel.Event{{Artifact: update}}
}

// result completes the artifact, and gives the final state.
func (u *updates) result(t a2amodel.Task) []a2amodel.Event {
	if len(t.Artifacts) == 0 {
		return append(u.clear(true), statusUpdate(t))
	}
	parts := t.Artifacts[0].Parts
	// Text that the client has is not sent again, because many clients print whatever comes.
	hasText := u.text.Len() > 0 && u.text.String() == a2amodel.Text(parts[:1])
	if hasText {
		parts = parts[1:]
	}
	update := u.artifactUpdate(parts...)
	update.Append, update.LastChunk = hasText, true
	return []a2amodel.Event{{Artifact: update}, statusUpdate(t)}
}

func (u *updates) artifactUpdate(parts ...a2amodel.Part) *a2amodel.ArtifactUpdate {
	if len(parts) == 0 {
		parts = append(parts, a2amodel.TextPart("")) // An artifact must have a part.
	}
	artifact := a2amodel.Artifact{ID: a2atask.ArtifactID, Parts: parts}
	return &a2amodel.ArtifactUpdate{TaskID: u.first.ID, ContextID: u.first.ContextID, Artifact: artifact}
}
