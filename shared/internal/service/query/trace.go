package query

import (
	"context"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/core/taskview"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	maxTraceEntries = 10_000
	maxTraceTasks   = 500
	// maxTraceEnvelopeBytes keeps a trace within Lambda's response limit.
	maxTraceEnvelopeBytes = 2 << 20
)

// Trace gives the call tree of the tasks in a trace that the principal may see.
func (q *Query) Trace(ctx context.Context, by auth.Principal, id string, envelopes bool) (protocol.Trace, error) {
	entries, err := q.Tasks.List(ctx, taskstore.InTrace(id), store.Range{Limit: maxTraceEntries})
	if err != nil {
		return protocol.Trace{}, err
	}
	entries = entries.First(maxTraceTasks+1, func(e taskstore.Entry) bool { return e.MayBeSeenBy(by) })
	trace := protocol.Trace{TraceID: id, Truncated: len(entries) > maxTraceTasks}
	tree := callTree{hops: map[string][]protocol.Hop{}, children: map[string][]string{}}
	var order []string
	bytesLeft := maxTraceEnvelopeBytes
	for t, err := range q.Tasks.Read(ctx, entries[:min(len(entries), maxTraceTasks)]) {
		if err != nil {
			return trace, err
		}
		if !by.Sees(t) {
			continue
		}
		hops := taskview.Hops(t, q.Now())
		for i := range hops {
			hop := &hops[i]
			hop.Request.ReplyTo = ""
			bytesLeft -= task.Size(hop.Request) + task.Size(hop.Result)
			if !envelopes || bytesLeft < 0 {
				hop.Request, hop.Result = nil, nil
			}
		}
		order = append(order, t.ID)
		tree.hops[t.ID] = hops
		tree.children[t.Request.ParentTaskID] = append(tree.children[t.Request.ParentTaskID], t.ID)
	}
	for _, id := range order {
		if parent := tree.hops[id][0].ParentTaskID; tree.hops[parent] == nil {
			trace.Hops = tree.appendTask(trace.Hops, id, 0)
		}
	}
	if len(trace.Hops) == 0 {
		return trace, protocol.Errorf(protocol.CodeNotFound,
			"no task that you may see has the trace_id %.128q; a refused request leaves only a log line", id)
	}
	return trace, nil
}

// callTree holds each task's hops and children, by the task's id.
type callTree struct {
	hops     map[string][]protocol.Hop
	children map[string][]string
}

// appendTask adds a task's hops to list, each followed by the tasks that began during it.
func (tree callTree) appendTask(list []protocol.Hop, id string, depth int) []protocol.Hop {
	hops, children := tree.hops[id], tree.children[id]
	for i, hop := range hops {
		hop.Depth += depth
		list = append(list, hop)
		for len(children) > 0 && (i == len(hops)-1 || tree.hops[children[0]][0].StartedAt.Before(hops[i+1].StartedAt)) {
			list = tree.appendTask(list, children[0], hop.Depth+1)
			children = children[1:]
		}
	}
	return list
}
