package taskview

import (
	"encoding/json"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// notKept stands in for an answer that an earlier release did not store.
const notKept = `"(not kept)"`

// resultOfStep is what the step at an index answered, or nil if it has not.
func resultOfStep(t *task.Task, index int, hop protocol.Hop) *protocol.Envelope {
	switch {
	case index == stepOfResult(t):
		return result(t)
	case index == len(t.Steps)-1:
		return nil
	}
	step, next := t.Steps[index], t.Steps[index+1]
	answer := &protocol.Envelope{
		ProtocolVersion: protocol.Version, MsgType: protocol.TypeResponse, Timestamp: next.StartedAt,
		TaskID: t.ID, CorrelationID: t.Request.CorrelationID, TraceID: t.Request.TraceID,
		Sender: hop.Agent, Receiver: hop.Sender,
	}
	// Most answers are not stored twice: the next step holds them as its changes to the message.
	switch changes := next.Changes; {
	case step.Answer != nil:
		answer.Payload = step.Answer
	case changes.Sender != "":
		answer.MsgType, answer.Sender, answer.Receiver = protocol.TypeRequest, changes.Sender, changes.Receiver
		answer.Intent, answer.Labels, answer.Payload = changes.Intent, changes.Labels, changes.Payload
	case next.Stage == "": // The step preprocessed the message.
		answer.Labels, answer.Payload = changes.Labels, changes.Payload
	case len(step.Branches) > 0:
		answer.Sender, answer.Payload = task.RouterName, fanOutResults(changes.Payload)
	default:
		answer.Payload = json.RawMessage(notKept)
	}
	return answer
}

// fanOutResults takes the branches' results out of what their aggregator got.
func fanOutResults(forAggregator json.RawMessage) json.RawMessage {
	results := gjson.GetBytes(forAggregator, "results")
	if !results.Exists() {
		return forAggregator // It was too large to keep, and says so.
	}
	return json.RawMessage(`{"results":` + results.Raw + `}`)
}

// stepOfResult is the index of the step that gave the task its result. That is the last, unless a fallback has failed
// and left a doubtful answer standing.
func stepOfResult(t *task.Task) int {
	if t.Status == protocol.TaskSucceeded {
		for _, attempt := range t.Attempts {
			if attempt.Number == t.Latest.Metadata.Attempt {
				return attempt.Step
			}
		}
	}
	return len(t.Steps) - 1
}
