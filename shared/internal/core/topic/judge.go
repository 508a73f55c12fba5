package topic

import (
	"cmp"
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Scores are a classifier's opinion of a turn's text alone.
type Scores struct {
	// Closest are the closest intents, on the scale of the built-in classifier.
	Closest []protocol.IntentScore
	// Threshold is the least score with which an intent can open a topic.
	Threshold float64
}

func (s Scores) of(intent string) protocol.IntentScore {
	for _, candidate := range s.Closest {
		if candidate.Intent == intent {
			return candidate
		}
	}
	return protocol.IntentScore{Intent: intent}
}

// unknownScore stands in for the score of a current topic that has no examples. Any turn may well belong to that.
const unknownScore = 0.3

// Judge decides whether a turn of an ongoing conversation stays or leaves. The analysis is that of the turn's text.
// Its model tells which words are typical of an intent, and is nil if no intent has examples.
func Judge(turn Turn, scores Scores, analysis classify.Analysis) Verdict {
	if classify.IsSmallTalk(turn.Text) {
		return Verdict{Reason: "the text is a short reply that names no topic"}
	}
	var rivals []protocol.IntentScore
	for _, candidate := range scores.Closest {
		if candidate.Intent != turn.Intent && candidate.Score >= scores.Threshold {
			rivals = append(rivals, candidate)
		}
	}
	if len(rivals) == 0 || analysis.Model == nil {
		return Verdict{Reason: "the text opens no other topic"}
	}
	r := read(turn, analysis, rivals)
	current := side{scores.of(turn.Intent), r.cues[turn.Intent]}
	if !analysis.Model.Knows(turn.Intent) {
		current.Score = unknownScore
	}
	var changes []change
	for _, rival := range rivals {
		changes = append(changes, change{reading: r, from: current, to: side{rival, r.cues[rival.Intent]}})
	}
	return slices.MaxFunc(changes, func(a, b change) int { return cmp.Compare(a.points(), b.points()) }).verdict()
}
