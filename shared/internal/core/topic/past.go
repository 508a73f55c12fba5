package topic

import (
	"maps"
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
	question, answer wordSet
	// said holds the words of the last exchange, and of the earlier ones on the current topic.
	said wordSet
}

func recall(turn Turn) past {
	if len(turn.Earlier) == 0 {
		return past{}
	}
	earlier := turn.Earlier[max(0, len(turn.Earlier)-Remembered):]
	last := earlier[len(earlier)-1]
	question := questionOf(last)
	p := past{questioned: question != "", question: wordsOf(question), answer: wordsOf(last.Answer)}
	p.said = wordsOf(last.Text)
	maps.Copy(p.said, p.answer)
	for _, exchange := range earlier[:len(earlier)-1] {
		if exchange.Intent == turn.Intent {
			maps.Copy(p.said, wordsOf(exchange.Text))
			maps.Copy(p.said, wordsOf(exchange.Answer))
		}
	}
	return p
}

// questionOf returns what the answer asked, if anything. "Anything else?" does not count.
func questionOf(exchange Exchange) string {
	answer := ending(exchange.Answer, questionBytes)
	if strings.ContainsAny(exchange.Text, "?？") {
		// An answer that quotes the user's question asks nothing by that.
		answer = strings.ReplaceAll(answer, exchange.Text, " ")
	}
	var question strings.Builder
	for _, sentence := range sentences(answer) {
		w := newWording(sentence)
		if w.has("?") && !w.has(invitations) {
			question.WriteString(sentence)
		}
	}
	return question.String()
}

// ending returns the last bytes of text. If that cuts a character, its rest is read as punctuation.
func ending(text string, bytes int) string { return text[max(0, len(text)-bytes):] }

type wordSet map[string]bool

func wordsOf(text string) wordSet {
	set := wordSet{}
	for _, clause := range clauses(ending(text, wordBytes)) {
		for _, word := range classify.Words(clause) {
			set[word] = true
		}
	}
	return set
}

// shared counts the words that both sets have.
func (s wordSet) shared(other wordSet) int {
	count := 0
	for word := range s {
		if other[word] {
			count++
		}
	}
	return count
}
