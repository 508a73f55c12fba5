package match

import (
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Operand is what one condition compares its field with, as it was written. A "not" has an Operand of its own.
type Operand struct {
	// Key is dotted, such as labels.tier. Path leads to the operand within the match.
	Key  string
	Path []string
	// Values are the texts among the plain values. Listed says that they were written as a list.
	Values []string
	Listed bool
	// Keywords says that the values are searched for in the payload's text.
	Keywords bool
	Regex    string
	// EmptyRange says that no number is within the bounds.
	EmptyRange bool
}

// Operands lists the operands of a rule's or a policy's match.
func Operands(m protocol.Match) (all []Operand) {
	for _, written := range slices.Sorted(maps.Keys(m)) {
		for key, value := range flatten(written, gjson.ParseBytes(m[written])) {
			operand := Operand{Key: key, Path: []string{written}}
			operand.Keywords = key == keywordsKey || key == wordsKey && listsWords(value)
			if key != written {
				operand.Path = append(operand.Path, key[len(written)+1:])
			}
			for value.Exists() {
				all = append(all, operand.of(value))
				operand.Path = slices.Concat(operand.Path, []string{"not"})
				value = negated(value)
			}
		}
	}
	return all
}

func negated(value gjson.Result) gjson.Result {
	if !value.IsObject() {
		return gjson.Result{}
	}
	return value.Get("not")
}

func (o Operand) of(value gjson.Result) Operand {
	if value.IsObject() {
		o.Regex, o.EmptyRange = value.Get("regex").String(), isEmptyRange(value)
		return o
	}
	o.Listed = value.IsArray()
	for _, option := range value.Array() {
		if option.Type == gjson.String {
			o.Values = append(o.Values, option.Str)
		}
	}
	return o
}

func isEmptyRange(operators gjson.Result) bool {
	var t test
	for operator, operand := range operators.ForEach {
		isBound := slices.Contains([]string{"gt", "gte", "lt", "lte"}, operator.Str)
		if isBound && t.parseOperator(fromPayload, operator.Str, operand) != nil {
			return false
		}
	}
	for _, lower := range t.bounds {
		for _, upper := range t.bounds {
			order := lower.limit.compare(upper.limit)
			leavesRoom := order < 0 || order == 0 && lower.inclusive && upper.inclusive
			if lower.side > upper.side && !leavesRoom {
				return true
			}
		}
	}
	return false
}
