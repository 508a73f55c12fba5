package router

import (
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

var (
	dueTasks    = store.Listing{Index: store.IndexDue, Name: "tasks"}
	recentTasks = store.Listing{Index: store.IndexRecent, Name: "tasks"}
	// parkedForAny holds tasks that more than one name could serve: those with fallbacks or labels.
	parkedForAny = store.Listing{Index: store.IndexWaiting, Name: "for/*"}
)

func inTrace(id string) store.Listing { return store.Listing{Index: store.IndexTrace, Name: id} }

func inConversation(id string) store.Listing {
	return store.Listing{Index: store.IndexConversation, Name: id}
}

func parkedFor(target protocol.Target) store.Listing {
	return store.Listing{Index: store.IndexWaiting, Name: "for/" + target.String()}
}

// parkedForAnyOf lists where the tasks wait that the agent, among others, might serve.
func parkedForAnyOf(agent registry.Agent) []store.Listing {
	listings := []store.Listing{parkedForAny}
	for _, capability := range agent.Capabilities {
		listings = append(listings, parkedFor(protocol.Target{Role: capability}))
	}
	return listings
}

func onSocket(agent string) store.Listing {
	return store.Listing{Index: store.IndexWaiting, Name: "on/" + agent}
}

// withStatus has no listing for the two states of an ordinary synchronous request, which would pay
// for it with three more writes. Those are common or new, so the recent listing finds them quickly.
func withStatus(status protocol.TaskStatus) (store.Listing, bool) {
	return store.Listing{Index: store.IndexStatus, Name: string(status)},
		status != "" && status != protocol.TaskSent && status != protocol.TaskSucceeded
}

// sortAt places a task by a time. Forty bits of its id tell apart the tasks of one microsecond.
func sortAt(at time.Time, t *task.Task) string { return store.TimeSort(at) + t.ID[len(t.ID)-8:] }

func positions(t *task.Task) []store.Position {
	created := sortAt(t.CreatedAt, t)
	list := append(make([]store.Position, 0, len(store.Indexes)),
		store.Position{Listing: recentTasks, Sort: created},
		store.Position{Listing: inTrace(t.Request.TraceID), Sort: created},
		store.Position{Listing: inConversation(t.Request.CorrelationID), Sort: created},
	)
	if due := t.Due(); !due.IsZero() {
		list = append(list, store.Position{Listing: dueTasks, Sort: sortAt(due, t)})
	}
	if listing, ok := withStatus(t.Status); ok {
		list = append(list, store.Position{Listing: listing, Sort: created})
	}
	switch action, attempt := t.Leg().Action, t.Attempt(); {
	case t.Phase == task.Parked && len(action.Fallback)+len(action.Target.Labels) > 0:
		list = append(list, store.Position{Listing: parkedForAny, Sort: created})
	case t.Phase == task.Parked:
		list = append(list, store.Position{Listing: parkedFor(action.Target), Sort: created})
	case attempt.Connection != "" && t.WorkedOnBy(attempt.Agent):
		list = append(list, store.Position{Listing: onSocket(attempt.Agent), Sort: created})
	}
	return list
}

// note is what a listing shows of a task. It stays the same through an ordinary request.
type note struct {
	sender string
	// ownID is a digest of the request's payload.task_id, or empty.
	ownID string
	// asking and working mark the tasks that stay open for long, so that newer ones cannot hide them.
	asking, working bool
	branch          bool
	// agents were given the task, or are named as its target.
	agents []string
}

func ownIDOf(e protocol.Envelope) string {
	if id := task.OwnID(e.Payload); id != "" {
		return task.Digest(id)[:10]
	}
	return ""
}

func noteOf(t *task.Task) note {
	n := note{sender: t.Request.Sender, ownID: ownIDOf(t.Request), asking: t.Phase == task.Asking, branch: t.Branch, agents: t.Given}
	n.working = t.Phase == task.Handed || t.Status == protocol.TaskAccepted || t.Status == protocol.TaskRunning
	if target := t.Leg().Action.Target.Agent; len(n.agents) == 0 && target != "" {
		n.agents = []string{target}
	}
	return n
}

const noteMarks = "?wb"

// String joins the fields with tabs, which no id may hold.
func (n note) String() string {
	var marks []byte
	for i, set := range [...]bool{n.asking, n.working, n.branch} {
		if set {
			marks = append(marks, noteMarks[i])
		}
	}
	return n.sender + "\t" + n.ownID + "\t" + string(marks) + "\t" + strings.Join(n.agents, "\t")
}

func parseNote(text string) note {
	fields := strings.Split(text, "\t")
	if len(fields) < 4 {
		return note{}
	}
	marked := func(i int) bool { return strings.Contains(fields[2], noteMarks[i:i+1]) }
	return note{sender: fields[0], ownID: fields[1], asking: marked(0), working: marked(1), branch: marked(2), agents: fields[3:]}
}

func (n note) names(agent string) bool { return slices.Contains(n.agents, agent) }

func taskIDOf(entry store.Entry) string { return strings.TrimPrefix(entry.Key.Partition, "task/") }

// pick gives the first entries whose notes pass, up to limit.
func pick(entries []store.Entry, limit int, pass func(note) bool) []store.Entry {
	var picked []store.Entry
	for _, entry := range entries {
		if len(picked) < limit && pass(parseNote(entry.Note)) {
			picked = append(picked, entry)
		}
	}
	return picked
}

// workingOrNewest is pick for an agent's open tasks: up to limit that are marked, and as many that are not.
func workingOrNewest(entries []store.Entry, limit int, pass func(note) bool) []store.Entry {
	all := pick(entries, limit, func(n note) bool { return n.working && pass(n) })
	all = append(all, pick(entries, limit, func(n note) bool { return !n.working && pass(n) })...)
	slices.SortFunc(all, func(a, b store.Entry) int { return strings.Compare(b.Sort, a.Sort) })
	return all
}

const parallelReads = 16

// loadEach reads the tasks behind entries, in their order, without those that have gone since.
func (r *Router) loadEach(ctx context.Context, entries []store.Entry) ([]*handle, error) {
	handles := make([]*handle, len(entries))
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for i, entry := range entries {
		reads.Go(func() (err error) {
			if handles[i], err = r.load(ctx, taskIDOf(entry)); missing(err) {
				return nil
			}
			return err
		})
	}
	err := reads.Wait()
	return slices.DeleteFunc(handles, func(h *handle) bool { return h == nil }), err
}

func filter(handles []*handle, keep func(*handle) bool) []*handle {
	return slices.DeleteFunc(slices.Clone(handles), func(h *handle) bool { return !keep(h) })
}
