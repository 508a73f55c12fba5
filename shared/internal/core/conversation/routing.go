package conversation

import (
	"cmp"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/routing"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/core/topic"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// ForRouting gives what routing needs to know for the next turn. If asking is not nil, that task waits for the turn,
// and its agent counts as the current one.
func (c *Conversation) ForRouting(asking *task.Task) routing.Conversation {
	current := c.Current()
	var known routing.Conversation
	if asking != nil {
		current = Exchange{Agent: asking.Agent(), Intent: asking.Message().Labels[task.CapabilityLabel]}
		for _, exchange := range c.Exchanges {
			if exchange.TaskID == asking.ID {
				current = exchange
			}
		}
		known.Asked = true
		known.AskedUnder = cmp.Or(asking.Request.Labels[task.CapabilityLabel], asking.Request.Intent)
	}
	known.Agent, known.Intent, known.Fallback = current.Agent, current.Intent, c.Sessions[current.Agent].Fallback

	// The turn is judged against the current agent's answer, so that comes last.
	newest := append(make([]Exchange, 0, topic.Remembered), current)
	for _, e := range slices.Backward(c.Exchanges) {
		if len(newest) < topic.Remembered && e != current {
			newest = append(newest, e)
		}
	}
	for _, e := range slices.Backward(newest) {
		if e.Text != "" || e.Answer != "" {
			known.Earlier = append(known.Earlier, topic.Exchange{Text: e.Text, Answer: e.Answer, Intent: e.Intent})
		}
	}
	return known
}

// Answerers lists the agents that have answered, the newest first.
func (c *Conversation) Answerers() (agents []string) {
	exchanges := slices.Concat([]Exchange{c.ForkedAfter}, c.Exchanges)
	slices.SortStableFunc(exchanges, func(a, b Exchange) int { return a.AnsweredAt.Compare(b.AnsweredAt) })
	for _, exchange := range slices.Backward(exchanges) {
		if exchange.Agent != "" && !slices.Contains(agents, exchange.Agent) {
			agents = append(agents, exchange.Agent)
		}
	}
	return agents
}

// AsOf gives the conversation without the exchanges that were answered after a time.
func (c *Conversation) AsOf(at time.Time) *Conversation {
	later := func(e Exchange) bool { return e.AnsweredAt.After(at) }
	return &Conversation{Exchanges: slices.DeleteFunc(slices.Clone(c.Exchanges), later), Sessions: c.Sessions}
}

// IsReturnedTo reports whether a turn comes back to the question, given the decision that was made on it, and whether
// that leads to the question's agent.
func (q Question) IsReturnedTo(before routing.Conversation, decision task.Decision, toItsAgent bool) bool {
	intent := decision.Changes.Labels[task.CapabilityLabel]
	stays := decision.Stage == protocol.StageConversation
	switch {
	case stays && before.Asked:
		return toItsAgent // The turn opened a topic that nobody serves.
	case intent == "" || q.Intent == "":
		return toItsAgent
	case intent == q.Intent:
		// After a hand-off, the question's topic leads to another agent than the one that asks.
		return toItsAgent || !stays
	default:
		return toItsAgent && before.Agent != q.Agent // A change of topic within one agent's capabilities is no return.
	}
}
