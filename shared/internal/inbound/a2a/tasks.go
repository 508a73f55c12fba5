package a2a

import (
	"context"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2atask"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func (c *call) GetTask(ctx context.Context, req *a2a.GetTaskRequest) (*a2a.Task, error) {
	if err := checkHistoryLength(req.HistoryLength); err != nil {
		return nil, err
	}
	t, err := c.task(ctx, req.ID)
	if err != nil {
		return nil, err
	}
	log, err := c.api.Streams.AgentLog(ctx, t)
	if err != nil {
		return nil, err
	}
	return sdkTask(a2atask.Of(t, log).Task, req.HistoryLength), nil
}

func (c *call) CancelTask(ctx context.Context, req *a2a.CancelTaskRequest) (*a2a.Task, error) {
	t, err := c.task(ctx, req.ID)
	if err == nil {
		_, err = c.api.Intake.Cancel(ctx, c.by, t.ID)
	}
	if protocol.CodeOf(err) == protocol.CodeConflict {
		return nil, a2a.NewError(a2a.ErrTaskNotCancelable, err.Error())
	}
	if err != nil {
		return nil, err
	}
	return c.GetTask(ctx, &a2a.GetTaskRequest{ID: req.ID})
}

// task reads a task that the caller may see and that belongs to the addressed agent.
func (c *call) task(ctx context.Context, id a2a.TaskID) (*task.Task, error) {
	if id == "" || len(id) > protocol.MaxIDBytes {
		return nil, httpapi.Invalid("the task's id must be given, in at most %d bytes", protocol.MaxIDBytes)
	}
	t, err := c.read(ctx, string(id))
	if err != nil || c.agent == "" || t.Agent() == c.agent || t.Request.Receiver == c.agent ||
		slices.Contains(t.GivenTo, c.agent) {
		return t, err
	}
	return nil, protocol.Errorf(protocol.CodeTaskNotFound, "task %s is not one of agent %q", id, c.agent)
}

// read reads a task that the caller may see.
func (c *call) read(ctx context.Context, id string) (*task.Task, error) {
	return c.api.Query.Await(ctx, c.by, id, 0, func(*task.Task) bool { return true })
}

func checkHistoryLength(length *int) error {
	if length != nil && *length < 0 {
		return httpapi.Invalid("historyLength must not be negative")
	}
	return nil
}
