package eval

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Tally counts scored turns. Accuracy is nil if there are none.
type Tally struct {
	Turns    int      `json:"turns"`
	Correct  int      `json:"correct"`
	Accuracy *float64 `json:"accuracy"`
}

func (t *Tally) add(right bool) {
	t.Turns++
	if right {
		t.Correct++
	}
	t.Accuracy = rate(t.Correct, t.Turns)
}

// ConversationReport sums up a replay.
type ConversationReport struct {
	Conversations int `json:"conversations"`
	Tally
	// Opening counts the turns whose intent differs from that of the last scored turn, and Within the others.
	Opening    Tally        `json:"opening"`
	Within     Tally        `json:"within"`
	Unscored   int          `json:"unscored"`
	Causes     []CauseCount `json:"causes"`
	Confusions []Confusion  `json:"confusions"`
	Misses     []Miss       `json:"misses"`
	// UnknownLabels are left out of the other figures.
	UnknownLabels UnknownLabels `json:"unknown_labels"`
}

// Cause says in which way a turn went wrong.
type Cause string

// The causes of a miss.
const (
	CauseNoRoute    Cause = "no_route"
	CauseStayed     Cause = "stayed"
	CauseLeft       Cause = "left"
	CauseWrongTopic Cause = "wrong_topic"
	CauseCarriedOn  Cause = "carried_on"
)

// CauseCount is the number of misses with one cause.
type CauseCount struct {
	Cause Cause `json:"cause"`
	Count int   `json:"count"`
}

// Miss is a scored turn that did not reach the agent of its intent.
type Miss struct {
	TurnResult
	Cause Cause `json:"cause"`
}

// SummarizeConversations scores the results of Replay.
func SummarizeConversations(conversations [][]TurnResult) ConversationReport {
	report := ConversationReport{Conversations: len(conversations), Causes: []CauseCount{}, Misses: []Miss{}}
	for _, turns := range conversations {
		report.addConversation(turns)
	}
	var wrong []Confusion
	counts := map[Cause]int{}
	for _, miss := range report.Misses {
		counts[miss.Cause]++
		// A miss that only carries on an earlier one says nothing about its own words.
		if miss.Cause != CauseCarriedOn {
			wrong = append(wrong, Confusion{Intent: miss.Intent, Got: miss.Got, Example: miss.Text})
		}
	}
	report.Confusions = worstConfusions(wrong)
	for cause, count := range counts {
		report.Causes = append(report.Causes, CauseCount{cause, count})
	}
	slices.SortFunc(report.Causes, func(a, b CauseCount) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Cause, b.Cause))
	})
	return report
}

func (r *ConversationReport) addConversation(turns []TurnResult) {
	topic := ""
	for _, turn := range turns {
		if turn.Intent == "" {
			r.Unscored++
			continue
		}
		opens := !strings.EqualFold(turn.Intent, topic)
		topic = turn.Intent
		r.add(turn.Right)
		if opens {
			r.Opening.add(turn.Right)
		} else {
			r.Within.add(turn.Right)
		}
		if !turn.Right {
			r.Misses = append(r.Misses, Miss{turn, causeOf(turn, opens)})
		}
	}
}

func causeOf(miss TurnResult, opens bool) Cause {
	stayed := miss.Stage == protocol.StageConversation
	switch {
	case miss.Got == "":
		return CauseNoRoute
	case stayed && opens:
		return CauseStayed
	case stayed:
		return CauseCarriedOn
	case opens:
		return CauseWrongTopic
	default:
		return CauseLeft
	}
}
