package taskstore

import (
	"context"

	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Unfinished lists every task that lacks its outcome or has something in its outbox, without reading any. The pending
// ones, which no agent has been given yet, come apart from the others, and oldest first.
func (s *Store) Unfinished(ctx context.Context) (pending, others Entries, err error) {
	listing, _ := withStatus(protocol.TaskPending)
	if pending, err = s.List(ctx, listing, store.Range{}); err != nil {
		return nil, nil, err
	}
	isPending := among(pending)
	all, err := s.List(ctx, overdueTasks, store.Range{})
	return pending, all.First(len(all), func(e Entry) bool { return !isPending(e) }), err
}
