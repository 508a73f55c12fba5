package taskstore

import (
	"slices"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Filter selects a page of tasks. Its empty fields select all.
type Filter struct {
	protocol.TaskFilter
	// Offering is Agent's registration. With it, the filter also selects the tasks that waited for what that offers.
	Offering *protocol.Registration
	// Retryable selects the tasks that failed or were cancelled.
	Retryable bool
	// WithRetries has each task's RetriedAs looked up.
	WithRetries bool
	Cursor      string
	Limit       int
}

// Selects reports whether a task passes the filter.
func (f Filter) Selects(t *task.Task) bool {
	isFollowUp := func(step task.Step) bool { return step.Changes.MsgID == f.MsgID }
	hasMsgID := f.MsgID == "" || t.Request.MsgID == f.MsgID || slices.ContainsFunc(t.Steps, isFollowUp)
	return hasMsgID && f.selectsApartFromMsgID(t)
}

func (f Filter) selectsApartFromMsgID(t *task.Task) bool {
	switch {
	case f.Status != "" && t.Status != f.Status,
		f.Open && !t.Open(),
		f.Retryable && !t.MayBeRetried(),
		f.Root && !t.IsRoot(),
		f.Sender != "" && t.Request.Sender != f.Sender,
		f.CorrelationID != "" && t.Request.CorrelationID != f.CorrelationID,
		f.ErrorCode != "" && (t.Error == nil || !strings.EqualFold(string(t.Error.Code), string(f.ErrorCode))),
		t.CreatedAt.Before(f.Since),
		!f.Until.IsZero() && !t.CreatedAt.Before(f.Until):
		return false
	default:
		return f.Agent == "" || f.meantForAgent(t)
	}
}

func (f Filter) meantForAgent(t *task.Task) bool {
	if slices.Contains(namesOf(t), f.Agent) {
		return true
	}
	return f.Offering != nil && slices.ContainsFunc(targetKeys(t.Awaited()), traitsOfAgent(f.Offering).fits)
}

// entryTest gives a test that fails only for the entries of tasks that need not be read.
func (f Filter) entryTest() func(Entry) bool {
	var offered traitSet
	if f.Offering != nil {
		offered = traitsOfAgent(f.Offering)
	}
	return func(e Entry) bool {
		forAgent := f.Agent == "" || e.Names(f.Agent) || offered != nil && e.mayAwait(offered)
		mayBeRoot := !e.Child && !e.Branch
		return forAgent && (f.Sender == "" || e.Sender == f.Sender) && (!f.Root || mayBeRoot)
	}
}

// listings gives the smallest listings that together hold every task that the filter selects.
func (f Filter) listings() []store.Listing {
	if f.CorrelationID != "" {
		return []store.Listing{InConversation(f.CorrelationID)}
	}
	if listing, ok := withStatus(f.Status); ok {
		return []store.Listing{listing}
	}
	if f.Retryable || f.ErrorCode != "" {
		failed, _ := withStatus(protocol.TaskFailed)
		cancelled, _ := withStatus(protocol.TaskCancelled)
		return []store.Listing{failed, cancelled}
	}
	return []store.Listing{recentTasks}
}

// span is the part of a listing that the filter's times and its cursor leave, newest first.
func (f Filter) span() store.Range {
	// Tasks are made at whole microseconds, and a sort key drops the rest of a time.
	roundedUp := func(at time.Time) string { return store.TimeSort(at.Add(time.Microsecond - 1)) }
	span := store.Range{Below: f.Cursor, Descending: true}
	if !f.Since.IsZero() {
		span.Above = roundedUp(f.Since)
	}
	if until := roundedUp(f.Until); !f.Until.IsZero() && (span.Below == "" || until < span.Below) {
		span.Below = until
	}
	return span
}
