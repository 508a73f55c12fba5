package classify

import (
	"strings"
)

// Mended returns a short text with its typos and run-together words repaired, as Rank reads them. All else stays as it
// was written, including words that the examples do not have.
func (m *Model) Mended(text string) string {
	if m.format == firstFormat {
		return text
	}
	var mended strings.Builder
	for text != "" {
		start := prefixLength(text, func(r rune) bool { return !inWord(r) })
		end := start + wordLength(text[start:])
		mended.WriteString(text[:start])
		mended.WriteString(m.mendedWord(text[start:end]))
		text = text[end:]
	}
	return mended.String()
}

func (m *Model) mendedWord(word string) string {
	tokens := tokenize(word)
	if len(tokens) != 1 || tokens[0].function || m.knows(tokens[0]) || foreignFunctionWords[tokens[0].word] {
		return word
	}
	if words := m.vocabulary.Mend(tokens[0].word); words != nil {
		return strings.Join(words, " ")
	}
	return word
}
