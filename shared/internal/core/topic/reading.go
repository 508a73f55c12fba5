package topic

import (
	"slices"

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
	// refused says that the most typical word is what the turn declines, as in "I don't need a taxi".
	refused bool
	// definite says that the most typical word names a particular thing, as in "my order".
	definite bool
}

func read(turn Turn, model *classify.Model) reading {
	focus := model.Focus(turn.Text)
	before := recall(turn)
	r := reading{
		wording: newWording(focus), questioned: turn.Asked || before.questioned, awaited: turn.Asked,
		cues: map[string]cues{},
	}
	// The focus may leave out the "Forget it." before it.
	r.dismisses = r.wording.has(dismissals) || Dismisses(turn.Text)
	own := wordsOf(turn.Text)
	whole := len(own)
	for _, part := range clauses(focus) {
		clause := newWording(part).without(dismissals)
		r.words += len(classify.Words(string(clause)))
		for _, cue := range model.Cues(string(clause)) {
			r.cues[cue.Intent] = r.cues[cue.Intent].with(cue, clause, before)
			if cue.Intent != turn.Intent && cue.Lead >= clearLead {
				// This is no echo, since the agent may have offered that topic, or turned it down.
				delete(own, cue.Word)
			}
		}
	}
	r.echo = float64(own.shared(before.answer)) / float64(max(whole, 1))
	return r
}

func (c cues) with(cue classify.Cue, clause wording, before past) cues {
	if cue.Lead > c.lead {
		c.lead = cue.Lead
		c.refersBack = refersBack(clause, cue.Word)
		c.definite = wordsOf(clause.following(determiners))[cue.Word]
		c.refused = declines(clause, cue.Word)
		c.offered = before.question[cue.Word]
	}
	if !before.said[cue.Word] {
		c.freshLead = max(c.freshLead, cue.Lead)
	}
	return c
}

// refersBack reports whether a word's clause is about something known. In "is my parcel on its way" it is not, since
// the pronoun stands for the parcel.
func refersBack(clause wording, word string) bool {
	if wordsOf(clause.following(possessives))[word] {
		clause = clause.before(possessives)
	}
	return clause.has(knownThings)
}

// declines reports whether a clause turns down the thing that the word names. Not to need what one has already, as in
// "I don't need my booking", is a request.
func declines(clause wording, word string) bool {
	if !clause.has(refusals) {
		return false
	}
	return slices.ContainsFunc(classify.Refused(string(clause)), func(object string) bool {
		return wordsOf(object)[word] && !newWording(object).startsWith(possessives+"|"+knownThings)
	})
}

// replies reports whether the turn reads as the answer to the agent's question: it asks for nothing itself.
func (r reading) replies() bool {
	return r.questioned && !r.dismisses && !r.asks()
}

func (r reading) asks() bool { return r.wording.has(requests) || r.wording.has(questions) }
