// Package phrase tidies and shortens what people type, and tells when two texts are the same phrase.
package phrase

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Tidy puts a text on one line, with single spaces. Control characters count as spaces.
func Tidy(text string) string {
	var tidy strings.Builder
	for word := range strings.FieldsFuncSeq(text, isBlank) {
		if tidy.Len() > 0 {
			tidy.WriteByte(' ')
		}
		tidy.WriteString(word)
	}
	return strings.ToValidUTF8(tidy.String(), "\uFFFD")
}

func isBlank(r rune) bool {
	const zeroWidthSpace, byteOrderMark = '\u200B', '\uFEFF'
	return unicode.IsSpace(r) || unicode.IsControl(r) || r == zeroWidthSpace || r == byteOrderMark
}

// Shorten cuts the middle out of a text of over limit characters, since the subject tends to come first and the
// question last.
func Shorten(text string, limit int) string {
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	characters := []rune(text)
	half := (limit - 1) / 2
	return string(characters[:half]) + "…" + string(characters[len(characters)-half:])
}

// Key is the same for texts that differ only in case, character width or spacing. A space counts only where it
// divides two words, since "check in" and "checkin" are different examples to a classifier.
func Key(text string) string {
	var key strings.Builder
	var previous rune
	spaced := false
	for _, r := range cases.Fold().String(norm.NFKC.String(text)) {
		if isBlank(r) {
			spaced = true
			continue
		}
		if spaced && inSpacedWord(previous) && inSpacedWord(r) {
			key.WriteByte(' ')
		}
		key.WriteRune(r)
		previous, spaced = r, false
	}
	return key.String()
}

// inSpacedWord reports whether a character is part of a word in a script that puts spaces between words.
func inSpacedWord(r rune) bool {
	return unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) &&
		!unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana)
}
