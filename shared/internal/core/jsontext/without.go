package jsontext

import (
	"encoding/json"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Without gives a valid JSON document without those members of its objects for which drop is true. The rest keeps its
// order and its digits. The path ends in the member's name, and drop must not keep it.
func Without(document []byte, drop func(path []string, value gjson.Result) bool) json.RawMessage {
	return appendWithout(nil, gjson.ParseBytes(document), nil, drop)
}

func appendWithout(out []byte, value gjson.Result, path []string, drop func([]string, gjson.Result) bool) []byte {
	if value.Type != gjson.JSON || len(path) >= protocol.MaxNesting {
		return append(out, value.Raw...)
	}
	isObject := value.IsObject()
	brackets := "[]"
	if isObject {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	kept := 0
	for key, member := range value.ForEach {
		name := key.Str
		if !isObject {
			name = strconv.Itoa(kept)
		}
		path := append(path, name)
		if isObject && drop(path, member) {
			continue
		}
		if kept > 0 {
			out = append(out, ',')
		}
		if isObject {
			out = append(append(out, key.Raw...), ':')
		}
		out = appendWithout(out, member, path, drop)
		kept++
	}
	return append(out, brackets[1])
}
