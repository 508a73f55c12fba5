package match

import (
	"fmt"
	"strings"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Misses lists the enabled rules that e does not match, each with the first condition that failed. It stops at the
// rule before, unless that is nil, and after limit rules, unless that is zero.
func (x *Index) Misses(e *protocol.Envelope, before *protocol.Rule, limit int) []protocol.Considered {
	ev := x.newEvaluator(e)
	defer ev.release()
	var misses []protocol.Considered
	for i := range x.rules {
		rule := &x.rules[i]
		if before != nil && Compare(rule.Rule, before) >= 0 || limit > 0 && len(misses) == limit {
			break
		}
		failed := ev.firstFailure(rule)
		if failed != nil {
			miss := protocol.Considered{Stage: protocol.StageRule, Rule: rule.Name, Reason: ev.describe(failed)}
			misses = append(misses, miss)
		}
	}
	return misses
}

func (ev *evaluator) describe(c *condition) string {
	wanted := shorten(c.written)
	if c.source == fromKeywords {
		if c.not != nil {
			return "the payload's text fails the keyword condition " + wanted
		}
		return "the payload has none of the keywords " + wanted
	}
	if strings.HasPrefix(wanted, "[") {
		wanted = "one of " + wanted
	}
	values, present := ev.values(c)
	var found string
	switch {
	case !present:
		found = "missing"
	case c.source >= fromPayload:
		found = shorten(ev.field(c).Raw)
	default:
		found = shorten(fmt.Sprintf("%q", values[0]))
	}
	return fmt.Sprintf("%s is %s, and the rule needs %s", c.key, found, wanted)
}

func shorten(text string) string {
	short := fmt.Sprintf("%.120s", text)
	if len(short) < len(text) {
		short += "…"
	}
	return short
}
