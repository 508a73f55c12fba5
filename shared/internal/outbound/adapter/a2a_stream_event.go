package adapter

import (
	"context"
	"iter"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2amodel"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// events makes a request, and gives the tasks, messages and updates in its response. One in plain JSON has just one.
func (s *a2aStream) events(ctx context.Context, purpose delivery.Purpose, r request) iter.Seq2[a2aEvent, error] {
	return func(yield func(a2aEvent, error) bool) {
		got, refused, err := s.openOrRefusal(ctx, s.callFor(purpose), r)
		if err != nil {
			yield(a2aEvent{}, asA2AError(err, refused))
			return
		}
		defer got.close()
		s.noteExtensions(got.resp.Header)
		if !got.isEventStream() {
			yield(s.onlyEvent(got))
			return
		}
		for event, err := range got.events() {
			if err != nil {
				yield(a2aEvent{}, err)
				return
			}
			// What is no JSON, such as a ping, says nothing about the task.
			if gjson.Valid(event.Data) && !yield(s.service.read(event.Data)) {
				return
			}
		}
	}
}

func (s *a2aStream) onlyEvent(got *openResponse) (a2aEvent, error) {
	whole, err := got.whole()
	if err == nil {
		err = whole.requireJSON()
	}
	if err != nil {
		return a2aEvent{}, err
	}
	return s.service.read(string(whole.body))
}

// take applies an event, and passes on what is new in it.
func (s *a2aStream) take(event a2aEvent) (err error) {
	isUpdate := event.Status != nil || event.Artifact != nil
	if !isUpdate && event.Task == nil {
		if !s.accepted {
			s.result, err = resultOf(event, s.known)
		}
		return err
	}
	before := s.task.Task
	s.task.apply(event.Event)
	if s.task.size() > protocol.MaxEnvelopeBytes {
		return replyTooLarge()
	}
	result, err := s.task.result(s.known)
	if err != nil {
		return err
	}
	s.result = result
	s.relayEvent(event.Event, before)
	s.accept()
	if isUpdate {
		s.call.Stream.Piece("") // An update shows that the agent lives. The same task, polled again, does not.
	}
	s.passOnProgress()
	return s.passOnText()
}

// relayEvent passes an event on as it came. Of a task that is read again after a break, it passes on what has changed.
func (s *a2aStream) relayEvent(event a2amodel.Event, before a2amodel.Task) {
	switch {
	case s.client == nil:
	case !s.accepted:
		if s.recalled != nil {
			s.relay(a2amodel.Entry{Event: a2amodel.Event{Task: s.recalled}, Before: true})
		}
		s.relay(a2amodel.Entry{Event: event, Extensions: s.activated})
	case s.resumed && event.Task != nil:
		for _, change := range a2amodel.Changes(before, *event.Task) {
			s.relay(a2amodel.Entry{Event: change})
		}
	default:
		s.relay(a2amodel.Entry{Event: event})
	}
}

func (s *a2aStream) accept() {
	if s.accepted {
		return
	}
	s.accepted = true
	remote := s.result.remote
	// A poll must still find a question that this call has not delivered.
	remote.Asked, remote.SignIn = s.known.Asked, s.known.SignIn
	s.call.Stream.Accepted(string(jsontext.Raw(remote)))
}

func (s *a2aStream) passOnProgress() {
	if !s.running() || s.result.content.empty() {
		return
	}
	if message := string(jsontext.Raw(s.task.Status.Message)); message != s.lastProgress {
		s.lastProgress = message
		s.answer.progress(s.result.content.payload("message", "running"))
	}
}

// passOnText passes on the text that follows what has gone out. A piece cannot be taken back, so an artifact that is
// replaced by other words shows only in the result.
func (s *a2aStream) passOnText() error {
	if !s.running() && s.result.state != protocol.TaskSucceeded {
		return nil
	}
	text := s.task.textSoFar()
	if !s.running() {
		text = s.result.content.text()
	}
	piece, continues := strings.CutPrefix(text, s.answer.String())
	if !continues || piece == "" {
		return nil
	}
	return s.answer.add(piece)
}
