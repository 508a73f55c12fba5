package httpapi

import (
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/timetext"
)

// moment reads a time, or a date for its start in UTC. It is zero if there is none.
func (p *params) moment(name string) time.Time {
	text := p.text(name)
	if text == "" {
		return time.Time{}
	}
	at, ok := parseMoment(text)
	// JSON cannot write every year that a time zone can lead to, and the zero time would count as not given.
	if !ok || !at.After(time.Time{}) || at.UTC().Year() > 9999 {
		p.fail(name, "a time such as 2026-03-01T09:00:00Z, or a date such as 2026-03-01")
		return time.Time{}
	}
	return at
}

func parseMoment(text string) (at time.Time, ok bool) {
	// A query turns a "+" into a space, unless it was escaped. So either may stand after the date, or start the offset.
	text = strings.ReplaceAll(text, " ", "+")
	date, rest, _ := strings.Cut(text, "+")
	day, err := time.Parse(time.DateOnly, date)
	switch {
	case err != nil:
		return timetext.Time(text)
	case date == text:
		return day, true
	default:
		return timetext.Time(date + "T" + rest)
	}
}
