package demo

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/agent-reach/agent-reach/shared/agent"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// history is the conversation so far, which the router brings with each turn. The agents keep nothing themselves.
type history []protocol.Turn

func historyOf(task *agent.Task) history {
	var brought struct{ History history }
	_ = json.Unmarshal(task.Context, &brought) // a first turn has no context
	return brought.History
}

// lastOrder returns the number of the shop's order that the customer named last, or "".
func (h history) lastOrder() string {
	for _, turn := range slices.Backward(h) {
		if o, found := findOrder(orderNumber.FindString(turn.Content)); found && turn.Role == protocol.SpeakerUser {
			return o.Number
		}
	}
	return ""
}

func (h history) lastAnswer() string {
	if len(h) == 0 {
		return ""
	}
	return h[len(h)-1].Content
}

// hasAnswer reports whether an agent has said this before, in either language.
func (h history) hasAnswer(answer phrase) bool {
	return slices.ContainsFunc(h, func(turn protocol.Turn) bool {
		return turn.Role == protocol.SpeakerAssistant &&
			(turn.Content == answer.english || turn.Content == answer.chinese)
	})
}

var onlyThanks = regexp.MustCompile(
	`(?i)^(\pP|\s|ok|okay|great|perfect|sounds|good|thanks?|you|so|very|much|a lot|bye|好的?|谢谢你?|多谢|再见)+$`)

// politely answers a thank-you, which stays with the last agent, so that the agent does not do its work again.
func politely(work agent.Handler) agent.Handler {
	return func(ctx context.Context, task *agent.Task) (any, error) {
		if onlyThanks.MatchString(task.Text()) {
			return phrase{"Glad to help.", "不客气。"}.inLanguageOf(task.Text()), nil
		}
		return work(ctx, task)
	}
}
