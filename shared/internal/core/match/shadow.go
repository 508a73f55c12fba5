package match

import (
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// maxShadowers keeps 10,000 copies of one rule from making a list of fifty million names.
	maxShadowers = 10
	// maxComparisons bounds the work, and each rule gets an equal share. A share runs out only among thousands of
	// rules that the index cannot tell apart, such as ranges of one field.
	maxComparisons = 2_000_000
)

// ShadowedBy finds the enabled rules that can never win. It maps each to the earlier rules that match everything it
// matches. It reports only what it can prove, so it misses a rule that only several others cover together.
func (x *Index) ShadowedBy() map[string][]string {
	shadowed := map[string][]string{}
	var candidates rankSet
	var found foundSet
	lastPreprocess := -1
	for rank := range x.rules {
		rule := &x.rules[rank]
		candidates = append(candidates[:0], x.unanchored...)
		x.addPossibleShadowers(candidates, rule, &found)
		var names []string
		comparisons := maxComparisons / len(x.rules)
		for earlier := range candidates.all() {
			comparisons--
			if comparisons < 0 || earlier >= rank || len(names) == maxShadowers {
				break
			}
			other := &x.rules[earlier]
			// A preprocessor between the two rules can change a request, so that it matches only the later one.
			if other.covers(rule) && other.endsRouting() && (earlier > lastPreprocess || !other.readsContent()) {
				names = append(names, other.Name)
			}
		}
		if names != nil {
			shadowed[rule.Name] = names
		}
		if rule.Action.Type == protocol.ActionPreprocess {
			lastPreprocess = rank
		}
	}
	return shadowed
}

// addPossibleShadowers adds the rules whose anchor may follow from one of rule's conditions. Such an anchor admits
// all the values of that condition, so it is enough to look up the first value.
func (x *Index) addPossibleShadowers(candidates rankSet, rule *compiledRule, found *foundSet) {
	for _, c := range rule.conditions {
		first := c.anyOf[:min(1, len(c.anyOf))]
		if c.source == fromKeywords {
			found.reset()
			scan(x.keywords, strings.Join(first, ""), found)
			for _, id := range found.ids {
				candidates.addList(x.byKeyword[id])
			}
			continue
		}
		node := &x.fields[c.source]
		for _, step := range c.path {
			if node != nil {
				node = node.children[step]
			}
		}
		candidates.addAnchoredOn(node, first...)
	}
}

// endsRouting reports whether routing always ends at the rule once it matches.
func (r *compiledRule) endsRouting() bool {
	return !r.Fallthrough && r.Action.Type != protocol.ActionPreprocess
}

func (r *compiledRule) readsContent() bool {
	return slices.ContainsFunc(r.conditions, func(c condition) bool { return c.source > fromMsgType })
}

// covers reports whether r matches every envelope that narrow matches.
func (r *compiledRule) covers(narrow *compiledRule) bool {
nextCondition:
	for i := range r.conditions {
		wide := &r.conditions[i]
		for j := range narrow.conditions {
			c := &narrow.conditions[j]
			if c.key == wide.key && c.source == wide.source && c.implies(&wide.test, c.source) {
				continue nextCondition
			}
		}
		return false
	}
	return true
}

// implies reports whether wide holds wherever t does.
func (t *test) implies(wide *test, from source) bool {
	if wide.not != nil && (t.not == nil || !wide.not.implies(t.not, from)) {
		return false
	}
	if wide.exists != nil {
		needsAbsence := t.exists != nil && !*t.exists
		if *wide.exists && !t.needsField() || !*wide.exists && !needsAbsence {
			return false
		}
	}
	switch {
	case !wide.needsValue():
		return true
	case t.anyOf != nil && from == fromKeywords:
		return every(t.anyOf, func(word string) bool {
			return slices.ContainsFunc(wide.anyOf, func(part string) bool { return strings.Contains(word, part) })
		})
	case t.anyOf != nil:
		return every(t.anyOf, wide.admits)
	case wide.anyOf != nil, wide.regex != nil && (t.regex == nil || t.regex.written != wide.regex.written):
		return false
	default:
		return every(wide.bounds, func(outer bound) bool {
			return slices.ContainsFunc(t.bounds, func(inner bound) bool { return inner.implies(outer) })
		})
	}
}

func every[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}
