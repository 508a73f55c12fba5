package intake

import (
	"context"
	"errors"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
)

// errEarlierAccounts says that the request's msg_id was used under the sender's name before the sender took that name.
var errEarlierAccounts = errors.New("an earlier account of this name has used the msg_id")

// underOwnID runs admit, and again under the request's second id if the first is an earlier account's.
func (a *admission) underOwnID(admit func() (*taskstore.Handle, error)) (*taskstore.Handle, error) {
	t, err := admit()
	if !errors.Is(err, errEarlierAccounts) {
		return t, err
	}
	a.setTaskID(task.SecondID(a.request.Sender, a.request.MsgID))
	return admit()
}

// idMayBeEarlierAccounts is false for nearly all requests, which thus pay nothing for the check.
func (a *admission) idMayBeEarlierAccounts() bool {
	return !a.account.Since.IsZero() && a.sent.MsgID != "" &&
		a.request.TaskID == task.ID(a.request.Sender, a.request.MsgID)
}

// checkAccount returns errEarlierAccounts if the duplicate is not the sender's own.
func (a *admission) checkAccount(ctx context.Context, earlier *taskstore.Duplicate) (err error) {
	if !a.idMayBeEarlierAccounts() {
		return nil
	}
	t := earlier.Task
	if t == nil {
		if t, err = a.loadIfThere(ctx, earlier.To); err != nil {
			return err
		}
	}
	if t == nil || !a.account.Sent(t.Task) {
		return errEarlierAccounts
	}
	return nil
}

// checkChildID makes that check before a sub-request's id is linked to its parent. Otherwise cancelling the parent
// would cancel the earlier account's task.
func (a *admission) checkChildID(ctx context.Context, parent *taskstore.Handle) error {
	if parent == nil || !a.idMayBeEarlierAccounts() {
		return nil
	}
	err := a.Tasks.CheckUnused(ctx, a.request.TaskID)
	if earlier, used := errors.AsType[*taskstore.Duplicate](err); used {
		return a.checkAccount(ctx, earlier)
	}
	return err
}
