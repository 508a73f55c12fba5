// Package jsontext holds the few JSON helpers that the router's packages share.
package jsontext

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Marshal is json.Marshal without HTML escaping, which could grow a payload sixfold.
func Marshal(value any) ([]byte, error) {
	if envelope, ok := value.(protocol.Envelope); ok {
		return envelope.MarshalJSON() // the encoder would scan all that it returns once more
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

// Raw encodes a value whose type always encodes, and panics if it does not.
func Raw(value any) json.RawMessage {
	data, err := Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// Strings calls visit with every string value in a JSON document, until it returns false.
func Strings(document []byte, visit func(string) bool) {
	var walk func(_, value gjson.Result) bool
	more := true
	walk = func(_, value gjson.Result) bool {
		switch value.Type {
		case gjson.String:
			more = visit(value.Str)
		case gjson.JSON:
			value.ForEach(walk)
		default:
		}
		return more
	}
	walk(gjson.Result{}, gjson.ParseBytes(document))
}

// Question is the text of a payload: the first field that commonly holds it, else all its strings.
func Question(payload []byte) string {
	for _, field := range [...]string{"question", "text", "query", "message", "content", "input", "prompt"} {
		if value := gjson.GetBytes(payload, field); value.Str != "" {
			return value.Str
		}
	}
	var parts []string
	Strings(payload, func(text string) bool {
		parts = append(parts, text)
		return true
	})
	return strings.Join(parts, " ")
}
