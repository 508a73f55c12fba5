package spend

import (
	"encoding/json"
	"maps"
	"reflect"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Field is the envelope's field for usage. Programs had their own uses for it before the router read it.
const Field = "usage"

// HasField reports whether an envelope has the field in any shape. A null counts as left out.
func HasField(e protocol.Envelope) bool {
	return e.Extra[Field] != nil && string(e.Extra[Field]) != "null"
}

// WithoutFigures takes the tokens and the cost out of an envelope's usage. Its other members stay, and so does a field
// of another shape.
func WithoutFigures(e protocol.Envelope) protocol.Envelope {
	if _, found := e.Usage(); !found {
		return e
	}
	others := otherMembers(e.Extra[Field])
	e.Extra = maps.Clone(e.Extra)
	delete(e.Extra, Field)
	if len(others) > 0 {
		e.Extra[Field] = jsontext.Raw(others)
	}
	return e
}

// ForAgent gives a request as its agent gets it. A usage with nothing but figures is left over from some answer, and is
// taken out. Any other is the sender's own, and stays whole.
func ForAgent(request protocol.Envelope) protocol.Envelope {
	if len(otherMembers(request.Extra[Field])) > 0 {
		return request
	}
	return WithoutFigures(request)
}

// IsEcho reports whether the field of a reply only repeats one that the agent got with its request.
func IsEcho(replied, requested json.RawMessage) bool {
	if reachedAgent := len(otherMembers(requested)) > 0; !reachedAgent {
		return false
	}
	var a, b any
	return json.Unmarshal(replied, &a) == nil && json.Unmarshal(requested, &b) == nil && reflect.DeepEqual(a, b)
}

// otherMembers gives the members of the field that the router does not read.
func otherMembers(field json.RawMessage) map[string]json.RawMessage {
	if len(field) == 0 {
		return nil
	}
	var members map[string]json.RawMessage
	_ = json.Unmarshal(field, &members) // What is no object has none.
	delete(members, "input_tokens")
	delete(members, "output_tokens")
	delete(members, "cost")
	return members
}
