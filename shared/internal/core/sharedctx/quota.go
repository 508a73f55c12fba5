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
	return len(doc) == 0 || len(doc) <= quota || characters(doc) <= quota
}

// Trim shortens doc until it fits the quota. It keeps summary and fields first. The remaining space goes to the other
// keys, each whole or not at all, and then to the newest history. If summary and fields alone are too large, they are
// cut too. If the quota is too small even for "{}", Trim returns nil.
func Trim(doc json.RawMessage, quota int) json.RawMessage {
	if Fits(doc, quota) {
		return doc
	}
	if quota < len("{}") {
		return nil
	}
	whole := parseObject(gjson.ParseBytes(doc))
	kept := newBoundedObject(quota)
	summary, fields := whole.values[keySummary], whole.values[keyFields]
	bothFit := kept.add(keySummary, summary) && kept.add(keyFields, fields)
	if !bothFit {
		return cutSummaryAndFields(summary, fields, quota)
	}
	history := whole.values[keyHistory]
	for _, key := range whole.keys {
		if key != keySummary && key != keyFields && (key != keyHistory || !history.IsArray()) {
			kept.add(key, whole.values[key])
		}
	}
	if history.IsArray() {
		kept.add(keyHistory, newest(history.Array(), kept.spaceFor(keyHistory)))
	}
	return kept.document()
}

// RoomForHistory says how many characters of the quota a context without a history leaves for one.
func RoomForHistory(doc json.RawMessage, quota int) int {
	return quota - max(characters(doc), len("{")) - overhead(keyHistory)
}

// Condensed returns the context to use after a summarizer has answered: the new summary, and doc's fields.
func Condensed(doc json.RawMessage, summary string) json.RawMessage {
	condensed := parseObject(gjson.Result{})
	condensed.set(keySummary, gjson.Parse(quote(summary)))
	fields := parseObject(gjson.ParseBytes(doc)).values[keyFields]
	if fields.Exists() {
		condensed.set(keyFields, fields)
	}
	return condensed.document()
}

// WithSummary returns doc with a new summary, and all else as it was.
func WithSummary(doc json.RawMessage, summary string) json.RawMessage {
	context := parseObject(gjson.ParseBytes(doc))
	context.set(keySummary, gjson.Parse(quote(summary)))
	return context.document()
}

// cutSummaryAndFields shares the quota between summary and fields. Each gets half, plus what the other does not use.
// A field is kept whole or dropped, since half an order number is worse than none.
func cutSummaryAndFields(summary, fields gjson.Result, quota int) json.RawMessage {
	kept := newBoundedObject(quota)
	if fields.IsObject() {
		all := parseObject(fields)
		some := newBoundedObject(kept.spaceFor(keyFields) - min(cost(keySummary, summary), quota/2))
		for _, name := range all.keys {
			some.add(name, all.values[name])
		}
		fields = some.encode()
	}
	kept.add(keyFields, fields)
	summaryFits := kept.add(keySummary, summary)
	if !summaryFits && summary.Type == gjson.String {
		kept.add(keySummary, cutString(summary.Raw, kept.spaceFor(keySummary)))
	}
	return kept.document()
}

// boundedObject is an object that may take only a limited number of characters.
type boundedObject struct {
	*object
	space int
}

func newBoundedObject(quota int) *boundedObject {
	// A member's cost includes the comma or brace after it, so only the opening brace is counted here.
	return &boundedObject{object: parseObject(gjson.Result{}), space: quota - len("{")}
}

// add adds a member if it fits, and reports whether it did. An absent value always fits, and adds nothing.
func (b *boundedObject) add(key string, value gjson.Result) bool {
	if !value.Exists() {
		return true
	}
	needed := cost(key, value)
	if needed > b.space {
		return false
	}
	b.space -= needed
	b.set(key, value)
	return true
}

func (b *boundedObject) spaceFor(key string) int { return b.space - overhead(key) }

func overhead(key string) int { return characters(quote(key)) + len(":,") }

func cost(key string, value gjson.Result) int {
	if !value.Exists() {
		return 0
	}
	return overhead(key) + characters(value.Raw)
}

// newest returns an array of as many of the last entries as fit in space characters.
func newest(entries []gjson.Result, space int) gjson.Result {
	space -= len("[")
	first := len(entries)
	for ; first > 0; first-- {
		space -= characters(entries[first-1].Raw) + len(",")
		if space < 0 {
			break
		}
	}
	return encodeArray(entries[first:])
}

// cutString shortens a JSON string to space characters, and marks the cut with an ellipsis.
func cutString(quoted string, space int) gjson.Result {
	space -= characters(quote(ellipsis))
	end := 1
	for end < len(quoted)-1 {
		size, count := nextCharacter(quoted[end:])
		space -= count
		if space < 0 {
			break
		}
		end += size
	}
	return gjson.Parse(quoted[:end] + ellipsis + `"`)
}

// characters returns the length of JSON text, counted in the way that Fits describes.
func characters[Text ~string | ~[]byte](text Text) int {
	const longestEscape = len(`\uXXXX\uXXXX`)
	total := 0
	inString := false
	for at := 0; at < len(text); {
		size, count := 1, 1
		switch c := text[at]; {
		case c == '\\' || c >= utf8.RuneSelf:
			size, count = nextCharacter(string(text[at:min(at+longestEscape, len(text))]))
		case c == '"':
			inString = !inString
		case !inString && (c == ' ' || c == '\t' || c == '\r' || c == '\n'):
			count = 0
		}
		total += count
		at += size
	}
	return total
}

// nextCharacter returns the size in bytes of the first character or escape in text, and how many characters it counts
// as.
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
