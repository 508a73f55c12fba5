package intake

import (
	"context"
	"errors"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/engine"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Submit makes a request a task, leaves it to the queue, and gives the receipt.
func (in *Intake) Submit(ctx context.Context, by auth.Principal, request protocol.Envelope) (protocol.Envelope, error) {
	a := in.admissionOf(ctx, by, request, engine.Worker{})
	t, err := a.submit(ctx)
	if err != nil {
		return a.refusalIDs(), err
	}
	return task.ReceiptOf(t.Task), nil
}

func (a *admission) submit(ctx context.Context) (*taskstore.Handle, error) {
	ctx = a.Tracer.Annotate(context.WithoutCancel(ctx), a.request.TraceID)
	t, err := a.admit(ctx)
	a.log(ctx, t, err)
	if err != nil {
		return nil, err
	}
	// The task may be another caller's, whose first write was lazy. It must be on disk before it is acknowledged.
	mayBeLazy := func(*task.Task, time.Time) bool { return t.Version() == 1 && t.Phase == task.Calling }
	return t, AfterRecording(t.Request, a.Tasks.Apply(ctx, t, mayBeLazy))
}

// SubmitQueued is Submit for a request that a producer put on a queue. Nobody is there to get a refusal, so that
// becomes a failed task, with its notice. That task's id comes from the queue's id for the message, so the msg_id
// stays free.
func (in *Intake) SubmitQueued(ctx context.Context, by auth.Principal, e protocol.Envelope, messageID string) error {
	a := in.admissionOf(ctx, by, e, engine.Worker{})
	refusedID := "t_" + task.Digest(a.request.TaskID, "refused", messageID)
	if _, err := in.Tasks.Load(ctx, refusedID); !taskstore.IsNotFound(err) {
		return err
	}
	_, err := a.submit(ctx)
	refusal, refused := errors.AsType[*protocol.Error](err)
	if !refused {
		return err
	}
	if a.config, err = in.Configs.Current(ctx); err != nil {
		return err
	}
	a.request.TaskID = refusedID
	if _, err := in.Addresses.ReplyTo(a.request.ReplyTo); err != nil {
		a.request.ReplyTo = ""
	}
	failed := a.newTask(related{})
	if a.decision != nil {
		failed.Route(*a.decision, failed.CreatedAt) // So it is found by the agent that had no room for it.
	}
	// If another consumer records the refusal first, this one finds the task finished.
	return in.Tasks.Apply(ctx, taskstore.NewHandle(failed), func(t *task.Task, now time.Time) bool {
		open := t.Open()
		if open {
			t.Refuse(refusal, now)
		}
		return open
	})
}
