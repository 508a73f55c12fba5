package unrouted

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/phrase"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// entry counts sightings of one phrase, and describes the latest of them.
type entry struct {
	Text     string                 `json:"text"`
	Count    int64                  `json:"count"`
	LastSeen time.Time              `json:"last_seen"`
	Closest  []protocol.IntentScore `json:"closest,omitempty"`
	// ConfigVersion is the version under which the phrase found no route.
	ConfigVersion int64 `json:"config_version,omitempty"`
}

// tally holds one entry for each phrase, by phrase.Key.
type tally map[string]entry

func (t tally) add(entries ...entry) {
	for _, e := range entries {
		key := phrase.Key(e.Text)
		known := t[key]
		count := known.Count + e.Count
		if known.LastSeen.After(e.LastSeen) {
			e = known
		}
		e.Count = count
		t[key] = e
	}
}

// newest returns up to n entries, newest first.
func (t tally) newest(n int) []entry {
	entries := slices.SortedFunc(maps.Values(t), func(a, b entry) int {
		return cmp.Or(b.LastSeen.Compare(a.LastSeen), cmp.Compare(a.Text, b.Text))
	})
	return entries[:min(n, len(entries))]
}

// take removes up to n entries, and returns them, newest first.
func (t tally) take(n int) []entry {
	entries := t.newest(n)
	for _, e := range entries {
		delete(t, phrase.Key(e.Text))
	}
	return entries
}

// seenAfter drops the entries that were last seen at or before the given time.
func seenAfter(entries []entry, cutoff time.Time) []entry {
	return slices.DeleteFunc(entries, func(e entry) bool { return !e.LastSeen.After(cutoff) })
}

const (
	maxTextBytes = 1000
	// maxReadBytes bounds the work of tidying a huge text.
	maxReadBytes = 16 * maxTextBytes
)

// Key is the same for all texts that count as one phrase.
func Key(text string) string { return phrase.Key(excerpt(text)) }

// excerpt tidies a text, and leaves out the middle of a long one. The question usually stands at one of the ends.
func excerpt(text string) string {
	tidy := phrase.Tidy(ends(text, maxReadBytes))
	return phrase.Tidy(ends(tidy, maxTextBytes))
}

// ends shortens a text to a number of bytes, by leaving out its middle.
func ends(text string, limit int) string {
	const gap = " … "
	if len(text) <= limit {
		return text
	}
	half := (limit - len(gap)) / 2
	return strings.ToValidUTF8(text[:half]+gap+text[len(text)-half:], "")
}
