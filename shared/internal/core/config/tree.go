package config

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// maxValues bounds the memory that a document takes. A short document can expand to many values through aliases.
const maxValues = 1_000_000

type kind uint8

const (
	kindNull kind = iota
	kindText
	kindLiteral // a number, true or false
	kindList
	kindObject
)

// node is a value in a JSON or YAML document, with its line number. A scalar keeps the spelling that it was given.
type node struct {
	kind     kind
	anchored bool
	// below says that a member's value is on the lines below its key.
	below    bool
	line     int
	key      string // within its parent object
	text     string
	children []*node
}

func (n *node) holdsAnchor() bool {
	return n.anchored || slices.ContainsFunc(n.children, func(child *node) bool { return child.anchored })
}

// eachText visits the text of every value in a document, which may be nil.
func (n *node) eachText(visit func(string)) {
	if n == nil {
		return
	}
	visit(n.text)
	for _, child := range n.children {
		child.eachText(visit)
	}
}

func (n *node) member(key string) *node {
	for _, child := range n.children {
		if child.key == key {
			return child
		}
	}
	return nil
}

// take removes a member and returns it, or nil.
func (n *node) take(key string) *node {
	member := n.member(key)
	n.children = slices.DeleteFunc(n.children, func(child *node) bool { return child == member })
	return member
}

// find returns the value at a path. It gives nil if the document lacks it, or if there is no document.
func (n *node) find(at path) *node {
	for _, step := range at {
		if n == nil {
			break
		}
		n = n.child(step)
	}
	return n
}

// child takes one step of a path, or gives nil.
func (n *node) child(step string) *node {
	i, isItem := parseItem(step)
	switch {
	case !isItem:
		return n.member(step)
	case n.kind == kindList && i < len(n.children):
		return n.children[i]
	default:
		return n // A single value stands for a list of one.
	}
}

// lineOf returns the line of the value at a path, or else of the deepest value on that path that the document has.
func (n *node) lineOf(at path) int {
	for _, step := range at {
		if next := n.child(step); next != nil {
			n = next
		} else if step != "action" { // In the short form, an action's keys are in the rule itself.
			break
		}
	}
	return n.line
}

func (n *node) appendJSON(out []byte) []byte {
	switch n.kind {
	case kindNull:
		return append(out, "null"...)
	case kindText:
		return append(out, jsontext.Raw(n.text)...)
	case kindLiteral:
		return append(out, strings.ToLower(n.text)...)
	}
	brackets := "[]"
	if n.kind == kindObject {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i, child := range n.children {
		if i > 0 {
			out = append(out, ',')
		}
		if n.kind == kindObject {
			out = append(append(out, jsontext.Raw(child.key)...), ':')
		}
		out = child.appendJSON(out)
	}
	return append(out, brackets[1])
}

// checkDuplicateKeys refuses an object that has a key twice, because one of the values would be silently lost.
func (n *node) checkDuplicateKeys() *fault {
	lines := make(map[string]int, len(n.children))
	for _, child := range n.children {
		if first, twice := lines[child.key]; twice {
			return lineFault(child.line, "the key %.64q already stands on line %d", child.key, first)
		}
		lines[child.key] = child.line
	}
	return nil
}

// budget counts the values and bytes that a document has used, so that reading stops at the limits.
type budget struct{ values, bytes int }

func (b *budget) spend(line, depth, size int) *fault {
	b.values++
	b.bytes += size
	switch {
	case depth > protocol.MaxNesting:
		return lineFault(line, "the document is nested more than %d levels deep", protocol.MaxNesting)
	case b.values > maxValues:
		return lineFault(line, "the document holds more than %d values, aliases expanded", maxValues)
	case b.bytes > maxStoredBytes:
		return lineFault(line, "the document is larger than 5 MiB once its aliases are expanded")
	default:
		return nil
	}
}

// jsonReader builds nodes from a document that is already known to be valid JSON.
type jsonReader struct {
	src          []byte
	decoder      *json.Decoder
	line, offset int
	limits       *budget // nil when reading the router's own output, which needs no limits
}

func readJSON(src []byte, limits *budget) (*node, *fault) {
	r := jsonReader{src: src, decoder: json.NewDecoder(bytes.NewReader(src)), line: 1, limits: limits}
	r.decoder.UseNumber()
	return r.value(0)
}

func (r *jsonReader) token() json.Token {
	token, _ := r.decoder.Token() // the document is valid
	end := int(r.decoder.InputOffset())
	r.line += bytes.Count(r.src[r.offset:end], []byte("\n"))
	r.offset = end
	return token
}

func (r *jsonReader) value(depth int) (*node, *fault) {
	token := r.token()
	n := &node{line: r.line}
	if r.limits != nil {
		if f := r.limits.spend(r.line, depth, 0); f != nil {
			return nil, f
		}
	}
	switch token := token.(type) {
	case string:
		n.kind, n.text = kindText, token
	case json.Number:
		n.kind, n.text = kindLiteral, token.String()
	case bool:
		n.kind, n.text = kindLiteral, strconv.FormatBool(token)
	case json.Delim:
		n.kind = kindList
		if token == '{' {
			n.kind = kindObject
		}
		return n, r.children(n, depth+1)
	}
	return n, nil
}

func (r *jsonReader) children(n *node, depth int) *fault {
	for r.decoder.More() {
		var key string
		if n.kind == kindObject {
			key, _ = r.token().(string)
		}
		child, f := r.value(depth)
		if f != nil {
			return f
		}
		child.key = key
		n.children = append(n.children, child)
	}
	r.token()
	if n.kind == kindObject {
		return n.checkDuplicateKeys()
	}
	return nil
}
