package taskstore

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/bulk"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
)

// withMessage keeps the entries of the tasks that the filter's msg_id went to. No entry shows a follow-up, so it looks
// the msg_id up once for each sender.
func (q *search) withMessage(ctx context.Context, entries Entries) (Entries, error) {
	if q.filter.MsgID == "" {
		return entries, nil
	}
	var senders []string
	for _, entry := range entries {
		if _, known := q.messages[entry.Sender]; !known {
			q.messages[entry.Sender] = nil
			senders = append(senders, entry.Sender)
		}
	}
	found := make([][]string, len(senders))
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for i, sender := range senders {
		read := func() (err error) {
			found[i], err = q.tasks.tasksOfMessage(ctx, sender, q.filter.MsgID)
			return err
		}
		reads.Go(func() error { return telemetry.Guard(ctx, q.tasks.Log, read) })
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	q.reads += len(senders)
	for i, sender := range senders {
		q.messages[sender] = found[i]
	}
	return entries.First(len(entries), func(e Entry) bool { return slices.Contains(q.messages[e.Sender], e.ID) }), nil
}

// tasksOfMessage gives the tasks that a message began, followed up or joined. Each account of the sender's name may
// have one.
func (s *Store) tasksOfMessage(ctx context.Context, sender, msgID string) (ids []string, _ error) {
	ctx, pass := bulk.Split(ctx)
	defer pass.Leave()
	for _, id := range []string{task.ID(sender, msgID), task.SecondID(sender, msgID)} {
		err := s.CheckUnused(ctx, id)
		if used, ok := errors.AsType[*Duplicate](err); ok {
			ids = append(ids, used.To)
		} else if err != nil {
			return nil, err
		}
	}
	return ids, nil
}
