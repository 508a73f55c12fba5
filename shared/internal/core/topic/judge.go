package topic

import (
	"fmt"
	"math"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Scores are a classifier's opinion of a turn's text alone.
type Scores struct {
	// Closest are the three closest intents, best first.
	Closest []protocol.IntentScore
	// Threshold is the least score with which an intent can open a topic.
	Threshold float64
}

func (s Scores) of(intent string) float64 {
	for _, candidate := range s.Closest {
		if candidate.Intent == intent {
			return candidate.Score
		}
	}
	return 0
}

// Judge decides whether a turn of an ongoing conversation stays or leaves. The model tells which of its words are
// typical of an intent. It is nil if no intent has examples.
func Judge(turn Turn, scores Scores, model *classify.Model) Verdict {
	if classify.IsSmallTalk(turn.Text) {
		return Verdict{Reason: "the text is a short reply that names no topic"}
	}
	var rivals []protocol.IntentScore
	for _, candidate := range scores.Closest {
		if candidate.Intent != turn.Intent && candidate.Score >= scores.Threshold {
			rivals = append(rivals, candidate)
		}
	}
	if len(rivals) == 0 || model == nil {
		return Verdict{Reason: "the text opens no other topic"}
	}
	r := read(turn, model)
	var best change
	for i, rival := range rivals {
		c := change{
			to: rival, toCues: r.cues[rival.Intent], reading: r, asked: turn.Asked,
			fromScore: scores.of(turn.Intent), fromCues: r.cues[turn.Intent],
		}
		if i == 0 || c.points() > best.points() {
			best = c
		}
	}
	if best.holds() {
		return Verdict{Opens: best.to, Reason: fmt.Sprintf("the text opens the topic %s: %s", best.to.Intent, best.pro())}
	}
	return Verdict{Reason: fmt.Sprintf("the text resembles %s (%.2f), but %s", best.to.Intent, best.to.Score, best.con())}
}

// change is the case for leaving the current topic for another.
type change struct {
	reading
	to               protocol.IntentScore
	fromScore        float64
	toCues, fromCues cues
	asked            bool
}

// These are the points for and against a change of topic. They are the rounded weights of a logistic regression on
// dialogues in English and Chinese, with 5 to 20 examples an intent: see docs/conversations.md.
var (
	pointsToLeave = 8.0

	forScore      = 2.4
	forCue        = 2.2
	forFreshCue   = 1.8
	forLength     = 0.8 // A long text scores lower than a short one that says as much.
	forRequest    = 1.1
	forTransition = 1.2
	forNewThing   = 1.8

	againstScore     = 1.3
	againstCue       = 3.0
	againstReference = 1.2
	againstReply     = 1.7
)

// A text is a plain request if it scores this much, with a cue of this lead.
var (
	plainScore = 0.8
	plainLead  = 0.2
	// A text that scores this much is nearly an example.
	exampleScore = 0.85
)

func (c change) holds() bool {
	if c.asked && !c.dismisses {
		return c.isPlain() || !c.replies() && !c.toCues.refersBack && c.toCues.lead > 0 && c.points() > pointsToLeave+1
	}
	return c.isPlain() || c.points() > pointsToLeave
}

// isPlain reports whether the text would be a clear request for the other topic if it stood alone, and nothing ties it
// to the current one. People who write "reset my password" give none of the other signs.
func (c change) isPlain() bool {
	if c.dismisses {
		return c.toCues.lead >= plainLead
	}
	if c.toCues.lead < plainLead || c.fromCues.lead >= plainLead {
		return false
	}
	if c.asked && c.replies() && c.words < 2 {
		return false
	}
	if c.replies() || c.toCues.refersBack {
		return c.to.Score >= exampleScore
	}
	return c.to.Score >= plainScore
}

func (c change) points() float64 {
	pro := forScore*strength(c.to.Score) +
		forCue*math.Sqrt(c.toCues.lead) +
		forFreshCue*math.Sqrt(c.toCues.freshLead) +
		forLength*math.Log(float64(max(c.words, 1))) +
		when(c.wording.has(requests), forRequest) +
		when(c.wording.has(transitions) || c.dismisses, forTransition) +
		when(c.wording.has(newThings), forNewThing)
	con := againstScore*strength(c.fromScore) +
		againstCue*math.Sqrt(c.fromCues.lead) +
		when(c.toCues.refersBack, againstReference) +
		when(c.replies() && !c.wording.has(transitions), againstReply)
	return pro - con
}

// strength spreads out the high scores, which say far more than middling ones. It is 1 for 0.5, and 3 for 0.9.
func strength(score float64) float64 {
	const highest = 0.95
	score = min(score, highest)
	return math.Sqrt(score / (1 - score))
}

func when(holds bool, points float64) float64 {
	if holds {
		return points
	}
	return 0
}

// pro gives the main reason to leave.
func (c change) pro() string {
	switch {
	case c.dismisses:
		return "it drops the current one"
	case c.isPlain():
		return "it is close to that topic's examples"
	case c.toCues.freshLead >= plainLead:
		return "it brings up a word that is typical of that topic"
	default:
		return "it fits that topic better than the current one"
	}
}

// con gives the main reason to stay.
func (c change) con() string {
	switch {
	case c.asked || c.replies():
		return "it reads as an answer to the agent's question"
	case c.fromScore >= c.to.Score:
		return "it fits the current topic at least as well"
	case c.fromCues.lead >= plainLead:
		return "it has a word that is typical of the current topic"
	case c.toCues.lead < plainLead:
		return "it has no word that is typical of that topic"
	case c.toCues.freshLead < plainLead:
		return "only in words that the conversation has already used"
	case c.toCues.refersBack:
		return "it refers to something that was said before"
	default:
		return "too little to change the topic"
	}
}
