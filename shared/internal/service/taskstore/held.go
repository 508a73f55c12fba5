package taskstore

import (
	"cmp"
	"context"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Accepted tasks are spread over several listings, so that none is a hot key. Within each, they are sorted by their
// Holder. So a reader can skip the tasks of an agent that is well, however many there are.
const (
	heldShards = 8
	// holdersPage is small, because all but one of a holder's entries are read for nothing.
	holdersPage = 20
	heldPage    = 200
	// maxStalledIDs bounds the answer of StalledIDs.
	maxStalledIDs = 100
	// The marks begin a sort key. No agent's id holds a space or "!", which sort before all that it may hold.
	stalledMark, workingMark = "s", "w"
	beforeTasks, afterTasks  = " ", "!"
)

// Holder is an agent that has accepted tasks: either those that are stalled, or the others.
type Holder struct {
	Agent   string
	Stalled bool
}

func (h Holder) sortPrefix() string {
	if h.Stalled {
		return stalledMark + h.Agent
	}
	return workingMark + h.Agent
}

func holderOf(e Entry) Holder {
	prefix, _, _ := strings.Cut(e.sort, beforeTasks)
	return Holder{Agent: prefix[1:], Stalled: prefix[:1] == stalledMark}
}

func heldShard(shard int) store.Listing {
	return store.Listing{Index: store.IndexWaiting, Name: "held/" + strconv.Itoa(shard)}
}

// OnSocket lists the tasks that were sent to an agent over a WebSocket, and that it has not accepted.
func OnSocket(agent string) store.Listing {
	return store.Listing{Index: store.IndexWaiting, Name: "on/" + agent}
}

// heldPosition gives the place of a task that an agent holds, if it has one. An ordinary call has none.
func heldPosition(t *task.Task) (store.Position, bool) {
	agent := t.Attempt().Agent
	if t.Phase == task.Working {
		shard := int(crc32.ChecksumIEEE([]byte(t.ID)) % heldShards)
		sort := Holder{agent, t.Stalled()}.sortPrefix() + beforeTasks + sortAt(t.CreatedAt, t)
		return store.Position{Listing: heldShard(shard), Sort: sort}, true
	}
	if !t.OverSocketOf(agent) {
		return store.Position{}, false
	}
	return store.Position{Listing: OnSocket(agent), Sort: sortAt(t.CreatedAt, t)}, true
}

// Holders lists who has accepted tasks that are still open. Its cost follows the holders, not their tasks.
func (s *Store) Holders(ctx context.Context) ([]Holder, error) {
	found := map[Holder]bool{}
	for shard := range heldShards {
		page := store.Range{Limit: holdersPage}
		for {
			entries, err := s.List(ctx, heldShard(shard), page)
			if err != nil {
				return nil, err
			}
			for _, entry := range entries {
				found[holderOf(entry)] = true
			}
			if len(entries) < page.Limit {
				break
			}
			page.Above = holderOf(entries[len(entries)-1]).sortPrefix() + afterTasks
		}
	}
	return slices.Collect(maps.Keys(found)), nil
}

// EachHeld visits a holder's tasks, several at a time. One task's failure does not keep the others waiting.
func (s *Store) EachHeld(ctx context.Context, holder Holder, visit func(*Handle) error) error {
	return s.eachHeld(ctx, holder, afterTasks, visit)
}

// EachHeldBefore is EachHeld for the tasks that were created before a time.
func (s *Store) EachHeldBefore(ctx context.Context, holder Holder, before time.Time, visit func(*Handle) error) error {
	return s.eachHeld(ctx, holder, beforeTasks+store.TimeSort(before), visit)
}

func (s *Store) eachHeld(
	ctx context.Context, holder Holder, below string, visit func(*Handle) error,
) (firstFailure error) {
	prefix := holder.sortPrefix()
	for shard := range heldShards {
		page := store.Range{Above: prefix + beforeTasks, Below: prefix + below, Limit: heldPage}
		for {
			entries, err := s.List(ctx, heldShard(shard), page)
			if err != nil {
				return err
			}
			firstFailure = cmp.Or(firstFailure, s.visitAll(ctx, entries, visit))
			if len(entries) < page.Limit {
				break
			}
			page.Above = entries[len(entries)-1].sort
		}
	}
	return firstFailure
}

func (s *Store) visitAll(ctx context.Context, entries Entries, visit func(*Handle) error) error {
	var visits errgroup.Group
	visits.SetLimit(parallelReads)
	for _, entry := range entries {
		visits.Go(func() error { return s.visit(ctx, entry, visit) })
	}
	return visits.Wait()
}

// EachOnSocket visits the tasks that a WebSocket agent holds, apart from the stalled ones.
func (s *Store) EachOnSocket(ctx context.Context, agent string, visit func(*Handle) error) error {
	// In this order, a task that is accepted meanwhile is not missed.
	return cmp.Or(s.Each(ctx, OnSocket(agent), "", visit), s.EachHeld(ctx, Holder{Agent: agent}, visit))
}

// StalledIDs gives the ids of the tasks that are listed as stalled, up to a hundred.
func (s *Store) StalledIDs(ctx context.Context) (ids []string, _ error) {
	for shard := 0; shard < heldShards && len(ids) < maxStalledIDs; shard++ {
		entries, err := s.List(ctx, heldShard(shard), store.Range{Below: workingMark, Limit: maxStalledIDs - len(ids)})
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			ids = append(ids, entry.ID)
		}
	}
	return ids, nil
}

// RelistHeld gives their places among the held tasks to those that were stored without one, by writing them again.
// It does one page of the tasks with a status, and gives the cursor of the next, which is empty after the last.
func (s *Store) RelistHeld(ctx context.Context, status protocol.TaskStatus, cursor string) (next string, _ error) {
	listing, _ := withStatus(status)
	entries, err := s.List(ctx, listing, store.Range{Above: cursor, Limit: heldPage})
	if err != nil {
		return "", err
	}
	if len(entries) == heldPage {
		next = entries[len(entries)-1].sort
	}
	isHeld := func(t *task.Task, _ time.Time) bool { return t.Phase == task.Working }
	return next, s.visitAll(ctx, entries, func(t *Handle) error {
		_, err := s.Update(ctx, t, Durable, isHeld)
		return err
	})
}
