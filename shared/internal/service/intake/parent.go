package intake

import (
	"cmp"
	"context"

	"github.com/agent-reach/agent-reach/shared/internal/core/conversation"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
)

// senderWork finds out for whom an agent sends a request. Unrelated senders can share a conversation's or a trace's
// id, and a wrong guess would hand one's work to the other. So it does not guess between senders.
type senderWork struct {
	*admission
	// listed has all tasks with the request's correlation_id, and own is the sender's conversation under it.
	listed  *taskstore.Related
	own     *conversation.Snapshot
	origins *origins
	// given keeps the result of givenInConversation, once givenRead is set.
	given     []*taskstore.Handle
	givenRead bool
}

// findNamedParent gives the task that the request names, if the sender was given that.
func (w *senderWork) findNamedParent(ctx context.Context, named *taskstore.Handle) (*taskstore.Handle, error) {
	if w.sent.ParentTaskID != "" {
		t, err := w.loadIfThere(ctx, w.sent.ParentTaskID)
		if err != nil || t != nil && w.account.WasGiven(t.Task) {
			return t, err
		}
	}
	// An agent that copies the envelope that it got names its parent in task_id.
	if named != nil && w.account.WorksOn(named.Task) {
		return named, nil
	}
	return nil, nil
}

// findUnnamedParent gives a task in the request's conversation or trace that the sender is handling.
func (w *senderWork) findUnnamedParent(ctx context.Context) (*taskstore.Handle, error) {
	given, err := w.givenInConversation(ctx)
	if err != nil {
		return nil, err
	}
	if parent, err := w.inferParent(ctx, given); parent != nil || err != nil || w.traceID() == "" {
		return parent, err
	}
	agent, err := w.Agents.Lookup(ctx, w.config, w.request.Sender, agents.Cached)
	if err != nil || !agent.Exists() {
		return nil, err
	}
	if given, err = w.givenAmong(ctx, w.Tasks.Related(taskstore.InTrace(w.traceID()))); err != nil {
		return nil, err
	}
	return w.inferParent(ctx, given)
}

func (w *senderWork) traceID() string { return cmp.Or(w.sent.TraceID, w.origin.W3C.Trace) }

// givenInConversation is givenAmong for the request's conversation, which it reads once.
func (w *senderWork) givenInConversation(ctx context.Context) ([]*taskstore.Handle, error) {
	if w.givenRead || w.sent.CorrelationID == "" {
		return w.given, nil
	}
	w.givenRead = true
	agent, err := w.Agents.Lookup(ctx, w.config, w.request.Sender, agents.Cached)
	if err != nil {
		return nil, err
	}
	worthIt, err := w.worthSearching(ctx, agent)
	if err != nil || !worthIt {
		return nil, err
	}
	w.given, err = w.givenAmong(ctx, w.listed)
	return w.given, err
}

// worthSearching spares most senders the search for the tasks that they were given, whose cost grows with their turns.
func (w *senderWork) worthSearching(ctx context.Context, sender agents.Agent) (bool, error) {
	hasTurns := w.own != nil && len(w.own.Exchanges) > 0
	switch {
	case hasTurns && sender.Exists():
		// A task that it was handling before its last turns would have been their parent.
		return w.listed.NamesSince(ctx, w.request.Sender, w.own.Exchanges[0].StartedAt)
	case hasTurns || sender.Exists():
		return sender.Exists(), nil
	default:
		// An agent that is newer than the cache has only new tasks.
		return w.listed.RecentlyNames(ctx, w.request.Sender)
	}
}

// worksForOthers reports whether the sender was given a task in this conversation whose chain someone else began. Its
// requests may then be for any of those senders, and so must share no memory.
func (w *senderWork) worksForOthers(ctx context.Context) (bool, error) {
	for _, t := range w.given {
		root, err := w.rootOf(ctx, t)
		if err != nil || !w.account.Sent(root.Task) {
			return true, err
		}
	}
	return false, nil
}

// givenAmong reads the newest tasks that the sender was given, finished ones too.
func (w *senderWork) givenAmong(ctx context.Context, among *taskstore.Related) ([]*taskstore.Handle, error) {
	var entries taskstore.Entries
	for _, asking := range []bool{false, true} { // They are searched apart, so that questions hide no work.
		fits := func(e taskstore.Entry) bool { return e.Names(w.request.Sender) && e.Asking == asking }
		found, err := among.LikelyOpen(ctx, taskstore.RelatedReads, fits)
		if err != nil {
			return nil, err
		}
		entries = append(entries, found...)
	}
	tasks, err := w.Tasks.LoadAll(ctx, entries)
	return filter(tasks, func(t *taskstore.Handle) bool {
		return w.account.WasGiven(t.Task) && t.ID != w.request.TaskID
	}), err
}

