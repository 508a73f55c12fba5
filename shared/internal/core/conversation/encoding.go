package conversation

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
)

// Every turn reads and writes all of a record's exchanges and sessions, and encoding/json would take longer over that
// than routing the turn does. So they are written here field by field, to the same bytes. A test fails if a field is
// left out.

const exchangesStart, sessionsStart = `{"exchanges":[`, `,"sessions":{`

// AppendJSON appends what jsontext.Marshal gives for the conversation.
func (c *Conversation) AppendJSON(out []byte) ([]byte, error) {
	others := *c
	if len(c.Exchanges) > 0 {
		others.Exchanges, others.Sessions = nil, nil
	}
	rest, err := jsontext.Marshal(&others)
	if err != nil || len(c.Exchanges) == 0 {
		return append(out, rest...), err
	}
	out = append(slices.Grow(out, c.likelyBytes()+len(rest)), exchangesStart...)
	for i := range c.Exchanges {
		out = append(c.Exchanges[i].appendJSON(out), ',')
	}
	out = closeList(out, ']')
	if len(c.Sessions) > 0 {
		out = append(out, sessionsStart...)
		for _, agent := range slices.Sorted(maps.Keys(c.Sessions)) {
			out = append(appendText(out, "", agent), ':')
			out = append(c.Sessions[agent].appendJSON(out), ',')
		}
		out = closeList(out, '}')
	}
	if string(rest) != "{}" {
		out = append(out, ',')
	}
	return append(out, rest[len("{"):]...), nil
}

// likelyBytes is about the size of the exchanges and sessions as JSON.
func (c *Conversation) likelyBytes() int {
	const besideTexts, perSession = 220, 120
	size := perSession * len(c.Sessions)
	for i := range c.Exchanges {
		size += len(c.Exchanges[i].Text) + len(c.Exchanges[i].Answer) + besideTexts
	}
	return size
}

// closeList puts a closing bracket in place of the comma after the last item.
func closeList(out []byte, bracket byte) []byte { return append(out[:len(out)-1], bracket) }

func (s Session) appendJSON(out []byte) []byte {
	out = appendTime(out, `{"at":`, s.At)
	out = appendTextIfAny(out, `,"remote":`, s.Remote)
	if len(s.Fallback) > 0 {
		out = append(out, `,"fallback":[`...)
		for _, target := range s.Fallback {
			encoded, _ := target.MarshalJSON() // A target holds only strings, which cannot fail.
			out = append(append(out, encoded...), ',')
		}
		out = closeList(out, ']')
	}
	return append(out, '}')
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
