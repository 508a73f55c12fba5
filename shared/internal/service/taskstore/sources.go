package taskstore

import (
	"context"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// fewOpen is how many open tasks are read outright. More are looked for among the recent tasks, a page at a time.
const fewOpen = 256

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
	due = due.First(len(due), q.mayFit)
	if len(due) > fewOpen {
		isDue := make(map[string]bool, len(due))
		for _, entry := range due {
			isDue[entry.ID] = true
		}
		q.mayFit = func(e Entry) bool { return isDue[e.ID] }
		return nil
	}
	var open Entries
	for t, err := range q.tasks.Read(ctx, distinct(due)) {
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

// distinct names each task once. One whose due time moved while that listing was read is in it twice.
func distinct(entries Entries) Entries {
	seen := map[string]bool{}
	return entries.First(len(entries), func(e Entry) bool {
		isNew := !seen[e.ID]
		seen[e.ID] = true
		return isNew
	})
}
