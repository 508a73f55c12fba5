package task

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
)

// SpanIDs place a span in an exported trace. A task keeps its own, so that every instance puts the task's calls under
// the same span. They are zero if the router exported nothing when the task was admitted.
type SpanIDs struct {
	// Trace is 32 hex digits, and ID is 16. Parent is 16 too, or empty for the root of a trace.
	Trace   string `json:"trace"`
	ID      string `json:"id"`
	Parent  string `json:"parent,omitempty"`
	Sampled bool   `json:"sampled,omitempty"`
}

// Exists is false for the zero value. A method named IsZero would cost each write of a task an allocation.
func (s SpanIDs) Exists() bool { return s.Trace != "" }

// Child is a span under s. Its id follows from the name, so it need not be stored.
func (s SpanIDs) Child(name string) SpanIDs {
	if !s.Exists() {
		return s
	}
	sum := sha256.Sum256([]byte(s.ID + name))
	return SpanIDs{Trace: s.Trace, ID: hex.EncodeToString(sum[:8]), Parent: s.ID, Sampled: s.Sampled}
}

// OfAttempt is the span of the call with which the numbered attempt of a task begins.
func (s SpanIDs) OfAttempt(number int) SpanIDs { return s.Child(strconv.Itoa(number)) }
