package topic

import (
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
)

// Only the end of an earlier text is read, which bounds the work of a turn.
const (
	// wordBytes are searched for words, and questionBytes of the last answer for a question.
	wordBytes     = 1500
	questionBytes = 600
)

// past is what matters of the exchanges before a turn.
type past struct {
	// questioned says that the last answer asked for something.
	questioned bool
	// question and answer hold the words of that question, and of the whole last answer.
	question, answer []string
	// said and unread cover the last exchange, and the earlier ones on the current topic. Said holds the words of the
	// texts that have been read so far.
	said, unread []string
}

func recall(turn Turn) *past {
	if len(turn.Earlier) == 0 {
		return &past{}
	}
	earlier := turn.Earlier[max(0, len(turn.Earlier)-Remembered):]
	last := earlier[len(earlier)-1]
	question := questionOf(last)
	p := &past{questioned: question != "", question: wordsOf(question), answer: wordsOf(last.Answer)}
	p.said, p.unread = slices.Clip(p.answer), []string{last.Text}
	for _, exchange := range earlier[:len(earlier)-1] {
		if exchange.Intent == turn.Intent {
			p.unread = append(p.unread, exchange.Text, exchange.Answer)
		}
	}
	return p
}

// hasSaid reports whether the conversation has used a word. It reads no more texts than it needs to.
func (p *past) hasSaid(word string) bool {
	found := slices.Contains(p.said, word)
	for !found && len(p.unread) > 0 {
		words := wordsOf(p.unread[0])
		p.said, p.unread = append(p.said, words...), p.unread[1:]
		found = slices.Contains(words, word)
	}
	return found
}

// questionOf returns what the answer asked, if anything. "Anything else?" does not count.
func questionOf(exchange Exchange) string {
	answer := ending(exchange.Answer, questionBytes)
	if strings.ContainsAny(exchange.Text, "?？") {
		// An answer that quotes the user's question asks nothing by that.
		answer = strings.ReplaceAll(answer, exchange.Text, " ")
	}
	var question strings.Builder
	for sentence := range sentences(answer) {
		w := newWording(sentence)
		if w.has("?") && !w.has(invitations) {
			question.WriteString(sentence)
		}
	}
	return question.String()
}

// ending returns the last bytes of text. If that cuts a character, its rest is read as punctuation.
func ending(text string, bytes int) string { return text[max(0, len(text)-bytes):] }

// wordsOf returns the words of a text's end, some perhaps several times.
func wordsOf(text string) (words []string) {
	for clause := range clauses(ending(text, wordBytes)) {
		words = classify.AppendWords(words, clause)
	}
	return words
}

func hasWord(text, word string) bool { return slices.Contains(wordsOf(text), word) }
