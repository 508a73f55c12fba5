package classify

import (
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/agent-reach/agent-reach/shared/internal/core/hanzi"
)

// These bound the work on a very long message.
const (
	// edgeCharacters are read at its start, and as many at its end.
	edgeCharacters = 6000
	// Of what lies between, only this many sentences are read, and only those with a question mark.
	maxMiddleQuestions = 8
	// A message of up to this many characters is read whole.
	maxReadable = 2*edgeCharacters + maxMiddleQuestions*maxCharacters
)

// readable returns the part of a message that is read, with the differences of character width removed.
func readable(text string) string {
	short := shorten(text)
	normal := norm.NFKC.String(short)
	if len(normal) > len(short) {
		return shorten(normal) // Normalizing can make a text many times longer.
	}
	return normal
}

func shorten(text string) string {
	text = strings.TrimSpace(text)
	if firstCharacters(text, maxReadable) == text {
		return text
	}
	head := firstCharacters(text, edgeCharacters)
	tail := lastCharacters(text, edgeCharacters)
	middle := text[len(head) : len(text)-len(tail)]
	parts := []string{head}
	for range maxMiddleQuestions {
		mark := strings.IndexAny(middle, "?？")
		if mark < 0 {
			break
		}
		_, size := utf8.DecodeRuneInString(middle[mark:])
		parts = append(parts, lastSentence(middle[:mark+size]))
		middle = middle[mark+size:]
	}
	return strings.Join(append(parts, tail), "\n\n")
}

func lastCharacters(text string, characters int) string {
	start := len(text)
	for ; characters > 0 && start > 0; characters-- {
		_, size := utf8.DecodeLastRuneInString(text[:start])
		start -= size
	}
	return text[start:]
}

func lastSentence(text string) (last string) {
	for sentence := range splitAfter(lastCharacters(text, maxCharacters), endsSentence) {
		last = sentence
	}
	return last
}

// passage is a stretch of a message.
type passage struct {
	text   string
	tokens []token
}

func join(passages ...passage) passage {
	if len(passages) == 1 {
		return passages[0]
	}
	bytes, count := 0, 0
	for _, p := range passages {
		bytes, count = bytes+len(p.text), count+len(p.tokens)
	}
	var text strings.Builder
	text.Grow(bytes)
	tokens := make([]token, 0, count)
	for _, p := range passages {
		text.WriteString(p.text)
		tokens = append(tokens, p.tokens...)
	}
	return passage{text.String(), tokens}
}

type sentence struct {
	passage
	// pieces are its clauses. A long clause is several pieces, of a few words each.
	pieces []passage
}

// sentences returns those sentences of text that have a word or a number.
func (m *Model) sentences(text string) []sentence {
	var sentences []sentence
	for whole := range splitAfter(text, endsSentence) {
		var s sentence
		for clause := range splitAfter(whole, endsClause) {
			for _, piece := range chop(clause) {
				s.pieces = append(s.pieces, passage{piece, m.read(piece)})
			}
		}
		s.passage = join(s.pieces...)
		if len(s.tokens) > 0 {
			sentences = append(sentences, s)
		}
	}
	return sentences
}

// chop cuts a clause that runs on without punctuation into pieces of about five words.
func chop(clause string) []string {
	const pieceBytes = 26
	if len(clause) <= longestRun*pieceBytes {
		return []string{clause}
	}
	start := 0
	endsPiece := func(r rune, rest string) bool {
		end := len(clause) - len(rest)
		if end-start < pieceBytes || !unicode.IsSpace(r) && !isUnspaced(r) {
			return false
		}
		start = end
		return true
	}
	return slices.Collect(splitAfter(clause, endsPiece))
}

// splitAfter cuts text after each character at which ends is true. The parts together are the whole text.
func splitAfter(text string, ends func(r rune, rest string) bool) iter.Seq[string] {
	return func(yield func(string) bool) {
		start := 0
		for at := 0; at < len(text); {
			r, size := utf8.DecodeRuneInString(text[at:])
			at += size
			if at == len(text) || ends(r, text[at:]) {
				if !yield(text[start:at]) {
					return
				}
				start = at
			}
		}
	}
}

func endsSentence(r rune, rest string) bool {
	next, _ := utf8.DecodeRuneInString(rest)
	switch r {
	case '?', '!', ';', '。', '।', '؟':
		return next != '?' && next != '!'
	case '.':
		// This passes over "4.5" and "example.com".
		return unicode.IsSpace(next) || unicode.IsUpper(next) || isUnspaced(next)
	case '\n':
		// An email's lines are often wrapped in the middle of a sentence.
		return !unicode.IsLower(next)
	}
	return false
}

func endsClause(r rune, rest string) bool {
	next, _ := utf8.DecodeRuneInString(rest)
	switch r {
	case ',', ':':
		return !unicode.IsDigit(next)
	case '—', '–', '(', ')', '~':
		return true
	case '-':
		return next == ' '
	}
	return endsSentence(r, rest)
}

// searchable returns text as the patterns of this package expect it: with ASCII letters in lower case and Chinese
// simplified. Every byte offset stays the same.
func searchable(text string) string {
	folded := hanzi.AppendFolded(nil, text)
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] = c + 'a' - 'A'
		}
	}
	return string(folded)
}
