// Package conversation is what the router remembers of one sender's requests under one correlation_id: who answered,
// what was said, and which questions are open. It is pure, and a Conversation stays small however long it goes on.
package conversation

import (
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/enduser"
	"github.com/agent-reach/agent-reach/shared/internal/core/sharedctx"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// ID says which conversation is meant.
type ID struct {
	Sender        task.Account
	CorrelationID string
	// User is the id of the end user. It keeps apart the people for whom one application sends.
	User string
}

// NewID names a conversation. Someone who has signed in is a sender of their own, which needs no User to tell apart.
func NewID(sender task.Account, user, correlationID string) ID {
	if enduser.IsSender(sender.Name) {
		user = ""
	}
	return ID{Sender: sender, User: user, CorrelationID: correlationID}
}

// Of is the conversation in which a task's work began.
func Of(t *task.Task) ID { return NewID(t.Initiator(), t.EndUser().ID, t.Request.CorrelationID) }

// Digest differs between senders that chose the same correlation_id. Stored keys depend on it: it must never change.
func (id ID) Digest() string {
	parts := []string{id.Sender.Name, id.Sender.Since.UTC().Format(time.RFC3339Nano), id.CorrelationID}
	if id.User != "" {
		parts = append(parts, id.User)
	}
	return task.Digest(parts...)
}

// Includes reports whether a task is one of the conversation's requests.
func (id ID) Includes(t *task.Task) bool {
	own := Of(t)
	forAnother := own.User != id.User || t.For.Name != "" && own.Digest() != id.Digest()
	return t.IsRoot() && id.Sender.Sent(t) && own.CorrelationID == id.CorrelationID && !forAnother
}

// Conversation is a stored record. Its JSON names never change.
type Conversation struct {
	// Exchanges are in the order in which they began.
	Exchanges []Exchange `json:"exchanges,omitempty"`
	// Sessions are keyed by agent.
	Sessions map[string]Session `json:"sessions,omitempty"`
	// Questions are in the order in which they were asked. Only its task can tell whether one is still open.
	Questions []Question `json:"questions,omitempty"`
	// Unanswered are the newest turns that failed or were cancelled. They keep a late worker from adding an answer.
	Unanswered []Source            `json:"unanswered,omitempty"`
	Carryover  sharedctx.Carryover `json:"carryover,omitzero"`
	// Awaited are open tasks that will not add their own answers, so readers must look at them. See task.Membership.
	Awaited []string `json:"awaited,omitempty"`
	// Issuer is the one that has vouched for the ID's User, if any has. Another's equal subject is someone else.
	Issuer string `json:"issuer,omitempty"`
	// ForgottenAt keeps out the turns that began before it.
	ForgottenAt time.Time `json:"forgotten_at,omitzero"`
	// ForkedAfter is another conversation's exchange, from which this one has branched off. Only routing reads it.
	ForkedAfter Exchange `json:"forked_after,omitzero"`
}

// CheckUser refuses a user whose id is that of the conversation's, but who has signed in at another issuer.
func (c *Conversation) CheckUser(user protocol.User) error {
	if !enduser.Differ(protocol.User{Issuer: c.Issuer}, user) {
		return nil
	}
	return protocol.Errorf(protocol.CodeConflict, "this correlation_id is in use on behalf of another user")
}

// Source is the state of a task from which something was taken.
type Source struct {
	TaskID string `json:"task"`
	// Version is that of the task's record. It keeps a late worker from replacing what a newer one has added.
	Version int64 `json:"version"`
	// Round and StartedAt are those of a task.Round.
	Round     int       `json:"round,omitempty"`
	StartedAt time.Time `json:"started_at"`
}

// Exchange is one message of the sender's, and the answer or question that it got.
type Exchange struct {
	Source
	AnsweredAt time.Time `json:"answered_at"`
	Agent      string    `json:"agent"`
	Intent     string    `json:"intent,omitempty"`
	Text       string    `json:"text,omitempty"`
	Answer     string    `json:"answer,omitempty"`
	// Asks says that the answer is a question.
	Asks bool `json:"asks,omitempty"`
}

// Question is a task that waits for the sender's input.
type Question struct {
	Source
	AskedAt  time.Time `json:"asked_at"`
	Deadline time.Time `json:"deadline"`
	Agent    string    `json:"agent"`
	// Receiver and Intent say how the request was first routed. After a hand-off they lead to another agent than Agent.
	Receiver string `json:"receiver,omitempty"`
	Intent   string `json:"intent,omitempty"`
	// SetAside says that the sender has turned to another topic since.
	SetAside bool `json:"set_aside,omitempty"`
}

// Session is how things stood with one agent after its last answer.
type Session struct {
	At time.Time `json:"at"`
	// Remote is the task's Remote, in which an A2A agent's contextId is found.
	Remote string `json:"remote,omitempty"`
	// Fallback are the other targets that could have had the turn. They stand in while the agent is down.
	Fallback []protocol.Target `json:"fallback,omitempty"`
}

// Current gives the exchange that an agent answered last. It is zero if there is none.
func (c *Conversation) Current() (current Exchange) {
	consider := func(exchange *Exchange) {
		// The results of a fan-out come from the router, with which no turn can stay.
		if exchange.Agent != task.RouterName && !exchange.AnsweredAt.Before(current.AnsweredAt) {
			current = *exchange
		}
	}
	consider(&c.ForkedAfter)
	for i := range c.Exchanges {
		consider(&c.Exchanges[i])
	}
	return current
}

// KeepUntil says when the record may go: a retention after the last answer, but not while a question may be open.
func (c *Conversation) KeepUntil(retention time.Duration, now time.Time) time.Time {
	if len(c.Exchanges) == 0 && !c.ForgottenAt.IsZero() {
		// This holds no text, and must outlast every task from which the conversation could be made again.
		return now.Add(protocol.MaxTaskTimeout.Duration() + retention)
	}
	ends := make([]time.Time, 0, len(c.Exchanges)+len(c.Questions))
	for _, exchange := range c.Exchanges {
		ends = append(ends, exchange.AnsweredAt.Add(retention))
	}
	for _, question := range c.Questions {
		ends = append(ends, question.Deadline)
	}
	if len(ends) == 0 {
		return now.Add(retention)
	}
	return slices.MaxFunc(ends, time.Time.Compare)
}

// OpenQuestions gives the questions that fit, newest first.
func (c *Conversation) OpenQuestions(fits func(Question) bool) (found []Question) {
	for _, question := range slices.Backward(c.Questions) {
		if fits(question) {
			found = append(found, question)
		}
	}
	return found
}

// View is the conversation as the API shows it.
func (s *Snapshot) View() protocol.Conversation {
	current := s.Current()
	view := protocol.Conversation{
		CorrelationID: s.ID.CorrelationID, Sender: s.ID.Sender.Name, Agent: current.Agent, Intent: current.Intent,
		Turns: make([]protocol.Turn, 0, 2*len(s.Exchanges)),
	}
	for _, e := range s.Exchanges {
		request := protocol.Turn{
			TaskID: e.TaskID, Role: protocol.SpeakerUser, Content: e.Text, Agent: e.Agent, Intent: e.Intent,
			Time: e.StartedAt,
		}
		answer := request
		answer.Role, answer.Content, answer.Time = protocol.SpeakerAssistant, e.Answer, e.AnsweredAt
		view.Turns = append(view.Turns, request, answer)
	}
	return view
}

// FromTurns makes the conversation that would follow from the given turns, without any having been sent.
func FromTurns(turns []protocol.Turn, at time.Time) (c Conversation) {
	text := ""
	for _, turn := range turns {
		if turn.Role != protocol.SpeakerAssistant {
			text = turn.Content
			continue
		}
		exchange := Exchange{AnsweredAt: at, Agent: turn.Agent, Intent: turn.Intent, Text: text, Answer: turn.Content}
		exchange.cutTo(boundsOf(defaultQuota).exchangeCharacters)
		c.Exchanges = append(c.Exchanges, exchange)
		text = ""
	}
	return c
}
