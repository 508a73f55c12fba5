package task

import (
	"bytes"
	"encoding/json"

	"github.com/agent-reach/agent-reach/shared/internal/core/sharedctx"
)

// These stand in for a part of a message that was too large to keep for people to read.
const (
	payloadTooLarge = `"(too large to keep)"`
	contextTooLarge = `{"note":"(too large to keep)"}`
)

// Kept is what a trace shows of a step, and the rest of the task no longer tells. Nothing is decided by it.
type Kept struct {
	// Answer is the payload of the question or the doubtful answer with which the step ended.
	Answer json.RawMessage `json:"answer,omitempty"`
	// ContextChanged says that the context changed during the step. ContextBefore is then what it had been, unless
	// that was the request's own.
	ContextChanged bool            `json:"context_changed,omitempty"`
	ContextBefore  json.RawMessage `json:"context_before,omitempty"`
}

func keptOr(part json.RawMessage, standIn string) json.RawMessage {
	if len(part) > maxKeptPayload {
		return json.RawMessage(standIn)
	}
	return part
}

// keepAnswer notes what the current step's agent said, before the next step replaces it.
func (t *Task) keepAnswer(payload json.RawMessage) {
	t.Steps[len(t.Steps)-1].Answer = keptOr(payload, payloadTooLarge)
}

// mergeContext applies what an author adds to the context, and keeps the context with which the step began.
func (t *Task) mergeContext(proposed json.RawMessage, author string) {
	before := t.Context.Doc
	t.Context = sharedctx.Merge(t.Context, proposed, author)
	if len(t.Steps) == 0 || t.Step().ContextChanged || bytes.Equal(before, t.Context.Doc) {
		return
	}
	step := &t.Steps[len(t.Steps)-1]
	step.ContextChanged = true
	if !bytes.Equal(before, t.Request.Context) {
		step.ContextBefore = keptOr(before, contextTooLarge)
	}
}

// ContextAt is the context with which the step at an index began.
func (t *Task) ContextAt(index int) json.RawMessage {
	for _, step := range t.Steps[index:] {
		switch {
		case step.ContextBefore != nil:
			return step.ContextBefore
		case step.ContextChanged:
			return t.Request.Context
		}
	}
	return t.Context.Doc
}
