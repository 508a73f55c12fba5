package match

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Sieve rules out the policies that plainly do not match an envelope, which is most of them. It reads each field and
// the keywords once for them all. It never says that one matches: whatever it leaves, Strict.Test decides.
type Sieve struct {
	// index has the keywords of all the policies and the literals of their regexes, but no rules.
	index *Index
}

// NewSieve builds the sieve for some policies. It is safe for concurrent use.
func NewSieve(policies []*Strict) *Sieve {
	index := &Index{}
	var keywords, literals []string
	for _, policy := range policies {
		for _, c := range policy.conditions() {
			if c.source == fromKeywords {
				keywords = append(keywords, c.anyOf...)
				index.hasWords = index.hasWords || c.findsWords()
			} else if c.regex != nil {
				literals = c.regex.requires.appendLiterals(literals)
			}
		}
	}
	index.keywords = newAutomaton(keywords)
	index.prefilter = &prefilter{literals: newAutomaton(literals)}
	return &Sieve{index: index}
}

func (s *Strict) conditions() []condition { return s.envelope.rules[0].conditions }

// Sifting is a sieve at work on one envelope. It belongs to one goroutine.
type Sifting struct {
	ev     *evaluator
	forms  Forms
	fields map[string]*siftedField
	// names are those of the payload's members. They are listed when they are first needed.
	names []string
}

// siftedField holds the readings of a field, if they are all plain values or missing.
type siftedField struct {
	isPlain  bool
	readings []plainReading
	// searched says that the field's literals have been noted.
	searched bool
}

// missing is shared, so nothing may change it.
var missing = &siftedField{isPlain: true, readings: make([]plainReading, 1), searched: true}

type plainReading struct {
	field  gjson.Result
	values []string
}

// Sift begins on an envelope. Close the result when done.
func (s *Sieve) Sift(e *protocol.Envelope, forms Forms) *Sifting {
	return &Sifting{ev: s.index.newEvaluator(e), forms: forms, fields: map[string]*siftedField{}}
}

// Close lets another envelope use the buffers.
func (s *Sifting) Close() { s.ev.release() }

// RulesOut reports whether one of the sieve's policies is sure not to match.
func (s *Sifting) RulesOut(policy *Strict) bool {
	conditions := policy.conditions()
	for i := range conditions {
		if s.fails(&conditions[i]) {
			return true
		}
	}
	return false
}

// fails reports whether a condition holds by no reading, and leaves no doubt.
func (s *Sifting) fails(c *condition) bool {
	switch {
	case c.source == fromKeywords:
		return c.not == nil && !s.ev.hasKeywords(&c.test)
	case c.source < fromPayload:
		return !c.holds(s.ev.values(c))
	}
	field := s.field(c)
	if !field.isPlain {
		return false
	}
	// Running a regex is left to Strict.Test, so that none runs twice.
	runsRegex := c.runsRegex()
	// A plain value is in doubt only where it has to be a number.
	mayDoubt := c.hasBounds() && field != missing
	for i := range field.readings {
		reading := &field.readings[i]
		if mayDoubt && c.doubtAbout(reading.field) != "" {
			return false
		}
		if !runsRegex && c.holds(reading.values, reading.field.Exists()) {
			return false
		}
	}
	return !runsRegex || c.regex != nil && s.lacksLiterals(field, c.regex)
}

func (t *test) runsRegex() bool { return t.regex != nil || t.not != nil && t.not.runsRegex() }

func (t *test) hasBounds() bool { return t.bounds != nil || t.not != nil && t.not.hasBounds() }

func (s *Sifting) field(c *condition) *siftedField {
	if known, found := s.fields[c.key]; found {
		return known
	}
	if s.plainlyLacks(c) {
		return missing
	}
	all := readings(s.ev.document(c.source), c.path)
	if c.source == fromPayload {
		all = append(all, s.forms.readings(c.path)...)
	}
	field := &siftedField{isPlain: !slices.ContainsFunc(all, func(r gjson.Result) bool { return r.Type == gjson.JSON })}
	if field.isPlain {
		for _, reading := range all {
			field.readings = append(field.readings, plainReading{reading, slices.Clone(s.ev.scalars(reading))})
		}
	}
	s.fields[c.key] = field
	return field
}

// plainlyLacks reports whether the payload is an object with no member that a condition's path could begin with. Most
// policies are about fields that only some requests have, and this spares each of them a pass over the payload.
func (s *Sifting) plainlyLacks(c *condition) bool {
	if c.source != fromPayload || len(c.path) == 0 || !s.forms.IsZero() {
		return false
	}
	payload := s.ev.document(fromPayload)
	if !payload.IsObject() {
		return false
	}
	if s.names == nil {
		for name := range payload.ForEach {
			s.names = append(s.names, name.Str)
		}
	}
	return !slices.ContainsFunc(s.names, func(name string) bool { return strings.EqualFold(name, c.path[0]) })
}

// lacksLiterals reports whether a field is without the literals that a regex requires.
func (s *Sifting) lacksLiterals(field *siftedField, regex *pattern) bool {
	if !field.searched {
		field.searched = true
		for _, reading := range field.readings {
			for _, value := range reading.values {
				s.ev.search(value)
			}
		}
	}
	return !s.ev.foundLiteralsOf(regex)
}
