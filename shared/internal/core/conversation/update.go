package conversation

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/chat"
	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// update is Snapshot.Update, and reports whether anything changed.
func (c *Conversation) update(t *task.Task, version int64, settings config.Settings) (changed bool) {
	round := t.Round()
	source := Source{TaskID: t.ID, Version: version, Round: round.Number, StartedAt: round.StartedAt}
	if round.StartedAt.Before(c.ForgottenAt) || c.versionOf(t) > version {
		return false
	}
	changed = c.updateAwaited(t)
	if t.Phase != task.Asking {
		changed = c.dropQuestion(t.ID) || changed
	}
	if t.Phase != task.Asking && t.Status != protocol.TaskSucceeded {
		return c.updateUnanswered(t, source) || changed
	}
	changed = remove(&c.Unanswered, source.sameRound) || changed
	exchange := exchangeOf(t, source, round, settings)
	if slices.ContainsFunc(c.Exchanges, exchange.repeats) {
		return changed
	}
	c.add(t, exchange)
	c.Issuer = cmp.Or(c.Issuer, t.VerifiedUser.Issuer)
	if !t.CreatedAt.Before(c.ForgottenAt) { // An older task's context still holds what was to be forgotten.
		c.carryOver(t, exchange.AnsweredAt, settings)
	}
	c.keepWithin(boundsOf(settings.ContextQuota))
	return true
}

func (s Source) sameRound(other Source) bool {
	return s.TaskID == other.TaskID && s.Round == other.Round && s.StartedAt.Equal(other.StartedAt)
}

func (e Exchange) repeats(other Exchange) bool {
	return e.sameRound(other.Source) && e.Agent == other.Agent && e.Asks == other.Asks &&
		e.AnsweredAt.Equal(other.AnsweredAt) && e.Answer == other.Answer
}

// sourcesFrom gives every Source in the conversation that refers to a task.
func (c *Conversation) sourcesFrom(t *task.Task) (sources []*Source) {
	add := func(s *Source) {
		// An earlier task may have had the same id, if its msg_id was used again after the retention.
		if s.TaskID == t.ID && !s.StartedAt.Before(t.CreatedAt) {
			sources = append(sources, s)
		}
	}
	for i := range c.Exchanges {
		add(&c.Exchanges[i].Source)
	}
	for i := range c.Questions {
		add(&c.Questions[i].Source)
	}
	for i := range c.Unanswered {
		add(&c.Unanswered[i])
	}
	return sources
}

// versionOf gives the newest version of a task from which something was taken, or zero.
func (c *Conversation) versionOf(t *task.Task) (newest int64) {
	for _, source := range c.sourcesFrom(t) {
		newest = max(newest, source.Version)
	}
	return newest
}

// confirm notes that what was taken from a task holds at the given version. The same end may have been proposed for an
// earlier version, whose write was lost, and a rival that knows of that loss must be kept out too.
func (c *Conversation) confirm(t *task.Task, version int64) (changed bool) {
	for _, source := range c.sourcesFrom(t) {
		if source.Version < version {
			source.Version, changed = version, true
		}
	}
	return changed
}

// updateUnanswered is update for a task that is under way, has failed or was cancelled.
func (c *Conversation) updateUnanswered(t *task.Task, source Source) (changed bool) {
	// An answer is added just before its task is written, and that write may have been lost. But a question was asked,
	// even if nobody answered it in time.
	unfounded := func(e Exchange) bool { return e.sameRound(source) && (!e.Asks || t.Open()) }
	changed = remove(&c.Exchanges, unfounded)
	if t.Open() || slices.ContainsFunc(c.Unanswered, source.sameRound) {
		return changed
	}
	c.Unanswered = last(append(c.Unanswered, source), maxUnanswered)
	c.endRefusedSession(t)
	return true
}

func (c *Conversation) updateAwaited(t *task.Task) (changed bool) {
	if t.InConversation || !t.Open() || t.Phase == task.Asking {
		return c.stopAwaiting(t.ID)
	}
	if slices.Contains(c.Awaited, t.ID) {
		return false
	}
	c.Awaited = append(c.Awaited, t.ID)
	return true
}

func (c *Conversation) stopAwaiting(taskID string) bool {
	return remove(&c.Awaited, func(id string) bool { return id == taskID })
}

