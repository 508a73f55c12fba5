// Package a2amodel holds A2A's objects in one form, whichever dialect they came in. They encode as A2A 1.0, and keep
// users' own JSON as it was written. The package links no SDK: that rounds numbers, and its 0.3 support needs gRPC.
package a2amodel

import (
	"encoding/json"
	"time"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Dialect is one of the four ways to speak A2A.
type Dialect struct {
	// REST is HTTP+JSON rather than JSON-RPC. Legacy is 0.3 rather than 1.0.
	REST, Legacy bool
}

// State is the state of a task.
type State string

// The states of a task.
const (
	Submitted     State = "TASK_STATE_SUBMITTED"
	Working       State = "TASK_STATE_WORKING"
	InputRequired State = "TASK_STATE_INPUT_REQUIRED"
	AuthRequired  State = "TASK_STATE_AUTH_REQUIRED"
	Completed     State = "TASK_STATE_COMPLETED"
	Failed        State = "TASK_STATE_FAILED"
	Rejected      State = "TASK_STATE_REJECTED"
	Canceled      State = "TASK_STATE_CANCELED"
)

var statuses = map[State]protocol.TaskStatus{
	Submitted: protocol.TaskRunning, Working: protocol.TaskRunning,
	InputRequired: protocol.TaskInputRequired, AuthRequired: protocol.TaskInputRequired,
	Failed: protocol.TaskFailed, Rejected: protocol.TaskFailed,
	Completed: protocol.TaskSucceeded, Canceled: protocol.TaskCancelled,
}

// TaskStatus is the status of the router's task while the server's is in this state. It is empty for an unknown state.
func (s State) TaskStatus() protocol.TaskStatus { return statuses[s] }

// Active reports whether the server is at work on the task.
func (s State) Active() bool { return s == Submitted || s == Working }

// Interrupted reports whether the task waits for its client.
func (s State) Interrupted() bool { return s == InputRequired || s == AuthRequired }

// The roles of a message.
const (
	RoleUser  = "ROLE_USER"
	RoleAgent = "ROLE_AGENT"
)

// Metadata is a JSON object of the client's or the server's own.
type Metadata map[string]json.RawMessage

// Task is a unit of work at a server.
type Task struct {
	ID        string     `json:"id"`
	ContextID string     `json:"contextId,omitempty"`
	Status    Status     `json:"status"`
	Artifacts []Artifact `json:"artifacts,omitempty"`
	History   []Message  `json:"history,omitempty"`
	Metadata  Metadata   `json:"metadata,omitempty"`
}

// Status is a task's state, with the agent's progress or question, or the reason that it failed.
type Status struct {
	State     State     `json:"state"`
	Message   *Message  `json:"message,omitempty"`
	Timestamp time.Time `json:"timestamp,omitzero"`
}

// Artifact is one result of a task.
type Artifact struct {
	ID          string   `json:"artifactId"`
	Name        string   `json:"name,omitempty"`
	Description string   `json:"description,omitempty"`
	Parts       []Part   `json:"parts"`
	Metadata    Metadata `json:"metadata,omitempty"`
	Extensions  []string `json:"extensions,omitempty"`
}

// Message is one turn of a client or an agent.
type Message struct {
	ID         string   `json:"messageId"`
	TaskID     string   `json:"taskId,omitempty"`
	ContextID  string   `json:"contextId,omitempty"`
	Role       string   `json:"role"`
	Parts      []Part   `json:"parts,omitempty"`
	Metadata   Metadata `json:"metadata,omitempty"`
	Extensions []string `json:"extensions,omitempty"`
	References []string `json:"referenceTaskIds,omitempty"`
}

// Part holds one of text, data, a file's URL and a file's bytes.
type Part struct {
	Text *string         `json:"text,omitempty"`
	Data json.RawMessage `json:"data,omitempty"`
	URL  string          `json:"url,omitempty"`
	// Raw is a file's bytes, in base64.
	Raw       *string  `json:"raw,omitempty"`
	Filename  string   `json:"filename,omitempty"`
	MediaType string   `json:"mediaType,omitempty"`
	Metadata  Metadata `json:"metadata,omitempty"`
	// Written is a file part as it was read, in its dialect.
	Written string `json:"-"`
}

// TextPart makes a part of text.
func TextPart(text string) Part { return Part{Text: &text} }

// IsFile reports whether the part is a file, by URL or by bytes.
func (p Part) IsFile() bool { return p.URL != "" || p.Raw != nil }

// IsEmpty reports whether the part is none of A2A's kinds.
func (p Part) IsEmpty() bool { return p.Text == nil && p.Data == nil && !p.IsFile() }

// IsThought reports whether the part is a model's reasoning, as Google's Agent Development Kit marks it.
func (p Part) IsThought() bool { return string(p.Metadata["adk_thought"]) == "true" }

// Event is one thing that a server says, in a response or in a stream. One of its fields is set.
type Event struct {
	Task     *Task           `json:"task,omitempty"`
	Message  *Message        `json:"message,omitempty"`
	Status   *StatusUpdate   `json:"statusUpdate,omitempty"`
	Artifact *ArtifactUpdate `json:"artifactUpdate,omitempty"`
}

// StatusUpdate changes a task's status.
type StatusUpdate struct {
	TaskID    string   `json:"taskId,omitempty"`
	ContextID string   `json:"contextId,omitempty"`
	Status    Status   `json:"status"`
	Metadata  Metadata `json:"metadata,omitempty"`
}

// ArtifactUpdate adds an artifact to a task, replaces it, or appends to it.
type ArtifactUpdate struct {
	TaskID    string   `json:"taskId,omitempty"`
	ContextID string   `json:"contextId,omitempty"`
	Artifact  Artifact `json:"artifact"`
	Append    bool     `json:"append,omitempty"`
	LastChunk bool     `json:"lastChunk,omitempty"`
	Metadata  Metadata `json:"metadata,omitempty"`
}

// State is the state in which an event leaves its task. A message is all of an answer, so it counts as Completed.
func (e Event) State() State {
	switch {
	case e.Task != nil:
		return e.Task.Status.State
	case e.Status != nil:
		return e.Status.Status.State
	case e.Message != nil:
		return Completed
	default:
		return Working
	}
}
