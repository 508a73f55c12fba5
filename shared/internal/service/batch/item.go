package batch

import (
	"context"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// item is what a page keeps of a task, whose record may be large, and what became of it.
type item struct {
	id, parentID string
	// bulkRetryOf is the task for which an earlier bulk retry started this one.
	bulkRetryOf string
	createdAt   time.Time
	cursor      string

	verdict verdict
	started bool
	refusal *protocol.Error
}

func itemOf(t *task.Task) *item {
	it := &item{id: t.ID, parentID: t.Request.ParentTaskID, createdAt: t.CreatedAt, cursor: taskstore.CursorAt(t)}
	if t.BulkRetry {
		it.bulkRetryOf = t.RetryOf
	}
	return it
}

// verdict says under which of a protocol.BulkResult's counts a task falls.
type verdict int

const (
	matched verdict = iota
	child
	failedAgain
)

func isMatched(it *item) bool { return it.verdict == matched }

func (p *page) siftForRetry(ctx context.Context, it *item) (verdict, error) {
	if it.parentID != "" {
		return child, nil
	}
	if repeated, err := p.selects(ctx, it.bulkRetryOf); repeated || err != nil {
		return failedAgain, err
	}
	return matched, nil
}

func (p *page) siftForCancel(ctx context.Context, it *item) (verdict, error) {
	if withParent, err := p.selects(ctx, it.parentID); withParent || err != nil {
		return child, err
	}
	return matched, nil
}

// selects reports whether the task with an id, if there is one, is on this or another page of the request.
func (p *page) selects(ctx context.Context, id string) (bool, error) {
	if id == "" {
		return false, nil
	}
	t, err := p.Tasks.Load(ctx, id)
	if taskstore.IsNotFound(err) {
		return false, nil
	}
	return err == nil && p.mayChange(t.Task) && p.filter.Selects(t.Task), err
}

func sum(items []*item) (result protocol.BulkResult) {
	for _, it := range items {
		switch it.verdict {
		case matched:
			result.Matched++
		case child:
			result.Children++
		case failedAgain:
			result.FailedAgain++
			result.FailedAgainSince = task.Earliest(result.FailedAgainSince, it.createdAt)
		}
		if it.started {
			result.Started++
		}
		if it.refusal != nil {
			result.Refused = append(result.Refused, protocol.BulkRefusal{TaskID: it.id, Error: it.refusal})
		}
	}
	return result
}
