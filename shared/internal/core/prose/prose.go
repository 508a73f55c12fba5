// Package prose writes an envelope as plain text for a language model.
package prose

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Render writes who asks what, the context, and last the payload. It leaves out ids, which mean
// nothing to a model. Numbers keep their digits, and fields their order.
func Render(e protocol.Envelope) string {
	paragraphs := []string{opening(e)}
	if context := outline(gjson.ParseBytes(e.Context), ""); context != "" {
		paragraphs = append(paragraphs, "What is known so far:"+context)
	}
	if payload := Payload(e.Payload); payload != "" {
		paragraphs = append(paragraphs, payload)
	}
	return strings.Join(paragraphs, "\n\n")
}

// Payload writes a payload alone: its question as it stands, after the other fields as a list.
func Payload(payload []byte) string {
	value := gjson.ParseBytes(payload)
	if value.Type != gjson.JSON {
		return value.Str + literal(value)
	}
	field, question := "", ""
	for _, name := range [...]string{"question", "text", "query", "message", "content", "input", "prompt"} {
		if question = value.Get(name).Str; question != "" {
			field = name
			break
		}
	}
	details := outline(value, field)
	if details == "" {
		return question
	}
	if question == "" {
		return "Details:" + details
	}
	return "Details:" + details + "\n\n" + question
}

func opening(e protocol.Envelope) string {
	var out strings.Builder
	switch e.MsgType {
	case protocol.TypeResponse:
		out.WriteString("This is a response")
	case protocol.TypeEvent:
		out.WriteString("This is an event")
	case protocol.TypeError:
		out.WriteString("This is an error")
	default:
		out.WriteString("This is a request")
	}
	if e.Sender != "" {
		out.WriteString(" from " + e.Sender)
	}
	if e.Intent != "" {
		out.WriteString(" about " + e.Intent)
	}
	out.WriteString(".")
	if e.Priority == protocol.PriorityHigh {
		out.WriteString(" It is urgent.")
	}
	for _, name := range slices.Sorted(maps.Keys(e.Labels)) {
		out.WriteString(" Its " + oneLine(name) + " is " + oneLine(e.Labels[name]) + ".")
	}
	if !e.ToolsAllowed() {
		out.WriteString(" Answer without calling any tools.")
	}
	return out.String()
}

// outline lists an object's or array's members, but for the one named skip, each on a new line.
func outline(value gjson.Result, skip string) string {
	var out strings.Builder
	if value.Type == gjson.JSON {
		writeMembers(&out, value, skip, "\n")
	}
	return out.String()
}

// maxIndent keeps deep nesting from multiplying the size of the text.
const maxIndent = 16

func writeMembers(out *strings.Builder, parent gjson.Result, skip, newline string) {
	deeper := newline
	if len(newline) < maxIndent {
		deeper += "  "
	}
	named := parent.IsObject()
	parent.ForEach(func(key, value gjson.Result) bool {
		if skip != "" && key.Str == skip {
			return true
		}
		out.WriteString(newline + "-")
		if named {
			out.WriteString(" " + oneLine(key.Str) + ":")
		}
		before := out.Len()
		if value.Type == gjson.JSON {
			writeMembers(out, value, "", deeper)
		} else if text := value.Str + literal(value); text != "" {
			// Indented, a value's own lines cannot pass for other fields.
			out.WriteString(" " + strings.ReplaceAll(text, "\n", deeper))
		}
		if out.Len() == before {
			out.WriteString(" (none)")
		}
		return true
	})
}

// literal is a number or truth value as it was written, and empty for anything else.
func literal(value gjson.Result) string {
	if value.Type == gjson.Number || value.IsBool() {
		return value.Raw
	}
	return ""
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
