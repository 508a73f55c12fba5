package topic

import (
	"fmt"
	"math"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// change is the case for leaving the current topic for another.
type change struct {
	reading
	from, to side
}

// side is a turn's evidence for one topic.
type side struct {
	protocol.IntentScore
	cues
}

// The points for and against a change of topic come from a logistic regression on dialogues in English and Chinese,
// with 3 to 20 examples an intent. After a change, run BenchmarkDialogues in service/intents.
const (
	pointsToLeave = 8.0
	// pointsToInterrupt takes its place while the agent waits for input.
	pointsToInterrupt = 9.0

	forScore      = 2.6
	forCue        = 2.0
	forFreshCue   = 1.5
	forLength     = 1.0 // A long text scores lower than a short one that says as much.
	forRequest    = 1.1
	forTransition = 1.2
	forNewThing   = 1.4

	againstScore     = 1.4
	againstCue       = 2.8
	againstReference = 1.4
	againstReply     = 2.3
	againstEcho      = 4.0
)

const (
	// clearLead is about the lead of a telling word that only one intent's examples have.
	clearLead = 0.3
	// A plain request needs fairScore with a fresh cue, highScore with any cue, and exampleScore with none.
	fairScore, highScore, exampleScore = 0.6, 0.8, 0.85
	// A request that mentions the current topic too needs besideScore.
	besideScore = 0.7
)

func (c change) verdict() Verdict {
	switch {
	case c.to.refused && c.wording.has(courtesies):
		return c.stay("it only declines that")
	case c.dismisses && (c.to.lead >= clearLead || c.words > 0 && c.to.Score >= highScore):
		return c.leave("it drops the current one")
	case c.awaited && c.mayAnswer():
		return c.stay("it reads as an answer to the agent's question")
	case c.isPlainRequest():
		return c.leave("it is close to that topic's examples")
	case c.buildsOnCurrent():
		return c.leave("it asks for something new, and only mentions the current one")
	case !c.isEnough():
		return c.stay(c.objection())
	case c.to.freshLead >= clearLead:
		return c.leave("it brings up a word that is typical of that topic")
	default:
		return c.leave("it fits that topic better than the current one")
	}
}

func (c change) leave(why string) Verdict {
	return Verdict{Opens: c.to.IntentScore, Reason: fmt.Sprintf("the text opens the topic %s: %s", c.to.Intent, why)}
}

func (c change) stay(why string) Verdict {
	return Verdict{Reason: fmt.Sprintf("the text resembles %s, but %s", c.to.Intent, why)}
}

// mayAnswer reports whether the other topic's word may just be part of an answer: "the one that I wanted a refund for".
func (c change) mayAnswer() bool {
	if c.dismisses {
		return false
	}
	if c.replies() {
		return c.words < 2 || !c.isPlainRequest()
	}
	return c.to.refersBack || c.to.offered && !c.wording.has(questions)
}

// isPlainRequest reports whether the text would be a clear request if it stood alone, and nothing ties it to the
// current topic. People who write "reset my password" give none of the signs that earn points.
func (c change) isPlainRequest() bool {
	fresh := c.to.freshLead >= clearLead
	switch {
	case c.isContested():
		return false
	case c.to.refersBack:
		return c.asks() && c.to.lead >= clearLead && c.to.Score >= highScore
	case c.replies() && c.wording.startsWith(answerStarts):
		return fresh && c.words > 1 && c.to.Score >= exampleScore
	case c.replies():
		return fresh && c.to.Score >= highScore
	case fresh:
		return c.to.Score >= fairScore
	case c.to.lead >= clearLead:
		return c.to.Score >= highScore
	default:
		return c.to.Score >= exampleScore
	}
}

// isContested reports whether the current topic has a claim to the text too. Against what is nearly an example, a
// word in common is not enough.
func (c change) isContested() bool {
	if c.to.Score >= exampleScore {
		const clearGap = 0.3
		return c.to.Score-c.from.Score < clearGap
	}
	return c.from.Score > c.to.Score/2 || c.from.lead >= clearLead
}

// buildsOnCurrent reports whether the current topic is only the object of a request for the other one, as in "a refund
// for my order" and "a taxi to the hotel". Both then score high.
func (c change) buildsOnCurrent() bool {
	asksAnew := c.wording.has(requests) && c.to.freshLead >= clearLead && c.to.Score >= besideScore
	return asksAnew && c.from.definite && !c.awaited
}

func (c change) isEnough() bool {
	if c.awaited && !c.dismisses {
		return c.points() > pointsToInterrupt
	}
	return c.points() > pointsToLeave
}

func (c change) points() float64 {
	movesOn := c.dismisses || c.wording.has(transitions)
	pro := forScore*strength(c.to.Score) +
		forCue*math.Sqrt(c.to.lead) +
		forFreshCue*math.Sqrt(c.to.freshLead) +
		forLength*math.Log(float64(max(c.words, 1))) +
		when(c.wording.has(requests), forRequest) +
		when(movesOn, forTransition) +
		when(c.wording.has(newThings), forNewThing)
	con := againstScore*strength(c.from.Score) +
		againstCue*math.Sqrt(c.from.lead) +
		againstEcho*c.echo +
		when(c.to.refersBack, againstReference) +
		when(c.replies() && !movesOn, againstReply)
	return pro - con
}

// strength spreads out the high scores, which say far more than middling ones. It is 1 for 0.5, and 3 for 0.9.
func strength(score float64) float64 {
	const highest = 0.9 // Past this, a text is as good as an example, and the other signs must still count.
	score = min(score, highest)
	return math.Sqrt(score / (1 - score))
}

func when(holds bool, points float64) float64 {
	if holds {
		return points
	}
	return 0
}

// objection gives the main reason why the points are too few.
func (c change) objection() string {
	switch {
	case c.awaited || c.replies():
		return "it reads as an answer to the agent's question"
	case c.from.Score >= c.to.Score:
		return "it fits the current topic at least as well"
	case c.from.lead >= clearLead:
		return "it has a word that is typical of the current topic"
	case c.to.lead < clearLead:
		return "it has no word that is typical of that topic"
	case c.to.freshLead < clearLead:
		return "only in words that the conversation has already used"
	case c.to.refersBack:
		return "it refers to something that was said before"
	default:
		return "too little to change the topic"
	}
}
