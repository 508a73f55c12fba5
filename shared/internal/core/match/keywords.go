package match

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

var caseFolder = cases.Fold()

// appendFolded appends text without its differences of case and width. ASCII and Han, which are
// most text and need no tables, bypass x/text.
func appendFolded(out []byte, text string) []byte {
	for text != "" {
		at, r := 0, rune(0)
		for at < len(text) && text[at] < utf8.RuneSelf {
			at++
		}
		if at < len(text) {
			if r, _ = utf8.DecodeRuneInString(text[at:]); !isHan(r) && at > 0 {
				at-- // a combining mark may belong to the last letter
			}
		}
		start := len(out)
		out = append(out, text[:at]...)
		for i, c := range out[start:] {
			if 'A' <= c && c <= 'Z' {
				out[start+i] = c + 'a' - 'A'
			}
		}
		text = text[at:]
		han := isHan(r)
		end := strings.IndexFunc(text, func(r rune) bool { return isHan(r) != han })
		if end < 0 {
			end = len(text)
		}
		if han {
			out = append(out, text[:end]...)
		} else if end > 0 {
			out = append(out, norm.NFKC.String(caseFolder.String(norm.NFKC.String(text[:end])))...)
		}
		text = text[end:]
	}
	return out
}

func isHan(r rune) bool { return 0x4E00 <= r && r <= 0x9FFF }

// denseStates is how many of the shallowest states, where a scan spends its time, get a full row
// of transitions (1 KB each). A row for every state, as Aho-Corasick libraries build, would cost a
// cold start a hundred megabytes at 10,000 rules.
const denseStates = 1024

// automaton finds any number of keywords in one pass (Aho-Corasick). States are numbered breadth
// first from the root, zero, so a state's children are adjacent. A keyword is known by its state.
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

// newAutomaton takes folded keywords, none of them empty.
func newAutomaton(keywords []string) *automaton {
	slices.Sort(keywords)
	keywords = slices.Compact(keywords)
	a := &automaton{states: []state{{}}, labels: []byte{0}, ids: make(map[string]int32, len(keywords))}
	type span struct{ from, to, depth int32 } // the keywords that pass through a state
	spans := []span{{0, int32(len(keywords)), 0}}
	for id := int32(0); int(id) < len(a.states); id++ {
		s, fail := spans[id], a.states[id].fail
		a.states[id].keyword = a.states[fail].keyword
		if s.from < s.to && len(keywords[s.from]) == int(s.depth) {
			a.states[id].keyword, a.ids[keywords[s.from]] = id, id
			s.from++
		}
		a.states[id].firstChild = int32(len(a.states))
		for s.from < s.to {
			label, end := keywords[s.from][s.depth], s.from
			for end < s.to && keywords[end][s.depth] == label {
				end++
			}
			var child state
			if id != 0 {
				child.fail = a.step(fail, label)
			}
			a.states, a.labels = append(a.states, child), append(a.labels, label)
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
		if at := bytes.IndexByte(a.labels[s.firstChild:s.endChild], label); at >= 0 {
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