// inferParent gives the newest of the given tasks that the sender is handling, or nil if that would be a guess.
func (w *senderWork) inferParent(ctx context.Context, given []*taskstore.Handle) (*taskstore.Handle, error) {
	handled := filter(ofSendersInTrace(given, w.traceID()), func(t *taskstore.Handle) bool {
		return w.account.WorksOn(t.Task) && t.Phase != task.Asking
	})
	handled = closest(handled, w.traceID(), w.sent.CorrelationID)
	if len(handled) == 0 {
		return nil, nil
	}
	for _, other := range handled[1:] {
		if same, err := w.origins.sameConversation(ctx, handled[0], other); !same {
			return nil, err
		}
	}
	// The request may also come late, for a task that the sender handles no more.
	possible := closest(given, w.traceID(), w.sent.CorrelationID)
	if mixed, err := w.anyStrangers(ctx, handled[:1], possible); mixed || err != nil {
		return nil, err
	}
	return handled[0], nil
}

// withoutOtherChains leaves out the turns that an agent may have begun for someone else than it works for now.
func (w *senderWork) withoutOtherChains(
	ctx context.Context, turns []*taskstore.Handle, parent *taskstore.Handle,
) (kept []*taskstore.Handle, _ error) {
	for _, turn := range turns {
		continues, err := w.mayContinue(ctx, turn, parent)
		if err != nil {
			return nil, err
		}
		if continues {
			kept = append(kept, turn)
		}
	}
	return kept, nil
}

func (w *senderWork) mayContinue(ctx context.Context, turn, parent *taskstore.Handle) (bool, error) {
	hasParent := !turn.IsRoot()
	switch {
	case !w.senderMayBeAgent():
		return true, nil
	case parent != nil && (!turn.Open() || turn.Request.ParentTaskID == parent.ID):
		return true, nil // A child takes no context from a finished turn.
	case parent != nil && hasParent:
		return w.origins.sameConversation(ctx, turn, parent)
	}
	given, err := w.givenInConversation(ctx)
	if err != nil {
		return false, err
	}
	// Where a parent is not known, any task that the agent had been given by then may be the cause.
	begunFor, sentFor := []*taskstore.Handle{turn}, []*taskstore.Handle{parent}
	if !hasParent {
		earlier := filter(given, func(t *taskstore.Handle) bool { return t.CreatedAt.Before(turn.CreatedAt) })
		begunFor = closest(earlier, turn.Request.TraceID, turn.Request.CorrelationID)
	}
	if parent == nil {
		sentFor = closest(given, w.traceID(), w.sent.CorrelationID)
	}
	mixed, err := w.anyStrangers(ctx, begunFor, sentFor)
	return !mixed, err
}

// anyStrangers reports whether a task of one list and a task of the other are work for different senders.
func (w *senderWork) anyStrangers(ctx context.Context, some, others []*taskstore.Handle) (bool, error) {
	for _, one := range some {
		for _, other := range others {
			if strangers, err := w.origins.strangers(ctx, w.request.Sender, one, other); strangers || err != nil {
				return strangers, err
			}
		}
	}
	return false, nil
}

// closest gives the tasks that share the most with a message: its trace if any does, and then its conversation.
func closest(tasks []*taskstore.Handle, traceID, correlationID string) []*taskstore.Handle {
	tasks = prefer(tasks, func(t *taskstore.Handle) bool { return t.Request.TraceID == traceID })
	return prefer(tasks, func(t *taskstore.Handle) bool { return t.Request.CorrelationID == correlationID })
}

// ofSendersInTrace tells apart senders who share a correlation_id. If some of the tasks are in the trace, it keeps
// only the tasks of their senders.
func ofSendersInTrace(tasks []*taskstore.Handle, traceID string) []*taskstore.Handle {
	inTrace := map[string]bool{}
	for _, t := range tasks {
		if t.Request.TraceID == traceID {
			inTrace[t.Request.Sender] = true
		}
	}
	return prefer(tasks, func(t *taskstore.Handle) bool { return inTrace[t.Request.Sender] })
}

// prefer gives the tasks that fit, or all of them if none does.
func prefer(tasks []*taskstore.Handle, fits func(*taskstore.Handle) bool) []*taskstore.Handle {
	if fitting := filter(tasks, fits); len(fitting) > 0 {
		return fitting
	}
	return tasks
}
