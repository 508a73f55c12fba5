package conversation

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
)

// Every turn reads and writes all of a record's exchanges, and encoding/json would take longer over that than routing
// the turn does. So they are written here field by field, to the same bytes. A test fails if a field is left out.

const exchangesStart = `{"exchanges":[`

// AppendJSON appends what jsontext.Marshal gives for the conversation.
func (c *Conversation) AppendJSON(out []byte) ([]byte, error) {
	others := *c
	others.Exchanges = nil
	rest, err := jsontext.Marshal(&others)
	if err != nil || len(c.Exchanges) == 0 {
		return append(out, rest...), err
	}
	const usualOtherBytes = 250
	size := len(rest)
	for i := range c.Exchanges {
		size += len(c.Exchanges[i].Text) + len(c.Exchanges[i].Answer) + usualOtherBytes
	}
	out = append(slices.Grow(out, size), exchangesStart...)
	for i := range c.Exchanges {
		out = append(c.Exchanges[i].appendJSON(out), ',')
	}
	out[len(out)-1] = ']'
	if string(rest) != "{}" {
		out = append(out, ',')
	}
	return append(out, rest[len("{"):]...), nil
}

func (e *Exchange) appendJSON(out []byte) []byte {
	out = appendText(out, `{"task":`, e.TaskID)
	out = strconv.AppendInt(append(out, `,"version":`...), e.Version, 10)
	if e.Round != 0 {
		out = strconv.AppendInt(append(out, `,"round":`...), int64(e.Round), 10)
	}
	out = appendTime(out, `,"started_at":`, e.StartedAt)
	out = appendTime(out, `,"answered_at":`, e.AnsweredAt)
	out = appendText(out, `,"agent":`, e.Agent)
	out = appendTextIfAny(out, `,"intent":`, e.Intent)
	out = appendTextIfAny(out, `,"text":`, e.Text)
	out = appendTextIfAny(out, `,"answer":`, e.Answer)
	if e.Asks {
		out = append(out, `,"asks":true`...)
	}
	return append(out, '}')
}

// encodeHistory gives what jsontext.Marshal does for a list that is not nil.
func encodeHistory(history []message) json.RawMessage {
	const usualOtherBytes = 64
	size := len("[]")
	for _, m := range history {
		size += len(m.Content) + usualOtherBytes
	}
	out := append(make([]byte, 0, size), '[')
	for i, m := range history {
		if i > 0 {
			out = append(out, ',')
		}
		out = appendText(out, `{"role":`, string(m.Role))
		out = appendText(out, `,"content":`, m.Content)
		out = append(appendTextIfAny(out, `,"agent":`, m.Agent), '}')
	}
	return append(out, ']')
}

func appendTime(out []byte, key string, at time.Time) []byte {
	out = append(append(out, key...), '"')
	return append(at.AppendFormat(out, time.RFC3339Nano), '"')
}

func appendTextIfAny(out []byte, key, text string) []byte {
	if text == "" {
		return out
	}
	return appendText(out, key, text)
}

func appendText(out []byte, key, text string) []byte {
	out = append(out, key...)
	if needsEscapes(text) {
		return append(out, jsontext.Raw(text)...)
	}
	return append(append(append(out, '"'), text...), '"')
}

func needsEscapes(text string) bool {
	var allBits byte
	for _, c := range []byte(text) {
		if c < ' ' || c == '"' || c == '\\' {
			return true
		}
		allBits |= c
	}
	if allBits < utf8.RuneSelf {
		return false
	}
	return !utf8.ValidString(text) || strings.Contains(text, "\u2028") || strings.Contains(text, "\u2029")
}
