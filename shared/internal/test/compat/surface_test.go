package compat

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// surface describes a public interface as a set of lines, each of the form "subject | fact".
//
// A fact is either something that users are offered, or something that is demanded of them. A later
// release may offer more and demand less.
type surface map[string]bool

const (
	offers  = " | "
	demands = " | demands "
	// A demand that starts with one of these is a bound, which may be widened.
	atLeast = "at least "
	atMost  = "at most "
)

func (s surface) offer(subject, format string, args ...any) {
	s[subject+offers+fmt.Sprintf(format, args...)] = true
}

func (s surface) demand(subject, format string, args ...any) {
	s[subject+demands+fmt.Sprintf(format, args...)] = true
}

func (s surface) lines() []string { return slices.Sorted(maps.Keys(s)) }

// checkSurface compares today's surface with that of each release, or records the release's.
func checkSurface(t *testing.T, name string, today surface) {
	if recording() {
		writeFile(t, filepath.Join(*recordInto, "surface", name), []byte(strings.Join(today.lines(), "\n")+"\n"))
		return
	}
	forEachFormat(t, func(t *testing.T, fixtures string) {
		released := surface{}
		for line := range strings.Lines(string(readFile(t, filepath.Join(fixtures, "surface", name)))) {
			released[strings.TrimSpace(line)] = true
		}
		require.NotEmpty(t, released)
		for _, change := range breakingChanges(released, today) {
			t.Error(change)
		}
	})
}

// breakingChanges lists the offers that are gone, and the new demands on subjects that were released.
func breakingChanges(released, today surface) []string {
	var changes []string
	releasedSubjects := map[string]bool{}
	for _, line := range released.lines() {
		subject, _, _ := strings.Cut(line, offers)
		releasedSubjects[subject] = true
		if !strings.Contains(line, demands) && !today[line] {
			changes = append(changes, "removed or changed: "+line)
		}
	}
	for _, line := range today.lines() {
		subject, demand, isDemand := strings.Cut(line, demands)
		if isDemand && releasedSubjects[subject] && !released[line] && !released.hasNarrowerBound(subject, demand) {
			changes = append(changes, "newly demanded: "+line)
		}
	}
	return changes
}

func (s surface) hasNarrowerBound(subject, demand string) bool {
	for line := range s {
		own, sameSubject := strings.CutPrefix(line, subject+demands)
		if !sameSubject {
			continue
		}
		if ours, theirs, ok := bounds(atLeast, own, demand); ok && ours >= theirs {
			return true
		}
		if ours, theirs, ok := bounds(atMost, own, demand); ok && ours <= theirs {
			return true
		}
	}
	return false
}

// bounds reads the numbers of two demands, if both are bounds of the given kind.
func bounds(kind, a, b string) (first, second float64, ok bool) {
	first, errFirst := strconv.ParseFloat(strings.TrimPrefix(a, kind), 64)
	second, errSecond := strconv.ParseFloat(strings.TrimPrefix(b, kind), 64)
	return first, second, errFirst == nil && errSecond == nil
}

func TestBreakingChanges(t *testing.T) {
	const released = "a | field x\na | demands at least 1\na | demands at most 9\na | demands y"
	tests := map[string]struct {
		old, replacement string
		breaks           bool
	}{
		"nothing":                   {"", "", false},
		"a new offer":               {"a | field x", "a | field x\na | field z", false},
		"a dropped demand":          {"\na | demands y", "", false},
		"a demand on a new subject": {"a | field x", "a | field x\nb | demands z", false},
		"a lower minimum":           {"at least 1", "at least 0", false},
		"a higher maximum":          {"at most 9", "at most 10", false},
		"a changed offer":           {"field x", "field z", true},
		"a new demand":              {"demands y", "demands z", true},
		"a higher minimum":          {"at least 1", "at least 2", true},
		"a lower maximum":           {"at most 9", "at most 8", true},
	}
	parse := func(text string) surface {
		s := surface{}
		for line := range strings.SplitSeq(text, "\n") {
			s[line] = true
		}
		return s
	}
	for name, test := range tests {
		today := strings.Replace(released, test.old, test.replacement, 1)
		changes := breakingChanges(parse(released), parse(today))
		assert.Equal(t, test.breaks, len(changes) > 0, "%s: %q", name, changes)
	}
}
