package streams

import (
	"context"
	"iter"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/cursor"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/core/taskview"
	"github.com/agent-reach/agent-reach/shared/internal/service/pieces"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// KeepAliveInterval is the time between the comments that keep a proxy from taking a stream for dead.
const KeepAliveInterval = 15 * time.Second

// KeepAlive is the type of an event that says nothing. It comes at that interval, for a way in to write a comment.
const KeepAlive protocol.StreamEventType = "keep_alive"

const (
	// What happens on another instance is found by polling. These intervals keep its reader within a second of it.
	taskPoll = 750 * time.Millisecond
	textPoll = 250 * time.Millisecond
	// soleTaskPoll is for a router with one instance. Its polls only notice an expiry, or make up for a failed read.
	soleTaskPoll = 3 * time.Second
)

// Stream is one reader's view of a task. It belongs to one goroutine.
type Stream struct {
	service *Service
	task    *taskstore.Handle
	cursor  cursor.Cursor
	// bufferedUntil is when the stream ends on a host that buffers.
	bufferedUntil time.Time
	// driven is closed once the request that opened the stream has stopped driving the task. It is nil for a follower.
	driven chan struct{}
}

// Task is the task as the stream last read it. At a result event, it is the task with that result.
func (s *Stream) Task() protocol.Task { return taskview.Full(s.task.Task) }

// AgentsError reports whether the agent, and not the router, wrote the code of the task's error.
func (s *Stream) AgentsError() bool { return s.task.AgentsError }

// Exhausted reports whether the reader has seen the task's outcome, so that no event will ever come.
func (s *Stream) Exhausted() bool { return !s.task.Open() && s.cursor.HasResult(s.task.Task) }

// Close waits for the call that Open began, if that is still open: hanging up cancels nothing, and Lambda would freeze
// the call once the response has ended. Flush what was written first.
func (s *Stream) Close() {
	if s.driven != nil {
		<-s.driven
	}
}

// Events yields the events up to and including a result. It ends without one if ctx ends, the host stops or a buffered
// stream's time is up. The task goes on then, and the reader may resume. After ctx has ended one call, a second goes
// on from there. After the caller has broken off, it may leave events out.
func (s *Stream) Events(ctx context.Context) iter.Seq[protocol.StreamEvent] {
	return func(yield func(protocol.StreamEvent) bool) {
		for look := range s.Looks(ctx) {
			for _, event := range look.Events {
				if !yield(event) || event.Type == protocol.EventResult {
					return
				}
			}
		}
	}
}

// Look is how a task stood when a stream looked at it.
type Look struct {
	// Task must not be changed. It is nil beside a KeepAlive.
	Task *task.Task
	// Events are those that are new since the last look.
	Events []protocol.StreamEvent
	// AgentLog is the whole log of an A2A server's own events in the task's TextAttempt, as far as it is known.
	AgentLog string
}

// Looks is Events for a reader that needs more than the events. It yields whenever something may have changed, and
// goes on after a question.
func (s *Stream) Looks(ctx context.Context) iter.Seq[Look] {
	return func(yield func(Look) bool) {
		f := s.newFollower()
		defer f.close()
		for !s.Exhausted() {
			if look, ok := f.look(ctx); ok && !yield(look) {
				return
			}
			if f.last || s.Exhausted() || !f.await(ctx, yield) {
				return
			}
		}
	}
}

// follower finds a stream's events as they happen.
type follower struct {
	*Stream
	text         *pieces.Reader
	taskChanged  <-chan struct{}
	stopWatching func()

	taskTimer, textTimer, keepAlive *time.Ticker
	// timeUp never fires for a stream that is not buffered.
	timeUp <-chan time.Time
	// last says that the stream ends after one more look.
	last bool
}

func (s *Stream) newFollower() *follower {
	poll := taskPoll
	if s.service.SoleInstance {
		poll = soleTaskPoll
	}
	watch, stop := s.service.Tasks.Watch(s.task.ID, poll, poll)
	f := &follower{
		Stream: s, text: s.service.Pieces.NewReader(s.task.ID), taskChanged: watch.Changed(), stopWatching: stop,
		taskTimer: time.NewTicker(poll), textTimer: time.NewTicker(textPoll),
		keepAlive: time.NewTicker(KeepAliveInterval),
	}
	if s.service.Buffered {
		f.timeUp = time.After(s.bufferedUntil.Sub(s.service.Now()))
	}
	return f
}

func (f *follower) close() {
	f.stopWatching()
	f.text.Close()
	f.taskTimer.Stop()
	f.textTimer.Stop()
	f.keepAlive.Stop()
}

// look gives what the reader lacks of the task as it was last read. While the store is away it gives nothing, so
// that no result follows a text that was cut short.
func (f *follower) look(ctx context.Context) (Look, bool) {
	t := f.task.Task
	attempt := t.TextAttempt()
	content, inMemory := f.text.InMemory(attempt)
	mayBeStored := !inMemory && attempt.Number > 0 && (!attempt.FirstPieceAt.IsZero() || t.AsksForStream())
	if !mayBeStored || cursor.AtResult(t) {
		f.textTimer.Stop()
	} else {
		f.textTimer.Reset(textPoll)
	}
	if mayBeStored {
		var err error
		if content, err = f.text.Stored(ctx, attempt); err != nil {
			return Look{}, false
		}
	}
	return Look{Task: t, Events: f.cursor.Advance(t, content.Text), AgentLog: content.Events}, true
}

// await waits until there may be new events, and reports whether the stream goes on.
func (f *follower) await(ctx context.Context, yield func(Look) bool) bool {
	select {
	case <-ctx.Done():
		return false
	case <-f.text.Grown():
		return true
	case <-f.textTimer.C:
		return true
	case <-f.keepAlive.C:
		return yield(Look{Events: []protocol.StreamEvent{{Type: KeepAlive}}})
	case <-f.taskChanged:
	case <-f.taskTimer.C:
	case <-f.timeUp:
		f.last = true
	case <-f.service.Running.Done():
		f.last = true // A drain may have just brought the outcome.
	}
	return f.reload(ctx)
}

// reload reads the task again, and reports whether it still exists. While the store is away, the old copy serves.
func (f *follower) reload(ctx context.Context) bool {
	t, err := f.service.Tasks.Poll(ctx, f.task)
	if err == nil && t.Open() && !f.service.Now().Before(t.Expiry()) {
		t, err = f.expire(ctx, t)
	}
	if err == nil {
		f.task = t
	}
	return !taskstore.IsNotFound(err)
}

// expire spares the reader the wait for the sweep. It changes a copy, so that the reader never sees an outcome that
// could not be stored.
func (f *follower) expire(ctx context.Context, t *taskstore.Handle) (*taskstore.Handle, error) {
	expired, err := t.Copy()
	if err != nil {
		return nil, err
	}
	return expired, f.service.Tasks.Apply(ctx, expired, (*task.Task).Expire)
}
