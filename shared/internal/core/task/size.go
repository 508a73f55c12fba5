package task

import (
	"encoding/json"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Size is about how many bytes the parts of an envelope take that its writer can make large.
func Size(e *protocol.Envelope) int {
	if e == nil {
		return 0
	}
	return len(e.Payload) + len(e.RawPayload) + len(e.Context) + mapSize(e.Extra) + mapSize(e.Metadata.Notes) + mapSize(e.Labels)
}

func mapSize[V string | json.RawMessage](members map[string]V) (size int) {
	for key, value := range members {
		size += len(key) + len(value) + len(`"":,`)
	}
	return size
}

// shed drops the large parts of a message that a later one has replaced.
func (c *Changes) shed() {
	if len(c.Payload) > maxKeptPayload {
		c.Payload = json.RawMessage(`"(too large to keep)"`)
	}
	if mapSize(c.Extra)+mapSize(c.Notes) > maxKeptPayload {
		c.Extra, c.Notes = nil, nil
	}
	if mapSize(c.Labels) > maxKeptPayload {
		c.Labels = nil
	}
}
