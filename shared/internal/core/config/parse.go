// Package config reads, checks and compiles the routing configuration and agents' registrations.
package config

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Parse reads and validates a config in JSON or YAML. It returns the config in long form (with every shorthand
// expanded) and its source, which has any warnings. It fails with INVALID_CONFIG or TOO_LARGE.
func Parse(src []byte) (protocol.Config, *Source, error) {
	return ParseFile(src, nil)
}

// ParseFile is like Parse, and fills in variables from getenv. It leaves those that are not set, and lists them in the
// source.
func ParseFile(src []byte, getenv func(string) string) (protocol.Config, *Source, error) {
	root, f := readDocument(src)
	if f != nil {
		return protocol.Config{}, nil, f.asError(protocol.CodeInvalidConfig, nil)
	}
	c := checker{root: root, getenv: getenv}
	return c.parse()
}

func (c *checker) parse() (protocol.Config, *Source, error) {
	var cfg protocol.Config
	c.fault = c.normalizeAliases(c.root)
	if c.fault == nil {
		c.fault = decode(c.root, reflect.ValueOf(&cfg).Elem())
	}
	if c.fault == nil && c.getenv != nil {
		c.fill(&cfg)
	}
	if c.fault == nil {
		c.config(&cfg)
	}
	if c.fault != nil {
		return protocol.Config{}, nil, c.fault.asError(protocol.CodeInvalidConfig, c.root)
	}
	return cfg, c.sourceOfConfig(&cfg), nil
}

// ParseRule reads one rule as Parse would. The source may leave out the name.
func ParseRule(name string, src []byte) (protocol.Rule, *Source, error) {
	rule := protocol.Rule{Name: name}
	root, f := readDocument(src)
	c := checker{root: root}
	if f == nil {
		f = decode(root, reflect.ValueOf(&rule).Elem())
	}
	if f == nil {
		if rule.Name == "" {
			rule.Name = name
		} else if name != "" && rule.Name != name {
			c.failf(path{"name"}, "is %.128q, but the rule is being saved as %.128q", rule.Name, name)
		}
		c.rule(nil, &rule)
		f = c.fault
	}
	if f != nil {
		return protocol.Rule{}, nil, f.asError(protocol.CodeInvalidConfig, root)
	}
	return rule, c.sourceOfRule(&rule), nil
}

// ParseRegistration reads the JSON body of POST /register, and fills in its defaults.
// It fails with INVALID_PARAMS or TOO_LARGE.
func ParseRegistration(src []byte) (protocol.Registration, error) {
	var agent protocol.Registration
	if f := readRegistration(src, &agent); f != nil {
		f.line = 0 // Registrations come from programs, so a line number would not help.
		return protocol.Registration{}, f.asError(protocol.CodeInvalidParams, nil)
	}
	return agent, nil
}

func readRegistration(src []byte, agent *protocol.Registration) *fault {
	src, f := readText(src, protocol.MaxEnvelopeBytes)
	if f != nil {
		return f
	}
	if err := json.Unmarshal(src, new(json.RawMessage)); err != nil {
		return lineFault(0, "the registration is not valid JSON: %v", err)
	}
	root, f := readJSON(src, new(budget))
	if f != nil {
		return f
	}
	if f := decode(root, reflect.ValueOf(agent).Elem()); f != nil {
		return f
	}
	var c checker
	c.agent(nil, agent)
	for name, value := range agent.Headers {
		if value == protocol.Redacted {
			c.failf(path{"headers", name}, "is the placeholder from a listing; send the real value")
		}
	}
	return c.fault
}

func readText(src []byte, limit int) ([]byte, *fault) {
	if len(src) > limit {
		f := lineFault(0, "the document is larger than the limit of %d MiB", limit>>20)
		f.code = protocol.CodeTooLarge
		return nil, f
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), src)
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, lineFault(0, "the document is not UTF-8 text; save it as UTF-8")
	}
	return text, nil
}

func readDocument(src []byte) (*node, *fault) {
	src, f := readText(src, protocol.MaxConfigBytes)
	if f != nil {
		return nil, f
	}
	var root *node
	if json.Valid(src) {
		root, f = readJSON(src, new(budget))
	} else {
		root, f = readYAML(src)
	}
	if f == nil && (root == nil || root.kind == kindNull) {
		f = lineFault(0, "the document is empty; a config with nothing in it is written {}")
	}
	if f == nil {
		root.children = slices.DeleteFunc(root.children, isExtension)
	}
	return root, f
}

// extensionPrefix starts the top-level keys that are ignored. They are a place for YAML anchors.
const extensionPrefix = "x-"

func isExtension(member *node) bool {
	return strings.HasPrefix(strings.ToLower(member.key), extensionPrefix)
}

// normalizeAliases handles keys that are accepted but not stored. It drops registry.storage_backend, and moves
// router.rules and router.agents to the top level.
func (c *checker) normalizeAliases(root *node) *fault {
	registry := root.member("registry")
	if registry != nil && registry.member("storage_backend") != nil {
		c.warnf(path{"registry", "storage_backend"},
			"registry.storage_backend has no effect: reach serve uses its embedded store, and Lambda uses DynamoDB")
		registry.take("storage_backend")
	}
	router := root.member("router")
	if router == nil {
		return nil
	}
	for _, key := range []string{"rules", "agents"} {
		nested, top := router.take(key), root.member(key)
		switch {
		case nested == nil || nested.kind == kindNull:
		case top == nil || top.kind == kindNull:
			root.take(key)
			root.children = append(root.children, nested)
		case top.kind == kindList && nested.kind == kindList:
			top.children = append(top.children, nested.children...)
		default:
			return lineFault(nested.line, "%s stands both here and on line %d, and both must be lists", key, top.line)
		}
	}
	return nil
}
