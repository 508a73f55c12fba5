package taskstore

import (
	"context"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
)

// FindRetries sets RetriedAs in those of the tasks that have been retried. A retry's id follows from its task, so the
// retry's own record is the link: there is no second write that a crash could lose.
func (s *Store) FindRetries(ctx context.Context, tasks ...*task.Task) error {
	var possible Entries
	byID := map[string]*task.Task{}
	for _, t := range tasks {
		if t.MayBeRetried() {
			possible = append(possible, Entry{ID: t.RetryID()})
			byID[t.ID] = t
		}
	}
	for retry, err := range s.Read(ctx, possible) {
		if err != nil {
			return err
		}
		if retried := byID[retry.RetryOf]; retried != nil {
			retried.RetriedAs = retry.ID
		}
	}
	return nil
}
