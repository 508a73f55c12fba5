package match

import (
	"bytes"
	"slices"
)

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
	size := countStates(keywords)
	a := &automaton{
		states: make([]state, 1, size), labels: make([]byte, 1, size),
		rows: make([][256]int32, 0, min(size, denseStates)), ids: make(map[string]int32, len(keywords)),
	}
	type span struct{ from, to, depth int32 } // the keywords that pass through a state
	spans := append(make([]span, 0, size), span{0, int32(len(keywords)), 0})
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

// countStates counts the different prefixes of sorted keywords, with the empty one.
func countStates(keywords []string) int {
	count, previous := 1, ""
	for _, keyword := range keywords {
		shared := 0
		for shared < len(previous) && previous[shared] == keyword[shared] {
			shared++
		}
		count += len(keyword) - shared
		previous = keyword
	}
	return count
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
	copy(row['A':'Z'+1], row['a':]) // A capital leads where its small letter does.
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

// scan adds the keywords that occur in folded text to found. ASCII text needs no folding.
func scan[T string | []byte](a *automaton, text T, found *foundSet) {
	found.grow(len(a.states))
	var at int32
	for i := range len(text) {
		if int(at) < len(a.rows) {
			at = a.rows[at][text[i]]
		} else {
			at = a.step(at, lowerASCII(text[i]))
		}
		for id := a.states[at].keyword; id != 0 && !found.seen[id]; id = a.states[a.states[id].fail].keyword {
			found.seen[id] = true
			found.ids = append(found.ids, id)
		}
	}
}

// foundSet holds the ids of the keywords that scans by one automaton have found.
type foundSet struct {
	ids  []int32
	seen []bool // by id
}

func (f *foundSet) has(id int32) bool { return int(id) < len(f.seen) && f.seen[id] }

func (f *foundSet) grow(states int) {
	if len(f.seen) < states {
		f.seen = append(f.seen, make([]bool, states-len(f.seen))...)
	}
}

func (f *foundSet) reset() {
	for _, id := range f.ids {
		f.seen[id] = false
	}
	f.ids = f.ids[:0]
}
