package intake

import (
	"context"
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
)

// origins compares tasks by where their chains began. It remembers what it has read, for the length of one message.
type origins struct {
	intake   *Intake
	config   *config.Snapshot
	roots    map[string]*taskstore.Handle
	accounts map[string]task.Account
}

func (in *Intake) newOrigins(cfg *config.Snapshot) *origins {
	return &origins{intake: in, config: cfg, roots: map[string]*taskstore.Handle{}, accounts: map[string]task.Account{}}
}

// sameSender reports whether one account began the chains of both tasks.
func (o *origins) sameSender(ctx context.Context, one, other *taskstore.Handle) (bool, error) {
	one, other, err := o.rootsOf(ctx, one, other)
	switch {
	case err != nil || one.Request.Sender != other.Request.Sender:
		return false, err
	case one.ID == other.ID:
		return true, nil
	}
	account, err := o.accountOf(ctx, one.Request.Sender)
	return err == nil && account.Sent(one.Task) == account.Sent(other.Task), err
}

// sameConversation reports whether the chains of both tasks began in one conversation of one account.
func (o *origins) sameConversation(ctx context.Context, one, other *taskstore.Handle) (bool, error) {
	one, other, err := o.rootsOf(ctx, one, other)
	if err != nil || one.Request.CorrelationID != other.Request.CorrelationID {
		return false, err
	}
	return o.sameSender(ctx, one, other)
}

// strangers reports whether two tasks that concern an agent are work for different senders. A sub-request that comes
// after its task has ended begins a chain in its agent's name. So once either task has finished, a chain is no
// stranger if it was begun by this agent, or by one that the other chain went through.
func (o *origins) strangers(ctx context.Context, agent string, one, other *taskstore.Handle) (bool, error) {
	if same, err := o.sameSender(ctx, one, other); same || err != nil {
		return false, err
	}
	if one.Open() && other.Open() {
		return true, nil
	}
	oneRoot, otherRoot, err := o.rootsOf(ctx, one, other)
	if err != nil {
		return false, err
	}
	tookPart := func(name string, t *taskstore.Handle) bool { return name == agent || slices.Contains(t.Path, name) }
	return !tookPart(oneRoot.Request.Sender, other) && !tookPart(otherRoot.Request.Sender, one), nil
}

// accountOf reads the store, because a cache would take a name that has just changed hands for the earlier account's.
func (o *origins) accountOf(ctx context.Context, name string) (task.Account, error) {
	if account, known := o.accounts[name]; known {
		return account, nil
	}
	agent, err := o.intake.Agents.Lookup(ctx, o.config, name, agents.Fresh)
	if err != nil {
		return task.Account{}, err
	}
	o.accounts[name] = task.Account{Name: name, Since: agent.Account.Since}
	return o.accounts[name], nil
}

func (o *origins) rootsOf(ctx context.Context, one, other *taskstore.Handle) (_, _ *taskstore.Handle, err error) {
	for _, t := range []*taskstore.Handle{one, other} {
		if o.roots[t.ID] != nil {
			continue
		}
		if o.roots[t.ID], err = o.intake.rootOf(ctx, t); err != nil {
			return nil, nil, err
		}
	}
	return o.roots[one.ID], o.roots[other.ID], nil
}

// rootOf gives the first task of a chain that is still kept.
func (in *Intake) rootOf(ctx context.Context, t *taskstore.Handle) (*taskstore.Handle, error) {
	for seen := []string{t.ID}; !t.IsRoot(); seen = append(seen, t.ID) {
		parent, err := in.loadIfThere(ctx, t.Request.ParentTaskID)
		// An id can be used again after its task's retention, even by that task's descendant.
		if parent == nil || slices.Contains(seen, parent.ID) {
			return t, err
		}
		t = parent
	}
	return t, nil
}
