// Package spelling mends typos and run-together words, towards the words of a small vocabulary. It leaves an English
// word alone, however near it is to one of those: "bulls" is no typo for "bills".
package spelling

import (
	"math/bits"
	"strings"
	"unicode/utf8"
)

// Vocabulary holds the words that a text is expected to use, in lower case. It is safe for concurrent use.
type Vocabulary struct {
	words []string
	// letters holds each word's letterSet.
	letters []uint32
	has     map[string]bool
}

// NewVocabulary takes words in order of preference: a typo that is near two of them becomes the earlier one.
func NewVocabulary(words []string) *Vocabulary {
	v := &Vocabulary{words: words, letters: make([]uint32, len(words)), has: make(map[string]bool, len(words))}
	for i, word := range words {
		v.letters[i] = letterSet(word)
		v.has[word] = true
	}
	return v
}

// Words returns the words that the vocabulary was made from.
func (v *Vocabulary) Words() []string { return v.words }

// Has reports whether word is in the vocabulary.
func (v *Vocabulary) Has(word string) bool { return v.has[word] }

// Mend returns the word or words that were probably meant, or nil if the word should stay as it is.
func (v *Vocabulary) Mend(word string) []string {
	if len(word) > longestRun || v.has[word] || isEnglish(word) {
		return nil
	}
	short := unstretch(word)
	if v.has[short] || isEnglish(short) {
		return []string{short}
	}
	near := v.nearest(short)
	if near != "" {
		return []string{near}
	}
	return v.split(short)
}

// unstretch makes one letter of three or more in a row, as in "pleeease".
func unstretch(word string) string {
	var short strings.Builder
	for word != "" {
		letter, size := utf8.DecodeRuneInString(word)
		rest := strings.TrimLeft(word[size:], string(letter))
		run := word[:len(word)-len(rest)]
		if len(run) > 2*size {
			run = run[:size]
		}
		short.WriteString(run)
		word = rest
	}
	return short.String()
}

// nearest returns the first word that is one slip of the finger away, or "".
func (v *Vocabulary) nearest(word string) string {
	// A shorter word is one slip away from too many others.
	const shortest = 4
	typed := letterSet(word)
	for i, letters := range v.letters {
		// A slip changes at most two bits. That is far quicker to test than the slip itself, and rules out most words.
		if bits.OnesCount32(typed^letters) > 2 {
			continue
		}
		candidate := v.words[i]
		if utf8.RuneCountInString(candidate) >= shortest && oneSlipApart(word, candidate) {
			return candidate
		}
	}
	return ""
}

// letterSet has a bit for each letter of word. Letters outside one alphabet may share a bit.
func letterSet(word string) (set uint32) {
	for _, r := range word {
		set |= 1 << (r % 32)
	}
	return set
}

// oneSlipApart reports whether a becomes b by a letter added, dropped or replaced, or by two neighbours swapped.
func oneSlipApart(a, b string) bool {
	x, y := []rune(a), []rune(b)
	for len(x) > 0 && len(y) > 0 && x[0] == y[0] {
		x, y = x[1:], y[1:]
	}
	for len(x) > 0 && len(y) > 0 && x[len(x)-1] == y[len(y)-1] {
		x, y = x[:len(x)-1], y[:len(y)-1]
	}
	swapped := len(x) == 2 && len(y) == 2 && x[0] == y[1] && x[1] == y[0]
	return swapped || len(x) <= 1 && len(y) <= 1
}
