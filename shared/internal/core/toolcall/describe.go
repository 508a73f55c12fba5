package toolcall

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/lazyregexp"
	"github.com/agent-reach/agent-reach/shared/internal/core/slots"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// maxDescriptionRunes bounds a description, of which some tools have pages.
const maxDescriptionRunes = 1000

// maxSchemaNesting leaves room for the levels that a config or a registration puts around a schema.
const maxSchemaNesting = protocol.MaxNesting - 5

// Tool is what the router reads of an entry of tools/list.
type Tool struct {
	Name, Title, Description string
	InputSchema              json.RawMessage
	Annotations              struct{ ReadOnlyHint, IdempotentHint, DestructiveHint bool }
}

var madeUpName = lazyregexp.New(`~\w{8}$`)

// Capability is the tool's name if a capability may have that. Otherwise it is a cleaned-up name and a digest.
func (t Tool) Capability() string {
	invisible := func(r rune) bool { return !unicode.IsGraphic(r) }
	clean := strings.TrimSpace(strings.Join(strings.FieldsFunc(t.Name, invisible), "_"))
	if clean == t.Name && clean != "" && len(clean) <= protocol.MaxIDBytes {
		return t.Name
	}
	return fmt.Sprintf("%.28s~%.8s", clean, task.Digest(t.Name))
}

// Known reports whether the registration has all that a call for a capability needs: the tool's name and its schema.
func Known(agent *protocol.Registration, capability string) bool {
	return agent.Schemas[capability] != nil && !madeUpName().MatchString(capability)
}

// Describe fills in from a server's tools what its registration leaves out. A registration that lists capabilities
// gets only those tools.
func Describe(agent protocol.Registration, tools []Tool) (protocol.Registration, error) {
	offered := map[string]Tool{}
	var names []string
	for _, tool := range tools {
		if _, seen := offered[tool.Capability()]; !seen {
			offered[tool.Capability()] = tool
			names = append(names, tool.Capability())
		}
	}
	if len(names) == 0 {
		return agent, protocol.Errorf(protocol.CodeInvalidResponse, "the MCP server has no tools")
	}
	if len(agent.Capabilities) == 0 {
		agent.Capabilities = names
	}
	described := agent
	described.Descriptions, described.Examples = map[string]string{}, map[string][]string{}
	described.Schemas = map[string]json.RawMessage{}
	takesHints := agent.Idempotent == nil && len(agent.IdempotentCapabilities) == 0
	for _, capability := range agent.Capabilities {
		tool, found := offered[capability]
		if !found {
			return agent, protocol.Errorf(protocol.CodeInvalidParams,
				"capabilities: the MCP server has no tool %q; it has: %s", capability, listOf(names))
		}
		tool.addTo(&described)
		if takesHints && (tool.Annotations.ReadOnlyHint || tool.Annotations.IdempotentHint) {
			described.IdempotentCapabilities = append(described.IdempotentCapabilities, capability)
		}
	}
	maps.Copy(described.Descriptions, agent.Descriptions)
	maps.Copy(described.Examples, agent.Examples)
	maps.Copy(described.Schemas, agent.Schemas)
	if len(jsontext.Raw(described)) > protocol.MaxEnvelopeBytes {
		return agent, protocol.Errorf(protocol.CodeTooLarge,
			"the tools pass the limit of a registration, 1 MiB; list those that you need in capabilities")
	}
	return described, nil
}

func (t Tool) addTo(agent *protocol.Registration) {
	capability := t.Capability()
	if schema := usableSchema(t.InputSchema); schema != nil {
		agent.Schemas[capability] = schema
	}
	description := Shorten(cmp.Or(t.Description, t.Title))
	if description == "" {
		return
	}
	agent.Descriptions[capability] = description
	// An example draws text to the tool, so the tool must be able to take text, and must not destroy anything.
	if t.takesBareQuestion() && !t.Annotations.DestructiveHint {
		summary, _, _ := strings.Cut(description, "\n\n")
		agent.Examples[capability] = []string{summary}
	}
}

func (t Tool) takesBareQuestion() bool {
	name := textArgument(t.InputSchema)
	isOther := func(required gjson.Result) bool { return required.Str != name }
	return name != "" && !slices.ContainsFunc(gjson.GetBytes(t.InputSchema, "required").Array(), isOther)
}

// Shorten cuts a server's description of itself or of a tool to the length that the router keeps.
func Shorten(description string) string {
	return fmt.Sprintf("%.*s", maxDescriptionRunes, strings.TrimSpace(description))
}

// usableSchema leaves out the patterns that Go cannot compile, such as the look-ahead in Zod's one for emails, and
// those with \w, which is any letter to a Python server but only an ASCII one here. It gives nil for a schema that is
// still of no use. The server checks its arguments in any case.
func usableSchema(schema json.RawMessage) json.RawMessage {
	if root := gjson.ParseBytes(schema); !root.IsObject() || !isPlain(root, maxSchemaNesting) {
		return nil
	}
	schema = jsontext.Without(schema, func(path []string, value gjson.Result) bool {
		if path[len(path)-1] != "pattern" || value.Type != gjson.String {
			return false
		}
		_, err := regexp.Compile(value.Str)
		return err != nil || strings.Contains(value.Str, `\w`)
	})
	if _, err := slots.Compile(schema); err != nil {
		return nil
	}
	return schema
}

// isPlain reports whether a value stays within so many levels, and repeats no key. A registration that holds any other
// is refused whole.
func isPlain(value gjson.Result, levels int) bool {
	if value.Type != gjson.JSON {
		return true
	}
	if levels == 0 {
		return false
	}
	seen := map[string]bool{}
	for key, member := range value.ForEach {
		if value.IsObject() && seen[key.Str] || !isPlain(member, levels-1) {
			return false
		}
		seen[key.Str] = true
	}
	return true
}
