// Package wrapping knows the wrappers in which AWS services put a producer's envelope on a queue.
package wrapping

import (
	"bytes"
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Unwrap takes an envelope out of an SNS notification or an EventBridge event, or one inside the other.
// It gives the innermost id, which is the one that a duplicate shares.
func Unwrap(body []byte, id string) ([]byte, string) {
	for range 2 {
		wrapper := gjson.ParseBytes(bytes.TrimPrefix(body, []byte("\uFEFF")))
		switch {
		case wrapper.Get("payload").Exists(): // This is the envelope itself.
		case wrapper.Get("Type").Str == "Notification" && wrapper.Get("Message").Exists():
			body, id = []byte(wrapper.Get("Message").Str), cmp.Or(wrapper.Get("MessageId").Str, id)
		case wrapper.Get("detail-type").Exists() && wrapper.Get("detail").IsObject():
			body, id = []byte(wrapper.Get("detail").Raw), cmp.Or(wrapper.Get("id").Str, id)
		}
	}
	if (protocol.Envelope{MsgID: id, Payload: []byte("0")}).Validate() != nil {
		id = task.Digest(id) // The id is not fit to be a msg_id.
	}
	return body, id
}
