// Package toolcall decides what a request means to an agent whose capabilities are the tools of an MCP server: which
// tool it calls, with which arguments, and whether that call may be repeated.
package toolcall

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// maxListed is how many tools an error message names.
const maxListed = 20

// Choose gives the capability that a message asks of an agent: the role to which it was routed, its capability label,
// its intent, or else the only one that there is. It never guesses, because a tool may do anything.
func Choose(agent *protocol.Registration, role string, message protocol.Envelope) (string, error) {
	for _, wanted := range []string{role, message.Labels[task.CapabilityLabel], message.Intent} {
		if slices.Contains(agent.Capabilities, wanted) {
			return wanted, nil
		}
	}
	if len(agent.Capabilities) == 1 {
		return agent.Capabilities[0], nil
	}
	return "", protocol.Errorf(protocol.CodeInvalidParams,
		"the request names no tool of agent %s; set intent to one of: %s", agent.ID, listOf(agent.Capabilities))
}

// listOf names tools in an error message.
func listOf(capabilities []string) string {
	if len(capabilities) <= maxListed {
		return strings.Join(capabilities, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(capabilities[:maxListed], ", "), len(capabilities)-maxListed)
}

// Idempotent reports whether a call for a capability may be repeated. An MCP server must say so, and any other agent
// must say that it may not.
func Idempotent(agent *protocol.Registration, capability string) bool {
	if slices.Contains(agent.IdempotentCapabilities, capability) {
		return true
	}
	if agent.Idempotent == nil {
		return agent.Format != protocol.FormatMCP
	}
	return *agent.Idempotent
}

// Arguments gives a tool's arguments for a payload. They are the payload as it is, but for a question, which is how
// chat clients and A2A send text, and which few tools know by that name.
func Arguments(schema, payload json.RawMessage) (json.RawMessage, error) {
	given := gjson.ParseBytes(payload)
	switch {
	case given.Type == gjson.Null:
		return json.RawMessage(`{}`), nil
	case !given.IsObject():
		return nil, protocol.Errorf(protocol.CodeInvalidParams, "payload must be an object: it is the tool's arguments")
	}
	question := given.Get("question")
	name := textArgument(schema)
	if question.Type == gjson.String && takesNothing(schema) {
		return sjson.DeleteBytes(payload, "question") // It has served to choose the tool.
	}
	if question.Type != gjson.String || name == "" || given.Get(gjson.Escape(name)).Exists() {
		return payload, nil
	}
	var arguments map[string]json.RawMessage
	if err := json.Unmarshal(payload, &arguments); err != nil {
		return nil, protocol.Errorf(protocol.CodeInvalidParams, "payload is not JSON: %v", err)
	}
	arguments[name] = json.RawMessage(question.Raw)
	delete(arguments, "question")
	return jsontext.Raw(arguments), nil
}

// takesNothing reports whether a tool has no arguments, and would refuse any.
func takesNothing(schema json.RawMessage) bool {
	return gjson.GetBytes(schema, "additionalProperties").Type == gjson.False &&
		len(gjson.GetBytes(schema, "properties").Map()) == 0
}

// textArgument names the argument in which a tool takes a question. That is the one called question, or else its only
// required argument, or its only one, if that takes any text. It is empty if there is none.
func textArgument(schema json.RawMessage) string {
	properties := gjson.GetBytes(schema, "properties")
	if properties.Get("question").Exists() {
		return "question"
	}
	candidates := gjson.GetBytes(schema, "required").Array()
	if len(candidates) == 0 {
		candidates = properties.Get("@keys").Array()
	}
	if len(candidates) == 1 && takesText(properties.Get(gjson.Escape(candidates[0].Str))) {
		return candidates[0].Str
	}
	return ""
}

// takesText knows the two ways in which schemas say "a string or null", too.
func takesText(schema gjson.Result) bool {
	for _, narrowing := range []string{"enum", "const", "format"} {
		if schema.Get(narrowing).Exists() {
			return false
		}
	}
	isString := func(kind gjson.Result) bool { return kind.Str == "string" }
	return slices.ContainsFunc(schema.Get("type").Array(), isString) ||
		slices.ContainsFunc(schema.Get("anyOf").Array(), takesText)
}
