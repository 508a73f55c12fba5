package thinking

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// anyTag compiles on first use, for a fast start.
var anyTag = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)</?think(?:ing)?>`) })

// Strip gives a whole text without its think blocks.
//
// Some chat templates open the block themselves, so that the model writes only the closing tag. A Filter cannot drop
// that block, since it has passed the text on by the time that the tag comes.
func Strip(text string) string {
	var f Filter
	return f.Write(afterLoneClosingTag(text)) + f.End()
}

// afterLoneClosingTag drops the text up to a closing tag that nothing opened.
func afterLoneClosingTag(text string) string {
	tag := anyTag().FindStringIndex(text)
	if tag == nil || !strings.HasPrefix(text[tag[0]:], "</") {
		return text
	}
	before, after := text[:tag[0]], text[tag[1]:]
	inCode := strings.Count(before, "`")%2 == 1
	if inCode || isWithinSentence(before, after) {
		return text
	}
	return strings.TrimLeftFunc(after, unicode.IsSpace)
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
