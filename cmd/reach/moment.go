package main

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
)

const day = 24 * time.Hour

var (
	// daysOrWeeks matches the units that time.ParseDuration lacks. Four digits of either fit into a Duration.
	daysOrWeeks = regexp.MustCompile(`^(\d{1,4})([dw])$`)
	timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02T15:04"}
)

// moment is a flag that takes a time, a date, or a span from now such as 24h or 7d. Without a zone, it means UTC.
type moment struct {
	value *time.Time
	now   time.Time
	// ahead makes a span count forwards. endOfDay makes a date include its day.
	ahead, endOfDay bool
}

func (m moment) String() string { return display.Time(*m.value) }

func (m moment) Type() string { return "WHEN" }

func (m moment) Set(text string) error {
	text = strings.TrimSpace(text)
	if span, ok := parseSpan(text); ok {
		if !m.ahead {
			span = -span
		}
		*m.value = m.now.Add(span).Truncate(time.Second)
		return nil
	}
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		if m.endOfDay {
			date = date.Add(day)
		}
		*m.value = date
		return nil
	}
	for _, layout := range timeLayouts {
		if at, err := time.Parse(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1)); err == nil {
			*m.value = at
			return nil
		}
	}
	return errors.New("give a span such as 24h or 7d, a date such as 2026-03-01, or a time such as 2026-03-01T09:30")
}

// parseSpan takes only spans above zero. It refuses "1M", which is as likely a month as a minute.
func parseSpan(text string) (time.Duration, bool) {
	text = strings.NewReplacer(" ", "", "H", "h", "D", "d", "W", "w").Replace(text)
	span, _ := time.ParseDuration(text) // It is zero for any other text.
	if parts := daysOrWeeks.FindStringSubmatch(text); parts != nil {
		count, _ := strconv.Atoi(parts[1]) // The pattern allows only digits.
		span = time.Duration(count) * day
		if parts[2] == "w" {
			span *= 7
		}
	}
	return span, span > 0
}
