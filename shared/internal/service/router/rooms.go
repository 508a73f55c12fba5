package router

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/internal/service/seats"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// A place in a room is taken before the task records it and given up after, so a crash can only
// leave a place that no task claims. The sweep clears those.

const defaultMaxQueue = 1000

func roomKey(agent string) store.Key { return store.Key{Partition: "room/" + agent} }

func hasRoom(agent registry.Agent) bool { return agent.MaxConcurrency > 0 || agent.MaxQueue != nil }

func capacityOf(agent registry.Agent) int {
	if !agent.Online() {
		return 0
	}
	return cmp.Or(agent.MaxConcurrency, math.MaxInt)
}

// findSeat picks the best candidate with a free seat. If all are full, it puts the task in the
// shortest line.
func (r *Router) findSeat(ctx context.Context, h *handle, choice choice) (chosen candidate, seated bool, err error) {
	best := choice.online[0]
	if best.MaxConcurrency == 0 {
		return best, true, nil
	}
	if h.unrecorded {
		return best, false, errors.New("the store is away, and the agent's max_concurrency is counted there")
	}
	peers := slices.DeleteFunc(slices.Clone(choice.online), func(c candidate) bool { return c.ejected != best.ejected || c.target != best.target })
	if i := slices.IndexFunc(peers, func(c candidate) bool { return c.ID == h.Seat && c.tried <= best.tried }); i > 0 {
		peers[0], peers[i] = peers[i], peers[0]
	}
	chosen = peers[0]
	if len(peers) > 1 {
		shortest := math.MaxInt
		for _, peer := range peers {
			if peer.MaxConcurrency == 0 {
				return peer, true, nil
			}
			standing, line, err := r.enterRoom(ctx, h, peer.Agent, false)
			if err != nil || standing == seats.Seated {
				return peer, true, err
			}
			if standing == seats.InLine {
				line = -1 // it keeps the place that it has
			} else if line >= maxQueueOf(peer.Agent) {
				continue
			}
			if line < shortest {
				chosen, shortest = peer, line
			}
		}
	}
	standing, _, err := r.enterRoom(ctx, h, chosen.Agent, true)
	return chosen, standing == seats.Seated, err
}

func maxQueueOf(agent registry.Agent) int { return *cmp.Or(agent.MaxQueue, new(defaultMaxQueue)) }

// enterRoom seats the task if it can. Otherwise, if the task may wait, it joins the line, or gets
// BUFFER_OVERFLOW if that is full. A task that the router has already acknowledged always fits.
func (r *Router) enterRoom(ctx context.Context, h *handle, agent registry.Agent, mayWait bool) (standing seats.Standing, line int, err error) {
	high := h.Message().Priority == protocol.PriorityHigh
	err = r.changeRoom(ctx, agent.ID, h.ID, func(room *seats.Room) ([]seats.Place, error) {
		was := room.Standing(h.ID)
		line = len(room.Line)
		room.Join(h.ID, high, r.now())
		seated := room.Fill(capacityOf(agent))
		standing = room.Standing(h.ID)
		joinsLine := was == seats.Outside && standing == seats.InLine
		switch {
		case joinsLine && !mayWait:
			standing = seats.Outside
			return nil, store.ErrUnchanged
		case joinsLine && h.version == 0 && len(room.Line) > maxQueueOf(agent):
			overflow := protocol.Errorf(protocol.CodeBufferOverflow, "agent %s cannot take more work now, and its max_queue of %d is full", agent.ID, maxQueueOf(agent))
			overflow.RetryAfter = time.Second
			return nil, overflow
		case was == standing && len(seated) == 0 && h.seat == agent.ID:
			return nil, store.ErrUnchanged
		}
		return seated, nil
	})
	return standing, line, err
}

// changeRoom updates a room and wakes the tasks that the change seated, apart from the caller's own.
// It rides out a hiccup of the store, which would otherwise idle a seat until the sweep.
func (r *Router) changeRoom(ctx context.Context, agent, own string, change func(*seats.Room) ([]seats.Place, error)) error {
	const retries = 2
	var seated []seats.Place
	for try := 0; ; try++ {
		perhapsSeated, err := r.writeRoom(ctx, agent, change)
		if seated = append(seated, perhapsSeated...); err == nil {
			break
		}
		if refusalIn(err) != nil || try == retries || !sleep(ctx, writePauses[try]) {
			return err
		}
	}
	for _, place := range seated {
		priority := protocol.PriorityNormal
		if place.High {
			priority = protocol.PriorityHigh
		}
		if place.Task != own {
			r.send(ctx, errand{Task: place.Task}, priority, 0)
		}
	}
	return nil
}

