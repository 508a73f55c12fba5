package match

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Strict is a policy's match. A rule that misreads a request only routes it badly, but a policy that misreads one lets
// it through. So a Strict holds if any reading that an agent might make of the request does.
type Strict struct {
	facts []factCondition
	// envelope has one rule, with the remaining conditions.
	envelope *Index
}

// Facts are what a policy knows of a call beyond its envelope. None of them comes from the envelope's writer, but for
// a User.ID that a key has stated.
type Facts struct {
	Agent, Tool string
	// AnyTool says that the agent's tools are not known yet, so the call may be for any of them.
	AnyTool bool
	User    protocol.User
}

// FactKeys are the keys of a match that only a policy can have.
var FactKeys = []string{"agent", "tool", "on_behalf_of.id", "on_behalf_of.groups", "on_behalf_of.issuer"}

func (f Facts) values(key string) []string {
	var value string
	switch key {
	case "agent":
		value = f.Agent
	case "tool":
		value = f.Tool
	case "on_behalf_of.id":
		value = f.User.ID
	case "on_behalf_of.issuer":
		value = f.User.Issuer
	case "on_behalf_of.groups":
		return f.User.Groups
	}
	if value == "" {
		return nil
	}
	return []string{value}
}

type factCondition struct {
	key string
	test
}

// NewStrict compiles a policy's match. Its error is a *KeyError.
func NewStrict(m protocol.Match) (*Strict, error) {
	s, rest := &Strict{}, protocol.Match{}
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if !slices.Contains(FactKeys, key) {
			rest[key] = m[key]
			continue
		}
		fact := factCondition{key: key}
		if err := fact.parse(fromSender, gjson.ParseBytes(m[key])); err != nil {
			return nil, &KeyError{key, err}
		}
		if key == "agent" && fact.namesRole() {
			return nil, &KeyError{key, errors.New("it takes agents' ids: a policy binds the agent that was chosen")}
		}
		s.facts = append(s.facts, fact)
	}
	var err error
	s.envelope, err = newUnfilteredIndex([]protocol.Rule{{Match: rest}})
	return s, err
}

func (t *test) namesRole() bool {
	isRole := func(value string) bool { return strings.HasPrefix(value, protocol.RolePrefix) }
	return slices.ContainsFunc(t.anyOf, isRole) || t.not != nil && t.not.namesRole()
}

// Concerns reports whether the conditions on the facts hold. They cost far less than those on the envelope.
func (s *Strict) Concerns(facts Facts) bool {
	for _, fact := range s.facts {
		values := facts.values(fact.key)
		unknown := fact.key == "tool" && facts.AnyTool
		if !unknown && !fact.holds(values, len(values) > 0) {
			return false
		}
	}
	return true
}

// Verdict says whether an envelope matches. Doubt is set if it matches only by some readings, and says why.
type Verdict struct {
	Matches bool
	Doubt   string
}

// Test applies the conditions on the envelope.
func (s *Strict) Test(e *protocol.Envelope, forms Forms) Verdict {
	ev := s.envelope.newEvaluator(e)
	defer ev.release()
	whole := Verdict{Matches: true}
	for i := range s.envelope.rules[0].conditions {
		part := ev.testStrictly(&s.envelope.rules[0].conditions[i], forms)
		if !part.Matches {
			return Verdict{}
		}
		whole.Doubt = cmp.Or(whole.Doubt, part.Doubt)
	}
	return whole
}

func (ev *evaluator) testStrictly(c *condition, forms Forms) Verdict {
	switch {
	case c.source == fromKeywords:
		return Verdict{Matches: ev.hasKeywords(&c.test)}
	case c.source < fromPayload:
		return Verdict{Matches: c.holds(ev.values(c))}
	}
	fields := readings(ev.document(c.source), c.path)
	if c.source == fromPayload {
		fields = append(fields, forms.readings(c.path)...)
	}
	if c.not != nil {
		fields = withItems(fields)
	}
	some, all := false, true
	for _, field := range fields {
		if doubt := c.doubtAbout(field); doubt != "" {
			return Verdict{Matches: true, Doubt: c.key + " " + doubt}
		}
		holds := c.holds(ev.scalars(field), field.Exists())
		some, all = some || holds, all && holds
	}
	if some && !all {
		return Verdict{Matches: true, Doubt: c.key + " can be read in more than one way"}
	}
	return Verdict{Matches: some}
}
