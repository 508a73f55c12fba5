package taskstore

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agent-reach/agent-reach/shared/internal/core/lazyregexp"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// These two bound the work of one page. A filter that few tasks pass gets a short page and a cursor.
	entriesPerPage = 10_000
	readsPerPage   = 1000
	// SampleSize is how many of the newest tasks a replay or a traffic report reads.
	SampleSize = 500
)

// Newest is the newest part of a listing.
var Newest = store.Range{Descending: true, Limit: 1000}

// cursorForm matches what sortAt gives, or one character more.
var cursorForm = lazyregexp.New(`^[0-9a-z]{19,20}$`)

func checkCursor(cursor string) error {
	if cursor != "" && !cursorForm().MatchString(cursor) {
		return protocol.Errorf(protocol.CodeInvalidParams, "cursor must be the next of an earlier page")
	}
	return nil
}

// CursorAt gives the cursor of the page that begins with a task. It sorts just above that task.
func CursorAt(t *task.Task) string { return sortAt(t.CreatedAt, t) + "0" }

// MayBeSeenBy spares the read of a task that the principal certainly may not see.
func (e Entry) MayBeSeenBy(by auth.Principal) bool {
	return by.ReadsAll() || e.Sender == by.Name || e.Names(by.Name)
}

// Search visits one page of the tasks that the principal may see, newest first. It gives the next page's cursor.
func (s *Store) Search(ctx context.Context, by auth.Principal, filter Filter, visit func(*task.Task)) (string, error) {
	if err := checkCursor(filter.Cursor); err != nil {
		return "", err
	}
	passes, listings := filter.entryTest(), filter.listings()
	q := &search{
		tasks: s, by: by, filter: filter, source: s.merged(listings), messages: map[string][]string{},
		mayFit: func(e Entry) bool { return e.MayBeSeenBy(by) && passes(e) },
	}
	if filter.Open && listings[0] == recentTasks {
		if err := q.narrowToOpen(ctx); err != nil {
			return "", err
		}
	}
	return q.page(ctx, visit)
}

// search is the work on one page.
type search struct {
	tasks  *Store
	by     auth.Principal
	filter Filter
	source source
	// mayFit fails for the entries whose tasks need not be read.
	mayFit func(Entry) bool
	// messages gives, by sender, the tasks that the filter's msg_id leads to.
	messages map[string][]string
	// reads counts the records that have been read.
	reads int
}

func (q *search) page(ctx context.Context, visit func(*task.Task)) (next string, _ error) {
	batch := q.filter.span()
	batch.Limit = q.filter.Limit + 1
	var listed, found int
	for listed < entriesPerPage && q.reads < readsPerPage {
		if batch.Below != "" && batch.Below <= batch.Above {
			return "", nil
		}
		entries, err := q.source(ctx, batch)
		if err != nil {
			return "", err
		}
		fitting, err := q.withMessage(ctx, entries.First(batch.Limit, q.mayFit))
		if err != nil {
			return "", err
		}
		for chunk := range slices.Chunk(fitting, parallelReads) {
			selected, err := q.read(ctx, chunk)
			if err != nil {
				return "", err
			}
			for _, t := range selected {
				if found == q.filter.Limit {
					return CursorAt(t), nil
				}
				found++
				visit(t)
			}
		}
		if len(entries) < batch.Limit {
			return "", nil
		}
		listed += len(entries)
		batch.Below = entries[len(entries)-1].sort
		batch.Limit = min(batch.Limit*4, 1000)
	}
	return batch.Below, nil
}

// read gives those of the listed tasks that the filter selects and the principal may see.
func (q *search) read(ctx context.Context, entries Entries) (selected []*task.Task, _ error) {
	q.reads += len(entries)
	tasks, err := q.tasks.LoadAll(ctx, entries)
	if err != nil {
		return nil, err
	}
	for _, t := range tasks {
		if q.by.Sees(t.Task) && q.filter.selectsApartFromMsgID(t.Task) {
			selected = append(selected, t.Task)
		}
	}
	if q.filter.WithRetries {
		err = q.tasks.FindRetries(ctx, selected...)
	}
	return selected, err
}

// Read yields the listed tasks in order. It holds only a few in memory at a time, and ends at the first error.
func (s *Store) Read(ctx context.Context, entries Entries) iter.Seq2[*task.Task, error] {
	return func(yield func(*task.Task, error) bool) {
		for chunk := range slices.Chunk(entries, parallelReads) {
			tasks, err := s.LoadAll(ctx, chunk)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, t := range tasks {
				if !yield(t.Task, nil) {
					return
				}
			}
		}
	}
}

// EachOverdue is Each for the tasks that are listed as overdue.
func (s *Store) EachOverdue(ctx context.Context, visit func(*Handle) error) error {
	return s.Each(ctx, overdueTasks, store.TimeSort(s.Now().Add(time.Microsecond)), visit)
}

// Each visits the tasks of a listing that sort below a bound, several at a time. One task's failure does not keep
// the others waiting.
func (s *Store) Each(ctx context.Context, listing store.Listing, below string, visit func(*Handle) error) error {
	var firstFailure error
	page := store.Range{Below: below, Limit: 200}
	for {
		entries, err := s.List(ctx, listing, page)
		if err != nil {
			return err
		}
		var visits errgroup.Group
		visits.SetLimit(parallelReads)
		for _, entry := range entries {
			if listing == overdueTasks && s.Attended != nil && s.Attended(entry.ID, s.Now()) {
				continue
			}
			visits.Go(func() error { return s.visit(ctx, entry, visit) })
		}
		firstFailure = cmp.Or(firstFailure, visits.Wait())
		if len(entries) < page.Limit {
			return firstFailure
		}
		page.Above = entries[len(entries)-1].sort
	}
}
