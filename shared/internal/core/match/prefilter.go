package match

import (
	"maps"
	"slices"
)

// fewAtStart is how many regexes that begin with ^ cost about as much to run as one search of a long text. A field
// with no more than those is not searched.
const fewAtStart = 100

// prefilter rules regexes out without running them. One pass over a field finds the literals that any of them
// requires, and only a regex whose requirement is met has to run.
type prefilter struct {
	literals *automaton
	// filtered are the rules that require a literal. byLiteral lists each under literals of which it needs one.
	filtered  rankSet
	byLiteral map[int32]rankList
}

// addPrefilter builds the prefilter, and marks the conditions that it serves and the fields that it must search.
func (x *Index) addPrefilter() {
	isWorthSearching := x.fieldsWorthSearching()
	needs := make([]requirement, len(x.rules))
	popularity := make(map[string]int, len(x.rules))
	var literals []string
	for rank, rule := range x.rules {
		var parts []requirement
		for i := range rule.conditions {
			c := &rule.conditions[i]
			if c.requiresLiterals() && isWorthSearching[c.key] {
				c.filtered = true
				x.nodeFor(c).searched = true
				parts = append(parts, c.regex.requires)
			}
		}
		needs[rank] = requireAll(parts)
		literals = needs[rank].appendLiterals(literals[:0])
		for _, literal := range literals {
			popularity[literal]++
		}
	}
	if len(popularity) == 0 {
		return
	}
	p := &prefilter{
		literals: newAutomaton(slices.Collect(maps.Keys(popularity))),
		filtered: newRankSet(len(x.rules)), byLiteral: make(map[int32]rankList, len(popularity)),
	}
	for rank, need := range needs {
		rarest, _ := need.rarest(popularity)
		for _, literal := range rarest {
			id := p.literals.ids[literal]
			p.byLiteral[id] = p.byLiteral[id].with(rank)
			p.filtered.add(rank)
		}
	}
	x.prefilter = p
}

func (c *condition) requiresLiterals() bool { return c.regex != nil && !c.regex.requires.isZero() }

func (x *Index) fieldsWorthSearching() map[string]bool {
	worth, count := map[string]bool{}, map[string]int{}
	for _, rule := range x.rules {
		for _, c := range rule.conditions {
			if c.requiresLiterals() {
				count[c.key]++
				worth[c.key] = worth[c.key] || !c.regex.atStart || count[c.key] > fewAtStart
			}
		}
	}
	return worth
}

// rarest returns literals of which a text needs one to meet r, and how many rules share the most popular of them.
// Where it has a choice, it takes those that the fewest rules share, and then the longest.
func (r requirement) rarest(popularity map[string]int) (literals []string, sharing int) {
	if r.literal != "" {
		return []string{r.literal}, popularity[r.literal]
	}
	for _, option := range r.anyOf {
		more, shared := option.rarest(popularity)
		literals = append(literals, more...)
		sharing = max(sharing, shared)
	}
	for _, part := range r.allOf {
		other, shared := part.rarest(popularity)
		if literals == nil || shared < sharing || shared == sharing && shortest(other) > shortest(literals) {
			literals, sharing = other, shared
		}
	}
	return literals, sharing
}

func shortest(texts []string) int {
	return len(slices.MinFunc(texts, func(a, b string) int { return len(a) - len(b) }))
}

// search notes the literals in one value of a field. All fields share the result: a literal in the wrong field only
// lets a regex run in vain.
func (ev *evaluator) search(value string) {
	if isASCII(value) {
		scan(ev.index.prefilter.literals, value, &ev.literals)
		return
	}
	ev.folded = appendCaseless(ev.folded[:0], value)
	scan(ev.index.prefilter.literals, ev.folded, &ev.literals)
}

// dropFiltered removes the candidates whose rarest literals were not found.
func (ev *evaluator) dropFiltered() {
	p := ev.index.prefilter
	ev.dropped = append(ev.dropped[:0], p.filtered...)
	for _, id := range ev.literals.ids {
		ev.dropped.removeList(p.byLiteral[id])
	}
	ev.candidates.removeSet(ev.dropped)
}

// rulesOut reports whether the literals that were found show that c does not hold.
func (ev *evaluator) rulesOut(c *condition) bool { return c.filtered && !ev.foundLiteralsOf(c.regex) }

// foundLiteralsOf reports whether the searches so far have found the literals that a regex requires.
func (ev *evaluator) foundLiteralsOf(regex *pattern) bool {
	ids := ev.index.prefilter.literals.ids
	return regex.requires.isMet(func(literal string) bool { return ev.literals.has(ids[literal]) })
}
