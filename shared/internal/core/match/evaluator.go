package match

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// evaluator tests one envelope against an index. It caches what it has parsed, so each costly step runs only once.
type evaluator struct {
	index      *Index
	envelope   protocol.Envelope // a copy, so that the caller's can stay on its stack
	documents  [sourceCount]gjson.Result
	fields     map[string]gjson.Result
	scanned    bool
	keywords   foundSet
	literals   foundSet
	candidates rankSet
	dropped    rankSet
	folded     []byte
	marked     []byte
	scratch    []string
}

var evaluators = sync.Pool{New: func() any {
	return &evaluator{fields: map[string]gjson.Result{}}
}}

func (x *Index) newEvaluator(e *protocol.Envelope) *evaluator {
	ev := evaluators.Get().(*evaluator)
	ev.index = x
	ev.envelope = *e
	return ev
}

func (ev *evaluator) release() {
	clear(ev.fields)
	ev.keywords.reset()
	ev.literals.reset()
	clear(ev.scratch)
	*ev = evaluator{
		fields: ev.fields, keywords: ev.keywords, literals: ev.literals, candidates: ev.candidates,
		dropped: ev.dropped, folded: ev.folded, marked: ev.marked, scratch: ev.scratch,
	}
	evaluators.Put(ev)
}

// firstFailure returns the first condition of the rule that does not hold, or nil if the rule matches. It relies on
// the literals that selectCandidates has found.
func (ev *evaluator) firstFailure(r *compiledRule) *condition {
	for i := range r.conditions {
		c := &r.conditions[i]
		if c.source == fromKeywords {
			if !ev.hasKeywords(&c.test) {
				return c
			}
		} else if ev.rulesOut(c) || !c.holds(ev.values(c)) {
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
	isFound := func(word string) bool { return found.has(ev.index.keywords.ids[word]) }
	return len(found.ids) > 0 && slices.ContainsFunc(t.anyOf, isFound)
}

func (ev *evaluator) foundKeywords() *foundSet {
	if ev.scanned {
		return &ev.keywords
	}
	ev.scanned = true
	for quoted, rest := nextText(ev.envelope.Payload); quoted != nil; quoted, rest = nextText(rest) {
		ev.scanText(quoted)
	}
	if ev.index.hasWords {
		for _, value := range ev.field(&wordsField).Array() {
			if value.Type == gjson.Number || value.IsBool() {
				ev.scanWords([]byte(value.String()))
			}
		}
	}
	return &ev.keywords
}

// scanText finds the keywords and words in a JSON string. Plain ASCII is searched where it stands.
func (ev *evaluator) scanText(quoted []byte) {
	text := quoted[1 : len(quoted)-1]
	if !isASCII(text) || bytes.IndexByte(text, '\\') >= 0 {
		ev.folded = appendFolded(ev.folded[:0], gjson.ParseBytes(quoted).Str)
		text = ev.folded
	}
	scan(ev.index.keywords, text, &ev.keywords)
	if ev.index.hasWords {
		ev.scanWords(text)
	}
}

func (ev *evaluator) scanWords(folded []byte) {
	ev.marked = appendMarked(ev.marked[:0], folded)
	scan(ev.index.keywords, ev.marked, &ev.keywords)
}

// values returns what the condition's field holds. The slice is valid until the next call.
func (ev *evaluator) values(c *condition) (values []string, present bool) {
	e := &ev.envelope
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
		for _, item := range field.ForEach {
			if item.Type != gjson.JSON {
				ev.scratch = append(ev.scratch, scalar(item))
			}
		}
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
		for key, member := range field.ForEach {
			if stepTo(key) == step {
				next = member // If a key is repeated, the last one counts, as in most JSON readers.
			}
		}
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

// stepTo returns the step of a path that leads to a member: its name in an object, or its position in a list. For a
// plain value, which ForEach visits as its own member, the step is empty and so is in no path.
func stepTo(key gjson.Result) string {
	if key.Type == gjson.Number {
		return strconv.Itoa(int(key.Num))
	}
	return key.Str
}

// Misses lists the enabled rules that e does not match, each with the first condition that failed. It stops at the
// rule before, unless that is nil, and after limit rules, unless that is zero.
func (x *Index) Misses(e *protocol.Envelope, before *protocol.Rule, limit int) []protocol.Considered {
	ev := x.newEvaluator(e)
	defer ev.release()
	ev.selectCandidates()
	var misses []protocol.Considered
	for i := range x.rules {
		rule := &x.rules[i]
		if before != nil && Compare(rule.Rule, before) >= 0 || limit > 0 && len(misses) == limit {
			break
		}
		failed := ev.firstFailure(rule)
		if failed != nil {
			miss := protocol.Considered{Stage: protocol.StageRule, Rule: rule.Name, Reason: ev.describe(failed)}
			misses = append(misses, miss)
		}
	}
	return misses
}

func (ev *evaluator) describe(c *condition) string {
	wanted := shorten(c.written)
	if c.source == fromKeywords {
		kind := "keyword"
		if c.findsWords() {
			kind = "word"
		}
		if c.not != nil {
			return fmt.Sprintf("the payload's text fails the %s condition %s", kind, wanted)
		}
		return fmt.Sprintf("the payload has none of the %ss %s", kind, wanted)
	}
	if strings.HasPrefix(wanted, "[") {
		wanted = "one of " + wanted
	}
	values, present := ev.values(c)
	var found string
	switch {
	case !present:
		found = "missing"
	case c.source >= fromPayload:
		found = shorten(ev.field(c).Raw)
	default:
		found = shorten(fmt.Sprintf("%q", values[0]))
	}
	return fmt.Sprintf("%s is %s, and the rule needs %s", c.key, found, wanted)
}

func shorten(text string) string {
	short := fmt.Sprintf("%.120s", text)
	if len(short) < len(text) {
		short += "…"
	}
	return short
}
