package match

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

const wordsKey = "payload.words"

// boundary stands between words. It is not UTF-8, so no text holds it.
const boundary = 0xfe

// unspacedScripts put no spaces between words, so a word may begin or end at any of their characters. Korean has
// spaces, but writes a particle as part of the word before it.
var unspacedScripts = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar,
	unicode.Hangul,
}

// wordsField is the payload's own field "words". Rules could test that before the key had its present meaning, so the
// search for words takes in its numbers too.
var wordsField = condition{key: wordsKey, source: fromPayload, path: []string{"words"}}

// listsWords reports whether a condition is a word, a list of words, or {not: …} of those. Any other, such as
// {gt: 500}, is about the payload's own field.
func listsWords(value gjson.Result) bool {
	if value.IsObject() {
		return len(value.Map()) == 1 && listsWords(value.Get("not"))
	}
	isBlank := func(word gjson.Result) bool { return strings.TrimSpace(word.String()) == "" }
	return value.Type != gjson.Null && !slices.ContainsFunc(value.Array(), isBlank)
}

// markWords turns a test of keywords into one of whole words.
func (t *test) markWords() {
	for ; t != nil; t = t.not {
		for i, word := range t.anyOf {
			t.anyOf[i] = string(appendMarked(nil, []byte(word)))
		}
	}
}

// appendMarked appends folded text with a boundary around each word and each sign, and without white space. A marked
// word then occurs in a marked text only whole, so that the automaton for keywords finds words too.
func appendMarked(out, folded []byte) []byte {
	inWord := false
	for _, r := range string(folded) {
		if r == '’' {
			r = '\'' // Phones type the one, and people write rules with the other.
		}
		isLetter := isWordCharacter(r)
		if !unicode.IsSpace(r) {
			if !inWord || !isLetter {
				out = append(out, boundary)
			}
			out = utf8.AppendRune(out, r)
		}
		inWord = isLetter
	}
	return append(out, boundary)
}

func isWordCharacter(r rune) bool {
	if r >= utf8.RuneSelf && unicode.In(r, unspacedScripts...) {
		return false
	}
	return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) || r == '_'
}
