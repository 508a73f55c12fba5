package thinking

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// anyTag compiles on first use, for a fast start.
var anyTag = sync.OnceValue(func() *regexp.Regexp {
	names := strings.NewReplacer("<", "", ">", "").Replace(strings.Join(openingTags, "|"))
	return regexp.MustCompile(`(?i)</?(?:` + names + `)>`)
})

// Strip gives a whole text without its think blocks.
//
// Some chat templates open the block themselves, so that the model writes only the closing tag. A Filter cannot drop
// that block, since it has passed the text on by the time that the tag comes.
func Strip(text string) string {
	if !anyTag().MatchString(text) {
		return text
	}
	var f Filter
	answer := f.Write(afterLoneClosingTag(text)) + f.End()
	if answer == text {
		return text
	}
	return afterSecondThoughts(answer)
}

// cutAtClosingTag cuts a text around its first tag, if that is a closing one.
func cutAtClosingTag(text string) (before, after string, found bool) {
	tag := anyTag().FindStringIndex(text)
	if tag == nil || !strings.HasPrefix(text[tag[0]:], "</") {
		return "", "", false
	}
	return text[:tag[0]], text[tag[1]:], true
}

// afterLoneClosingTag drops the text up to a closing tag that nothing opened.
func afterLoneClosingTag(text string) string {
	before, after, found := cutAtClosingTag(text)
	if !found || isInFence(before) || isQuoted(before, after) || isWithinSentence(before, after) {
		return text
	}
	return strings.TrimLeftFunc(after, unicode.IsSpace)
}

// afterSecondThoughts is for a model that closes its block, thinks on, and closes it again at the start of a line.
func afterSecondThoughts(answer string) string {
	for {
		before, after, found := cutAtClosingTag(answer)
		after = strings.TrimLeftFunc(after, unicode.IsSpace)
		if !found || !strings.HasSuffix(before, "\n") || isInFence(before) || after == "" {
			return answer
		}
		answer = after
	}
}

func isInFence(before string) bool { return strings.Count(before, "```")%2 == 1 }

// isQuoted reports whether a tag is within backticks or quotes on its line, as in text.split("\n</think>").
func isQuoted(before, after string) bool {
	before = before[strings.LastIndex(before, "\n")+1:]
	after, _, _ = strings.Cut(after, "\n")
	isOpen := func(quote string) bool { return strings.Count(before, quote)%2 == 1 }
	return isOpen("`") && strings.Contains(after, "`") ||
		isOpen(`"`) && strings.Count(after, `"`)%2 == 1 ||
		isOpen("'") && strings.HasPrefix(after, "'") // Any other may be an apostrophe.
}

// isWithinSentence reports whether a tag is a word of the text around it, as in "It ends with </think> as a rule."
func isWithinSentence(before, after string) bool {
	adjoining, _ := utf8.DecodeLastRuneInString(before)
	if strings.ContainsRune(`"'“‘「(`, adjoining) {
		next, _ := utf8.DecodeRuneInString(after)
		return strings.ContainsRune(`"'”’」)`, next)
	}
	previous, _ := utf8.DecodeLastRuneInString(strings.TrimRight(before, " "))
	next, _ := utf8.DecodeRuneInString(strings.TrimLeft(after, " "))
	isUnfinished := adjoining == ' ' && (unicode.IsLetter(previous) || previous == ':')
	startsAnew := unicode.IsUpper(next) || unicode.IsDigit(next) || unicode.IsSpace(next)
	return isUnfinished && !startsAnew
}
