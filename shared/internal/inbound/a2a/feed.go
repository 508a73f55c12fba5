package a2a

import (
	"context"
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2amodel"
	"github.com/agent-reach/agent-reach/shared/internal/core/a2atask"
	"github.com/agent-reach/agent-reach/shared/internal/core/cursor"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/streams"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// feed sends one client the events of a task. While an A2A server streams, those are the server's own. While it is
// polled, they are what has changed in its task. For any other agent they are made of the router's events.
type feed struct {
	*call
	send          sendEvent
	historyLength *int
	// subscribes says that the client begins with the task as it stands, and not at the start of its turn.
	subscribes bool
	own        *updates

	// shown is the task as the client has it, once it has begun. It is gone when it has hung up.
	shown       a2amodel.Task
	begun, gone bool
	// mirrored says that the last look found a task at an A2A server.
	mirrored bool
	// attempt is the one whose log has been read, up to offset. begunIn is the one whose log began the stream.
	attempt, offset, begunIn int
	ids                      a2atask.Renamer
	// held is an event with an outcome or a question. It waits until the router has recorded that, so that the client's
	// next request finds the task in the same state.
	held *a2amodel.Event
	// compared is the task with which the client was last brought up to date.
	compared *task.Task
}

// follow sends no final state if the stream ends early, and the client subscribes.
func (f *feed) follow(ctx context.Context, stream *streams.Stream) error {
	for look := range stream.Looks(ctx) {
		if look.Task == nil {
			continue // The SDK writes the keep-alive comments.
		}
		if ended, err := f.take(look); ended || f.gone {
			return err
		}
	}
	f.begin(f.own.first)
	return nil
}

func (f *feed) take(look streams.Look) (ended bool, err error) {
	t := look.Task
	switch {
	case !f.subscribes && look.AgentLog == "" && awaitsFirstWord(t):
		return false, nil
	case look.AgentLog == "" && t.Mirror.Answer == nil:
		return f.takeOwn(look), nil
	}
	f.mirrored = true
	f.relay(t, look.AgentLog)
	if t == f.compared || look.AgentLog != "" && t.Phase == task.Calling {
		return false, nil
	}
	log := ""
	if t.Status == protocol.TaskCancelled && f.compared == nil {
		log = look.AgentLog // The cancel has cut the call short, and the record may not have its last events yet.
	}
	f.compared = t
	return f.catchUp(t, a2atask.Of(t, log))
}

// takeOwn is take for a task that no A2A server has.
func (f *feed) takeOwn(look streams.Look) (ended bool) {
	f.begin(f.own.first)
	if f.mirrored {
		f.mirrored, f.held = false, nil
		f.own.text.Reset()
		f.bringTo(f.own.first) // Another agent starts again.
	}
	for _, event := range look.Events {
		for _, update := range f.own.after(event, look.Task) {
			f.emit(update)
		}
	}
	return slices.ContainsFunc(look.Events, func(e protocol.StreamEvent) bool { return e.Type == protocol.EventResult })
}

// relay passes on the server's events that are new in its log.
func (f *feed) relay(t *task.Task, log string) {
	if number := t.TextAttempt().Number; number != f.attempt {
		f.attempt, f.offset, f.held = number, 0, nil
		f.ids = a2atask.RenamerOf(t)
	}
	if f.subscribes && !f.begun {
		f.offset = len(log)
		if t.Phase != task.Calling {
			log = "" // The task's record is newer.
		}
		f.begin(a2atask.Of(t, log).Task)
	}
	if len(log) <= f.offset {
		return
	}
	for entry := range a2amodel.Entries(log[f.offset:]) {
		f.response.activate(entry.Extensions)
		f.release()
		event := f.ids.Event(entry.Event)
		switch {
		case entry.Before && !f.begun:
			f.shown = *event.Task
		case entry.Before:
			f.bringTo(*event.Task)
		case event.State().Active():
			f.pass(event)
		default:
			f.held = &event
		}
	}
	f.offset = len(log)
}

// pass sends an event of the server's. A client that has another attempt's task is sent only what differs from it.
func (f *feed) pass(event a2amodel.Event) {
	if !f.begun {
		f.begunIn = f.attempt
	}
	if event.Task != nil && f.begunIn != f.attempt {
		f.bringTo(*event.Task)
	} else {
		f.emit(event)
	}
}

// release sends the event that was held, if there is one.
func (f *feed) release() {
	if held := f.held; held != nil {
		f.held = nil
		f.pass(*held)
	}
}

// catchUp brings the client to the task as the router has recorded it, and reports whether the stream ends there.
func (f *feed) catchUp(t *task.Task, view a2atask.View) (ended bool, err error) {
	f.response.activate(view.Extensions)
	state := view.Task.Status.State
	switch {
	case view.Message != nil && !f.begun:
		f.emit(a2amodel.Event{Message: view.Message})
	case view.Error != nil:
		return true, f.serversError(view.Error)
	case f.held != nil && f.held.State() == state:
		f.release()
		f.shown = view.Task // The client has had every event, however the server has stored them.
	default:
		f.held = nil
		start := view.Task
		if !state.Active() {
			start.Status, start.Artifacts = a2amodel.Status{State: a2amodel.Working}, nil
		}
		f.begin(start)
		f.bringTo(view.Task)
	}
	staysOpen := f.subscribes || view.StreamOpen
	return cursor.AtResult(t) && (!t.Open() || !staysOpen), nil
}

// begin sends the task, unless the client has had its first event.
func (f *feed) begin(t a2amodel.Task) {
	if !f.begun {
		f.emit(a2amodel.Event{Task: &t})
	}
}

func (f *feed) bringTo(t a2amodel.Task) {
	for _, change := range a2amodel.Changes(f.shown, t) {
		f.emit(change)
	}
}

func (f *feed) emit(event a2amodel.Event) {
	f.begun = true
	f.shown.Apply(event)
	f.shown.History = nil // It is never compared, and would only grow.
	converted := sdkEvent(event)
	if event.Task != nil {
		converted = sdkTask(*event.Task, f.historyLength)
	}
	f.gone = f.gone || !f.send(converted)
}
