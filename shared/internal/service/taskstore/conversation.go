package taskstore

import (
	"context"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/sharedctx"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// relatedEntries is the size of a page, and how many of an account's newest turns are considered.
	relatedEntries = 1000
	// relatedPages bounds the search among other senders' entries.
	relatedPages = 10
	// newestTurns are read whatever their entries say, because entries may be stale.
	newestTurns = 3
	// RelatedReads bounds the records that are read to answer one question about a conversation.
	RelatedReads = 8
)

// askingIn lists the tasks of one sender's conversation that wait for input. No other sender can add to it.
func askingIn(sender, correlationID string) store.Listing {
	return store.Listing{Index: store.IndexWaiting, Name: "asking/" + task.Digest(sender, correlationID)}
}

// Related finds tasks in a conversation or a trace, which any sender may add to. It reads each page of the listing
// once at most, and belongs to one goroutine.
type Related struct {
	tasks   *Store
	listing store.Listing
	pages   []Entries
}

// Related reads nothing yet.
func (s *Store) Related(listing store.Listing) *Related { return &Related{tasks: s, listing: listing} }

// page gives a page of the listing, from the newest at 0. Those before it must have been read, and been full.
func (r *Related) page(ctx context.Context, number int) (Entries, error) {
	if number == len(r.pages) {
		within := store.Range{Descending: true, Limit: relatedEntries}
		if number > 0 {
			within.Below = r.pages[number-1][relatedEntries-1].sort
		}
		page, err := r.tasks.List(ctx, r.listing, within)
		if err != nil {
			return nil, err
		}
		r.pages = append(r.pages, page)
	}
	return r.pages[number], nil
}

// newest gives the newest entries that fit, up to limit, and reports whether there are no others.
func (r *Related) newest(ctx context.Context, limit int, fits func(Entry) bool) (found Entries, all bool, err error) {
	for number := 0; number < relatedPages && len(found) < limit; number++ {
		page, err := r.page(ctx, number)
		if err != nil {
			return nil, false, err
		}
		found = append(found, page.First(limit-len(found), fits)...)
		if len(page) < relatedEntries {
			return found, len(found) < limit, nil
		}
	}
	return found, false, nil
}

// RecentlyNames reports whether an entry of the newest page names the agent.
func (r *Related) RecentlyNames(ctx context.Context, agent string) (bool, error) {
	page, err := r.page(ctx, 0)
	return slices.ContainsFunc(page, func(e Entry) bool { return e.Names(agent) }), err
}

// NamesSince is RecentlyNames for the tasks that were created since a time. It reads no older entry.
func (r *Related) NamesSince(ctx context.Context, agent string, since time.Time) (bool, error) {
	within := store.Range{Above: store.TimeSort(since), Descending: true, Limit: relatedEntries}
	page, err := r.tasks.List(ctx, r.listing, within)
	return slices.ContainsFunc(page, func(e Entry) bool { return e.Names(agent) }), err
}

// LikelyOpen gives the newest entries that fit. Of each sender it gives up to limit that are marked as Working and as
// many that are not, so that one sender's tasks cannot hide another's.
func (r *Related) LikelyOpen(ctx context.Context, limit int, fits func(Entry) bool) (Entries, error) {
	type group struct {
		sender  string
		working bool
	}
	seen := map[group]int{}
	entries, _, err := r.newest(ctx, 4*limit, func(e Entry) bool {
		if !fits(e) {
			return false
		}
		seen[group{e.Sender, e.Working}]++
		return seen[group{e.Sender, e.Working}] <= limit
	})
	return entries, err
}

// Turns reads the account's tasks that a request in this conversation could continue, newest first.
func (r *Related) Turns(ctx context.Context, sender task.Account, request protocol.Envelope) ([]*Handle, error) {
	entries, err := r.sentBy(ctx, sender, request.CorrelationID)
	if err != nil {
		return nil, err
	}
	ownID := OwnIDDigest(request)
	turns, err := r.read(ctx, sender, likelyOpen(entries, newestTurns, ownID))
	answered := slices.ContainsFunc(turns, func(t *Handle) bool { return t.Status == protocol.TaskSucceeded })
	if err != nil || answered || len(turns) < newestTurns {
		return turns, err
	}
	return r.read(ctx, sender, likelyOpen(entries, RelatedReads, ownID)) // The last answer lies further back.
}

// Latest reads the account's newest requests in this conversation, and those that wait for input.
func (r *Related) Latest(ctx context.Context, sender task.Account, correlationID string) ([]*Handle, error) {
	entries, err := r.sentBy(ctx, sender, correlationID)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.Child })
	return r.read(ctx, sender, likelyOpen(entries, RelatedReads, ""))
}

func (r *Related) sentBy(ctx context.Context, sender task.Account, correlationID string) (Entries, error) {
	since := store.TimeSort(sender.Since)
	isTurn := func(e Entry) bool { return e.Sender == sender.Name && !e.Branch && e.sort >= since }
	entries, all, err := r.newest(ctx, relatedEntries, isTurn)
	if err != nil || all {
		return entries, err
	}
	// However many tasks have come since, a question can still be answered.
	within := store.Range{Descending: true, Limit: RelatedReads}
	asking, err := r.tasks.List(ctx, askingIn(sender.Name, correlationID), within)
	for _, entry := range asking {
		if !slices.ContainsFunc(entries, func(e Entry) bool { return e.ID == entry.ID }) {
			entries = append(entries, entry)
		}
	}
	return entries, err
}

// likelyOpen picks the newest entries, and a few more that wait for input or have the given OwnID.
func likelyOpen(entries Entries, newest int, ownID string) Entries {
	seen := 0
	return entries.First(newest+RelatedReads, func(e Entry) bool {
		seen++
		return seen <= newest || e.Asking || ownID != "" && e.OwnID == ownID
	})
}

func (r *Related) read(ctx context.Context, sender task.Account, entries Entries) ([]*Handle, error) {
	tasks, err := r.tasks.LoadAll(ctx, entries)
	return slices.DeleteFunc(tasks, func(t *Handle) bool { return !sender.Sent(t.Task) }), err
}

// LastAnswerer is the agent that last answered the account in a request's conversation, or empty.
func (s *Store) LastAnswerer(ctx context.Context, sender task.Account, request protocol.Envelope) (string, error) {
	turns, err := s.Related(InConversation(request.CorrelationID)).Turns(ctx, sender, request)
	agent, _ := LastAnswer(turns, request.CorrelationID)
	return agent, err
}

// LastAnswer gives the agent that last answered in a conversation, and the context as it left it.
func LastAnswer(turns []*Handle, correlationID string) (agent string, shared sharedctx.State) {
	for _, t := range turns {
		byAnAgent := t.Status == protocol.TaskSucceeded && t.Latest.Sender != task.RouterName
		if byAnAgent && t.Request.CorrelationID == correlationID {
			return t.Agent(), t.Context
		}
	}
	return "", sharedctx.State{}
}
