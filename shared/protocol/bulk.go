package protocol

import "time"

// TaskFilter selects tasks, as the parameters of GET /tasks do. A task must pass every field that is set.
type TaskFilter struct {
	Status TaskStatus `json:"status,omitempty"`
	// Agent was given the task, or is its target, or has the role that the task waited for.
	Agent         string `json:"agent,omitempty"`
	Sender        string `json:"sender,omitempty"`
	CorrelationID string `json:"correlation_id,omitempty"`
	// MsgID began the task, or was that of a follow-up.
	MsgID string `json:"msg_id,omitempty"`
	// Open selects the tasks that have no outcome yet.
	Open bool `json:"open,omitempty"`
	// Root selects the tasks that are no sub-request or branch of another.
	Root      bool `json:"root,omitempty"`
	ErrorCode Code `json:"error_code,omitempty"`
	// Since and Until bound the time at which the task was created. Until itself is left out.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// BulkRequest is the body of POST /tasks/retry and POST /tasks/cancel.
type BulkRequest struct {
	Filter TaskFilter `json:"filter"`
	// DryRun counts the tasks, and changes none.
	DryRun bool `json:"dry_run,omitempty"`
	// Cursor is the Next of an earlier answer.
	Cursor string `json:"cursor,omitempty"`
}

// BulkResult answers a BulkRequest, for one page of tasks.
type BulkResult struct {
	// Matched counts the tasks that pass the filter and are still to be retried or cancelled.
	Matched int `json:"matched"`
	// Started counts those that this call retried or cancelled.
	Started int `json:"started"`
	// Children counts the sub-requests and branches that pass the filter, and are not matched. A retry takes only
	// roots, and a cancel leaves a child to its parent if that passes too.
	Children int `json:"children,omitempty"`
	// FailedAgain counts the retries that an earlier call started for tasks that pass the filter, and that have failed
	// or been cancelled too. They are not matched, so that repeating a call starts nothing.
	FailedAgain int `json:"failed_again,omitempty"`
	// FailedAgainSince is when the first of those was started. A filter with this Since takes them.
	FailedAgainSince time.Time `json:"failed_again_since,omitzero"`
	// Refused are the matched tasks that could not be retried.
	Refused []BulkRefusal `json:"refused,omitempty"`
	// Next is set while there are more tasks to look at.
	Next string `json:"next,omitempty"`
}

// BulkRefusal says why one task was not retried.
type BulkRefusal struct {
	TaskID string `json:"task_id"`
	Error  *Error `json:"error"`
}
