package protocol

import (
	"encoding/json"
	"time"
)

// TaskStatus is a task's state.
type TaskStatus string

// The task states.
const (
	TaskPending       TaskStatus = "pending"
	TaskSent          TaskStatus = "sent"
	TaskAccepted      TaskStatus = "accepted"
	TaskRunning       TaskStatus = "running"
	TaskInputRequired TaskStatus = "input_required"
	TaskSucceeded     TaskStatus = "succeeded"
	TaskFailed        TaskStatus = "failed"
	TaskCancelled     TaskStatus = "cancelled"
)

// Terminal reports whether s is an outcome. An outcome never changes.
func (s TaskStatus) Terminal() bool {
	return s == TaskSucceeded || s == TaskFailed || s == TaskCancelled
}

// Intents that the router itself sends to agents.
const (
	// IntentPing marks a probe: a request that needs any answer and no work.
	IntentPing = "ping"
	// IntentCancel marks the event that tells an agent to stop work on its task_id.
	IntentCancel = "cancel"
)

// Task is the record of one request.
type Task struct {
	TaskID        string     `json:"task_id"`
	Status        TaskStatus `json:"status"`
	Sender        string     `json:"sender"`
	Receiver      string     `json:"receiver"`
	CorrelationID string     `json:"correlation_id"`
	TraceID       string     `json:"trace_id"`
	XRayTraceID   string     `json:"xray_trace_id,omitempty"`
	ParentTaskID  string     `json:"parent_task_id,omitempty"`
	// Stalled is true while the agent that accepted the task is gone, and the task is not delivered again.
	Stalled bool `json:"stalled,omitempty"`
	// RetryOf is the task that this one runs again.
	RetryOf string `json:"retry_of,omitempty"`
	// RetriedAs is the task that runs this one again.
	RetriedAs string `json:"retried_as,omitempty"`
	// AlreadyStarted is true in the answer to a retry that started nothing, because an earlier one had made this task.
	AlreadyStarted bool   `json:"already_started,omitempty"`
	Stage          Stage  `json:"stage,omitempty"`
	Rule           string `json:"rule,omitempty"`
	Intent         string `json:"intent,omitempty"`
	// RootSender is given to approvers. It began the chain, and is empty if Sender did.
	RootSender string `json:"root_sender,omitempty"`
	// OnBehalfOf is the end user, if the request has one.
	OnBehalfOf *User `json:"on_behalf_of,omitempty"`
	// Approval is the newest that the task has needed.
	Approval *Approval `json:"approval,omitempty"`
	// Usage is the task's own, failed attempts included. A trace adds that of its descendants.
	Usage Usage `json:"usage,omitzero"`
	// Request and Result are left out of lists. In GET /approvals, Request is what the agent would get.
	Request *Envelope `json:"request,omitempty"`
	// Result is the final envelope; in input_required, the agent's question.
	Result     *Envelope      `json:"result,omitempty"`
	Error      *Error         `json:"error,omitempty"`
	Attempts   []Attempt      `json:"attempts"`
	History    []HistoryEntry `json:"history"`
	CreatedAt  time.Time      `json:"created_at"`
	Deadline   time.Time      `json:"deadline"`
	FinishedAt time.Time      `json:"finished_at,omitzero"`
}

// Attempt is one delivery of a task to an agent.
type Attempt struct {
	Number    int       `json:"number"`
	Agent     string    `json:"agent"`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	Error     *Error    `json:"error,omitempty"`
	// FirstPieceAt is when the first piece of a streamed answer came.
	FirstPieceAt time.Time `json:"first_piece_at,omitzero"`
	Usage        Usage     `json:"usage,omitzero"`
}

// HistoryEntry is one change of a task.
type HistoryEntry struct {
	At     time.Time  `json:"at"`
	Status TaskStatus `json:"status"`
	Agent  string     `json:"agent,omitempty"`
	Detail string     `json:"detail,omitempty"`
	// Payload is that of a progress report, if it was small.
	Payload json.RawMessage `json:"payload,omitempty"`
}

// TaskList answers GET /tasks, newest first. A page may be short, even empty, while Next is set.
type TaskList struct {
	Tasks []Task `json:"tasks"`
	Next  string `json:"next,omitempty"`
}

// Trace answers GET /traces/{trace_id}.
type Trace struct {
	TraceID string `json:"trace_id"`
	// Hops are in depth-first order, siblings by start.
	Hops []Hop `json:"hops"`
	// Usage is the sum over the call tree.
	Usage Usage `json:"usage,omitzero"`
	// Truncated is true when the trace has more tasks than one answer holds.
	Truncated bool `json:"truncated,omitempty"`
}

// Hop is one routing decision and its deliveries. A task that was preprocessed, handed off or
// followed up has several.
type Hop struct {
	TaskID       string `json:"task_id"`
	ParentTaskID string `json:"parent_task_id,omitempty"`
	Depth        int    `json:"depth"`
	Sender       string `json:"sender"`
	Agent        string `json:"agent,omitempty"`
	Stage        Stage  `json:"stage,omitempty"`
	Rule         string `json:"rule,omitempty"`
	Intent       string `json:"intent,omitempty"`
	// RetryOf and RetriedAs are those of the hop's task.
	RetryOf   string `json:"retry_of,omitempty"`
	RetriedAs string `json:"retried_as,omitempty"`
	// Reason says in a sentence why the hop went where it did.
	Reason    string     `json:"reason,omitempty"`
	Status    TaskStatus `json:"status"`
	Error     *Error     `json:"error,omitempty"`
	StartedAt time.Time  `json:"started_at"`
	// QueuedMS is the wait before the first attempt. LatencyMS runs until now while the hop is open.
	QueuedMS    float64   `json:"queued_ms"`
	LatencyMS   float64   `json:"latency_ms"`
	Attempts    []Attempt `json:"attempts"`
	XRayTraceID string    `json:"xray_trace_id,omitempty"`
	// FirstPieceMS is the time from the hop's start to the first piece of its last attempt, if that streamed.
	FirstPieceMS float64 `json:"first_piece_ms,omitempty"`
	// Approvals are those that the hop has needed, oldest first.
	Approvals []Approval `json:"approvals,omitempty"`
	// Usage is that of the hop's own attempts. TotalUsage adds that of all the hops below it.
	Usage      Usage `json:"usage,omitzero"`
	TotalUsage Usage `json:"total_usage,omitzero"`
	// Request and Result are given with ?envelopes=true, as long as they fit into the answer.
	Request *Envelope `json:"request,omitempty"`
	Result  *Envelope `json:"result,omitempty"`
}
