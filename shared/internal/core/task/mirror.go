package task

import (
	"bytes"
	"encoding/json"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Mirror is what an A2A server last said of the task. It is kept only for a sender that speaks A2A too, and outlasts
// a follow-up and a cancel, as the server's artifacts do.
type Mirror struct {
	// Attempt is the number of the attempt that brought the answer.
	Attempt int `json:"attempt,omitempty"`
	// Answer is an encoded a2amodel.Mirror.
	Answer json.RawMessage `json:"answer,omitempty"`
}

// MirrorIsCurrent reports whether the server has answered the sender's newest message.
func (t *Task) MirrorIsCurrent() bool {
	attempt := t.Attempt()
	return t.Mirror.Answer != nil && t.Mirror.Attempt == attempt.Number && attempt.Step == len(t.Steps)-1
}

// NoteMirror records what a server has said within a streamed call, and reports whether the task changed. What it had
// made before a cancel counts too, though the call ends after that.
func (t *Task) NoteMirror(number int, answer json.RawMessage) bool {
	cancelled := t.Status == protocol.TaskCancelled && number == t.Attempt().Number
	return (t.live(number) && t.Phase == Calling || cancelled) && t.noteMirror(number, answer)
}

func (t *Task) noteMirror(number int, answer json.RawMessage) bool {
	unchanged := t.Mirror.Attempt == number && bytes.Equal(t.Mirror.Answer, answer)
	if answer == nil || unchanged || !t.showsText() {
		return false
	}
	t.Mirror = Mirror{Attempt: number, Answer: answer}
	return true
}
