package adapter

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tmaxmax/go-sse"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// maxEventBytes leaves room for the field names around a reply of the largest size.
	maxEventBytes = protocol.MaxEnvelopeBytes + 64<<10
	// doneMarker is the data with which OpenAI's streams end, and many others after them.
	doneMarker = "[DONE]"
)

// events gives each server-sent event that has data, as soon as it has come. An error is the last item. The events
// end without one if the body ends in order: a format that expected more then fails with endedEarly.
func (r *openResponse) events() iter.Seq2[sse.Event, error] {
	return func(yield func(sse.Event, error) bool) {
		for event, err := range r.eventsOf(r.body) {
			if (event.Data != "" || err != nil) && !yield(event, err) {
				return
			}
		}
	}
}

// eventsOf also gives the events that have only a type.
func (r *openResponse) eventsOf(body io.Reader) iter.Seq2[sse.Event, error] {
	return func(yield func(sse.Event, error) bool) {
		for event, err := range sse.Read(body, &sse.ReadConfig{MaxEventSize: maxEventBytes}) {
			if err != nil {
				yield(sse.Event{}, r.readFailure(err))
				return
			}
			event.Data = strings.ToValidUTF8(event.Data, "\uFFFD")
			if (event.Data != "" || event.Type != "") && !yield(event, nil) {
				return
			}
		}
	}
}

// wholeEvents fails if the body ends within an event, which the standard would drop without a word. Only [DONE] may
// lack its blank line, since nothing of it can be missing. It also gives the events that have only a type.
func (r *openResponse) wholeEvents() iter.Seq2[sse.Event, error] {
	return func(yield func(sse.Event, error) bool) {
		var tail eventTail
		for event, err := range r.eventsOf(io.TeeReader(r.body, &tail)) {
			if !yield(event, err) || err != nil {
				return
			}
		}
		switch fields := tail.fields(); {
		case len(fields) == 0:
		case holdsOnlyDone(fields):
			yield(sse.Event{Data: doneMarker}, nil)
		default:
			yield(sse.Event{}, endedEarly("the blank line that ends an event"))
		}
	}
}

// lines gives each line of NDJSON as an event without a type. An error is the last item.
func (r *openResponse) lines() iter.Seq2[sse.Event, error] {
	return func(yield func(sse.Event, error) bool) {
		var unfinished bool
		scanner := bufio.NewScanner(r.body)
		scanner.Buffer(nil, maxEventBytes)
		scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
			unfinished = atEOF && !bytes.Contains(data, []byte("\n"))
			return bufio.ScanLines(data, atEOF)
		})
		var broken error
		for broken == nil && scanner.Scan() {
			line := strings.TrimSpace(strings.TrimPrefix(scanner.Text(), byteOrderMark))
			switch {
			case line == "":
			case line == doneMarker || json.Valid([]byte(line)):
				if !yield(sse.Event{Data: strings.ToValidUTF8(line, "\uFFFD")}, nil) {
					return
				}
			case unfinished:
				broken = endedEarly("the end of its last line")
			default:
				broken = notJSON("a line of the agent's NDJSON", []byte(line))
			}
		}
		if scanner.Err() != nil {
			broken = r.readFailure(scanner.Err())
		}
		if broken != nil {
			yield(sse.Event{}, broken)
		}
	}
}

// jsonData gives an event's data as JSON. The result does not exist if the data is anything else.
func jsonData(event sse.Event) gjson.Result {
	if !json.Valid([]byte(event.Data)) {
		return gjson.Result{}
	}
	return gjson.Parse(strings.TrimSpace(event.Data))
}

func isDone(event sse.Event) bool { return strings.TrimSpace(event.Data) == doneMarker }

// nameOf gives an event's type in lower case. Where the event has none, its data may name one.
func nameOf(event sse.Event, data gjson.Result) string {
	if event.Type != "" && event.Type != "message" {
		return strings.ToLower(strings.TrimSpace(event.Type))
	}
	return strings.ToLower(cmp.Or(data.Get("type").Str, data.Get("event").Str))
}

// readFailure classifies an error in the middle of a stream.
func (r *openResponse) readFailure(err error) error {
	if errors.Is(err, bufio.ErrTooLong) {
		return replyTooLarge()
	}
	failure := transportFailure(r.ctx, err, true)
	switch cause := context.Cause(r.ctx); {
	case cause == nil:
		failure.Err.Message = "the connection broke in the middle of the agent's stream"
	case errors.Is(cause, delivery.ErrSilence):
		failure.Err.Message = "the agent's stream fell silent for longer than the agent's timeout"
	case errors.Is(cause, delivery.ErrStreamTooLong):
		return failed(protocol.CodeAgentTimeout, "the agent's stream went on past the limit of %v s",
			protocol.MaxAgentTimeout)
	case errors.Is(cause, context.DeadlineExceeded):
		failure.Err.Message = "the agent's stream did not end in time"
	}
	return failure
}

// endedEarly is the failure of a stream that ended without the thing that marks its end. It counts as a broken
// connection: the call may be retried, and the agent may have acted.
func endedEarly(missing string) error {
	return failed(protocol.CodeAgentUnreachable, "the agent's stream ended without %s", missing)
}

// firstMember returns the first of the named members that exists. Unlike jsontext.FirstMember, it counts a null.
func firstMember(object gjson.Result, names ...string) gjson.Result {
	for _, name := range names {
		value := object.Get(name)
		if value.Exists() {
			return value
		}
	}
	return gjson.Result{}
}
