// Package match finds the rules that match an envelope. The cost depends on the envelope, not on the number of rules.
package match

import (
	"cmp"
	"fmt"
	"iter"
	"math/bits"
	"sort"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Index holds compiled rules. It is safe for concurrent use.
//
// Each rule is indexed under its anchor: one condition that it cannot match without. An envelope's fields and
// keywords select candidates through their anchors, and only those rules are tested in full.
type Index struct {
	rules      []compiledRule // the enabled rules in the order they are tried; a rule's index is its rank
	fields     [sourceCount]fieldNode
	keywords   *automaton
	hasWords   bool
	byKeyword  map[int32][]int32
	unanchored rankSet
}

type compiledRule struct {
	*protocol.Rule
	conditions []condition
}

// fieldNode holds the ranks of the rules that are anchored on one field.
type fieldNode struct {
	children map[string]*fieldNode
	byValue  map[string][]int32
	present  []int32 // rules that need the field to exist, but do not list its values
}

// Compare orders rules as they are tried: highest priority first, ties by name.
func Compare(a, b *protocol.Rule) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), strings.Compare(a.Name, b.Name))
}

// Enabled reports whether a rule takes part in routing.
func Enabled(rule *protocol.Rule) bool { return rule.Enabled == nil || *rule.Enabled }

// NewIndex compiles rules in long form. It keeps the slice, which must not change afterwards.
func NewIndex(rules []protocol.Rule) (*Index, error) {
	x := &Index{rules: make([]compiledRule, 0, len(rules)), byKeyword: map[int32][]int32{}}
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
	x.unanchored = make(rankSet, (len(x.rules)+63)/64)
	for rank, rule := range x.rules {
		x.addAnchor(int32(rank), chooseAnchor(rule.conditions, popularity))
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

func (x *Index) addAnchor(rank int32, anchor *condition) {
	if anchor == nil {
		x.unanchored.add(rank)
		return
	}
	if anchor.source == fromKeywords {
		for _, word := range anchor.anyOf {
			id := x.keywords.ids[word]
			x.byKeyword[id] = append(x.byKeyword[id], rank)
		}
		return
	}
	node := &x.fields[anchor.source]
	for _, step := range anchor.path {
		if node.children == nil {
			node.children = map[string]*fieldNode{}
		}
		if node.children[step] == nil {
			node.children[step] = new(fieldNode)
		}
		node = node.children[step]
	}
	if anchor.anyOf == nil {
		node.present = append(node.present, rank)
	} else if node.byValue == nil {
		node.byValue = map[string][]int32{}
	}
	for _, value := range anchor.anyOf {
		node.byValue[value] = append(node.byValue[value], rank)
	}
}

// Matching yields the enabled rules that match e, in the order they are tried. Do not change e or a yielded rule
// during the iteration. To continue with a changed envelope, call Matching again.
func (x *Index) Matching(e *protocol.Envelope) iter.Seq[*protocol.Rule] {
	return func(yield func(*protocol.Rule) bool) {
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
}

func (ev *evaluator) selectCandidates() {
	x, e := ev.index, ev.envelope
	ev.candidates = append(ev.candidates[:0], x.unanchored...)
	ev.candidates.addAnchoredOn(&x.fields[fromSender], e.Sender)
	ev.candidates.addAnchoredOn(&x.fields[fromMsgType], messageType(string(e.MsgType)))
	ev.candidates.addAnchoredOn(&x.fields[fromIntent], e.Intent, e.Metadata.Intent)
	for name, value := range e.Labels {
		ev.candidates.addAnchoredOn(x.fields[fromLabels].children[name], value)
	}
	for from := fromPayload; from <= fromMetadata; from++ {
		root := &x.fields[from]
		if root.children != nil || root.byValue != nil || root.present != nil {
			ev.selectWithin(root, ev.document(from))
		}
	}
	if len(x.byKeyword) > 0 {
		for id := range ev.foundKeywords() {
			ev.candidates.add(x.byKeyword[id]...)
		}
	}
}

func (ev *evaluator) selectWithin(node *fieldNode, field gjson.Result) {
	ev.candidates.addAnchoredOn(node, ev.scalars(field)...)
	if node.children != nil {
		for key, member := range field.ForEach {
			if child, ok := node.children[stepTo(key)]; ok {
				ev.selectWithin(child, member)
			}
		}
	}
}

// rankSet is a set of ranks, one bit each.
type rankSet []uint64

func (s rankSet) add(ranks ...int32) {
	for _, rank := range ranks {
		s[rank/64] |= 1 << (rank % 64)
	}
}

func (s rankSet) addAnchoredOn(node *fieldNode, values ...string) {
	if node == nil {
		return
	}
	s.add(node.present...)
	for _, value := range values {
		s.add(node.byValue[value]...)
	}
}

func (s rankSet) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(i*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}
