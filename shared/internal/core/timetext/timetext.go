// Package timetext reads durations and times as people and other programs write them.
package timetext

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// DurationForm says in a message what Seconds reads.
const DurationForm = "a number of seconds, or a duration such as 30s, 5m, 1h30m or 7d"

// Seconds reads a number of seconds, or a duration with units, such as "500ms", "1h 30m" or "7 Days".
// Unlike time.ParseDuration it knows days and weeks, whole words, spaces and capitals.
func Seconds(text string) (seconds float64, ok bool) {
	text = strings.TrimSpace(text)
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		return number, !math.IsNaN(number) && !math.IsInf(number, 0)
	}
	milliseconds := 0.0
	for rest := strings.ToLower(text); rest != ""; {
		var digits, unit string
		digits, rest = cutWord(rest, func(r rune) bool { return r == '.' || unicode.IsDigit(r) })
		unit, rest = cutWord(rest, unicode.IsLetter)
		count, err := strconv.ParseFloat(digits, 64)
		size := millisecondsIn(unit)
		if err != nil || size == 0 {
			return 0, false
		}
		milliseconds += count * size
	}
	return milliseconds / 1000, text != "" && !math.IsInf(milliseconds, 0)
}

// cutWord takes the characters of one class from the start of text, and drops the spaces after them.
func cutWord(text string, inClass func(rune) bool) (word, rest string) {
	rest = strings.TrimLeftFunc(text, inClass)
	return text[:len(text)-len(rest)], strings.TrimSpace(rest)
}

// millisecondsIn gives zero for an unknown unit. Months and years are among those, since their length varies.
func millisecondsIn(unit string) float64 {
	switch unit {
	case "ms", "msec", "millisecond", "milliseconds":
		return 1
	case "s", "sec", "secs", "second", "seconds":
		return 1000
	case "m", "min", "mins", "minute", "minutes":
		return 60 * 1000
	case "h", "hr", "hrs", "hour", "hours":
		return 3600 * 1000
	case "d", "day", "days":
		return 24 * 3600 * 1000
	case "w", "week", "weeks":
		return 7 * 24 * 3600 * 1000
	default:
		return 0
	}
}

// Time reads RFC 3339, and the other forms of ISO 8601 that date libraries and databases print. It needs an offset,
// since a time without one could be in any zone.
func Time(text string) (at time.Time, ok bool) {
	text = strings.ToUpper(text)
	if date, rest, spaced := strings.Cut(text, " "); spaced && len(date) <= len(time.DateOnly) {
		text = date + "T" + rest
	}
	for _, clock := range [...]string{"2006-01-02T15:04:05", "2006-01-02T15:04", "20060102T150405"} {
		for _, zone := range [...]string{"Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC", " GMT", " Z0700 UTC"} {
			if at, err := time.Parse(clock+zone, text); err == nil {
				return at, true
			}
		}
	}
	return time.Time{}, false
}
