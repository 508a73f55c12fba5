package limiter

import (
	"slices"
	"time"
)

// lease is how long a place is trusted before it is checked against its task. A crash between taking a permit and
// recording it in the task, or between finishing and releasing it, leaks the permit for no longer than this.
const lease = 30 * time.Second

// state is the stored record of one capped agent: who holds its permits, and who waits for one.
type state struct {
	Holders []place `json:"seated,omitempty"`
	// Line is in the order of service: high priority first, then by arrival.
	Line []place `json:"line,omitempty"`
}

// place is one task's permit, or its place in line.
type place struct {
	Task string `json:"task"`
	High bool   `json:"high,omitempty"`
	// Until is the end of the lease, in Unix seconds.
	Until int64 `json:"until"`
}

// Standing is what a task has at an agent's limiter.
type Standing int

// The standings.
const (
	Outside Standing = iota
	InLine
	Permitted
)

func placeOf(taskID string) func(place) bool {
	return func(p place) bool { return p.Task == taskID }
}

func (s *state) standing(taskID string) Standing {
	switch {
	case slices.ContainsFunc(s.Holders, placeOf(taskID)):
		return Permitted
	case slices.ContainsFunc(s.Line, placeOf(taskID)):
		return InLine
	default:
		return Outside
	}
}

// join puts a task in line if it has no place yet, and renews its lease.
func (s *state) join(taskID string, high bool, now time.Time) {
	if s.standing(taskID) == Outside {
		at := len(s.Line)
		for high && at > 0 && !s.Line[at-1].High {
			at--
		}
		s.Line = slices.Insert(s.Line, at, place{Task: taskID, High: high})
	}
	s.renew(placeOf(taskID), now)
}

// grant gives the free permits to the head of the line, and returns those who got one.
func (s *state) grant(capacity int) []place {
	n := min(max(capacity-len(s.Holders), 0), len(s.Line))
	granted := slices.Clone(s.Line[:n])
	s.Holders = append(s.Holders, granted...)
	s.Line = s.Line[n:]
	return granted
}

// remove takes out the matching places, and reports whether there were any.
func (s *state) remove(matches func(place) bool) bool {
	before := len(s.Holders) + len(s.Line)
	s.Holders = slices.DeleteFunc(s.Holders, matches)
	s.Line = slices.DeleteFunc(s.Line, matches)
	return len(s.Holders)+len(s.Line) < before
}

// renew extends the leases of the matching places.
func (s *state) renew(matches func(place) bool, now time.Time) {
	for _, places := range [][]place{s.Holders, s.Line} {
		for i := range places {
			if matches(places[i]) {
				places[i].Until = now.Add(lease).Unix()
			}
		}
	}
}

// expired lists the places whose lease has run out.
func (s *state) expired(now time.Time) []place {
	return slices.DeleteFunc(slices.Concat(s.Holders, s.Line), func(p place) bool { return p.Until > now.Unix() })
}
