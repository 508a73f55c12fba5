package topic

import (
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
)

// reading is what the words of a turn show, beside those that came before.
type reading struct {
	wording wording
	// dismisses says that the turn drops the current topic, as "forget it" does.
	dismisses bool
	// questioned says that the agent's last answer asked for something, and awaited that its task waits for it.
	questioned, awaited bool
	// words counts the words that may say something about a topic.
	words int
	// echo is the share of its words that the turn picks up from the last answer, such as the name of a place.
	echo float64
	cues map[string]cues
}

// cues sums up a turn's words that are typical of one intent.
type cues struct {
	// lead is that of the most typical word, and freshLead that of the most typical one which is new to the topic.
	lead, freshLead float64
	// refersBack says that the most typical word is in a clause about something known, as in "does it have parking".
	refersBack bool
	// offered says that the most typical word is in the agent's question, as in "refund or replacement?".
	offered bool
}

func read(turn Turn, model *classify.Model) reading {
	text := model.Focus(turn.Text)
	question := lastQuestion(turn)
	r := reading{wording: newWording(text), awaited: turn.Asked, cues: map[string]cues{}}
	r.questioned = turn.Asked || question != ""
	// The focus may leave out the "Forget it." before it.
	r.dismisses = r.wording.has(dismissals) || newWording(classify.Cut(turn.Text)).has(dismissals)
	elsewhere := wordSet{}
	said := saidBefore(turn)
	offered := wordSet{}
	offered.add(question)
	for _, part := range clauses(text) {
		clause := newWording(part).without(dismissals)
		r.words += len(classify.Words(string(clause)))
		for _, cue := range model.Cues(string(clause)) {
			elsewhere[cue.Word] = cue.Intent != turn.Intent && cue.Lead >= clearLead
			found := r.cues[cue.Intent]
			if cue.Lead > found.lead {
				found.lead, found.refersBack, found.offered = cue.Lead, clause.has(knownThings), offered[cue.Word]
			}
			if !said[cue.Word] {
				found.freshLead = max(found.freshLead, cue.Lead)
			}
			r.cues[cue.Intent] = found
		}
	}
	r.echo = echo(turn, elsewhere)
	return r
}

// replies reports whether the turn reads as the answer to the agent's question: it asks for nothing itself.
func (r reading) replies() bool {
	return r.questioned && !r.dismisses && !r.asks()
}

func (r reading) asks() bool { return r.wording.has(requests) || r.wording.has(questions) }

// lastQuestion returns what the agent's last answer asked, if anything. "Anything else?" does not count.
func lastQuestion(turn Turn) string {
	if len(turn.Earlier) == 0 {
		return ""
	}
	last := turn.Earlier[len(turn.Earlier)-1]
	answer := last.Answer
	if newWording(ending(last.Text, maxEnding)).has("?") {
		// An answer that quotes the user's question asks nothing by that.
		answer = strings.ReplaceAll(answer, last.Text, " ")
	}
	var question string
	for _, sentence := range sentences(ending(answer, maxEnding)) {
		if w := newWording(sentence); w.has("?") && !w.has(invitations) {
			question += sentence
		}
	}
	return question
}

// echo does not count the words that point to other topics, since the agent may have offered those or turned them down.
func echo(turn Turn, elsewhere wordSet) float64 {
	if len(turn.Earlier) == 0 {
		return 0
	}
	answer, text := wordSet{}, wordSet{}
	answer.add(turn.Earlier[len(turn.Earlier)-1].Answer)
	text.add(turn.Text)
	shared := 0
	for word := range text {
		if answer[word] && !elsewhere[word] {
			shared++
		}
	}
	return float64(shared) / float64(max(len(text), 1))
}

// saidBefore returns the words of the last exchange, and of the earlier ones on the current topic.
func saidBefore(turn Turn) wordSet {
	said := wordSet{}
	earlier := turn.Earlier[max(0, len(turn.Earlier)-Remembered):]
	for i, exchange := range earlier {
		if exchange.Intent == turn.Intent || i == len(earlier)-1 {
			said.add(exchange.Text)
			said.add(exchange.Answer)
		}
	}
	return said
}

const (
	// maxEnding is how many bytes at the end of an answer are searched for a question.
	maxEnding = 600
	// maxSaid is how many bytes at the end of an earlier text are searched for words.
	maxSaid = 4000
)

// ending returns the last bytes of text. If that cuts a character, its rest is read as punctuation.
func ending(text string, bytes int) string { return text[max(0, len(text)-bytes):] }

type wordSet map[string]bool

func (s wordSet) add(text string) {
	for _, clause := range clauses(ending(text, maxSaid)) {
		for _, word := range classify.Words(clause) {
			s[word] = true
		}
	}
}
