package match

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// pattern is a valid regex. It is compiled when it first has to run, which among thousands of rules most never do.
type pattern struct {
	written  string
	compiled func() *regexp.Regexp
	requires requirement
	// atStart says that the pattern begins with ^, so it usually fails at once, however long the text is.
	atStart bool
}

func newPattern(written string) (*pattern, error) {
	tree, err := syntax.Parse(written, syntax.Perl)
	if err != nil {
		return nil, err
	}
	return &pattern{
		written: written,
		// Parsing is the only step of compiling that can fail.
		compiled: sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(written) }),
		requires: analyze(tree).requirement(),
		atStart:  tree.Op == syntax.OpConcat && tree.Sub[0].Op == syntax.OpBeginText,
	}, nil
}

// requirement says which literals a text must contain for a regex to match it, as in RE2's prefilter. At most one
// field is set. The zero value requires nothing.
type requirement struct {
	literal      string // in the form that appendCaseless gives
	allOf, anyOf []requirement
}

func (r requirement) isZero() bool { return r.literal == "" && r.allOf == nil && r.anyOf == nil }

func requireAll(parts []requirement) requirement {
	parts = slices.DeleteFunc(parts, requirement.isZero)
	switch len(parts) {
	case 0:
		return requirement{}
	case 1:
		return parts[0]
	default:
		return requirement{allOf: slices.Clone(parts)}
	}
}

func requireAny(options []requirement) requirement {
	switch {
	case slices.ContainsFunc(options, requirement.isZero):
		return requirement{}
	case len(options) == 1:
		return options[0]
	default:
		return requirement{anyOf: options}
	}
}

// isMet reports whether a text that has just those literals may match.
func (r requirement) isMet(has func(literal string) bool) bool {
	isMet := func(part requirement) bool { return part.isMet(has) }
	switch {
	case r.literal != "":
		return has(r.literal)
	case r.anyOf != nil:
		return slices.ContainsFunc(r.anyOf, isMet)
	default:
		return every(r.allOf, isMet)
	}
}

func (r requirement) appendLiterals(out []string) []string {
	if r.literal != "" {
		return append(out, r.literal)
	}
	for _, part := range r.allOf {
		out = part.appendLiterals(out)
	}
	for _, option := range r.anyOf {
		out = option.appendLiterals(out)
	}
	return out
}

const (
	// maxClassSize is the size of the largest class that is spelled out, such as [-_ ]. A larger one selects badly.
	maxClassSize = 4
	// maxSpelledBytes bounds the spellings that joining makes, since each class or alternation multiplies them.
	maxSpelledBytes = 64
)

// analysis is what is known of a part of a regex: every text that it can match, or failing that a requirement.
type analysis struct {
	spellings []string
	requires  requirement
}

// emptyText is for a part that takes up no text, such as ^ or \b.
var emptyText = analysis{spellings: []string{""}}

func (a analysis) requirement() requirement {
	switch len(a.spellings) {
	case 0:
		return a.requires
	case 1:
		return requirement{literal: a.spellings[0]}
	}
	options := make([]requirement, 0, len(a.spellings))
	for _, spelling := range slices.Sorted(slices.Values(a.spellings)) {
		// A text with "refunds" has "refund" too, so the longer one adds nothing.
		if len(options) == 0 || !strings.HasPrefix(spelling, options[len(options)-1].literal) {
			options = append(options, requirement{literal: spelling})
		}
	}
	return requireAny(options)
}

func analyze(re *syntax.Regexp) analysis {
	switch re.Op {
	case syntax.OpLiteral:
		return analysis{spellings: []string{caseless(re.Rune...)}}
	case syntax.OpCharClass:
		return analyzeClass(re.Rune)
	case syntax.OpEmptyMatch, syntax.OpBeginLine, syntax.OpEndLine, syntax.OpBeginText, syntax.OpEndText,
		syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		return emptyText
	case syntax.OpCapture:
		return analyze(re.Sub[0])
	case syntax.OpConcat:
		return analyzeSequence(re.Sub)
	case syntax.OpAlternate:
		return analyzeChoice(re.Sub)
	case syntax.OpQuest:
		return analyzeChoice([]*syntax.Regexp{re.Sub[0], {Op: syntax.OpEmptyMatch}})
	default:
		if re.Op == syntax.OpPlus || re.Op == syntax.OpRepeat && re.Min > 0 {
			return analysis{requires: analyze(re.Sub[0]).requirement()}
		}
		return analysis{}
	}
}

// analyzeClass takes a class as pairs of a first and a last character.
func analyzeClass(ranges []rune) analysis {
	var spellings []string
	for pair := range slices.Chunk(ranges, 2) {
		if len(spellings)+int(pair[1]-pair[0]) >= maxClassSize {
			return analysis{}
		}
		for r := pair[0]; r <= pair[1]; r++ {
			spellings = append(spellings, caseless(r))
		}
	}
	slices.Sort(spellings)
	return analysis{spellings: slices.Compact(spellings)}
}

// analyzeSequence joins the spellings of neighbours while they stay few, since a longer literal is a rarer one.
func analyzeSequence(parts []*syntax.Regexp) analysis {
	needs := make([]requirement, 0, 8)
	run := analyze(parts[0])
	for _, part := range parts[1:] {
		next := analyze(part)
		if joined := join(run.spellings, next.spellings); joined != nil {
			run.spellings = joined
		} else {
			needs = append(needs, run.requirement())
			run = next
		}
	}
	if len(needs) == 0 {
		return run
	}
	return analysis{requires: requireAll(append(needs, run.requirement()))}
}

// join returns each head followed by each tail, or nil if that is too much or either is unknown.
func join(heads, tails []string) (joined []string) {
	if slices.Equal(heads, emptyText.spellings) {
		return tails
	}
	if slices.Equal(tails, emptyText.spellings) {
		return heads
	}
	size := 0
	for _, head := range heads {
		for _, tail := range tails {
			size += len(head) + len(tail) + 1 // Empty spellings must count too.
			if size > maxSpelledBytes {
				return nil
			}
			joined = append(joined, head+tail)
		}
	}
	return joined
}

func analyzeChoice(choices []*syntax.Regexp) analysis {
	var spellings []string
	var options []requirement
	for _, choice := range choices {
		option := analyze(choice)
		spellings = append(spellings, option.spellings...)
		if option.spellings == nil {
			options = append(options, option.requires)
		}
	}
	if options == nil {
		return analysis{spellings: spellings}
	}
	for _, spelling := range spellings {
		options = append(options, requirement{literal: spelling})
	}
	return analysis{requires: requireAny(options)}
}

func caseless(runes ...rune) string {
	return string(appendCaseless(make([]byte, 0, maxSpelledBytes), string(runes)))
}

// appendCaseless appends text in one form for all that (?i) takes as equal. Like a regex, it reads a byte that is not
// UTF-8 as U+FFFD. The folding of keywords would not do: it merges neighbours, so a part of a text may not be a part
// of the folded text.
func appendCaseless(out []byte, text string) []byte {
	for _, r := range text {
		if r >= utf8.RuneSelf && !isHan(r) {
			r = firstOfCases(r)
		}
		if r < utf8.RuneSelf {
			out = append(out, lowerASCII(byte(r)))
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return out
}

// firstOfCases returns the lowest of the characters that differ from r only in case, such as K for the Kelvin sign.
func firstOfCases(r rune) rune {
	first := r
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		first = min(first, other)
	}
	return first
}
