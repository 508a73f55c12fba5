package conversation

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// DecodeUsual reads JSON whose exchanges are laid out exactly as AppendJSON writes them. For anything else, such as a
// field that a later release has added, it reports false, and the caller must use encoding/json.
func DecodeUsual(data []byte) (c Conversation, ok bool) {
	r := recordReader{rest: string(data)}
	if !r.skip(exchangesStart) {
		return c, false
	}
	exchanges := make([]Exchange, 0, strings.Count(r.rest, `{"task":`))
	for more := true; more && !r.failed; more = r.skip(",") {
		exchanges = append(exchanges, r.exchange())
	}
	r.expect("]")
	// Sessions that cannot be read here, such as one with labels as a target, stay part of the rest.
	trial := r
	if sessions := trial.sessions(); !trial.failed {
		c.Sessions, r = sessions, trial
	}
	switch {
	case r.failed:
	case r.rest == "}":
		ok = true
	case r.skip(`,"`):
		ok = json.Unmarshal([]byte(`{"`+r.rest), &c) == nil && c.Exchanges == nil
	}
	c.Exchanges = exchanges
	return c, ok
}

// recordReader reads JSON from left to right. Once it has failed, its results mean nothing.
type recordReader struct {
	rest   string
	failed bool
}

func (r *recordReader) exchange() (e Exchange) {
	r.expect(`{"task":`)
	e.TaskID = r.text()
	r.expect(`,"version":`)
	e.Version = r.number()
	if r.skip(`,"round":`) {
		e.Round = int(r.number())
	}
	r.expect(`,"started_at":`)
	e.StartedAt = r.time()
	r.expect(`,"answered_at":`)
	e.AnsweredAt = r.time()
	r.expect(`,"agent":`)
	e.Agent = r.text()
	if r.skip(`,"intent":`) {
		e.Intent = r.text()
	}
	if r.skip(`,"text":`) {
		e.Text = r.text()
	}
	if r.skip(`,"answer":`) {
		e.Answer = r.text()
	}
	e.Asks = r.skip(`,"asks":true`)
	r.expect("}")
	return e
}

func (r *recordReader) sessions() map[string]Session {
	r.expect(sessionsStart)
	sessions := map[string]Session{}
	for more := true; more && !r.failed; more = r.skip(",") {
		agent := r.text()
		r.expect(":")
		sessions[agent] = r.session()
	}
	r.expect("}")
	return sessions
}

func (r *recordReader) session() (s Session) {
	r.expect(`{"at":`)
	s.At = r.time()
	if r.skip(`,"remote":`) {
		s.Remote = r.text()
	}
	if r.skip(`,"fallback":[`) {
		for more := true; more && !r.failed; more = r.skip(",") {
			s.Fallback = append(s.Fallback, protocol.ParseTarget(strings.TrimSpace(r.text())))
		}
		r.expect("]")
	}
	r.expect("}")
	return s
}

func (r *recordReader) skip(prefix string) (found bool) {
	r.rest, found = strings.CutPrefix(r.rest, prefix)
	return found
}

func (r *recordReader) expect(prefix string) { r.require(r.skip(prefix)) }

func (r *recordReader) require(holds bool) { r.failed = r.failed || !holds }

// number reads an integer that a comma follows.
func (r *recordReader) number() int64 {
	digits, _, _ := strings.Cut(r.rest, ",")
	r.rest = r.rest[len(digits):]
	number, err := strconv.ParseInt(digits, 10, 64)
	r.require(err == nil)
	return number
}

func (r *recordReader) time() time.Time {
	at, err := time.Parse(time.RFC3339, r.text())
	r.require(err == nil)
	return at
}

func (r *recordReader) text() string {
	quoted := r.rest
	r.expect(`"`)
	text, after, closed := strings.Cut(r.rest, `"`)
	if !strings.Contains(text, `\`) {
		r.require(closed)
		r.rest = after
		return text
	}
	// Each escape that encoding/json writes means the same in Go.
	quoted, err := strconv.QuotedPrefix(quoted)
	if err != nil || r.failed {
		r.failed = true
		return ""
	}
	r.rest = r.rest[len(quoted)-len(`"`):]
	text, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it.
	return text
}
