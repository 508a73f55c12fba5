// Package jsontext holds the few JSON helpers that the router's packages share.
package jsontext

import (
	"bytes"
	"encoding/json"
	"iter"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Marshal is json.Marshal without HTML escaping, which could grow a payload sixfold.
func Marshal(value any) ([]byte, error) {
	if envelope, ok := value.(protocol.Envelope); ok {
		return envelope.MarshalJSON() // This skips the encoder's second scan of the output.
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

// Raw is Marshal for a value whose type can always be encoded. It panics if encoding fails.
func Raw(value any) json.RawMessage {
	data, err := Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// Strings yields every string value in a JSON document.
func Strings(document []byte) iter.Seq[string] {
	return func(yield func(string) bool) { yieldStrings(gjson.ParseBytes(document), yield) }
}

func yieldStrings(value gjson.Result, yield func(string) bool) (more bool) {
	if value.Type != gjson.JSON {
		return value.Type != gjson.String || yield(value.Str)
	}
	for _, member := range value.ForEach {
		if !yieldStrings(member, yield) {
			return false
		}
	}
	return true
}
