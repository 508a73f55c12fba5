package task

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Changes are what a step alters in the message of the step before it.
type Changes struct {
	MsgID string `json:"msg_id,omitempty"`
	// Sender is set by a hand-off, which makes that agent an ancestor.
	Sender     string                     `json:"sender,omitempty"`
	Receiver   string                     `json:"receiver,omitempty"`
	Intent     string                     `json:"intent,omitempty"`
	Labels     map[string]string          `json:"labels,omitempty"`
	Priority   protocol.Priority          `json:"priority,omitempty"`
	NoTools    bool                       `json:"no_tools,omitempty"`
	Payload    json.RawMessage            `json:"payload,omitempty"`
	Classified protocol.IntentScore       `json:"classified,omitzero"`
	Extra      map[string]json.RawMessage `json:"extra,omitempty"`
	Notes      map[string]json.RawMessage `json:"notes,omitempty"`
}

// Apply alters message. It leaves the maps that message held untouched.
func (c Changes) Apply(message *protocol.Envelope) {
	if c.Sender != "" {
		// The last sender's intent and capability would route the work back to the agent that hands it on.
		message.Sender, message.Receiver, message.Intent = c.Sender, c.Receiver, ""
		message.Labels = maps.Clone(message.Labels)
		delete(message.Labels, CapabilityLabel)
		message.Metadata.Path = append(slices.Clip(message.Metadata.Path), c.Sender)
	}
	message.MsgID = cmp.Or(c.MsgID, message.MsgID)
	message.Intent = cmp.Or(c.Intent, message.Intent)
	message.Priority = cmp.Or(c.Priority, message.Priority)
	message.Labels = overlay(message.Labels, c.Labels)
	message.Extra = overlay(message.Extra, c.Extra)
	message.Metadata.Notes = overlay(message.Metadata.Notes, c.Notes)
	if c.NoTools {
		message.AllowTools = new(false)
	}
	if c.Payload != nil {
		message.Payload = c.Payload
	}
	if c.Classified.Intent != "" {
		message.Metadata.Intent, message.Metadata.IntentScore = c.Classified.Intent, c.Classified.Score
	}
}

// CapabilityLabel is the label that names what a request needs.
const CapabilityLabel = "capability"

func overlay[V any](base, top map[string]V) map[string]V {
	if len(top) == 0 {
		return base
	}
	merged := make(map[string]V, len(base)+len(top))
	maps.Copy(merged, base)
	maps.Copy(merged, top)
	return merged
}

func changesOf(e protocol.Envelope) Changes {
	return Changes{
		Intent: e.Intent, Labels: e.Labels, Priority: e.Priority, NoTools: !e.ToolsAllowed(),
		Payload: e.Payload, Extra: e.Extra, Notes: e.Metadata.Notes,
	}
}

// Size estimates an envelope's size in bytes from the parts that its writer can make large.
func Size(e *protocol.Envelope) int {
	if e == nil {
		return 0
	}
	return len(e.Payload) + len(e.RawPayload) + len(e.Context) +
		mapSize(e.Extra) + mapSize(e.Metadata.Notes) + mapSize(e.Labels)
}

func mapSize[V string | json.RawMessage](members map[string]V) (size int) {
	for key, value := range members {
		size += len(key) + len(value) + len(`"":,`)
	}
	return size
}

// dropLargeParts drops the large parts of a message that a later one has replaced.
func (c *Changes) dropLargeParts() {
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
