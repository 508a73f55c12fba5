package outbox

import (
	"context"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
)

// lateProgressTime is the longest that an outcome or a question waits for the last try of the progress before it.
const lateProgressTime = 2 * time.Second

// round is one pass over the entries that a worker has claimed.
type round struct {
	*Outbox
	task *taskstore.Handle
	stop context.Context
	// claimed are all the entries of the round.
	claimed []task.OutboxEntry

	done, failed []task.OutboxEntry
	// neverCancelled are the agents whose cancels have been given up.
	neverCancelled []string
	// cancelledUpTo is the last child that a cancel has reached, if there are more.
	cancelledUpTo                       string
	begun, noticesStuck, gaveUpProgress bool
}

// try sends one entry, and notes how that went. The context ends with the round.
func (r *round) try(ctx context.Context, entry task.OutboxEntry) {
	switch {
	case entry.Kind == task.CancelChildren:
		r.cancelChildren(ctx, entry)
	case entry.Kind == task.Remember:
		r.judge(ctx, entry, r.Conversations.Remember(ctx, r.task))
	case entry.Kind == task.Notice && r.noticesStuck:
		// Notices go in order, so the first that fails holds back the rest.
	case entry.Late() && entry.Superseded(r.claimed):
		briefly, cancel := context.WithTimeout(ctx, lateProgressTime)
		defer cancel()
		_ = r.send(briefly, r.task.Task, entry) // It is superseded, so a failure leaves no dead letter.
		r.done = append(r.done, entry)
		return // What supersedes it counts as the round's first entry.
	default:
		r.judge(ctx, entry, r.send(ctx, r.task.Task, entry))
	}
	r.begun = true
}

func (r *round) cancelChildren(ctx context.Context, entry task.OutboxEntry) {
	next, err := r.Trees.CancelChildren(ctx, r.task.Task, entry.To)
	switch {
	case err != nil:
		r.Log.WarnContext(ctx, "cancelling the children will be tried again", "task_id", r.task.ID, "error", err)
		r.failed = append(r.failed, entry)
	case next == "":
		r.done = append(r.done, entry)
	default:
		r.cancelledUpTo = next
	}
}

// judge decides whether an entry that has been tried is done, given up, or to be tried again.
func (r *round) judge(ctx context.Context, entry task.OutboxEntry, err error) {
	if err == nil {
		r.done = append(r.done, entry)
		return
	}
	if ctx.Err() != nil && (r.begun || r.stop.Err() != nil) {
		return // The round ran out, not this entry's own time, so the try does not count.
	}
	failure := agents.FailureOf(err)
	outage := failure.Ours && !taskstore.IsNotFound(err)
	// Progress behind progress that was given up has waited as long, so it gets only one try.
	lastTry := entry.LastTry(failure.Err.Retryable) || r.gaveUpProgress && entry.Progress != nil
	if entry.Kind == task.CancelAgent && !r.task.Attempts.MayHaveReached(entry.To) {
		r.done = append(r.done, entry) // The agent has refused every call, so it has no work to stop.
		return
	}
	if lastTry && !outage && r.giveUp(context.WithoutCancel(ctx), r.task.Task, entry, err) == nil {
		r.done = append(r.done, entry)
		r.gaveUpProgress = r.gaveUpProgress || entry.Progress != nil
		if entry.Kind == task.CancelAgent {
			r.neverCancelled = append(r.neverCancelled, entry.To)
		}
	} else {
		r.failed = append(r.failed, entry)
		r.noticesStuck = r.noticesStuck || entry.Kind == task.Notice
	}
}
