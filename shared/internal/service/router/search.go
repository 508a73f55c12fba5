package router

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Filter selects tasks. Its empty fields select all.
type Filter struct {
	Status protocol.TaskStatus
	// Agent was given the task, or is its target.
	Agent, Sender, CorrelationID string
	// MsgID began the task.
	MsgID  string
	Cursor string
	Limit  int
}

// These bound the work of one page. A filter that few tasks pass gets a short page and a cursor.
const (
	entriesPerPage = 10_000
	readsPerPage   = 1000
)

// taskCursor is what sortAt gives, or one character more.
var taskCursor = regexp.MustCompile(`^[0-9a-z]{19,20}$`)

// Tasks lists the tasks that the principal may see, newest first.
func (r *Router) Tasks(ctx context.Context, by registry.Principal, filter Filter) (protocol.TaskList, error) {
	list := protocol.TaskList{Tasks: []protocol.Task{}}
	var err error
	list.Next, err = r.search(ctx, by, filter, func(t *task.Task) { list.Tasks = append(list.Tasks, t.Summary()) })
	return list, err
}

// search shows visit one page of tasks, newest first, and gives the cursor of the next.
func (r *Router) search(ctx context.Context, by registry.Principal, filter Filter, visit func(*task.Task)) (next string, err error) {
	if filter.Cursor != "" && !taskCursor.MatchString(filter.Cursor) {
		return "", protocol.Errorf(protocol.CodeInvalidParams, "cursor must be the next of an earlier page")
	}
	listing := recentTasks
	if byStatus, ok := withStatus(filter.Status); filter.CorrelationID != "" {
		listing = inConversation(filter.CorrelationID)
	} else if ok {
		listing = byStatus
	}
	fits := func(n note) bool {
		return (by.Admin() || n.sender == by.Name || n.names(by.Name)) &&
			(filter.Agent == "" || n.names(filter.Agent)) && (filter.Sender == "" || n.sender == filter.Sender)
	}
	next = filter.Cursor
	for found, seen, read, batch := 0, 0, 0, filter.Limit+1; seen < entriesPerPage && read < readsPerPage; batch = min(batch*4, 1000) {
		entries, err := r.store.List(ctx, listing, store.Range{Below: next, Descending: true, Limit: batch})
		if err != nil {
			return "", fmt.Errorf("list tasks: %w", err)
		}
		picked := pick(entries, batch, fits)
		if filter.MsgID != "" {
			picked = slices.DeleteFunc(picked, func(e store.Entry) bool { return taskIDOf(e) != task.ID(parseNote(e.Note).sender, filter.MsgID) })
		}
		for chunk := range slices.Chunk(picked, parallelReads) {
			tasks, err := r.loadEach(ctx, chunk)
			if err != nil {
				return "", err
			}
			for _, h := range tasks {
				if filter.Status != "" && h.Status != filter.Status || !by.Sees(h.Task) {
					continue
				}
				if found++; found > filter.Limit {
					return sortAt(h.CreatedAt, h.Task) + "0", nil // just above the first task of the next page
				}
				visit(h.Task)
			}
			read += len(chunk)
		}
		if len(entries) < batch {
			return "", nil
		}
		seen, next = seen+len(entries), entries[len(entries)-1].Sort
	}
	return next, nil
}

const (
	maxTraceTasks = 500
	// maxTraceEnvelopeBytes keeps a trace within Lambda's response limit.
	maxTraceEnvelopeBytes = 2 << 20
)

// Trace gives the call tree of the tasks in a trace that the principal may see.
func (r *Router) Trace(ctx context.Context, by registry.Principal, id string, envelopes bool) (protocol.Trace, error) {
	entries, err := r.store.List(ctx, inTrace(id), store.Range{Limit: entriesPerPage})
	if err != nil {
		return protocol.Trace{}, fmt.Errorf("list trace: %w", err)
	}
	entries = pick(entries, maxTraceTasks+1, func(n note) bool { return by.Admin() || n.sender == by.Name || n.names(by.Name) })
	trace := protocol.Trace{TraceID: id, Truncated: len(entries) > maxTraceTasks}
	hopsOf, children, room := map[string][]protocol.Hop{}, map[string][]string{}, maxTraceEnvelopeBytes
	var order []string
	for chunk := range slices.Chunk(entries[:min(len(entries), maxTraceTasks)], parallelReads) {
		tasks, err := r.loadEach(ctx, chunk)
		if err != nil {
			return trace, err
		}
		for _, h := range tasks {
			if !by.Sees(h.Task) {
				continue
			}
			hopsOf[h.ID], order = h.Hops(r.now()), append(order, h.ID)
			children[h.Request.ParentTaskID] = append(children[h.Request.ParentTaskID], h.ID)
			for i := range hopsOf[h.ID] {
				hop := &hopsOf[h.ID][i]
				hop.Request.ReplyTo = ""
				if room -= task.Size(hop.Request) + task.Size(hop.Result); !envelopes || room < 0 {
					hop.Request, hop.Result = nil, nil
				}
			}
		}
	}
	for _, id := range order {
		if hopsOf[hopsOf[id][0].ParentTaskID] == nil {
			trace.Hops = appendSubtree(trace.Hops, id, 0, hopsOf, children)
		}
	}
	if len(trace.Hops) == 0 {
		return trace, protocol.Errorf(protocol.CodeNotFound, "no task that you may see has the trace_id %.128q; a refused request leaves only a log line", id)
	}
	return trace, nil
}

// appendSubtree adds a task's hops, each followed by the tasks that began during it.
func appendSubtree(tree []protocol.Hop, id string, depth int, hopsOf map[string][]protocol.Hop, children map[string][]string) []protocol.Hop {
	hops, waiting := hopsOf[id], children[id]
	for i, hop := range hops {
		hop.Depth += depth
		tree = append(tree, hop)
		for len(waiting) > 0 && (i == len(hops)-1 || hopsOf[waiting[0]][0].StartedAt.Before(hops[i+1].StartedAt)) {
			tree, waiting = appendSubtree(tree, waiting[0], hop.Depth+1, hopsOf, children), waiting[1:]
		}
	}
	return tree
}
