package router

import (
	"context"
	"slices"
	"sync"
	"time"
)

// signals tells those who wait on a task that this instance has changed it. Changes made by other
// instances are found by polling.
type signals struct {
	mu      sync.Mutex
	waiting map[string][]chan struct{}
}

func (s *signals) raise(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, signal := range s.waiting[id] {
		select {
		case signal <- struct{}{}:
		default:
		}
	}
}

const (
	firstPoll   = 25 * time.Millisecond
	slowestPoll = time.Second
)

// watch paces the reads of one who waits on a task.
type watch struct {
	signals *signals
	id      string
	changed chan struct{}
	// pause grows up to slowest.
	pause, slowest time.Duration
}

func (s *signals) watch(id string, first, slowest time.Duration) *watch {
	w := &watch{signals: s, id: id, changed: make(chan struct{}, 1), pause: first, slowest: slowest}
	w.changed <- struct{}{} // the task may have changed just before
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting == nil {
		s.waiting = map[string][]chan struct{}{}
	}
	s.waiting[id] = append(s.waiting[id], w.changed)
	return w
}

// next waits, for limit at most, until the task is worth reading again. It is false once ctx is done.
func (w *watch) next(ctx context.Context, limit time.Duration) bool {
	timer := time.NewTimer(min(w.pause, limit))
	defer timer.Stop()
	select {
	case <-timer.C:
		w.pause = min(w.pause*3/2, w.slowest)
	case <-w.changed:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (w *watch) close() {
	s := w.signals
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting[w.id] = slices.DeleteFunc(s.waiting[w.id], func(c chan struct{}) bool { return c == w.changed })
	if len(s.waiting[w.id]) == 0 {
		delete(s.waiting, w.id)
	}
}
