package conversation

import (
	"encoding/json"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/chat"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/sharedctx"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Briefing is what one agent is told of the conversation along with a task. It is made for each call, and is not
// stored in the task.
type Briefing struct {
	// Context is the task's, with the history that the agent may see.
	Context json.RawMessage
	// Remote is that of the agent's last turn.
	Remote string
	// ID is for an agent that keeps a memory of its own. It changes when the conversation is forgotten.
	ID string
}

// Reader is the agent that a Briefing is for.
type Reader struct {
	task.Account
	History protocol.History
}

// message is an entry of context.history.
type message struct {
	Role    protocol.Speaker `json:"role"`
	Content string           `json:"content"`
	Agent   string           `json:"agent,omitempty"`
}

// Brief gives what an agent is to know for a task. For a task outside any conversation, use the zero Conversation.
func (c *Conversation) Brief(t *task.Task, reader Reader) Briefing {
	// The sender is part of the id, so that an agent's sub-request does not pass for a turn.
	id := task.Digest(Of(t).Digest(), t.Request.Sender, c.ForgottenAt.UTC().Format(time.RFC3339Nano))
	briefing := Briefing{ID: id, Context: t.Context.Doc}
	switch reader.History {
	case protocol.HistoryNone:
		briefing.Context = sharedctx.DropHistory(briefing.Context, anyEntry)
		briefing.Context = t.Carried.Withhold(briefing.Context, "")
		return briefing
	case protocol.HistoryOwn:
		briefing.Context = sharedctx.DropHistory(briefing.Context, reader.namesAnother)
		briefing.Context = t.Carried.Withhold(briefing.Context, reader.Name)
	default:
	}
	if session := c.Sessions[reader.Name]; reader.Covers(session.At) {
		briefing.Remote = session.Remote
	}
	if history := c.historyFor(reader, t); len(history) > 0 {
		briefing.Context = sharedctx.PrependHistory(briefing.Context, jsontext.Raw(history))
	}
	return briefing
}

// historyFor gives the earlier turns that the task's own context lacks.
func (c *Conversation) historyFor(reader Reader, t *task.Task) []message {
	if t.OwnHistory {
		return nil
	}
	// A chat client's messages do not say who answered them, so they cannot be cut down to one agent's turns.
	if brought := chatHistory(t); len(brought) > 0 && reader.History != protocol.HistoryOwn {
		return brought
	}
	return c.messagesVisibleTo(reader, t)
}

// chatHistory gives the earlier messages that a chat client has brought.
func chatHistory(t *task.Task) (history []message) {
	request, _ := chat.Of(t.Message())
	for _, earlier := range request.History() {
		history = append(history, message{Role: protocol.Speaker(earlier.Role), Content: earlier.Text()})
	}
	return history
}

func anyEntry(gjson.Result) bool { return true }

func (r Reader) namesAnother(entry gjson.Result) bool {
	agent := entry.Get("agent").Str
	return agent != "" && agent != r.Name
}

// messagesVisibleTo gives the exchanges before a task's present round that the reader may see.
func (c *Conversation) messagesVisibleTo(reader Reader, t *task.Task) []message {
	if len(c.Exchanges) == 0 {
		return nil
	}
	round := t.Round()
	present := Source{TaskID: t.ID, Round: round.Number, StartedAt: round.StartedAt}
	history := make([]message, 0, 2*len(c.Exchanges))
	for _, e := range c.Exchanges {
		earlier := !e.sameRound(present) && !e.StartedAt.After(round.StartedAt)
		own := e.Agent == reader.Name && reader.Covers(e.AnsweredAt)
		if earlier && (own || reader.History != protocol.HistoryOwn) {
			history = e.appendMessages(history)
		}
	}
	return history
}

func (e Exchange) appendMessages(history []message) []message {
	if e.Text == "" && e.Answer == "" {
		return history
	}
	return append(history,
		message{Role: protocol.SpeakerUser, Content: e.Text, Agent: e.Agent},
		message{Role: protocol.SpeakerAssistant, Content: e.Answer, Agent: e.Agent})
}

// WithoutEcho takes the history that Brief adds out of the context in an agent's reply. Otherwise it would reach the
// sender, who would bring it to the next turn, where it would stand in for the newer history.
func (c *Conversation) WithoutEcho(t *task.Task, replied json.RawMessage) json.RawMessage {
	given := chatHistory(t)
	for _, e := range c.Exchanges {
		given = e.appendMessages(given)
	}
	return sharedctx.DropEntries(replied, jsontext.Raw(given))
}
