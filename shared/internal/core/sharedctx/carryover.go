package sharedctx

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Carryover is what agents wrote into the contexts of a conversation's turns. Its JSON names are a stored format.
type Carryover struct {
	// Doc holds the summary and the fields, which the next turn starts with.
	Doc json.RawMessage `json:"doc,omitempty"`
	// Authors covers other keys too, which stay their agent's if the sender brings them back unchanged.
	Authors Authors `json:"authors,omitempty"`
}

// Authors says who wrote the values of a context. It is keyed as State.Owners is.
type Authors map[string]Author

// Author is an agent, a digest of the value that it wrote, and when it answered with that.
type Author struct {
	Agent  string    `json:"agent"`
	Digest string    `json:"digest"`
	At     time.Time `json:"at,omitzero"`
}

const (
	summaryPath = topLevel + keySummary
	// These keep a Carryover small, whatever agents write. Keys that are carried do not count towards maxAuthors.
	maxAuthors   = 50
	maxPathBytes = 200
)

// Answered is the context of a turn that has been answered.
type Answered struct {
	State
	// Brought is the context that Sender sent, and Carried is what Carryover.Start added to it.
	Brought json.RawMessage
	Carried Authors
	// Agent is the one that answered, and At is when.
	Sender, Agent string
	At            time.Time
}

// authorOf names the agent that wrote a value in this turn, if one did.
func (turn Answered) authorOf(path string, value, brought gjson.Result) string {
	switch {
	case equal(value, brought) || turn.Carried.wrote(path, value):
		return "" // It may be older than what a turn that ran at the same time has left.
	case path == summaryPath:
		return turn.Agent // A summary has no owner.
	case turn.Owners[path] == turn.Sender || len(path) > maxPathBytes:
		return ""
	default:
		return turn.Owners[path]
	}
}

// After adds what agents wrote in a turn. Of the summary and the fields it keeps quota characters.
func (c Carryover) After(turn Answered, quota int) Carryover {
	values, brought := valuesByPath(c.Doc), valuesByPath(turn.Brought)
	written := Authors{}
	for path, value := range valuesByPath(turn.Doc) {
		agent := turn.authorOf(path, value, brought[path])
		if agent != "" && !c.Authors[path].At.After(turn.At) {
			values[path] = value
			written[path] = Author{Agent: agent, Digest: digestOf(value), At: turn.At}
		}
	}
	if len(written) == 0 {
		return c
	}
	next := Carryover{Doc: Trim(summaryAndFields(values), quota), Authors: Authors{}}
	next.Authors.fillFrom(written)
	next.Authors.fillFrom(c.Authors)
	for path, value := range valuesByPath(next.Doc) {
		author := cmp.Or(written[path], c.Authors[path])
		author.Digest = digestOf(value) // Trim may have cut the summary.
		next.Authors[path] = author
	}
	return next
}

func (a Authors) fillFrom(others Authors) {
	for _, path := range slices.Sorted(maps.Keys(others)) {
		if _, known := a[path]; !known && len(a) < maxAuthors {
			a[path] = others[path]
		}
	}
}

// Start gives the state of a new turn: what the sender brings, over what is carried. It also says what was carried.
func (c Carryover) Start(brought json.RawMessage, sender string) (state State, carried Authors) {
	state, carried = Start(underlay(brought, c.Doc), sender, State{}), Authors{}
	own := valuesByPath(brought)
	for path, value := range valuesByPath(state.Doc) {
		if !c.Authors.wrote(path, value) {
			continue
		}
		_, owned := state.Owners[path]
		switch {
		case !equal(value, own[path]):
			carried[path] = c.Authors[path]
			delete(state.Owners, path) // The sender did not ask for this value, so any agent may replace it.
		case owned:
			state.Owners[path] = c.Authors[path].Agent
		}
	}
	return state, carried
}

