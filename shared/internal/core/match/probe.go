package match

import (
	"slices"
	"strconv"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// probe reads one envelope for an index, doing each costly step at most once.
type probe struct {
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

var probes = sync.Pool{New: func() any {
	return &probe{fields: map[string]gjson.Result{}, keywords: map[int32]bool{}}
}}

func (x *Index) probe(e *protocol.Envelope) *probe {
	p := probes.Get().(*probe)
	p.index, p.envelope = x, e
	return p
}

func (p *probe) release() {
	clear(p.fields)
	clear(p.keywords)
	clear(p.scratch)
	*p = probe{fields: p.fields, keywords: p.keywords, candidates: p.candidates, folded: p.folded, scratch: p.scratch}
	probes.Put(p)
}

// firstFailure returns nil if the rule matches.
func (p *probe) firstFailure(r *compiledRule) *condition {
	for i := range r.conditions {
		c := &r.conditions[i]
		if c.source == fromKeywords {
			if !p.hasKeywords(&c.test) {
				return c
			}
		} else if !c.holds(p.values(c)) {
			return c
		}
	}
	return nil
}

func (p *probe) hasKeywords(t *test) bool {
	if t.not != nil {
		return !p.hasKeywords(t.not)
	}
	found := p.foundKeywords()
	return len(found) > 0 && slices.ContainsFunc(t.anyOf, func(word string) bool { return found[p.index.keywords.ids[word]] })
}

func (p *probe) foundKeywords() map[int32]bool {
	if !p.scanned {
		p.scanned = true
		jsontext.Strings(p.envelope.Payload, func(text string) bool {
			p.folded = appendFolded(p.folded[:0], text)
			p.index.keywords.scan(p.folded, p.keywords)
			return true
		})
	}
	return p.keywords
}

// values returns what the condition's field holds. The slice is valid until the next call.
func (p *probe) values(c *condition) (values []string, present bool) {
	e := p.envelope
	switch c.source {
	case fromSender:
		return p.texts(e.Sender)
	case fromMsgType:
		return p.texts(messageType(string(e.MsgType)))
	case fromIntent:
		return p.texts(e.Intent, e.Metadata.Intent)
	case fromLabels:
		if label, ok := e.Labels[c.path[0]]; ok {
			p.scratch = append(p.scratch[:0], label)
			return p.scratch, true
		}
		return nil, false
	default:
		field := p.field(c)
		return p.scalars(field), field.Exists()
	}
}

func (p *probe) texts(texts ...string) (values []string, present bool) {
	p.scratch = slices.DeleteFunc(append(p.scratch[:0], texts...), func(text string) bool { return text == "" })
	return p.scratch, len(p.scratch) > 0
}

// scalars returns a plain value, or the plain values in a list.
func (p *probe) scalars(field gjson.Result) []string {
	p.scratch = p.scratch[:0]
	if !field.IsObject() {
		field.ForEach(func(_, item gjson.Result) bool {
			if item.Type != gjson.JSON {
				p.scratch = append(p.scratch, scalar(item))
			}
			return true
		})
	}
	return p.scratch
}

func (p *probe) field(c *condition) gjson.Result {
	field, ok := p.fields[c.key]
	if ok {
		return field
	}
	field = p.document(c.source)
	for _, step := range c.path {
		var next gjson.Result
		eachMember(field, func(name string, member gjson.Result) {
			if name == step {
				next = member // of a repeated key the last counts, as in most JSON readers
			}
		})
		field = next
	}
	p.fields[c.key] = field
	return field
}

func (p *probe) document(from source) gjson.Result {
	if !p.documents[from].Exists() {
		text := p.envelope.Payload
		switch from {
		case fromContext:
			text = p.envelope.Context
		case fromMetadata:
			text, _ = jsontext.Marshal(p.envelope.Metadata) // metadata that does not encode has no fields
		default:
		}
		p.documents[from] = gjson.ParseBytes(text)
	}
	return p.documents[from]
}

// eachMember visits an object's members by name, and a list's by position.
func eachMember(value gjson.Result, visit func(name string, member gjson.Result)) {
	if value.Type != gjson.JSON {
		return
	}
	isList, position := value.IsArray(), 0
	value.ForEach(func(key, member gjson.Result) bool {
		if isList {
			key.Str = strconv.Itoa(position)
			position++
		}
		visit(key.Str, member)
		return true
	})
}
