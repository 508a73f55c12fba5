// Package match finds the rules that match an envelope. The cost depends on the envelope, not on the number of rules.
package match

import (
	"cmp"
	"fmt"
	"iter"
	"sort"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Index holds compiled rules. It is safe for concurrent use.
//
// Each rule is indexed under its anchor: one condition that it cannot match without. An envelope's fields and
// keywords select candidates through their anchors, and only those rules are tested in full. The prefilter then drops
// the candidates whose regex cannot match.
type Index struct {
	rules      []compiledRule // the enabled rules in the order they are tried; a rule's index is its rank
	fields     [sourceCount]fieldNode
	keywords   *automaton
	hasWords   bool
	byKeyword  map[int32]rankList
	unanchored rankSet
	prefilter  *prefilter // nil if it serves no rule
}

type compiledRule struct {
	*protocol.Rule
	conditions []condition
}

// fieldNode holds the ranks of the rules that are anchored on one field.
type fieldNode struct {
	children map[string]*fieldNode
	byValue  map[string]rankList
	present  rankList // rules that need the field to exist, but do not list its values
	searched bool     // whether the prefilter looks for literals in the field
}

// Compare orders rules as they are tried: highest priority first, ties by name.
func Compare(a, b *protocol.Rule) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), strings.Compare(a.Name, b.Name))
}

// Enabled reports whether a rule takes part in routing.
func Enabled(rule *protocol.Rule) bool { return rule.Enabled == nil || *rule.Enabled }

// NewIndex compiles rules in long form. It keeps the slice, which must not change afterwards.
func NewIndex(rules []protocol.Rule) (*Index, error) {
	x, err := newUnfilteredIndex(rules)
	if err == nil {
		x.addPrefilter()
	}
	return x, err
}

func newUnfilteredIndex(rules []protocol.Rule) (*Index, error) {
	x := &Index{rules: make([]compiledRule, 0, len(rules)), byKeyword: map[int32]rankList{}}
	var keywords []string
	popularity := make(map[fieldValue]int, len(rules))
	for i := range rules {
		conditions, err := compile(rules[i].Match)
		if err != nil {
			return nil, fmt.Errorf("rule %q: %w", rules[i].Name, err)
		}
		if !Enabled(&rules[i]) {
			continue
		}
		x.rules = append(x.rules, compiledRule{&rules[i], conditions})
		for _, c := range conditions {
			x.hasWords = x.hasWords || c.findsWords()
			for _, value := range c.anyOf {
				popularity[fieldValue{c.key, value}]++
			}
			for t := &c.test; c.source == fromKeywords && t != nil; t = t.not {
				keywords = append(keywords, t.anyOf...)
			}
		}
	}
	sort.Slice(x.rules, func(i, j int) bool { return Compare(x.rules[i].Rule, x.rules[j].Rule) < 0 })
	x.keywords = newAutomaton(keywords)
	x.unanchored = newRankSet(len(x.rules))
	for rank, rule := range x.rules {
		x.addAnchor(rank, chooseAnchor(rule.conditions, popularity))
	}
	return x, nil
}

type fieldValue struct{ key, value string }

// chooseAnchor prefers the values that the fewest rules share, then any field that must be present.
func chooseAnchor(conditions []condition, popularity map[fieldValue]int) *condition {
	var anchor *condition
	var fewest int
	for i := range conditions {
		c := &conditions[i]
		if !c.needsField() {
			continue
		}
		sharing := 0
		for _, value := range c.anyOf {
			sharing = max(sharing, popularity[fieldValue{c.key, value}])
		}
		if c.anyOf == nil || c.source == fromMsgType { // A type selects badly: nearly every envelope is a request.
			sharing = protocol.MaxRules + int(sourceCount-c.source)
		}
		if anchor == nil || sharing < fewest {
			anchor, fewest = c, sharing
		}
	}
	return anchor
}

func (x *Index) addAnchor(rank int, anchor *condition) {
	if anchor == nil {
		x.unanchored.add(rank)
		return
	}
	if anchor.source == fromKeywords {
		for _, word := range anchor.anyOf {
			id := x.keywords.ids[word]
			x.byKeyword[id] = x.byKeyword[id].with(rank)
		}
		return
	}
	node := x.nodeFor(anchor)
	if anchor.anyOf == nil {
		node.present = node.present.with(rank)
	} else if node.byValue == nil {
		node.byValue = map[string]rankList{}
	}
	for _, value := range anchor.anyOf {
		node.byValue[value] = node.byValue[value].with(rank)
	}
}

// nodeFor returns the node of a condition's field, which it adds if need be.
func (x *Index) nodeFor(c *condition) *fieldNode {
	node := &x.fields[c.source]
	for _, step := range c.path {
		if node.children == nil {
			node.children = map[string]*fieldNode{}
		}
		if node.children[step] == nil {
			node.children[step] = new(fieldNode)
		}
		node = node.children[step]
	}
	return node
}

// Matching yields the enabled rules that match e, in the order they are tried. Do not change e or a yielded rule
// during the iteration. To continue with a changed envelope, call Matching again.
func (x *Index) Matching(e *protocol.Envelope) iter.Seq[*protocol.Rule] {
	return func(yield func(*protocol.Rule) bool) { x.yieldMatching(e, yield) }
}

// yieldMatching is a method of its own because, as the body of Matching, it moves its callers' variables to the heap.
func (x *Index) yieldMatching(e *protocol.Envelope, yield func(*protocol.Rule) bool) {
	if len(x.rules) == 0 {
		return
	}
	ev := x.newEvaluator(e)
	defer ev.release()
	ev.selectCandidates()
	for rank := range ev.candidates.all() {
		rule := &x.rules[rank]
		if ev.firstFailure(rule) == nil && !yield(rule.Rule) {
			return
		}
	}
}

func (ev *evaluator) selectCandidates() {
	x, e := ev.index, &ev.envelope
	ev.candidates = append(ev.candidates[:0], x.unanchored...)
	ev.selectBy(&x.fields[fromSender], e.Sender)
	ev.selectBy(&x.fields[fromMsgType], messageType(string(e.MsgType)))
	ev.selectBy(&x.fields[fromIntent], e.Intent, e.Metadata.Intent)
	for name, value := range e.Labels {
		ev.selectBy(x.fields[fromLabels].children[name], value)
	}
	for from := fromPayload; from <= fromMetadata; from++ {
		root := &x.fields[from]
		if root.children != nil || root.byValue != nil || root.present != nil || root.searched {
			ev.selectWithin(root, ev.document(from))
		}
	}
	if len(x.byKeyword) > 0 {
		for _, id := range ev.foundKeywords().ids {
			ev.candidates.addList(x.byKeyword[id])
		}
	}
	if x.prefilter != nil {
		ev.dropFiltered()
	}
}

// selectBy takes in the values of one field.
func (ev *evaluator) selectBy(node *fieldNode, values ...string) {
	ev.candidates.addAnchoredOn(node, values...)
	if node != nil && node.searched {
		for _, value := range values {
			ev.search(value)
		}
	}
}

func (ev *evaluator) selectWithin(node *fieldNode, field gjson.Result) {
	ev.selectBy(node, ev.scalars(field)...)
	if node.children != nil {
		for key, member := range field.ForEach {
			if child, ok := node.children[stepTo(key)]; ok {
				ev.selectWithin(child, member)
			}
		}
	}
}

func (s rankSet) addAnchoredOn(node *fieldNode, values ...string) {
	if node == nil {
		return
	}
	s.addList(node.present)
	for _, value := range values {
		s.addList(node.byValue[value])
	}
}
