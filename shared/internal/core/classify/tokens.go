package classify

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// maxCharacters is how much of a phrase is read. A request says what it wants near its start.
const maxCharacters = 400

// Cut returns the part of text that the classifier reads.
func Cut(text string) string { return firstCharacters(text, maxCharacters) }

func firstCharacters(text string, characters int) string {
	text = strings.TrimSpace(text)
	count := 0
	for at := range text {
		count++
		if count > characters {
			return text[:at]
		}
	}
	return text
}

// token is a word, or one character of a script that is written without spaces.
type token struct {
	text     string
	unspaced bool
	// function is set for a function word, which says little about the topic.
	function bool
}

// anyNumber stands for any run of digits. It may matter that a phrase has a number, but not which number.
const anyNumber = "0"

func tokenize(text string) []token {
	// Normalizing can make the text much longer, so it is cut again.
	text = strings.ToLower(Cut(norm.NFKC.String(Cut(text))))
	var tokens []token
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case isUnspaced(r):
			functionLength := functionPrefix(text)
			size = max(size, functionLength)
			tokens = append(tokens, token{text: text[:size], unspaced: true, function: functionLength > 0})
		case unicode.IsDigit(r):
			size = prefixLength(text, unicode.IsDigit)
			tokens = append(tokens, token{text: anyNumber, function: true})
		case unicode.IsLetter(r):
			size = prefixLength(text, inWord)
			word := apostrophes.Replace(text[:size])
			tokens = append(tokens, token{text: stem(word), function: englishFunctionWords[word]})
		}
		text = text[size:]
	}
	return tokens
}

var apostrophes = strings.NewReplacer("'", "", "’", "")

func prefixLength(text string, belongs func(rune) bool) int {
	return len(text) - len(strings.TrimLeftFunc(text, belongs))
}

func inWord(r rune) bool {
	return r == '\'' || r == '’' || (unicode.IsLetter(r) || unicode.IsMark(r)) && !isUnspaced(r)
}

func isUnspaced(r rune) bool {
	return r >= 0x0E00 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)
}

// functionPrefix returns the length of the longest Chinese function word that text starts with.
func functionPrefix(text string) int {
	const characterBytes, longestWord = 3, 3
	for length := longestWord * characterBytes; length > 0; length -= characterBytes {
		if length <= len(text) && chineseFunctionWords[text[:length]] {
			return length
		}
	}
	return 0
}

// stem removes the regular English inflections. Character n-grams relate the other forms of a word.
func stem(word string) string {
	const shortest = 3
	if base, ok := strings.CutSuffix(word, "ies"); ok && len(base) >= shortest-1 {
		return base + "y"
	}
	if len(word) > shortest && !strings.HasSuffix(word, "ss") {
		word = strings.TrimSuffix(word, "s")
	}
	for _, suffix := range [...]string{"ing", "ed", "e"} {
		if base, ok := strings.CutSuffix(word, suffix); ok && len(base) >= shortest {
			word = base
			break
		}
	}
	last := len(word) - 1
	if last >= shortest && word[last] == word[last-1] && word[last] < utf8.RuneSelf {
		return word[:last]
	}
	return word
}