// CatchUp gives a waiting task's state with what agents have written since it asked, and says what that is. The
// sender's own fields stay.
func (c Carryover) CatchUp(state State, sender string, asked time.Time) (State, Authors) {
	values, newer, owners := map[string]gjson.Result{}, Authors{}, maps.Clone(state.Owners)
	for path, value := range valuesByPath(c.Doc) {
		if c.Authors[path].At.After(asked) && state.ownerOf(path) != sender {
			values[path], newer[path] = value, c.Authors[path]
			delete(owners, path) // As in a new turn, anyone may replace what was carried.
		}
	}
	if len(newer) == 0 {
		return state, nil
	}
	return State{Doc: underlay(summaryAndFields(values), state.Doc), Owners: owners}, newer
}

// ownerOf names the owner of a key or a field. Whoever gave "fields" an unusual type owns it as a whole.
func (s State) ownerOf(path string) string {
	if strings.HasPrefix(path, inFields) {
		return cmp.Or(s.Owners[path], s.Owners[topLevel+keyFields])
	}
	return s.Owners[path]
}

// Withhold takes the summary and the fields of these authors out of a context, apart from those of the named agent.
func (a Authors) Withhold(doc json.RawMessage, except string) json.RawMessage {
	if len(a) == 0 {
		return doc
	}
	withheld := func(path string, value gjson.Result) bool { return a.wrote(path, value) && a[path].Agent != except }
	context := parseObject(gjson.ParseBytes(doc))
	if withheld(summaryPath, context.values[keySummary]) {
		context.remove(keySummary)
	}
	if context.values[keyFields].IsObject() {
		fields := parseObject(context.values[keyFields])
		for name, value := range fields.values {
			if withheld(inFields+name, value) {
				fields.remove(name)
			}
		}
		context.set(keyFields, fields.encode())
		if len(fields.keys) == 0 {
			context.remove(keyFields)
		}
	}
	return context.documentOrNil()
}

func (a Authors) wrote(path string, value gjson.Result) bool {
	author, known := a[path]
	return known && author.Digest == digestOf(value)
}

// underlay adds to a context the keys and the fields of another that it lacks.
func underlay(doc, other json.RawMessage) json.RawMessage {
	if len(other) == 0 {
		return doc
	}
	context, below := parseObject(gjson.ParseBytes(doc)), parseObject(gjson.ParseBytes(other))
	for _, key := range below.keys {
		own := context.values[key]
		switch {
		case own.Type == gjson.Null:
			context.set(key, below.values[key])
		case key == keyFields && own.IsObject():
			fields := parseObject(below.values[key])
			for name, value := range own.ForEach {
				fields.set(name.Str, value)
			}
			context.set(key, fields.encode())
		}
	}
	return context.document()
}

// valuesByPath gives a context's keys and fields, apart from its history, keyed as State.Owners is.
func valuesByPath(doc json.RawMessage) map[string]gjson.Result {
	values := map[string]gjson.Result{}
	for key, value := range parseObject(gjson.ParseBytes(doc)).values {
		switch {
		case key == keyFields && value.IsObject():
			for name, field := range parseObject(value).values {
				values[inFields+name] = field
			}
		case key != keyHistory:
			values[topLevel+key] = value
		}
	}
	return values
}

// summaryAndFields makes a context of those among the values.
func summaryAndFields(values map[string]gjson.Result) json.RawMessage {
	context, fields := parseObject(gjson.Result{}), parseObject(gjson.Result{})
	for _, path := range slices.Sorted(maps.Keys(values)) {
		if name, isField := strings.CutPrefix(path, inFields); isField {
			fields.set(name, values[path])
		} else if path == summaryPath {
			context.set(keySummary, values[path])
		}
	}
	if len(fields.keys) > 0 {
		context.set(keyFields, fields.encode())
	}
	return context.documentOrNil()
}

func digestOf(value gjson.Result) string {
	sum := sha256.Sum256([]byte(canonical(value)))
	return base64.RawStdEncoding.EncodeToString(sum[:9])
}
