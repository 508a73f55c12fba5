package task

import "github.com/agent-reach/agent-reach/shared/protocol"

// MayBeRetried reports whether the task has an outcome after which its request may be run again.
func (t *Task) MayBeRetried() bool {
	return t.Status == protocol.TaskFailed || t.Status == protocol.TaskCancelled
}

// RetryMsgID is the msg_id under which the task's request is run again. So a task has one retry at most.
func (t *Task) RetryMsgID() string { return t.ID + ".retry" }

// RetryID is the id that the task's retry has, if there is one.
func (t *Task) RetryID() string { return ID(t.Request.Sender, t.RetryMsgID()) }
