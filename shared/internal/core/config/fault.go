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

// path leads to a value, by keys and by positions written "[2]".
type path []string

func (p path) key(keys ...string) path { return slices.Concat(p, keys) }

func (p path) item(i int) path { return p.key("[" + strconv.Itoa(i) + "]") }

func position(step string) (int, bool) {
	i, err := strconv.ParseUint(strings.Trim(step, "[]"), 10, 31)
	return int(i), err == nil && step[0] == '['
}

func (p path) String() string {
	var out strings.Builder
	for i, step := range p {
		if _, isItem := position(step); i > 0 && !isItem {
			out.WriteByte('.')
		}
		quoted := fmt.Sprintf("%.128q", step)
		out.WriteString(quoted[1 : len(quoted)-1])
	}
	return out.String()
}

// fault is something wrong in a document.
type fault struct {
	code    protocol.Code // empty for the caller's usual one
	line    int
	at      path
	owner   string // the rule or agent that it is in
	message string
}

func lineFault(line int, format string, args ...any) *fault {
	return &fault{line: line, message: fmt.Sprintf(format, args...)}
}

// report words the fault for a caller. The document, if there is one, supplies a missing line.
func (f *fault) report(code protocol.Code, document *node) error {
	if f == nil {
		return nil
	}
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
	return protocol.Errorf(cmp.Or(f.code, code), "%s", strings.Join(append(parts, f.message), ": "))
}

// suggest names the known word that is nearest to a wrong one, or lists all if none is near.
func suggest(wrong string, known []string) string {
	wrong = strings.ToLower(fmt.Sprintf("%.64s", wrong))
	nearest, least := "", math.MaxInt
	for _, word := range known {
		if distance := levenshtein.ComputeDistance(wrong, word); distance < least {
			nearest, least = word, distance
		}
	}
	if least <= max(2, len(nearest)/2) {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "expected one of " + strings.Join(known, ", ")
}
