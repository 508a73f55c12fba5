package taskstore

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

var (
	overdueTasks = store.Listing{Index: store.IndexDue, Name: "tasks"}
	recentTasks  = store.Listing{Index: store.IndexRecent, Name: "tasks"}
)

// InTrace lists the tasks of a trace.
func InTrace(id string) store.Listing { return store.Listing{Index: store.IndexTrace, Name: id} }

// InConversation lists the tasks with a correlation_id.
func InConversation(id string) store.Listing {
	return store.Listing{Index: store.IndexConversation, Name: id}
}

// withStatus has no listing for the two states of an ordinary synchronous request, which would pay for it with three
// more writes. Tasks in those states are common or new, so the listing of recent tasks finds them quickly.
func withStatus(status protocol.TaskStatus) (store.Listing, bool) {
	listed := status != "" && status != protocol.TaskSent && status != protocol.TaskSucceeded
	return store.Listing{Index: store.IndexStatus, Name: string(status)}, listed
}

// idInSort is how much of a task's id a sort key has. Those forty bits tell apart the tasks of one microsecond.
const idInSort = 8

// sortAt places a task by a time.
func sortAt(at time.Time, t *task.Task) string { return store.TimeSort(at) + t.ID[len(t.ID)-idInSort:] }

// dueSort places a task by its due time. Its place among the recent tasks follows, so that open tasks can be ordered
// without being read. An ordinary synchronous call does without that, as every byte of its record counts.
func dueSort(due time.Time, t *task.Task) string {
	if t.Sync && t.Phase == task.Calling {
		return sortAt(due, t)
	}
	return store.TimeSort(due) + sortAt(t.CreatedAt, t)
}

// createdSort gives the place among the recent tasks that a dueSort holds. An earlier release's holds none.
func createdSort(due string) (sort string, ok bool) {
	sort = due[len(store.TimeSort(time.Time{})):]
	return sort, len(sort) > idInSort
}

// positions gives a task's place in each listing that holds it.
func positions(t *task.Task) []store.Position {
	list := make([]store.Position, 0, 4) // An ordinary request has no more.
	created := sortAt(t.CreatedAt, t)
	add := func(listing store.Listing) { list = append(list, store.Position{Listing: listing, Sort: created}) }
	add(recentTasks)
	add(InTrace(t.Request.TraceID))
	add(InConversation(t.Request.CorrelationID))
	if overdue := t.OverdueAt(); !overdue.IsZero() {
		list = append(list, store.Position{Listing: overdueTasks, Sort: dueSort(overdue, t)})
	}
	if listing, ok := withStatus(t.Status); ok {
		add(listing)
	}
	if hasBill(t) {
		list = append(list, billPosition(t, originalMark))
	} else if t.Phase == task.Asking {
		add(askingIn(t.Request.Sender, t.Request.CorrelationID))
	} else if t.Phase == task.Held {
		add(awaitingApproval)
	} else if t.Phase == task.Parked {
		if position, ok := parkedPosition(t, created); ok {
			list = append(list, position)
		}
	} else if position, ok := heldPosition(t); ok {
		list = append(list, position)
	}
	return list
}

// Entry is what a listing shows of a task, so that few records need be read. It may be stale.
type Entry struct {
	ID, Sender string
	// OwnID is the OwnIDDigest of the request.
	OwnID string
	// Asking and Working mark the tasks that stay open for long, so that newer ones cannot hide them.
	Asking, Working bool
	// Child is not set for the sub-requests that an earlier release stored.
	Branch, Child bool
	// Agents were given the task, or are named as its target.
	Agents []string
	// awaited holds the targets of a task that has found no agent, as a parked task's sort key does.
	awaited string
	sort    string
}

// Names reports whether the agent was given the task, or is its target.
func (e Entry) Names(agent string) bool { return slices.Contains(e.Agents, agent) }

// mayAwait reports whether the task may have waited for an agent with these traits. An entry that names neither an
// agent nor a target leaves that to the record.
func (e Entry) mayAwait(has traitSet) bool {
	if e.awaited == "" {
		return e.Names("")
	}
	return e.awaited == anyTarget || slices.ContainsFunc(strings.Split(e.awaited, partSeparator), has.fits)
}

