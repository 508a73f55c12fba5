// Package sharedctx keeps the context that agents share: who may change what, and how it is held
// to a quota. Its functions are pure, take valid JSON, and leave their arguments as they were.
package sharedctx

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/tidwall/gjson"
)

// State is a context and who wrote its keys. The zero value is no context.
type State struct {
	Doc json.RawMessage `json:"doc,omitempty"`
	// Owners has "/name" for a top-level key and "fields/name" for a key in fields.
	Owners map[string]string `json:"owners,omitempty"`
}

const (
	topLevel = "/"
	inFields = "fields/"
)

// Start makes the state of a new request. A key whose value equals earlier's keeps its owner, so
// that passing a context on does not take it over. The others belong to author.
func Start(doc json.RawMessage, author string, earlier State) State {
	if len(doc) == 0 {
		return State{}
	}
	owners := map[string]string{}
	claim := func(path string, value, before gjson.Result) {
		if owner, ok := earlier.Owners[path]; ok && equal(value, before) {
			owners[path] = owner
		} else {
			owners[path] = author
		}
	}
	before := parseObject(gjson.ParseBytes(earlier.Doc))
	for key, value := range parseObject(gjson.ParseBytes(doc)).values {
		switch {
		case key == keyFields && value.IsObject():
			fieldsBefore := parseObject(before.values[keyFields])
			for name, field := range parseObject(value).values {
				claim(inFields+name, field, fieldsBefore.values[name])
			}
		case key == keySummary, key == keyHistory && value.IsArray():
		default:
			claim(topLevel+key, value, before.values[key])
		}
	}
	return State{Doc: doc, Owners: owners}
}

// Merge takes from the context that author proposes what author may change: it appends to history,
// rewrites summary, adds keys (also inside fields) and changes its own. A key that is left out
// stays. Merging the same proposal again changes nothing.
func Merge(s State, proposed json.RawMessage, author string) State {
	if len(proposed) == 0 {
		return s
	}
	changes := parseObject(gjson.ParseBytes(proposed))
	if len(changes.keys) == 0 {
		return s
	}
	owners := make(map[string]string, len(s.Owners))
	maps.Copy(owners, s.Owners)
	write := func(into *object, scope, key string, value gjson.Result) {
		old, exists := into.values[key]
		if !exists || owners[scope+key] == author && !equal(old, value) {
			into.set(key, value)
			owners[scope+key] = author
		}
	}
	doc := parseObject(gjson.ParseBytes(s.Doc))
	for _, key := range changes.keys {
		old, value := doc.values[key], changes.values[key]
		unset := old.Type == gjson.Null
		switch {
		case key == keySummary:
			if value.Type != gjson.Null && !isCutFrom(value.Str, old.Str) {
				doc.set(key, value)
			}
		case key == keyHistory && (unset || old.IsArray()):
			if value.Type != gjson.Null {
				doc.set(key, encodeArray(appendHistory(old.Array(), value.Array())))
			}
		case key == keyFields && (unset || old.IsObject()):
			if value.IsObject() {
				fields, offered := parseObject(old), parseObject(value)
				for _, name := range offered.keys {
					write(fields, inFields, name, offered.values[name])
				}
				doc.set(key, fields.encode())
			}
		case key == keyHistory, key == keyFields:
			// A sender gave these another shape. They are its own, like any other key.
			if !value.IsArray() && !value.IsObject() && value.Type != gjson.Null {
				write(doc, topLevel, key, value)
			}
		default:
			write(doc, topLevel, key, value)
		}
	}
	return State{Doc: doc.document(), Owners: owners}.bounded(author)
}

// maxKeptBytes keeps a context that agents add to from outgrowing any envelope.
const maxKeptBytes = 1 << 20

func (s State) bounded(author string) State {
	for quota := maxKeptBytes / 2; len(s.Doc) > maxKeptBytes; quota /= 2 {
		s = Start(Trim(s.Doc, quota), author, s)
	}
	return s
}

// isCutFrom recognises the echo of a summary that Trim cut, which must not replace the whole one.
func isCutFrom(echo, whole string) bool {
	start, cut := strings.CutSuffix(echo, ellipsis)
	return cut && len(start) < len(whole) && strings.HasPrefix(whole, start)
}
