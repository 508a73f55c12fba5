package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/lazyregexp"
)

// readYAML reads the one document in src. It returns nil if src has no content.
func readYAML(src []byte) (*node, *fault) {
	// The parser builds its whole tree before the budget can count it, so estimate the number of values first.
	separators := 0
	for _, separator := range []string{",", "- ", "-\n", "-\r", ":"} {
		separators += bytes.Count(src, []byte(separator))
	}
	if separators > maxValues {
		return nil, lineFault(0, "the document holds more than %d values", maxValues)
	}
	var root *node
	decoder := yaml.NewDecoder(bytes.NewReader(src))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return root, nil
		}
		if err != nil {
			reason := strings.TrimPrefix(err.Error(), "yaml: ")
			return nil, lineFault(0, "not valid YAML or JSON: %.300s%s", reason, likelyCause(src))
		}
		n, f := fromYAML(document.Content[0], 0, new(budget))
		switch {
		case f != nil:
			return nil, f
		case n.kind == kindNull:
		case root != nil:
			return nil, lineFault(n.line, "a second document starts here; join the two into one")
		default:
			root = n
		}
	}
}

// variableInBraces matches a variable that is not quoted, in a mapping that is written on one line.
var variableInBraces = lazyregexp.New(`^[^#]*[^$]\{(.*,)?[^:,]*: [^"',]*\$\{`)

// likelyCause looks for common mistakes that the parser's own messages do not explain.
func likelyCause(src []byte) string {
	number := 0
	for line := range strings.Lines(string(src)) {
		number++
		line = strings.TrimLeft(line, " ")
		switch {
		case strings.HasPrefix(line, "```"):
			return fmt.Sprintf(" (line %d is a Markdown fence; remove it)", number)
		case strings.HasPrefix(strings.TrimSpace(line), "//"):
			return fmt.Sprintf(" (line %d is a // comment; comments start with #)", number)
		case strings.HasPrefix(line, "\t") && !bytes.HasPrefix(src, []byte("{")):
			return fmt.Sprintf(" (line %d is indented with a tab; use spaces)", number)
		case strings.Contains(line, ":\u00a0"), strings.HasPrefix(line, "\u00a0"), strings.HasPrefix(line, "\u3000"):
			return fmt.Sprintf(" (line %d has a no-break or full-width space; use a plain one)", number)
		case variableInBraces().MatchString(line):
			return fmt.Sprintf(" (line %d has a ${…} within { }; put that value in quotes)", number)
		}
	}
	return ""
}

func fromYAML(y *yaml.Node, depth int, limits *budget) (*node, *fault) {
	n := &node{line: y.Line, anchored: y.Anchor != ""}
	if y.Kind == yaml.AliasNode {
		y = y.Alias
	}
	if f := limits.spend(n.line, depth, len(y.Value)); f != nil {
		return nil, f
	}
	tag := y.ShortTag()
	switch {
	case !strings.HasPrefix(tag, "!!"):
		return nil, lineFault(n.line, "the tag %.64q means nothing here; put text that starts with ! in quotes", tag)
	case y.Kind == yaml.MappingNode:
		n.kind = kindObject
		return n, n.addMembers(y, depth+1, limits)
	case y.Kind == yaml.SequenceNode:
		n.kind = kindList
		for _, item := range y.Content {
			child, f := fromYAML(item, depth+1, limits)
			if f != nil {
				return nil, f
			}
			n.children = append(n.children, child)
		}
	case tag == "!!null":
	case y.Style == 0 && (tag == "!!bool" || isJSONNumber(y.Value)):
		n.kind, n.text = kindLiteral, y.Value
	default: // Values such as 007, 1_000 and 2026-01-02 are text too, so that they keep their spelling.
		n.kind, n.text = kindText, y.Value
	}
	return n, nil
}

// addMembers adds a mapping's own members, and then those that it merges in with "<<" and does not override.
func (n *node) addMembers(mapping *yaml.Node, depth int, limits *budget) *fault {
	var merged []*node
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := pair[0]
		if key.Kind != yaml.ScalarNode {
			return lineFault(key.Line, "a key must be plain text")
		}
		limits.bytes += len(key.Value)
		child, f := fromYAML(pair[1], depth, limits)
		switch {
		case f != nil:
			return f
		case key.ShortTag() != "!!merge":
			child.below = child.line > key.Line || pair[1].Style == yaml.FoldedStyle
			child.key, child.line = key.Value, key.Line
			n.children = append(n.children, child)
		case child.kind == kindList:
			merged = append(merged, child.children...)
		default:
			merged = append(merged, child)
		}
	}
	if f := n.checkDuplicateKeys(); f != nil || merged == nil {
		return f
	}
	taken := map[string]bool{}
	for _, child := range n.children {
		taken[child.key] = true
	}
	for _, source := range merged {
		if source.kind != kindObject {
			return lineFault(source.line, "<< merges only objects")
		}
		for _, child := range source.children {
			if !taken[child.key] {
				taken[child.key] = true
				n.children = append(n.children, child)
			}
		}
	}
	return nil
}

func isJSONNumber(text string) bool {
	return text != "" && strings.IndexByte("-0123456789", text[0]) >= 0 && json.Valid([]byte(text))
}

// YAML writes a value with the same keys, in the same order, as its JSON. Parse and ParseRule read it back unchanged.
func YAML(v any) ([]byte, error) {
	src, err := jsontext.Marshal(v)
	if err != nil {
		return nil, fmt.Errorf("write YAML: %w", err)
	}
	root, f := readJSON(src, nil)
	if f != nil {
		return nil, fmt.Errorf("write YAML: %s", f.message)
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(root.toYAML()), encoder.Close()); err != nil {
		return nil, fmt.Errorf("write YAML: %w", err)
	}
	return out.Bytes(), nil
}

func (n *node) toYAML() *yaml.Node {
	y := &yaml.Node{Kind: yaml.SequenceNode}
	switch n.kind {
	case kindNull:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	case kindLiteral:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: n.text}
	case kindText:
		return yamlText(n.text)
	case kindObject:
		y.Kind = yaml.MappingNode
	case kindList:
	}
	for _, child := range n.children {
		if n.kind == kindObject {
			y.Content = append(y.Content, yamlText(child.key))
		}
		y.Content = append(y.Content, child.toYAML())
	}
	return y
}

func yamlText(text string) *yaml.Node {
	y := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	unprintable := func(r rune) bool { return !unicode.IsPrint(r) }
	if text == "<<" || isJSONNumber(text) || strings.ContainsFunc(text, unprintable) {
		y.Style = yaml.DoubleQuotedStyle
	}
	return y
}