func (r *Router) writeRoom(ctx context.Context, agent string, change func(*seats.Room) ([]seats.Place, error)) (seated []seats.Place, err error) {
	door, _ := r.doors.LoadOrStore(agent, make(chan struct{}, 1))
	door.(chan struct{}) <- struct{}{}
	defer func() { <-door.(chan struct{}) }()
	_, _, err = store.Update(ctx, r.store, roomKey(agent), func(room *seats.Room) (err error) {
		seated, err = change(room)
		return err
	})
	return seated, err
}

func (r *Router) leaveRoom(ctx context.Context, agentID, taskID string) {
	var agent registry.Agent
	if cfg, err := r.Configs.Current(ctx); err == nil {
		agent, _, _ = r.Registry.Lookup(ctx, cfg, agentID, registry.Cached) // unknown, it seats nobody
	}
	nowIdle := false
	err := r.changeRoom(ctx, agentID, taskID, func(room *seats.Room) ([]seats.Place, error) {
		capacity := capacityOf(agent)
		wasFull := len(room.Seated) == capacity
		if !room.Remove(func(p seats.Place) bool { return p.Task == taskID }) {
			return nil, store.ErrUnchanged
		}
		seated := room.Fill(capacity)
		nowIdle = wasFull && len(room.Seated) < capacity
		return seated, nil
	})
	if err != nil {
		r.log.WarnContext(ctx, "seat not freed; the sweep will", "agent", agentID, "task_id", taskID, "error", err)
	} else if nowIdle {
		r.offerSeat(ctx, agent)
	}
}

// offerSeat wakes the oldest tasks that stand in another agent's line, but could use this one.
func (r *Router) offerSeat(ctx context.Context, agent registry.Agent) {
	const offers = 3 // some may have moved since they were listed
	for _, listing := range parkedForAnyOf(agent) {
		entries, _ := r.store.List(ctx, listing, store.Range{Limit: offers}) // the sweep looks at them too
		for _, entry := range entries {
			r.send(ctx, errand{Task: taskIDOf(entry)}, protocol.PriorityNormal, 0)
		}
	}
}

// dropUnusedSeat gives up a place that was taken for a write that then lost to current. While current
// could still be about to claim that same place, it is left to the sweep.
func (r *Router) dropUnusedSeat(ctx context.Context, lost *handle, current *task.Task) {
	if lost.Seat != "" && lost.Seat != current.Seat && current.Phase != task.Ready && current.Phase != task.Parked && current.Phase != task.Deciding {
		r.leaveRoom(ctx, lost.Seat, lost.ID)
	}
}

// tidyRoom checks the places whose lease has run out against their tasks, and fills the free seats.
func (r *Router) tidyRoom(ctx context.Context, agent registry.Agent) error {
	room, _, err := store.Load[seats.Room](ctx, r.store, roomKey(agent.ID))
	if err != nil || len(room.Seated)+len(room.Line) == 0 {
		return err
	}
	expired := map[seats.Place]bool{}
	var entries []store.Entry
	for _, place := range room.Expired(r.now()) {
		expired[place], entries = true, append(entries, store.Entry{Key: taskKey(place.Task)})
	}
	tasks, err := r.loadEach(ctx, entries)
	if err != nil {
		return err
	}
	held := map[string]bool{}
	for _, h := range tasks {
		held[h.ID] = h.Seat == agent.ID
		if held[h.ID] && h.Phase == task.Parked && room.Standing(h.ID) == seats.Seated {
			r.send(ctx, errand{Task: h.ID}, h.Message().Priority, 0) // it never heard that it has a seat
		}
	}
	return r.changeRoom(ctx, agent.ID, "", func(room *seats.Room) ([]seats.Place, error) {
		room.Remove(func(p seats.Place) bool { return expired[p] && !held[p.Task] })
		room.Renew(func(p seats.Place) bool { return held[p.Task] }, r.now())
		seated := room.Fill(capacityOf(agent))
		if len(expired)+len(seated) == 0 {
			return nil, store.ErrUnchanged
		}
		return seated, nil
	})
}
