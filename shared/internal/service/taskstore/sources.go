package taskstore

import (
	"context"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// maxUnplaced is how many open tasks are read to learn when they were created. If there are more, the open tasks are
// looked for among the recent ones, a page at a time.
const maxUnplaced = 256

// source gives a search the entries in a range, which are sorted by their tasks' creation.
type source func(ctx context.Context, within store.Range) (Entries, error)

func sortOf(e Entry) string { return e.sort }

// merged is the source of several listings as one.
func (s *Store) merged(listings []store.Listing) source {
	return func(ctx context.Context, within store.Range) (Entries, error) {
		var all Entries
		for _, listing := range listings {
			entries, err := s.List(ctx, listing, within)
			if err != nil {
				return nil, err
			}
			all = append(all, entries...)
		}
		return store.Page(all, within, sortOf), nil
	}
}

// narrowToOpen spares a search the finished tasks. Every open task has a due time, and so that listing names them
// all, but not in the order of their creation.
func (q *search) narrowToOpen(ctx context.Context) error {
	due, err := q.tasks.List(ctx, overdueTasks, store.Range{Limit: entriesPerPage})
	if err != nil || len(due) == entriesPerPage {
		return err
	}
	due = distinct(due.First(len(due), q.mayFit))
	var open, unplaced Entries
	for _, entry := range due {
		if created, ok := createdSort(entry.sort); ok {
			entry.sort = created
			open = append(open, entry)
		} else {
			unplaced = append(unplaced, entry)
		}
	}
	if len(unplaced) > maxUnplaced {
		q.mayFit = among(due)
		return nil
	}
	for t, err := range q.tasks.Read(ctx, unplaced) {
		if err != nil {
			return err
		}
		open = append(open, Entry{ID: t.ID, Sender: t.Request.Sender, sort: sortAt(t.CreatedAt, t)})
	}
	q.mayFit = func(Entry) bool { return true }
	q.source = func(_ context.Context, within store.Range) (Entries, error) {
		inRange := open.First(len(open), func(e Entry) bool { return within.Contains(e.sort) })
		return store.Page(inRange, within, sortOf), nil
	}
	return nil
}

// among gives a test for the tasks that have one of the entries.
func among(entries Entries) func(Entry) bool {
	ids := make(map[string]bool, len(entries))
	for _, entry := range entries {
		ids[entry.ID] = true
	}
	return func(e Entry) bool { return ids[e.ID] }
}

// distinct names each task once. One whose due time moved while that listing was read is in it twice.
func distinct(entries Entries) Entries {
	seen := map[string]bool{}
	return entries.First(len(entries), func(e Entry) bool {
		isNew := !seen[e.ID]
		seen[e.ID] = true
		return isNew
	})
}
