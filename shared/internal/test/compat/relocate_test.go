package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// downtime is how long ago a fixture seems to have been written. Every lease and retry delay has
// passed by then, and no deadline has.
const downtime = longestWait + time.Minute

// relocation moves a copy of a fixture to the present, and to the port on which the agents listen.
// Without it every open task would soon be past its deadline, and every finished one past its retention.
//
// It replaces times and the agents' URL with text of the same length. Every other byte stays as the
// release wrote it, and none of the router's code takes part.
type relocation struct {
	writtenAt time.Time
	shift     time.Duration
	oldURL    string
	newURL    string
}

// openManifest reads a manifest, and relocates it as its fixture must be.
func openManifest(t *testing.T, path string, a *agents) (*manifest, relocation) {
	text := readFile(t, path)
	var written, relocated manifest
	require.NoError(t, json.Unmarshal(text, &written))
	require.Len(t, a.url, len(written.AgentsURL), "the port must have as many digits as the fixture's")

	r := relocation{
		writtenAt: written.WrittenAt,
		shift:     (time.Since(written.WrittenAt) - downtime).Truncate(time.Second),
		oldURL:    written.AgentsURL,
		newURL:    a.url,
	}
	require.NoError(t, json.Unmarshal(r.apply(text), &relocated))
	return &relocated, r
}

const (
	day = 24 * time.Hour
	// secondsLayout is RFC 3339 up to the seconds. A shift by whole seconds leaves the rest alone.
	secondsLayout = "2006-01-02T15:04:05"
)

var (
	timestamps  = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`)
	unixSeconds = regexp.MustCompile(`\b\d{10}\b`)
	counterDays = regexp.MustCompile(`#\d{4}-\d\d-\d\d#`)
)

func (r relocation) apply(data []byte) []byte {
	data = bytes.ReplaceAll(data, []byte(r.oldURL), []byte(r.newURL))
	data = timestamps.ReplaceAllFunc(data, r.shiftTimestamp)
	data = unixSeconds.ReplaceAllFunc(data, r.shiftUnixSeconds)
	data = counterDays.ReplaceAllFunc(data, r.shiftCounterDay)
	return r.shiftSortKeys(data)
}

// isFixtureTime tells the fixture's times from zero times and from numbers that only look like one.
func (r relocation) isFixtureTime(t time.Time) bool {
	return t.After(r.writtenAt.Add(-day)) && t.Before(r.writtenAt.Add(60*day))
}

func (r relocation) shiftTimestamp(text []byte) []byte {
	t, err := time.Parse(secondsLayout, string(text))
	if err != nil || !r.isFixtureTime(t) {
		return text
	}
	return t.Add(r.shift).AppendFormat(nil, secondsLayout)
}

func (r relocation) shiftUnixSeconds(text []byte) []byte {
	seconds, err := strconv.ParseUint(string(text), 10, 64)
	if err != nil || !r.isFixtureTime(time.Unix(int64(seconds), 0)) {
		return text
	}
	return strconv.AppendUint(nil, r.shiftExpiry(seconds), 10)
}

// shiftExpiry shifts a time in Unix seconds, where zero means never.
func (r relocation) shiftExpiry(seconds uint64) uint64 {
	if seconds == 0 {
		return 0
	}
	return uint64(int64(seconds) + int64(r.shift/time.Second))
}

func (r relocation) shiftCounterDay(text []byte) []byte {
	const layout = "#" + time.DateOnly + "#"
	t, err := time.Parse(layout, string(text))
	if err != nil {
		return text
	}
	wholeDays := r.writtenAt.Add(r.shift).Truncate(day).Sub(r.writtenAt.Truncate(day))
	return t.Add(wholeDays).AppendFormat(nil, layout)
}

// shiftSortKeys shifts the times in the sort keys of indexes, which are Unix microseconds in base 36.
// Nothing marks where one starts, so it is known by its value: within two hours of the recording.
func (r relocation) shiftSortKeys(data []byte) []byte {
	const width = 11
	shifted := bytes.Clone(data)
	for i := 0; i+width <= len(data); i++ {
		if data[i] != '0' {
			continue // every such key starts with a zero until the year 2085
		}
		microseconds, err := strconv.ParseInt(string(data[i:i+width]), 36, 64)
		t := time.UnixMicro(microseconds)
		if err == nil && t.Sub(r.writtenAt).Abs() < 2*time.Hour {
			copy(shifted[i:], fmt.Sprintf("%0*s", width, strconv.FormatInt(t.Add(r.shift).UnixMicro(), 36)))
		}
	}
	return shifted
}
