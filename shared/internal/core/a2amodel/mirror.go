package a2amodel

import (
	"encoding/json"
	"iter"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Mirror is a server's own answer, under the server's ids. It is stored with a task whose sender speaks A2A too, so
// its JSON names never change.
type Mirror struct {
	Task *Task `json:"task,omitempty"`
	// Message is the answer of a server that has made no task.
	Message *Message `json:"message,omitempty"`
	Error   *Error   `json:"error,omitempty"`
	// Extensions are those that the server has named in its response's header.
	Extensions []string `json:"extensions,omitempty"`
	// StreamOpen says that the server has kept its stream open while the task waits for authentication.
	StreamOpen bool `json:"stream_open,omitempty"`
}

// ReadMirror gives the zero Mirror for a task that has none.
func ReadMirror(stored json.RawMessage) (m Mirror) {
	if json.Unmarshal(stored, &m) != nil {
		return Mirror{}
	}
	return m
}

// Encode keeps the mirror within the size of an envelope, by leaving out the oldest messages of the task's history.
func (m Mirror) Encode() json.RawMessage {
	encoded := jsontext.Raw(m)
	excess := len(encoded) - protocol.MaxEnvelopeBytes
	if excess <= 0 || m.Task == nil {
		return encoded
	}
	m.Task = new(*m.Task)
	for excess > 0 && len(m.Task.History) > 0 {
		excess -= len(jsontext.Raw(m.Task.History[0]))
		m.Task.History = m.Task.History[1:]
	}
	return jsontext.Raw(m)
}

// Entry is one line in the log of a server's stream. The log is kept beside the streamed text, outside the task.
type Entry struct {
	Event
	// Before marks the task as it stood when a follow-up was sent. The server has not sent it in this stream.
	Before     bool     `json:"before,omitempty"`
	Extensions []string `json:"extensions,omitempty"`
}

// Line encodes an entry for the log. An update goes without its ids, which would take more room than a token.
func (e Entry) Line() string {
	if e.Artifact != nil && e.Artifact.Append {
		e.Artifact = new(*e.Artifact)
		e.Artifact.TaskID, e.Artifact.ContextID = "", ""
	}
	return string(jsontext.Raw(e)) + "\n"
}

// Entries yields the entries in some whole lines of a log.
func Entries(log string) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for line := range strings.Lines(log) {
			var entry Entry
			if json.Unmarshal([]byte(line), &entry) == nil && !yield(entry) {
				return
			}
		}
	}
}

// Replay gives the answer that a log amounts to so far.
func Replay(log string) (m Mirror) {
	var task Task
	for entry := range Entries(log) {
		m.Extensions = append(m.Extensions, entry.Extensions...)
		if entry.Message != nil {
			m.Message = entry.Message
			continue
		}
		task.Apply(entry.Event)
		m.Task = &task
	}
	return m
}
