// Package seats counts the tasks that a capped agent holds, and orders those that wait for it.
// It is pure; the router keeps one Room for each such agent in the store.
package seats

import (
	"slices"
	"time"
)

// Lease is how long a place is trusted before it is checked against its task. A crash between
// taking a place and recording it, or between finishing and leaving, leaks it for no longer.
const Lease = 30 * time.Second

// Room is the seats at one agent and the line for them.
type Room struct {
	Seated []Place `json:"seated,omitempty"`
	// Line is in the order of service: high priority first, then by arrival.
	Line []Place `json:"line,omitempty"`
}

// Place is one task's seat, or its place in line.
type Place struct {
	Task string `json:"task"`
	High bool   `json:"high,omitempty"`
	// Until is the end of the lease, in Unix seconds.
	Until int64 `json:"until"`
}

// Standing is where a task is in a room.
type Standing int

// The standings.
const (
	Outside Standing = iota
	InLine
	Seated
)

// Standing finds a task.
func (r *Room) Standing(task string) Standing {
	is := func(p Place) bool { return p.Task == task }
	switch {
	case slices.ContainsFunc(r.Seated, is):
		return Seated
	case slices.ContainsFunc(r.Line, is):
		return InLine
	default:
		return Outside
	}
}

// Join puts a task in line if it is not in the room, and renews its lease.
func (r *Room) Join(task string, high bool, now time.Time) {
	if r.Standing(task) == Outside {
		at := len(r.Line)
		for high && at > 0 && !r.Line[at-1].High {
			at--
		}
		r.Line = slices.Insert(r.Line, at, Place{Task: task, High: high})
	}
	r.Renew(func(p Place) bool { return p.Task == task }, now)
}

// Fill gives the free seats to the head of the line, and returns the tasks that it seated.
func (r *Room) Fill(capacity int) []Place {
	n := min(max(capacity-len(r.Seated), 0), len(r.Line))
	seated := slices.Clone(r.Line[:n])
	r.Seated, r.Line = append(r.Seated, seated...), r.Line[n:]
	return seated
}

// Remove takes out the places that gone picks, and reports whether there were any.
func (r *Room) Remove(gone func(Place) bool) bool {
	before := len(r.Seated) + len(r.Line)
	r.Seated, r.Line = slices.DeleteFunc(r.Seated, gone), slices.DeleteFunc(r.Line, gone)
	return len(r.Seated)+len(r.Line) < before
}

// Renew extends the leases of the places that held picks.
func (r *Room) Renew(held func(Place) bool, now time.Time) {
	for _, places := range [][]Place{r.Seated, r.Line} {
		for i := range places {
			if held(places[i]) {
				places[i].Until = now.Add(Lease).Unix()
			}
		}
	}
}

// Expired lists the places whose lease has run out.
func (r *Room) Expired(now time.Time) []Place {
	return slices.DeleteFunc(slices.Concat(r.Seated, r.Line), func(p Place) bool { return p.Until > now.Unix() })
}
