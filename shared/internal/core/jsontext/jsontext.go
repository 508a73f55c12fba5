// Package jsontext holds the few JSON helpers that the router's packages share.
package jsontext

import (
	"bytes"
	"encoding/json"
	"iter"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Marshal is json.Marshal without HTML escaping, which could grow a payload sixfold.
func Marshal(value any) ([]byte, error) {
	if envelope, ok := value.(protocol.Envelope); ok {
		return envelope.MarshalJSON() // This skips the encoder's second scan of the output.
	}
	return Append(nil, value, 0)
}

// Append is Marshal onto the end of out. It leaves room for so many more bytes, so that they need no second copy.
func Append(out []byte, value any, room int) ([]byte, error) {
	w := appender{out: out, room: room}
	encoder := json.NewEncoder(&w)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(w.out, []byte("\n")), err
}

type appender struct {
	out  []byte
	room int
}

func (a *appender) Write(encoded []byte) (int, error) {
	a.out = append(slices.Grow(a.out, len(encoded)+a.room), encoded...)
	return len(encoded), nil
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
