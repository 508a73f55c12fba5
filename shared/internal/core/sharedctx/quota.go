package sharedctx

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

const ellipsis = "…"

// Fits reports whether doc, as compact JSON, has at most quota characters. A \uXXXX escape counts
// as the character that it stands for, so the answer does not depend on who encoded the context.
func Fits(doc json.RawMessage, quota int) bool {
	return len(doc) == 0 || len(doc) <= quota || characters(string(doc)) <= quota
}

// Trim returns doc held to quota. Summary and fields stay; what room is left goes to the other
// keys, each whole or not at all, and then to the newest history. If summary and fields alone are
// too much, they are cut too. A quota with no room for "{}" leaves no context.
func Trim(doc json.RawMessage, quota int) json.RawMessage {
	if Fits(doc, quota) {
		return doc
	}
	if quota < len("{}") {
		return nil
	}
	whole := parseObject(gjson.ParseBytes(doc))
	kept := newBox(quota)
	summary, fields := whole.values[keySummary], whole.values[keyFields]
	if !kept.add(keySummary, summary) || !kept.add(keyFields, fields) {
		return cutEssentials(summary, fields, quota)
	}
	history := whole.values[keyHistory]
	for _, key := range whole.keys {
		if key != keySummary && key != keyFields && (key != keyHistory || !history.IsArray()) {
			kept.add(key, whole.values[key])
		}
	}
	if history.IsArray() {
		kept.add(keyHistory, newest(history.Array(), kept.roomFor(keyHistory)))
	}
	return kept.document()
}

// Condensed is the context after a summarizer has answered: doc's fields, and the new summary.
func Condensed(doc json.RawMessage, summary string) json.RawMessage {
	condensed := parseObject(gjson.Result{})
	condensed.set(keySummary, gjson.Parse(quote(summary)))
	if fields := parseObject(gjson.ParseBytes(doc)).values[keyFields]; fields.Exists() {
		condensed.set(keyFields, fields)
	}
	return condensed.document()
}

// cutEssentials shares the quota between summary and fields: each may claim half, and what the
// other leaves. A field is never cut, since half an order number is worse than none.
func cutEssentials(summary, fields gjson.Result, quota int) json.RawMessage {
	kept := newBox(quota)
	if fields.IsObject() {
		all := parseObject(fields)
		some := newBox(kept.roomFor(keyFields) - min(cost(keySummary, summary), quota/2))
		for _, name := range all.keys {
			some.add(name, all.values[name])
		}
		fields = some.encode()
	}
	kept.add(keyFields, fields)
	if !kept.add(keySummary, summary) && summary.Type == gjson.String {
		kept.add(keySummary, cutString(summary.Raw, kept.roomFor(keySummary)))
	}
	return kept.document()
}

// box is an object with a limited number of characters.
type box struct {
	*object
	room int
}

func newBox(quota int) *box {
	// Each member pays for the comma or brace after it, which leaves the opening brace.
	return &box{object: parseObject(gjson.Result{}), room: quota - len("{")}
}

// add reports whether there was room for the member. An absent value needs none.
func (b *box) add(key string, value gjson.Result) bool {
	if !value.Exists() {
		return true
	}
	needed := cost(key, value)
	if needed > b.room {
		return false
	}
	b.room -= needed
	b.set(key, value)
	return true
}

func (b *box) roomFor(key string) int { return b.room - overhead(key) }

func overhead(key string) int { return characters(quote(key)) + len(":,") }

func cost(key string, value gjson.Result) int {
	if !value.Exists() {
		return 0
	}
	return overhead(key) + characters(value.Raw)
}

// newest returns the longest end of entries that makes an array of at most room characters.
func newest(entries []gjson.Result, room int) gjson.Result {
	room -= len("[")
	first := len(entries)
	for ; first > 0; first-- {
		if room -= characters(entries[first-1].Raw) + len(","); room < 0 {
			break
		}
	}
	return encodeArray(entries[first:])
}

// cutString shortens a JSON string that is longer than room, and marks the cut.
func cutString(quoted string, room int) gjson.Result {
	room -= characters(quote(ellipsis))
	end := 1
	for end < len(quoted)-1 {
		size, count := nextCharacter(quoted[end:])
		if room -= count; room < 0 {
			break
		}
		end += size
	}
	return gjson.Parse(quoted[:end] + ellipsis + `"`)
}

// characters counts JSON text as Fits describes.
func characters(text string) int {
	total, inString := 0, false
	for len(text) > 0 {
		size, count := nextCharacter(text)
		switch text[0] {
		case '"':
			inString = !inString
		case ' ', '\t', '\r', '\n':
			if !inString {
				count = 0
			}
		}
		total += count
		text = text[size:]
	}
	return total
}

// nextCharacter returns the bytes of the character or escape that text starts with, and what it counts as.
func nextCharacter(text string) (size, count int) {
	const escape = len(`\uXXXX`)
	switch {
	case text[0] != '\\' || len(text) == 1:
		_, size = utf8.DecodeRuneInString(text)
		return size, 1
	case text[1] != 'u' || len(text) < escape:
		return 2, 2
	case isSurrogate(text, "89abAB") && isSurrogate(text[escape:], "cdefCDEF"):
		return 2 * escape, 1
	default:
		return escape, 1
	}
}

// isSurrogate reports whether text starts with an escape \uDxxx whose second digit is one of digits.
func isSurrogate(text, digits string) bool {
	return len(text) >= len(`\uXXXX`) && strings.EqualFold(text[:3], `\ud`) && strings.Contains(digits, text[3:4])
}
