package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Fill gives a config file with its variables filled in, for Parse to read. It fails if one is not set. The values are
// put into the parsed document, so they cannot change its structure, and each key stays on its line.
func Fill(src []byte, getenv func(string) string) ([]byte, error) {
	if !hasVariables(src) {
		return src, nil // Whoever parses it will report any fault.
	}
	root, f := readDocument(src)
	if f != nil {
		return nil, f.asError(protocol.CodeInvalidConfig, nil)
	}
	written := root.outline()
	c := checker{root: root, getenv: getenv}
	_, source, err := c.parse()
	switch {
	case err != nil:
		return nil, err
	case source.Unset != "":
		return nil, protocol.Errorf(protocol.CodeInvalidConfig,
			"not set in the environment: %s; a literal ${NAME} is written $${NAME}", source.Unset)
	case !c.filled:
		return src, nil
	}
	w := flowWriter{line: 1}
	w.write(written)
	return w.out, nil
}

// hasVariables tells without parsing a file whether it may have something to fill in.
func hasVariables(src []byte) bool {
	text, f := readText(src, protocol.MaxConfigBytes)
	return f == nil && variablesIn(string(text)) != nil
}

// fill puts the values of the variables into cfg and into the document. It leaves a value that has an unset one.
func (c *checker) fill(cfg *protocol.Config) {
	c.unset = map[string]int{}
	for _, f := range fillables(cfg) {
		c.owner = f.owner
		variables := variablesIn(f.value)
		complete := variables != nil
		for _, name := range variables {
			complete = c.checkVariable(f.at, name) && complete
		}
		c.owner = ""
		if !complete {
			continue
		}
		escaped := escapeVariables(replaceVariables(f.value, c.variable))
		f.set(escaped)
		if n := c.root.find(f.at); n != nil {
			n.text, c.filled = escaped, true
		}
	}
}

// RedactFilledPaths hides, in the diff of a config file, the path of each address if a variable gave any of it. A
// webhook has its secret there, and the router cannot tell it from any other path.
func RedactFilledPaths(diff string, src []byte, getenv func(string) string) string {
	if diff == "" || !hasVariables(src) {
		return diff
	}
	c := checker{getenv: getenv}
	var hidden []string
	root, _ := readDocument(src)
	root.eachText(func(written string) {
		if variablesIn(written) == nil {
			return
		}
		address, _, _ := strings.Cut(replaceVariables(written, c.variable), "?")
		_, hostAndPath, _ := strings.Cut(address, "://")
		if _, urlPath, _ := strings.Cut(hostAndPath, "/"); !strings.Contains(written, urlPath) {
			hidden = append(hidden, hostAndPath)
		}
	})
	// The longest goes first, since one address may be the start of another.
	slices.SortFunc(hidden, func(a, b string) int { return len(b) - len(a) })
	for _, hostAndPath := range hidden {
		host, _, _ := strings.Cut(hostAndPath, "/")
		diff = strings.ReplaceAll(diff, hostAndPath, host+"/"+protocol.Redacted)
	}
	return diff
}

// variable gives a variable's value. One that was read from a file often ends in a line break.
func (c *checker) variable(name string) string { return strings.TrimSpace(c.getenv(name)) }

// checkVariable reports whether a variable has a value. An empty one counts as unset, because that is how a CI system
// passes a secret that it withholds.
func (c *checker) checkVariable(at path, name string) bool {
	switch {
	case !isVariableName(name):
		c.failf(at, "%s is not a plain ${NAME}, and no other form is filled in; another $ before it keeps it as text",
			showVariable(name))
	case !utf8.ValidString(c.variable(name)):
		c.failf(at, "the value of %s is not UTF-8 text", showVariable(name))
	case c.variable(name) != "":
		return true
	case c.unset[name] == 0 || c.root.lineOf(at) < c.unset[name]:
		c.unset[name] = c.root.lineOf(at)
	}
	return false
}

// listUnset names the unset variables in the order of their lines.
func listUnset(lines map[string]int) string {
	names := slices.Collect(maps.Keys(lines))
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(lines[a]-lines[b], cmp.Compare(a, b)) })
	for i, name := range names {
		names[i] = fmt.Sprintf("%s (line %d)", showVariable(name), lines[name])
	}
	return strings.Join(firstOf(names, maxNameWarnings, "and %d more"), ", ")
}

// outline copies a document's lists and objects, which parsing rearranges. The copy shares the plain values.
func (n *node) outline() *node {
	if n.kind < kindList {
		return n
	}
	copied := *n
	copied.children = make([]*node, len(n.children))
	for i, child := range n.children {
		copied.children[i] = child.outline()
	}
	return &copied
}

// flowWriter writes a document as YAML in braces and brackets, where line breaks can stand anywhere. That lets it put
// each value on the line that it came from. What an alias brought in stands on the line of the alias.
type flowWriter struct {
	out  []byte
	line int
}

func (w *flowWriter) write(n *node) {
	switch n.kind {
	case kindNull:
		w.out = append(w.out, "null"...)
	case kindLiteral:
		w.out = append(w.out, n.text...)
	case kindText:
		w.out = strconv.AppendQuote(w.out, n.text) // YAML has all of Go's escapes.
	case kindList:
		w.writeChildren(n, '[', ']')
	case kindObject:
		// Merged members were written earlier than the object's own.
		slices.SortStableFunc(n.children, func(a, b *node) int { return a.line - b.line })
		w.writeChildren(n, '{', '}')
	}
}

func (w *flowWriter) writeChildren(n *node, opening, closing byte) {
	w.out = append(w.out, opening)
	for i, child := range n.children {
		if i > 0 {
			w.out = append(w.out, ',')
		}
		for ; w.line < child.line; w.line++ {
			w.out = append(w.out, '\n')
		}
		if n.kind == kindObject {
			w.out = append(strconv.AppendQuote(w.out, child.key), ": "...)
		}
		w.write(child)
	}
	w.out = append(w.out, closing)
}
