package intake

import (
	"context"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Cancel ends an open task. Only its sender, an operator or an admin may.
func (in *Intake) Cancel(ctx context.Context, by auth.Principal, id string) (protocol.Task, error) {
	t, wasOpen, err := in.cancel(ctx, by, id)
	if err != nil {
		return protocol.Task{}, err
	}
	if t.Status != protocol.TaskCancelled {
		return protocol.Task{}, protocol.Errorf(protocol.CodeConflict, "task %s has already %s", id, t.Status)
	}
	if !wasOpen {
		err = in.Tasks.FindRetries(ctx, t)
	}
	return by.View(t), err
}

// CancelIfOpen is Cancel for one task of many. It reports whether it was this call that ended the task.
func (in *Intake) CancelIfOpen(ctx context.Context, by auth.Principal, id string) (bool, error) {
	_, wasOpen, err := in.cancel(ctx, by, id)
	return wasOpen, err
}

func (in *Intake) cancel(ctx context.Context, by auth.Principal, id string) (_ *task.Task, wasOpen bool, _ error) {
	t, err := in.Tasks.LoadOwnOr(ctx, by, auth.Operate, id)
	if err != nil {
		return nil, false, err
	}
	err = in.Tasks.Apply(context.WithoutCancel(ctx), t, func(t *task.Task, now time.Time) bool {
		wasOpen = t.Cancel("cancelled by "+by.Name, now)
		return wasOpen
	})
	if err != nil {
		return nil, false, err
	}
	if wasOpen {
		in.Audit.Record(ctx, by.Name, "task.cancel", id, "")
	}
	return t.Task, wasOpen, nil
}
