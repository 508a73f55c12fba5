package topic

import (
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
	"github.com/agent-reach/agent-reach/shared/protocol"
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

// read gathers the cues of the current topic and of its rivals.
func read(turn Turn, analysis classify.Analysis, rivals []protocol.IntentScore) reading {
	focus := analysis.Focus()
	before := recall(turn)
	r := reading{
		wording: newWording(focus), questioned: turn.Asked || before.questioned, awaited: turn.Asked,
		cues: map[string]cues{},
	}
	// The focus may leave out the "Forget it." before it.
	r.dismisses = r.wording.has(dismissals) || focus != turn.Text && Dismisses(turn.Text)
	own := map[string]bool{}
	for _, word := range wordsOf(turn.Text) {
		own[word] = true
	}
	whole := len(own)
	for part := range clauses(focus) {
		clause := newWording(part).without(dismissals)
		r.words += len(classify.Words(string(clause)))
		for _, cue := range analysis.Model.Cues(string(clause)) {
			isRival := slices.ContainsFunc(rivals, func(s protocol.IntentScore) bool { return s.Intent == cue.Intent })
			if isRival || cue.Intent == turn.Intent {
				r.cues[cue.Intent] = r.cues[cue.Intent].with(cue, clause, before, isRival)
			}
			if cue.Intent != turn.Intent && cue.Lead >= clearLead {
				// This is no echo, since the agent may have offered that topic, or turned it down.
				delete(own, cue.Word)
			}
		}
	}
	mayEcho := len(own)
	for _, word := range before.answer {
		delete(own, word)
	}
	r.echo = float64(mayEcho-len(own)) / float64(max(whole, 1))
	return r
}

// with adds a cue. It finds only what is weighed, which differs between the current topic and a rival.
func (c cues) with(cue classify.Cue, clause wording, before *past, ofRival bool) cues {
	leads := cue.Lead > c.lead
	c.lead = max(c.lead, cue.Lead)
	if leads && !ofRival {
		c.definite = hasWord(clause.following(determiners), cue.Word)
	}
	if leads && ofRival {
		c.refersBack = refersBack(clause, cue.Word)
		c.refused = declines(clause, cue.Word)
		c.offered = slices.Contains(before.question, cue.Word)
	}
	if ofRival && cue.Lead > c.freshLead && !before.hasSaid(cue.Word) {
		c.freshLead = cue.Lead
	}
	return c
}

// refersBack reports whether a word's clause is about something known. In "is my parcel on its way" it is not, since
// the pronoun stands for the parcel.
func refersBack(clause wording, word string) bool {
	if hasWord(clause.following(possessives), word) {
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
		return hasWord(object, word) && !newWording(object).startsWith(possessives+"|"+knownThings)
	})
}

// replies reports whether the turn reads as the answer to the agent's question: it asks for nothing itself.
func (r reading) replies() bool {
	return r.questioned && !r.dismisses && !r.asks()
}

func (r reading) asks() bool { return r.wording.has(requests) || r.wording.has(questions) }
