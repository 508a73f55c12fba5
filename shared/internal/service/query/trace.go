package query

import (
	"context"

	"github.com/agent-reach/agent-reach/shared/internal/core/spend"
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
	// maxUnshownTasks bounds the tasks that are read for their usage alone.
	maxUnshownTasks = 2000
	// maxTraceEnvelopeBytes keeps a trace within Lambda's response limit.
	maxTraceEnvelopeBytes = 2 << 20
)

// Trace gives the call tree of the tasks in a trace that the principal may see. Its sums also cover the descendants
// that are not shown, since a chain is charged to its root.
func (q *Query) Trace(ctx context.Context, by auth.Principal, id string, envelopes bool) (protocol.Trace, error) {
	listed, err := q.Tasks.List(ctx, taskstore.InTrace(id), store.Range{Limit: maxTraceEntries})
	if err != nil {
		return protocol.Trace{}, err
	}
	entries := listed.First(maxTraceTasks+1, func(e taskstore.Entry) bool { return e.MayBeSeenBy(by) })
	trace := protocol.Trace{TraceID: id, Truncated: len(entries) > maxTraceTasks}
	tree := callTree{hops: map[string][]protocol.Hop{}, children: map[string][]string{}, shown: map[string]bool{}}
	var order []string
	var hasChildren bool
	bytesLeft := maxTraceEnvelopeBytes
	for t, err := range q.Tasks.Read(ctx, entries[:min(len(entries), maxTraceTasks)]) {
		if err != nil {
			return trace, err
		}
		if !by.Sees(t) {
			continue
		}
		// A retry stays in its task's trace.
		if t.MayBeRetried() && listed.Has(t.RetryID()) {
			t.RetriedAs = t.RetryID()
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
		tree.add(hops)
		tree.shown[t.ID] = true
		hasChildren = hasChildren || t.HasLinks || len(task.UnlinkedChildren(t)) > 0
	}
	if hasChildren {
		tooMany, err := q.addUnshown(ctx, tree, listed)
		if err != nil {
			return trace, err
		}
		trace.Truncated = trace.Truncated || tooMany
	}
	trace.Usage = tree.addUp(order)
	for _, id := range order {
		if parent := tree.hops[id][0].ParentTaskID; !tree.shown[parent] {
			trace.Hops = tree.appendTask(trace.Hops, id, 0)
		}
	}
	if len(trace.Hops) == 0 {
		return trace, protocol.Errorf(protocol.CodeNotFound,
			"no task that you may see has the trace_id %.128q; a refused request leaves only a log line", id)
	}
	return trace, nil
}

// addUnshown adds the trace's other sub-requests and branches to the tree. Those of strangers hang from no task that
// is shown, and so count for nothing.
func (q *Query) addUnshown(ctx context.Context, tree callTree, listed taskstore.Entries) (tooMany bool, _ error) {
	isUnshownChild := func(e taskstore.Entry) bool { return (e.Child || e.Branch) && !tree.shown[e.ID] }
	entries := listed.First(maxUnshownTasks+1, isUnshownChild)
	for t, err := range q.Tasks.Read(ctx, entries[:min(len(entries), maxUnshownTasks)]) {
		if err != nil {
			return false, err
		}
		hops := taskview.Hops(t, q.Now())
		for i := range hops {
			hops[i].Request, hops[i].Result = nil, nil
		}
		tree.add(hops)
	}
	return len(entries) > maxUnshownTasks, nil
}

// callTree holds each task's hops and children, by the task's id.
type callTree struct {
	hops     map[string][]protocol.Hop
	children map[string][]string
	shown    map[string]bool
}

// add takes the hops of one task.
func (tree callTree) add(hops []protocol.Hop) {
	id, parent := hops[0].TaskID, hops[0].ParentTaskID
	tree.hops[id] = hops
	tree.children[parent] = append(tree.children[parent], id)
}

// childrenDuring lists the children that began during one hop of a task.
func (tree callTree) childrenDuring(id string, hop int) (children []string) {
	hops := tree.hops[id]
	for _, child := range tree.children[id] {
		began := tree.hops[child][0].StartedAt
		afterStart := hop == 0 || !began.Before(hops[hop].StartedAt)
		beforeNext := hop == len(hops)-1 || began.Before(hops[hop+1].StartedAt)
		if afterStart && beforeNext {
			children = append(children, child)
		}
	}
	return children
}

// appendTask adds a task's hops to list, each followed by the shown tasks that began during it.
func (tree callTree) appendTask(list []protocol.Hop, id string, depth int) []protocol.Hop {
	for i, hop := range tree.hops[id] {
		hop.Depth += depth
		list = append(list, hop)
		for _, child := range tree.childrenDuring(id, i) {
			if tree.shown[child] {
				list = tree.appendTask(list, child, hop.Depth+1)
			}
		}
	}
	return list
}

// addUp fills in TotalUsage for the given tasks and all below them, and gives the sum of them all.
func (tree callTree) addUp(ids []string) (sum protocol.Usage) {
	totals := map[string]protocol.Usage{}
	for _, id := range ids {
		tree.totalOf(id, totals)
	}
	for id := range totals {
		for _, hop := range tree.hops[id] {
			sum = spend.Sum(sum, hop.Usage)
		}
	}
	return sum
}

// totalOf gives the usage of a task and its descendants. totals holds the tasks that have been visited.
func (tree callTree) totalOf(id string, totals map[string]protocol.Usage) protocol.Usage {
	if total, visited := totals[id]; visited {
		return total
	}
	totals[id] = protocol.Usage{} // An id can be used again once its task is gone, so the parents could form a circle.
	hops := tree.hops[id]
	for i, hop := range hops {
		withChildren := hop.Usage
		for _, child := range tree.childrenDuring(id, i) {
			withChildren = spend.Sum(withChildren, tree.totalOf(child, totals))
		}
		totals[id] = spend.Sum(totals[id], withChildren)
		hops[i].TotalUsage = withChildren
		// The hop is also below each hop that handed the work on.
		for above := range i {
			if hops[above].Depth < hops[above+1].Depth {
				hops[above].TotalUsage = spend.Sum(hops[above].TotalUsage, withChildren)
			}
		}
	}
	return totals[id]
}
