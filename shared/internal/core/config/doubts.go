package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/lazyregexp"
	"github.com/agent-reach/agent-reach/shared/internal/core/match"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// This file warns of values that are valid, but will hardly do what their author meant.

var (
	// separator matches what people put between the items of a list. A comma within a number is no separator.
	separator   = lazyregexp.New(`\s*([;|\n，、；]|,\s| OR )\s*|,`)
	groupedInt  = lazyregexp.New(`\d,\d{3}\b`)
	comparison  = lazyregexp.New(`^([<>]=?)\s*(-?\d+(\.\d+)?)$`)
	negation    = lazyregexp.New(`^!=?\s*(\pL.*|\d.*)$`)
	pattern     = lazyregexp.New(`^\*|\*$|\.\*|^\^\S`)
	slashed     = lazyregexp.New(`^/(.+)/[gimsu]+$|^/(\^.+|.+\$)/$`)
	bracketStep = lazyregexp.New(`\[(\d+|\*)?\]|\.\*`)
)

var comparisonKeys = map[string]string{">": "gt", ">=": "gte", "<": "lt", "<=": "lte"}

// itemsIn splits a text that holds a list. It gives nil for any other text.
func itemsIn(text string) []string {
	if !strings.ContainsAny(text, ",;|\n，、；") && !strings.Contains(text, " OR ") {
		return nil // Most texts end here, and cost no pattern.
	}
	if strings.Contains(text, "=") {
		return nil // A group such as CN=Finance,OU=Groups has commas of its own.
	}
	if !separator().MatchString(groupedInt().ReplaceAllString(text, "")) {
		return nil
	}
	items := separator().Split(strings.Trim(text, "[] \n"), -1)
	items = slices.DeleteFunc(items, func(item string) bool { return strings.TrimSpace(item) == "" })
	if len(items) < 2 {
		return nil
	}
	return items
}

