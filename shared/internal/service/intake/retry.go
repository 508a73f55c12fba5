package intake

import (
	"context"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/engine"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Retry runs a failed or cancelled task's request again, as a new task that is routed afresh. Asking twice gives the
// same new task. If that fails too, it is the one to retry. A child whose ancestor has been retried gets that retry,
// which does the child's work again.
func (in *Intake) Retry(ctx context.Context, by auth.Principal, id string) (protocol.Task, error) {
	old, err := in.loadToRetry(ctx, by, id)
	if err != nil {
		return protocol.Task{}, err
	}
	retry, err := in.coveringRetry(ctx, by, old)
	started := false
	if retry == nil && err == nil {
		retry, started, err = in.startRetry(ctx, by, old, false)
	}
	if err == nil {
		err = in.Tasks.FindRetries(ctx, retry.Task)
	}
	if err != nil {
		return protocol.Task{}, err
	}
	view := by.View(retry.Task)
	view.AlreadyStarted = !started
	return view, nil
}

// RetryInBulk retries one root of many, and reports whether this call started the retry.
func (in *Intake) RetryInBulk(ctx context.Context, by auth.Principal, id string) (started bool, _ error) {
	old, err := in.loadToRetry(ctx, by, id)
	if err == nil {
		_, started, err = in.startRetry(ctx, by, old, true)
	}
	return started, err
}

func (in *Intake) loadToRetry(ctx context.Context, by auth.Principal, id string) (*task.Task, error) {
	old, err := in.Tasks.LoadOwnOr(ctx, by, auth.Operate, id)
	if err != nil {
		return nil, err
	}
	if !old.MayBeRetried() {
		return nil, protocol.Errorf(protocol.CodeConflict,
			"task %s is %s; only a failed or cancelled task can be retried", id, old.Status)
	}
	return old.Task, nil
}

// coveringRetry gives the retry of a child's nearest retried ancestor. It gives nil if there is none that the
// principal may see, or if the child has a retry of its own.
func (in *Intake) coveringRetry(ctx context.Context, by auth.Principal, child *task.Task) (*taskstore.Handle, error) {
	if child.IsRoot() {
		return nil, nil
	}
	if err := in.Tasks.FindRetries(ctx, child); err != nil || child.RetriedAs != "" {
		return nil, err
	}
	for ancestor, err := range in.Trees.Ancestors(ctx, child) {
		if err != nil {
			return nil, err
		}
		if !ancestor.MayBeRetried() {
			continue
		}
		retry, err := in.loadIfThere(ctx, ancestor.RetryID())
		if err != nil || retry != nil && retry.RetryOf == ancestor.ID && by.Sees(retry.Task) {
			return retry, err
		}
	}
	return nil, nil
}

// startRetry gives a task's retry, and reports whether it was this call that made it.
func (in *Intake) startRetry(
	ctx context.Context, by auth.Principal, old *task.Task, inBulk bool,
) (retry *taskstore.Handle, started bool, err error) {
	request := old.Request
	request.MsgID = old.RetryMsgID()
	request.TaskID, request.ParentTaskID, request.Timestamp = "", "", time.Time{}
	sender, scope := by, by.Reach()
	if !by.Account().Sent(old) {
		// For this one request an operator may use the sender's name, as an admin does. The sender's scope stays.
		sender, scope = auth.Principal{Name: by.Name, Role: protocol.RoleAdmin}, old.Scope
	}
	a := in.admissionOf(ctx, sender, request, engine.Worker{})
	a.retryOf, a.bulkRetry, a.scope, a.submitter = old, inBulk, scope, by.NameBehind(request.Sender)
	a.request.Extra = request.Extra // An A2A client's request was checked when it first came.
	a.inheritUser(userOfRetry(by, old))
	if retry, err = a.submit(ctx); err != nil {
		return nil, false, err
	}
	if a.created {
		in.Audit.Record(ctx, by.Name, "task.retry", old.ID, "as "+retry.ID)
	}
	return retry, a.created, nil
}
