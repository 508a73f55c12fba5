// Package topic decides whether a turn of a conversation stays on the current topic or opens another. It is pure.
package topic

import (
	"fmt"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Remembered is how many earlier exchanges a Turn holds at most.
const Remembered = 4

// Turn is a text, and the conversation that it goes on with.
type Turn struct {
	Text string
	// Ongoing says that the conversation has a current agent, with which the turn may stay.
	Ongoing bool
	// Intent is the current topic. It may be empty, or have no examples, if the agent was not chosen by the text.
	Intent string
	// Earlier are the last exchanges, oldest first. There are none if the router keeps no text.
	Earlier []Exchange
	// Asked says that the current agent waits for input. Then only a plain change of topic leaves.
	Asked bool
}

// Exchange is an earlier turn and its answer.
type Exchange struct {
	Text, Answer, Intent string
}

// Verdict says whether a turn stays or leaves.
type Verdict struct {
	// Opens is the topic that the turn opens. Its Intent is empty if the turn stays.
	Opens protocol.IntentScore
	// Reason is for people to read.
	Reason string
}

// Stays reports whether the turn stays with the current agent.
func (v Verdict) Stays() bool { return v.Opens.Intent == "" }

// Dismisses reports whether a text drops the current topic in so many words, as "forget it" does.
func Dismisses(text string) bool { return newWording(classify.Cut(text)).has(dismissals) }

// ByIntent is the verdict of a classifier that has read the conversation itself. The intent is empty if it found none.
func ByIntent(turn Turn, found protocol.IntentScore) Verdict {
	if found.Intent == "" || found.Intent == turn.Intent {
		return Verdict{Reason: "the text opens no other topic"}
	}
	return Verdict{Opens: found, Reason: fmt.Sprintf("the text opens the topic %s", found.Intent)}
}
