package config

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// path locates a value in a document. Each step is an object's key, or a list index written as "[2]".
type path []string

func (p path) key(keys ...string) path { return slices.Concat(p, keys) }

func (p path) item(i int) path { return p.key("[" + strconv.Itoa(i) + "]") }

// parseItem returns the index in a step such as "[2]", and false if the step is a key.
func parseItem(step string) (int, bool) {
	i, err := strconv.ParseUint(strings.Trim(step, "[]"), 10, 31)
	return int(i), err == nil && step[0] == '['
}

func (p path) String() string {
	var out strings.Builder
	for i, step := range p {
		_, isItem := parseItem(step)
		if i > 0 && !isItem {
			out.WriteByte('.')
		}
		quoted := fmt.Sprintf("%.128q", step)
		out.WriteString(quoted[1 : len(quoted)-1])
	}
	return out.String()
}

// fault describes a mistake in a document, and where it is.
type fault struct {
	code    protocol.Code // overrides the code that is passed to asError
	line    int
	at      path
	owner   string // names the rule or agent that holds the mistake
	message string
}

func lineFault(line int, format string, args ...any) *fault {
	return &fault{line: line, message: fmt.Sprintf(format, args...)}
}

// under puts a step in front of the fault's path, as the fault is passed up from a child to its parent.
func (f *fault) under(step path) *fault {
	f.at = step.key(f.at...)
	return f
}

// asError turns the fault into an error for the user. A fault without a line number gets one from document, if given.
func (f *fault) asError(code protocol.Code, document *node) error {
	if f == nil {
		return nil
	}
	return protocol.Errorf(cmp.Or(f.code, code), "%s", f.describe(document))
}

func (f *fault) describe(document *node) string {
	var parts []string
	line := f.line
	if line == 0 && document != nil && len(f.at) > 0 {
		line = document.lineOf(f.at)
	}
	if line > 0 {
		parts = append(parts, "line "+strconv.Itoa(line))
	}
	if f.owner != "" {
		parts = append(parts, f.owner)
	}
	if len(f.at) > 0 {
		parts = append(parts, f.at.String())
	}
	return strings.Join(append(parts, f.message), ": ")
}

// ownerName names a rule, an agent or the like in a message.
func ownerName(noun, name string) string { return fmt.Sprintf("%s %.128q", noun, name) }

// suggest proposes the known word that is nearest to a misspelled one, or lists them all if none is near.
func suggest(wrong string, known []string) string {
	wrong = strings.ToLower(fmt.Sprintf("%.64s", wrong))
	nearest, least := "", math.MaxInt
	for _, word := range known {
		distance := levenshtein.ComputeDistance(wrong, word)
		if distance < least {
			nearest, least = word, distance
		}
	}
	if least <= max(2, len(nearest)/2) {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "expected one of " + strings.Join(known, ", ")
}
