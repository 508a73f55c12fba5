// Package eventdata writes and reads the JSON in the data of a stream's events. The router, the client and the agent
// SDK share it.
package eventdata

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Delta is the data of a delta event.
type Delta struct {
	Text string `json:"text"`
}

// Reset is the data of a reset event.
type Reset struct {
	Reason string `json:"reason"`
}

// Marshal gives an event's data, on one line.
func Marshal(event protocol.StreamEvent) ([]byte, error) {
	switch event.Type {
	case protocol.EventTask:
		return jsontext.Marshal(event.Task)
	case protocol.EventStatus:
		return jsontext.Marshal(event.Status)
	case protocol.EventDelta:
		return jsontext.Marshal(Delta{event.Text})
	case protocol.EventReset:
		return jsontext.Marshal(Reset{event.Reason})
	case protocol.EventResult:
		// A payload may have a lone CR as white space, which would end a line of the stream.
		data, err := jsontext.Marshal(*event.Result)
		return bytes.ReplaceAll(data, []byte("\r"), nil), err
	default:
		return nil, fmt.Errorf("a stream has no event %q", event.Type)
	}
}

// Parse reads an event. One of an unknown type keeps only its id and type.
func Parse(id, eventType string, data []byte) (protocol.StreamEvent, error) {
	event := protocol.StreamEvent{ID: id, Type: protocol.StreamEventType(eventType)}
	var delta Delta
	var reset Reset
	var err error
	switch event.Type {
	case protocol.EventTask:
		err = json.Unmarshal(data, &event.Task)
	case protocol.EventStatus:
		err = json.Unmarshal(data, &event.Status)
	case protocol.EventDelta:
		err = json.Unmarshal(data, &delta)
	case protocol.EventReset:
		err = json.Unmarshal(data, &reset)
	case protocol.EventResult:
		event.Result = new(protocol.Envelope)
		err = json.Unmarshal(data, event.Result)
	}
	if err != nil {
		return protocol.StreamEvent{}, fmt.Errorf("read the data of a %s event: %w", eventType, err)
	}
	event.Text, event.Reason = delta.Text, reset.Reason
	return event, nil
}
