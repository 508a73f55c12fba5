// Package prose writes an envelope as plain text for a language model.
package prose

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Render writes who is asking and about what, then the context, then the payload. It leaves out ids, which mean
// nothing to a model. Numbers keep their digits, and fields keep their order.
func Render(e protocol.Envelope) string {
	paragraphs := []string{opening(e)}
	context := outline(gjson.ParseBytes(e.Context), "")
	if context != "" {
		paragraphs = append(paragraphs, "What is known so far:"+context)
	}
	payload := Payload(e.Payload)
	if payload != "" {
		paragraphs = append(paragraphs, payload)
	}
	return strings.Join(paragraphs, "\n\n")
}

// Payload writes only a payload: its other fields as a list, and then its question unchanged.
func Payload(payload []byte) string {
	value := gjson.ParseBytes(payload)
	if value.Type != gjson.JSON {
		return scalarText(value)
	}
	field, question := jsontext.QuestionField(payload)
	details := outline(value, field)
	if details == "" {
		return question
	}
	if question == "" {
		return "Details:" + details
	}
	return "Details:" + details + "\n\n" + question
}

var messageKinds = map[protocol.MsgType]string{
	protocol.TypeResponse: "a response", protocol.TypeEvent: "an event", protocol.TypeError: "an error",
}

func opening(e protocol.Envelope) string {
	var out strings.Builder
	out.WriteString("This is " + cmp.Or(messageKinds[e.MsgType], "a request"))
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

// outline lists the members of an object or array, one to a line. It leaves out the member named skip.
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
	for key, value := range parent.ForEach {
		if skip != "" && key.Str == skip {
			continue
		}
		out.WriteString(newline + "-")
		if named {
			out.WriteString(" " + oneLine(key.Str) + ":")
		}
		text := scalarText(value)
		before := out.Len()
		if value.Type == gjson.JSON {
			writeMembers(out, value, "", deeper)
		} else if text != "" {
			// The indent keeps a value's own lines from looking like other fields.
			out.WriteString(" " + strings.ReplaceAll(text, "\n", deeper))
		}
		if out.Len() == before {
			out.WriteString(" (none)")
		}
	}
}

// scalarText returns the text of a string, or a number or boolean as it was written. For anything else it is empty.
func scalarText(value gjson.Result) string {
	if value.Type == gjson.Number || value.IsBool() {
		return value.Raw
	}
	return value.Str
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