func (c *Conversation) dropQuestion(taskID string) bool {
	return remove(&c.Questions, func(q Question) bool { return q.TaskID == taskID })
}

// endRefusedSession lets the next turn start afresh with an agent that refused a turn outright. It may have lost the
// context that the turn named, and would then refuse every further one.
func (c *Conversation) endRefusedSession(t *task.Task) {
	agent := t.Attempt().Agent
	session, known := c.Sessions[agent]
	if known && t.Error.Code == protocol.CodeExecutionFailed && t.Remote == "" {
		session.Remote = ""
		c.Sessions[agent] = session
	}
}

func exchangeOf(t *task.Task, source Source, round task.Round, settings config.Settings) Exchange {
	exchange := Exchange{
		Source: source, Agent: t.Latest.Sender, Asks: t.Phase == task.Asking,
		AnsweredAt: t.FinishedAt,
		Intent:     cmp.Or(t.Message().Labels[task.CapabilityLabel], routedStep(t).Action.Target.Role),
	}
	for _, entry := range t.History {
		if exchange.Asks && entry.Status == protocol.TaskInputRequired {
			exchange.AnsweredAt = entry.At
		}
	}
	if settings.Memory && !awaitsToolResults(t) {
		exchange.Text, exchange.Answer = requestText(round.Payload), answerText(t.Latest.Payload)
		exchange.cutTo(boundsOf(settings.ContextQuota).exchangeCharacters)
	}
	return exchange
}

// awaitsToolResults reports whether a chat client has been asked to run tools. It then sends the same question again,
// with their results, and only that turn is worth remembering.
func awaitsToolResults(t *task.Task) bool {
	if gjson.GetBytes(t.Latest.Payload, "tool_calls.#").Int() == 0 {
		return false
	}
	_, fromChatClient := chat.Of(t.Message())
	return fromChatClient
}

// routedStep is the last step that chose an agent. A follow-up only goes on with that choice.
func routedStep(t *task.Task) task.Step {
	for _, step := range slices.Backward(t.Steps) {
		if step.Stage != protocol.StageFollowUp {
			return step
		}
	}
	return task.Step{}
}

func (c *Conversation) add(t *task.Task, exchange Exchange) {
	remove(&c.Exchanges, func(e Exchange) bool { return e.sameRound(exchange.Source) })
	c.Exchanges = append(c.Exchanges, exchange)
	slices.SortStableFunc(c.Exchanges, func(a, b Exchange) int { return a.StartedAt.Compare(b.StartedAt) })

	c.dropQuestion(t.ID)
	// A request for a named agent, or an answer to another question, says nothing about the questions that wait.
	changesTopic := t.Request.Receiver == "" && exchange.Round == 0
	for i, question := range c.Questions {
		if changesTopic && !exchange.StartedAt.Before(question.AskedAt) {
			c.Questions[i].SetAside = true
		}
	}
	if exchange.Asks {
		c.Questions = append(c.Questions, Question{
			Source: exchange.Source, AskedAt: exchange.AnsweredAt, Deadline: t.Deadline, Agent: exchange.Agent,
			Receiver: t.Request.Receiver, Intent: t.Steps[0].Changes.Labels[task.CapabilityLabel],
		})
	}

	if c.Sessions == nil {
		c.Sessions = map[string]Session{}
	}
	itself := func(target protocol.Target) bool { return target.IsZero() || target.Agent == exchange.Agent }
	fallback := slices.DeleteFunc(routedStep(t).Targets(), itself)
	fallback = last(fallback, maxFallbacks)
	c.Sessions[exchange.Agent] = Session{At: exchange.AnsweredAt, Remote: t.Remote, Fallback: fallback}
}

// EraseText leaves only what routing needs, for a router that keeps no memory.
func (c *Conversation) EraseText() {
	c.Carryover.Doc = nil
	c.ForkedAfter.Text, c.ForkedAfter.Answer = "", ""
	for i := range c.Exchanges {
		c.Exchanges[i].Text, c.Exchanges[i].Answer = "", ""
	}
}

// remove deletes the unwanted items of a list, and reports whether there were any.
func remove[T any](list *[]T, unwanted func(T) bool) bool {
	before := len(*list)
	*list = slices.DeleteFunc(*list, unwanted)
	return len(*list) < before
}

func last[T any](list []T, count int) []T { return list[max(len(list)-count, 0):] }
