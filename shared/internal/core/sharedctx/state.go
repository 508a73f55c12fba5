// Package sharedctx manages the context that agents share: who may change which key, and how the context is trimmed
// to a quota. Its functions are pure, expect valid JSON, and do not modify their arguments.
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
	// Owners maps each key to the agent that wrote it. A top-level key is written "/name", and a field "fields/name".
	// A field that was carried over from an earlier turn has no owner.
	Owners map[string]string `json:"owners,omitempty"`
}

const (
	topLevel = "/"
	inFields = "fields/"
)

// Start returns the state of a new request. A key whose value is the same as in earlier keeps its owner, so that an
// agent does not take a context over by passing it on. All other keys belong to author.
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
		case key == keySummary, key == keyHistory && value.IsArray(): // These have no owner.
		default:
			claim(topLevel+key, value, before.values[key])
		}
	}
	return State{Doc: doc, Owners: owners}
}

// Merge applies the context that author proposes, as far as author is allowed to. An author may append to history,
// rewrite summary, add keys (also inside fields) and change its own keys. A key that the proposal leaves out is kept.
// Merging the same proposal again changes nothing.
func Merge(s State, proposed json.RawMessage, author string) State {
	if len(proposed) == 0 {
		return s // Most requests have no context, and must not pay for parsing one.
	}
	changes := parseObject(gjson.ParseBytes(proposed))
	if len(changes.keys) == 0 {
		return s
	}
	owners := make(map[string]string, len(s.Owners))
	maps.Copy(owners, s.Owners)
	write := func(into *object, scope, key string, value gjson.Result) {
		old, exists := into.values[key]
		owner, owned := owners[scope+key]
		mayChange := !owned || owner == author
		if !exists || mayChange && !equal(old, value) {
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
			// The sender gave this key an unusual type, so it has an owner like any other key.
			if !value.IsArray() && !value.IsObject() && value.Type != gjson.Null {
				write(doc, topLevel, key, value)
			}
		default:
			write(doc, topLevel, key, value)
		}
	}
	return State{Doc: doc.document(), Owners: owners}.bounded(author)
}

// maxKeptBytes keeps a context from growing beyond the size of an envelope as agents add to it.
const maxKeptBytes = 1 << 20

func (s State) bounded(author string) State {
	for quota := maxKeptBytes / 2; len(s.Doc) > maxKeptBytes; quota /= 2 {
		s = Start(Trim(s.Doc, quota), author, s)
	}
	return s
}

// isCutFrom reports whether echo is what Trim left of the summary whole. Such an echo must not replace the summary.
func isCutFrom(echo, whole string) bool {
	start, cut := strings.CutSuffix(echo, ellipsis)
	return cut && len(start) < len(whole) && strings.HasPrefix(whole, start)
}
