package sharedctx

import (
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"
)

// HasHistory reports whether a context has a history. An empty list counts, and null does not.
func HasHistory(doc json.RawMessage) bool { return gjson.GetBytes(doc, keyHistory).Type != gjson.Null }

// PrependHistory puts the entries of a JSON array before the context's own history.
func PrependHistory(doc, entries json.RawMessage) json.RawMessage {
	if len(doc) == 0 {
		return slices.Concat([]byte(`{"`+keyHistory+`":`), entries, []byte("}")) // Most turns bring no context.
	}
	context := parseObject(gjson.ParseBytes(doc))
	history := slices.Concat(gjson.ParseBytes(entries).Array(), context.values[keyHistory].Array())
	context.set(keyHistory, encodeArray(history))
	return context.document()
}

// WithoutHistory gives the rest of a context.
func WithoutHistory(doc json.RawMessage) json.RawMessage {
	context := parseObject(gjson.ParseBytes(doc))
	context.remove(keyHistory)
	return context.documentOrNil()
}

// DropHistory removes the entries of the history that are unwanted. A history that is left empty goes altogether.
func DropHistory(doc json.RawMessage, unwanted func(entry gjson.Result) bool) json.RawMessage {
	if !gjson.GetBytes(doc, keyHistory).IsArray() {
		return doc
	}
	context := parseObject(gjson.ParseBytes(doc))
	all := context.values[keyHistory].Array()
	kept := slices.DeleteFunc(slices.Clone(all), unwanted)
	switch len(kept) {
	case len(all):
		return doc
	case 0:
		context.remove(keyHistory)
	default:
		context.set(keyHistory, encodeArray(kept))
	}
	return context.documentOrNil()
}

// DropEntries removes from the history what equals an entry of a JSON array, however it is encoded.
func DropEntries(doc, entries json.RawMessage) json.RawMessage {
	unwanted := map[string]bool{}
	for _, entry := range gjson.ParseBytes(entries).Array() {
		unwanted[canonical(entry)] = true
	}
	return DropHistory(doc, func(entry gjson.Result) bool { return unwanted[canonical(entry)] })
}