// OwnIDDigest is a short digest of an envelope's payload.task_id, or empty.
func OwnIDDigest(e protocol.Envelope) string {
	if id := task.OwnID(e.Payload); id != "" {
		return task.Digest(id)[:10]
	}
	return ""
}

// noteOf is the stored form of a task's Entry: its fields joined by tabs, which no id may hold. The note stays the
// same through an ordinary request, because changing it costs a write in each index.
func noteOf(t *task.Task) string {
	marks := ""
	if t.Phase == task.Asking {
		marks += "?"
	}
	if t.Phase == task.Handed || t.Status == protocol.TaskAccepted || t.Status == protocol.TaskRunning {
		marks += "w"
	}
	if t.Branch {
		marks += "b"
	} else if !t.IsRoot() {
		marks += "c"
	}
	names := strings.Join(namesOf(t), "\t")
	return t.Request.Sender + "\t" + OwnIDDigest(t.Request) + "\t" + marks + "\t" + names + awaitedNote(t)
}

// namesOf lists the agents that were given the task, or else the one that is its target.
func namesOf(t *task.Task) []string {
	if len(t.GivenTo) > 0 {
		return t.GivenTo
	}
	return []string{t.Step().Action.Target.Agent}
}

const (
	// awaitedField begins a note's last field. An earlier release takes that for one more name, which no agent has.
	awaitedField = "\t "
	// anyTarget stands for targets that are too many to list.
	anyTarget = "*"
)

// awaitedNote names the targets of a task that has had trouble finding an agent, unless its note names them already.
func awaitedNote(t *task.Task) string {
	var targets []protocol.Target
	hasFailed := func(attempt task.Attempt) bool { return attempt.Error != nil }
	switch {
	case !t.Open():
		targets = t.Awaited()
	case t.Phase == task.Parked || slices.ContainsFunc(t.Attempts, hasFailed):
		targets = t.Wanted() // These stay during a call, so that an agent's refusals do not each change the note.
	}
	isNamed := func(target protocol.Target) bool {
		return target.Agent != "" && slices.Contains(namesOf(t), target.Agent)
	}
	keys := strings.Join(targetKeys(slices.DeleteFunc(targets, isNamed)), partSeparator)
	switch {
	case keys == "":
		return ""
	case len(keys) > maxTargetBytes:
		return awaitedField + anyTarget
	default:
		return awaitedField + keys
	}
}

func entryOf(listed store.Entry) Entry {
	e := Entry{ID: strings.TrimPrefix(listed.Key.Partition, keyPrefix), sort: listed.Sort}
	note, awaited, _ := strings.Cut(listed.Note, awaitedField)
	e.awaited = awaited
	if fields := strings.Split(note, "\t"); len(fields) >= 4 {
		e.Sender, e.OwnID, e.Agents = fields[0], fields[1], fields[3:]
		e.Asking = strings.Contains(fields[2], "?")
		e.Working = strings.Contains(fields[2], "w")
		e.Branch = strings.Contains(fields[2], "b")
		e.Child = strings.Contains(fields[2], "c")
	}
	return e
}

// Entries are a part of a listing.
type Entries []Entry

// First gives the first entries that fit, up to limit.
func (entries Entries) First(limit int, fits func(Entry) bool) (picked Entries) {
	for _, entry := range entries {
		if len(picked) < limit && fits(entry) {
			picked = append(picked, entry)
		}
	}
	return picked
}

// Has reports whether a task is among the entries.
func (entries Entries) Has(id string) bool {
	return slices.ContainsFunc(entries, func(e Entry) bool { return e.ID == id })
}

// List reads a part of a listing.
func (s *Store) List(ctx context.Context, listing store.Listing, within store.Range) (Entries, error) {
	listed, err := s.Records.List(ctx, listing, within)
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", listing.Index, err)
	}
	entries := make(Entries, len(listed))
	for i := range listed {
		entries[i] = entryOf(listed[i])
	}
	return entries, nil
}
