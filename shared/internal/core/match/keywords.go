package match

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/agent-reach/agent-reach/shared/internal/core/hanzi"
)

var caseFolder = cases.Fold()

// appendFolded appends text with its differences of letter case, character width and Chinese script removed. Most text
// is ASCII or Han, which need no normalizing, so those two bypass the slower x/text.
func appendFolded(out []byte, text string) []byte {
	for text != "" {
		ascii := 0
		for ascii < len(text) && text[ascii] < utf8.RuneSelf {
			ascii++
		}
		next, _ := utf8.DecodeRuneInString(text[ascii:])
		han := isHan(next)
		if !han && 0 < ascii && ascii < len(text) {
			ascii-- // The next character may be a combining mark that belongs to the last letter.
		}
		start := len(out)
		out = append(out, text[:ascii]...)
		for i, c := range out[start:] {
			if 'A' <= c && c <= 'Z' {
				out[start+i] = c + 'a' - 'A'
			}
		}
		text = text[ascii:]
		end := strings.IndexFunc(text, func(r rune) bool { return isHan(r) != han })
		if end < 0 {
			end = len(text)
		}
		if han {
			out = hanzi.AppendFolded(out, text[:end])
		} else if end > 0 {
			out = hanzi.AppendFolded(out, norm.NFKC.String(caseFolder.String(norm.NFKC.String(text[:end]))))
		}
		text = text[end:]
	}
	return out
}

func isHan(r rune) bool { return 0x4E00 <= r && r <= 0x9FFF }

// denseStates is how many states get a full row of transitions (1 KB each). They are the ones nearest the root, where
// a scan spends its time. With 10,000 rules, a row for every state would take 100 MB at each cold start.
const denseStates = 1024

// automaton finds any number of keywords in one pass (Aho-Corasick). States are numbered breadth first from the root,
// which is zero, so a state's children are adjacent. A keyword's id is the state in which it ends.
type automaton struct {
	states []state
	labels []byte // the byte that leads to each state
	rows   [][256]int32
	ids    map[string]int32
}

type state struct {
	firstChild, endChild int32
	fail                 int32 // the longest proper suffix that is a state
	keyword              int32 // the longest suffix that is a keyword, or zero
}

// newAutomaton builds the automaton for keywords, which must be folded and not empty.
func newAutomaton(keywords []string) *automaton {
	slices.Sort(keywords)
	keywords = slices.Compact(keywords)
	a := &automaton{states: []state{{}}, labels: []byte{0}, ids: make(map[string]int32, len(keywords))}
	type span struct{ from, to, depth int32 } // the keywords that pass through a state
	spans := []span{{0, int32(len(keywords)), 0}}
	for id := int32(0); int(id) < len(a.states); id++ {
		s := spans[id]
		fail := a.states[id].fail
		a.states[id].keyword = a.states[fail].keyword
		if s.from < s.to && len(keywords[s.from]) == int(s.depth) {
			a.states[id].keyword = id
			a.ids[keywords[s.from]] = id
			s.from++
		}
		a.states[id].firstChild = int32(len(a.states))
		for s.from < s.to {
			label := keywords[s.from][s.depth]
			end := s.from
			for end < s.to && keywords[end][s.depth] == label {
				end++
			}
			var child state
			if id != 0 {
				child.fail = a.step(fail, label)
			}
			a.states = append(a.states, child)
			a.labels = append(a.labels, label)
			spans = append(spans, span{s.from, end, s.depth + 1})
			s.from = end
		}
		a.states[id].endChild = int32(len(a.states))
		if id < denseStates {
			a.addRow(id)
		}
	}
	return a
}

func (a *automaton) addRow(id int32) {
	var row [256]int32
	s := a.states[id]
	if id != 0 {
		row = a.rows[s.fail]
	}
	for child := s.firstChild; child < s.endChild; child++ {
		row[a.labels[child]] = child
	}
	a.rows = append(a.rows, row)
}

func (a *automaton) step(from int32, label byte) int32 {
	for int(from) >= len(a.rows) {
		s := a.states[from]
		at := bytes.IndexByte(a.labels[s.firstChild:s.endChild], label)
		if at >= 0 {
			return s.firstChild + int32(at)
		}
		from = s.fail
	}
	return a.rows[from][label]
}

// scan adds the keywords that occur in folded text to found.
func (a *automaton) scan(text []byte, found map[int32]bool) {
	var at int32
	for _, label := range text {
		if int(at) < len(a.rows) {
			at = a.rows[at][label]
		} else {
			at = a.step(at, label)
		}
		for id := a.states[at].keyword; id != 0 && !found[id]; id = a.states[a.states[id].fail].keyword {
			found[id] = true
		}
	}
}
