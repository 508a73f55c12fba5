package match

import (
	"slices"
	"strconv"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// evaluator tests one envelope against an index. It caches what it has parsed, so each costly step runs only once.
type evaluator struct {
	index      *Index
	envelope   *protocol.Envelope
	documents  [sourceCount]gjson.Result
	fields     map[string]gjson.Result
	scanned    bool
	keywords   map[int32]bool
	candidates rankSet
	folded     []byte
	scratch    []string
}

var evaluators = sync.Pool{New: func() any {
	return &evaluator{fields: map[string]gjson.Result{}, keywords: map[int32]bool{}}
}}

func (x *Index) newEvaluator(e *protocol.Envelope) *evaluator {
	ev := evaluators.Get().(*evaluator)
	ev.index = x
	ev.envelope = e
	return ev
}

func (ev *evaluator) release() {
	clear(ev.fields)
	clear(ev.keywords)
	clear(ev.scratch)
	*ev = evaluator{
		fields: ev.fields, keywords: ev.keywords, candidates: ev.candidates, folded: ev.folded, scratch: ev.scratch,
	}
	evaluators.Put(ev)
}

// firstFailure returns the first condition of the rule that does not hold, or nil if the rule matches.
func (ev *evaluator) firstFailure(r *compiledRule) *condition {
	for i := range r.conditions {
		c := &r.conditions[i]
		if c.source == fromKeywords {
			if !ev.hasKeywords(&c.test) {
				return c
			}
		} else if !c.holds(ev.values(c)) {
			return c
		}
	}
	return nil
}

func (ev *evaluator) hasKeywords(t *test) bool {
	if t.not != nil {
		return !ev.hasKeywords(t.not)
	}
	found := ev.foundKeywords()
	isFound := func(word string) bool { return found[ev.index.keywords.ids[word]] }
	return len(found) > 0 && slices.ContainsFunc(t.anyOf, isFound)
}

func (ev *evaluator) foundKeywords() map[int32]bool {
	if !ev.scanned {
		ev.scanned = true
		jsontext.Strings(ev.envelope.Payload, func(text string) bool {
			ev.folded = appendFolded(ev.folded[:0], text)
			ev.index.keywords.scan(ev.folded, ev.keywords)
			return true
		})
	}
	return ev.keywords
}

// values returns what the condition's field holds. The slice is valid until the next call.
func (ev *evaluator) values(c *condition) (values []string, present bool) {
	e := ev.envelope
	switch c.source {
	case fromSender:
		return ev.texts(e.Sender)
	case fromMsgType:
		return ev.texts(messageType(string(e.MsgType)))
	case fromIntent:
		return ev.texts(e.Intent, e.Metadata.Intent)
	case fromLabels:
		if label, ok := e.Labels[c.path[0]]; ok {
			ev.scratch = append(ev.scratch[:0], label)
			return ev.scratch, true
		}
		return nil, false
	default:
		field := ev.field(c)
		return ev.scalars(field), field.Exists()
	}
}

func (ev *evaluator) texts(texts ...string) (values []string, present bool) {
	ev.scratch = slices.DeleteFunc(append(ev.scratch[:0], texts...), func(text string) bool { return text == "" })
	return ev.scratch, len(ev.scratch) > 0
}

// scalars returns a plain value, or the plain values in a list.
func (ev *evaluator) scalars(field gjson.Result) []string {
	ev.scratch = ev.scratch[:0]
	if !field.IsObject() {
		field.ForEach(func(_, item gjson.Result) bool {
			if item.Type != gjson.JSON {
				ev.scratch = append(ev.scratch, scalar(item))
			}
			return true
		})
	}
	return ev.scratch
}

func (ev *evaluator) field(c *condition) gjson.Result {
	field, ok := ev.fields[c.key]
	if ok {
		return field
	}
	field = ev.document(c.source)
	for _, step := range c.path {
		var next gjson.Result
		eachMember(field, func(name string, member gjson.Result) {
			if name == step {
				next = member // If a key is repeated, the last one counts, as in most JSON readers.
			}
		})
		field = next
	}
	ev.fields[c.key] = field
	return field
}

func (ev *evaluator) document(from source) gjson.Result {
	if !ev.documents[from].Exists() {
		text := ev.envelope.Payload
		switch from {
		case fromContext:
			text = ev.envelope.Context
		case fromMetadata:
			text, _ = jsontext.Marshal(ev.envelope.Metadata) // Metadata that cannot be encoded has no fields.
		}
		ev.documents[from] = gjson.ParseBytes(text)
	}
	return ev.documents[from]
}

// eachMember visits an object's members by name, and a list's by position.
func eachMember(value gjson.Result, visit func(name string, member gjson.Result)) {
	if value.Type != gjson.JSON {
		return
	}
	isList := value.IsArray()
	position := 0
	value.ForEach(func(key, member gjson.Result) bool {
		if isList {
			key.Str = strconv.Itoa(position)
			position++
		}
		visit(key.Str, member)
		return true
	})
}
