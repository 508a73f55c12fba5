package client

import (
	"context"
	"iter"
	"net/url"
	"time"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// longPollSeconds stays under API Gateway's limit of 29 seconds for one request.
	longPollSeconds = "20"
	// pollInterval keeps Wait from spinning where the router answers early.
	pollInterval = 250 * time.Millisecond
)

// TaskFilter narrows Tasks. Empty fields match everything.
type TaskFilter struct {
	Status        protocol.TaskStatus
	Agent         string
	Sender        string
	CorrelationID string
	MsgID         string
}

// Task reads a task as it is now.
func (c *Client) Task(ctx context.Context, id string) (protocol.Task, error) {
	return call[protocol.Task](ctx, c, get(taskPath(id), nil))
}

// Wait returns the task once it has an outcome or needs input. It returns a failed task without an error.
func (c *Client) Wait(ctx context.Context, id string) (protocol.Task, error) {
	if c.onHeld == nil {
		return c.wait(ctx, id, nil)
	}
	// A long poll would tell of a hold only when it ends.
	task, err := c.Task(ctx, id)
	if err != nil {
		return task, err
	}
	return c.wait(ctx, id, task.Approval)
}

// wait is Wait for a task that is known to have this approval, which may be nil.
func (c *Client) wait(ctx context.Context, id string, approval *protocol.Approval) (protocol.Task, error) {
	told := 0 // the number of the last approval that onHeld was given
	for {
		if approval.Pending() && approval.Number > told && c.onHeld != nil {
			told = approval.Number
			c.onHeld(id, *approval)
		}
		nextPoll := time.Now().Add(pollInterval)
		task, err := call[protocol.Task](ctx, c, get(taskPath(id), url.Values{"wait": {longPollSeconds}}))
		if err != nil || task.Status.Terminal() || task.Status == protocol.TaskInputRequired {
			return task, err
		}
		approval = task.Approval
		if err := pause(ctx, time.Until(nextPoll)); err != nil {
			return task, err
		}
	}
}

// Tasks lists the tasks that the caller may see, newest first, without their envelopes.
func (c *Client) Tasks(ctx context.Context, filter TaskFilter) iter.Seq2[protocol.Task, error] {
	return c.FindTasks(ctx, protocol.TaskFilter{
		Status: filter.Status, Agent: filter.Agent, Sender: filter.Sender,
		CorrelationID: filter.CorrelationID, MsgID: filter.MsgID,
	})
}

// FindTasks is Tasks with every filter that the router has.
func (c *Client) FindTasks(ctx context.Context, filter protocol.TaskFilter) iter.Seq2[protocol.Task, error] {
	query := map[string]string{
		"status": string(filter.Status), "agent": filter.Agent, "sender": filter.Sender,
		"correlation_id": filter.CorrelationID, "msg_id": filter.MsgID, "error_code": string(filter.ErrorCode),
		"since": timestamp(filter.Since), "until": timestamp(filter.Until),
	}
	if filter.Open {
		query["open"] = "true"
	}
	if filter.Root {
		query["root"] = "true"
	}
	return list(ctx, c, "/tasks", query, func(p protocol.TaskList) ([]protocol.Task, string) { return p.Tasks, p.Next })
}

// Cancel cancels a task and its children. It fails with CONFLICT if the task has already succeeded or failed.
func (c *Client) Cancel(ctx context.Context, id string) (protocol.Task, error) {
	return call[protocol.Task](ctx, c, post(taskPath(id)+"/cancel", nil))
}

// Retry runs a failed or cancelled task again, and returns the new task. That has AlreadyStarted set if an
// earlier call made it.
func (c *Client) Retry(ctx context.Context, id string) (protocol.Task, error) {
	return call[protocol.Task](ctx, c, post(taskPath(id)+"/retry", nil))
}

// RetryTasks retries one page of the failed or cancelled roots that pass a filter. While the result has a Next, call it
// again with that as the Cursor. It retries each task once, so it is safe to call again after an error.
func (c *Client) RetryTasks(ctx context.Context, request protocol.BulkRequest) (protocol.BulkResult, error) {
	return c.inBulk(ctx, "/tasks/retry", request)
}

// CancelTasks cancels one page of the open tasks that pass a filter. Its pages are like those of RetryTasks.
func (c *Client) CancelTasks(ctx context.Context, request protocol.BulkRequest) (protocol.BulkResult, error) {
	return c.inBulk(ctx, "/tasks/cancel", request)
}

func (c *Client) inBulk(ctx context.Context, path string, request protocol.BulkRequest) (protocol.BulkResult, error) {
	req := post(path, request)
	req.repeatable = request.DryRun // Otherwise a repeat would not count what the lost call did.
	return call[protocol.BulkResult](ctx, c, req)
}

// TraceOptions says how much of a trace to read.
type TraceOptions struct {
	// Envelopes adds each hop's request and result.
	Envelopes bool
}

// Trace reads the call tree of a trace_id.
func (c *Client) Trace(ctx context.Context, id string, opts TraceOptions) (protocol.Trace, error) {
	query := url.Values{}
	if opts.Envelopes {
		query.Set("envelopes", "true")
	}
	return call[protocol.Trace](ctx, c, get("/traces/"+url.PathEscape(id), query))
}

func taskPath(id string) string { return "/tasks/" + url.PathEscape(id) }
