package localqueue

import (
	"container/heap"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/queue"
)

// message is the part of a queued message that stays in memory, whether it is waiting or in flight.
type message struct {
	id        string
	queue     queue.Name
	visibleAt time.Time
	receives  int
	// receipt identifies the latest delivery.
	receipt string
	// content is nil if it must be read from the journal.
	content   *content
	heapIndex int
}

type content struct {
	traceHeader string
	body        []byte
}

// messageHeap holds one queue's messages. The one that becomes visible first is on top.
type messageHeap struct {
	messages []*message
	// sooner is closed when the top changes to an earlier message. It is nil while nobody waits.
	sooner chan struct{}
}

func (h *messageHeap) add(m *message) {
	heap.Push(h, m)
	if m.heapIndex == 0 {
		h.wake()
	}
}

func (h *messageHeap) remove(m *message) { heap.Remove(h, m.heapIndex) }

func (h *messageHeap) wake() {
	if h.sooner != nil {
		close(h.sooner)
		h.sooner = nil
	}
}

// watch returns the time at which the next message becomes visible, or latest if that is earlier. The channel is
// closed if an earlier message arrives or the queue is closed.
func (h *messageHeap) watch(latest time.Time) (time.Time, <-chan struct{}) {
	if h.sooner == nil {
		h.sooner = make(chan struct{})
	}
	m := h.visible(latest)
	if m != nil {
		return m.visibleAt, h.sooner
	}
	return latest, h.sooner
}

// visible returns the first message that is visible at a time, or nil.
func (h *messageHeap) visible(at time.Time) *message {
	if len(h.messages) == 0 || h.messages[0].visibleAt.After(at) {
		return nil
	}
	return h.messages[0]
}

func (h *messageHeap) Len() int { return len(h.messages) }

func (h *messageHeap) Less(i, j int) bool {
	a, b := h.messages[i], h.messages[j]
	if a.visibleAt.Equal(b.visibleAt) {
		return a.id < b.id
	}
	return a.visibleAt.Before(b.visibleAt)
}

func (h *messageHeap) Swap(i, j int) {
	h.messages[i], h.messages[j] = h.messages[j], h.messages[i]
	h.messages[i].heapIndex, h.messages[j].heapIndex = i, j
}

func (h *messageHeap) Push(x any) {
	m := x.(*message)
	m.heapIndex = len(h.messages)
	h.messages = append(h.messages, m)
}

func (h *messageHeap) Pop() any {
	last := len(h.messages) - 1
	m := h.messages[last]
	h.messages[last] = nil
	h.messages = h.messages[:last]
	return m
}
