package pieces

import (
	"context"
	"fmt"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Inbox takes the pieces that agents send as events. Each may come to another instance, so each is stored at once, as
// a batch with the agent's own number. That mends repeats and disorder too.
type Inbox struct {
	Pieces *Store
	Tasks  interface {
		Apply(ctx context.Context, t *taskstore.Handle, transition taskstore.Transition) error
	}
	Agents interface {
		Get(ctx context.Context, id string, fresh agents.Freshness) (agents.Agent, error)
	}
}

// Take stores the piece in an agent's event. One that is a repeat or comes too late changes nothing, and succeeds.
func (in *Inbox) Take(ctx context.Context, t *taskstore.Handle, from task.Report, delta protocol.Delta) error {
	attempt, wanted := t.TakesPiece(from.Agent, from.Attempt)
	if !wanted {
		return nil
	}
	agent, err := in.Agents.Get(ctx, attempt.Agent, agents.Cached)
	if err != nil || !agent.Exists() {
		return err
	}
	total, err := in.saveAndCount(ctx, t.Task, attempt, delta)
	if err != nil {
		return fmt.Errorf("store a piece of task %s: %w", t.ID, err)
	}
	if total > protocol.MaxEnvelopeBytes {
		return in.stopAtLimit(ctx, t, attempt)
	}
	defer in.Pieces.signal(t.ID)
	return in.Tasks.Apply(ctx, t, func(t *task.Task, now time.Time) bool {
		return t.NotePiece(attempt.Number, agent.CallTimeout(), now)
	})
}

// saveAndCount gives the size of all the attempt's pieces, or zero for a repeat.
func (in *Inbox) saveAndCount(
	ctx context.Context, t *task.Task, attempt task.Attempt, delta protocol.Delta,
) (int64, error) {
	// An agent that has accepted may stream until the task's deadline.
	partition, expires := partitionOf(t.ID, attempt.Number), t.Deadline.Add(keptFor)
	isNew, err := in.Pieces.save(ctx, partition, delta.Seq, Content{Text: delta.Text}, expires)
	if !isNew {
		return 0, err
	}
	size := store.Counts{"bytes": int64(len(delta.Text))}
	total, err := in.Pieces.Records.Add(ctx, store.Key{Partition: partition}, size, expires)
	return total["bytes"], err
}

// stopAtLimit ends the attempt as one whose reply is too large, and tells the agent.
func (in *Inbox) stopAtLimit(ctx context.Context, t *taskstore.Handle, attempt task.Attempt) error {
	const format = "the agent's pieces are over the limit of %d bytes (1 MiB)"
	failure := task.Failure{Err: protocol.Errorf(protocol.CodeInvalidResponse, format, protocol.MaxEnvelopeBytes)}
	err := in.Tasks.Apply(ctx, t, func(t *task.Task, now time.Time) bool {
		return t.Fail(attempt.Number, failure, task.Retry{}, now)
	})
	if err != nil {
		return err
	}
	return protocol.Errorf(protocol.CodeTooLarge, format, protocol.MaxEnvelopeBytes)
}