func asList(items []string) string {
	const shown = 5
	var quoted []string
	for _, item := range items[:min(len(items), shown)] {
		quoted = append(quoted, fmt.Sprintf("%.40q", strings.TrimPrefix(strings.TrimSpace(item), "- ")))
	}
	if len(items) > shown {
		quoted = append(quoted, "…")
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// doubtMatch is for the match of a rule or of a policy.
func (c *checker) doubtMatch(at path, m protocol.Match) {
	if c.fault != nil || c.quiet {
		return
	}
	for _, operand := range match.Operands(m) {
		if doubt := doubtAbout(operand); doubt != "" {
			c.doubtf(at.key(operand.Path...), "%s", doubt)
		}
	}
}

func doubtAbout(operand match.Operand) string {
	if doubt := doubtAboutKey(operand.Key); doubt != "" {
		return doubt
	}
	switch {
	case operand.EmptyRange:
		return "no number is within these bounds, which must all hold; write one rule for each range"
	case strings.Contains(operand.Regex, "\b"):
		return `in double quotes \b is a backspace; write \\b, or use single quotes`
	case slashed().MatchString(operand.Regex):
		return "the slashes are taken as part of the pattern; leave them out, and start with (?i) to ignore letter case"
	}
	if doubt := doubtAboutList(operand); doubt != "" {
		return doubt
	}
	for _, value := range operand.Values {
		if doubt := doubtAboutValue(operand, value); doubt != "" {
			return doubt
		}
	}
	return ""
}

func doubtAboutKey(key string) string {
	const keywords = "payload.keywords"
	likeKeywords := strings.TrimSuffix(strings.ReplaceAll(strings.ToLower(key), "_", ""), "s")+"s" == keywords
	switch {
	case likeKeywords && key != keywords:
		return fmt.Sprintf("reads only the payload's field of that name; did you mean %q?", keywords)
	case strings.ContainsAny(key, "[*") && bracketStep().MatchString(key):
		return "a path has no brackets or wildcards; a number picks from a list, as in payload.items.0.sku"
	default:
		return ""
	}
}

// doubtAboutList finds a list that was written as one text. Whoever writes a real list beside it may mean the comma.
func doubtAboutList(operand match.Operand) string {
	isPlain := func(value string) bool { return itemsIn(value) == nil }
	mixed := slices.ContainsFunc(operand.Values, isPlain)
	for _, value := range operand.Values {
		switch {
		case isPlain(value):
		case operand.Keywords && strings.ContainsAny(value, "，、"):
			return fmt.Sprintf(
				"a full-width comma does not separate keywords; did you mean %s?",
				asList(itemsIn(value)),
			)
		case operand.Keywords && !mixed:
			return fmt.Sprintf("%.80q is one phrase, which must occur whole; did you mean the list %s?",
				value, asList(itemsIn(value)))
		case !operand.Listed:
			return fmt.Sprintf("%.80q is one value; did you mean the list %s?", value, asList(itemsIn(value)))
		}
	}
	return ""
}

func doubtAboutValue(operand match.Operand, value string) string {
	switch {
	case operand.Key == "sender" && strings.HasPrefix(value, protocol.RolePrefix):
		return fmt.Sprintf("%.80q is no sender: this takes the names of keys and agents", value)
	case !operand.Keywords && value != strings.TrimSpace(value):
		return fmt.Sprintf("%.80q has a space or a line break at one end, which counts", value)
	case !strings.ContainsAny(value, "<>!*^/"):
		return ""
	case operand.Keywords && (pattern().MatchString(value) || slashed().MatchString(value)):
		return fmt.Sprintf("%.80q is searched for as it stands; a keyword needs no wildcard, and is no pattern", value)
	case operand.Keywords:
		return ""
	case pattern().MatchString(value) || slashed().MatchString(value):
		return fmt.Sprintf("%.80q is compared as it stands; did you mean {regex: …} or {exists: true}?", value)
	}
	if parts := comparison().FindStringSubmatch(value); parts != nil {
		return fmt.Sprintf(
			"%.80q is compared as text; did you mean {%s: %.40s}?",
			value,
			comparisonKeys[parts[1]],
			parts[2],
		)
	}
	if parts := negation().FindStringSubmatch(value); parts != nil {
		return fmt.Sprintf("%.80q is compared as text; did you mean {not: %.80q}?", value, parts[1])
	}
	return ""
}

// doubtNames is for a list of names, such as capabilities or approvers.
func (c *checker) doubtNames(at path, names []string) {
	for i, name := range names {
		if itemsIn(name) != nil {
			c.doubtf(at.item(i), "%.80q is one name; did you mean the list %s?", name, asList(itemsIn(name)))
		}
	}
}

// doubtExamples finds several examples that were written as one. In a real list, a long message may be an example.
func (c *checker) doubtExamples(at path, examples []string) {
	if len(examples) != 1 {
		return
	}
	written := c.root.find(at)
	unlisted := written != nil && written.kind != kindList
	lines := strings.FieldsFunc(examples[0], func(r rune) bool { return r == '\n' })
	switch {
	case len(lines) > 1:
		c.doubtf(at, "these %d lines are one example; did you mean the list %s?", len(lines), asList(lines))
	case unlisted && itemsIn(examples[0]) != nil:
		c.doubtf(at, "this is one example; did you mean the list %s?", asList(itemsIn(examples[0])))
	case unlisted && written.below:
		c.doubtf(at, `these lines are joined into one example; for a list, start each with "- "`)
	}
}

// doubtWeight is for a weight of zero, which only the document can tell from a missing one.
func (c *checker) doubtWeight(at path, weight float64) {
	if written := c.root.find(at); weight == 0 && written != nil && written.kind != kindNull {
		c.doubtf(at, "0 means the default of 1, so the agent still gets requests; to give it none, "+
			"set its share to 0 under traffic")
	}
}
