package conversation_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/conversation"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/sharedctx"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

var (
	settings = config.Settings{ContextQuota: 4000, Memory: true, Sticky: true}
	start    = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
)

func second(n int) time.Time { return start.Add(time.Duration(n) * time.Second) }

// sent is a turn that began at the given second, and is with its agent.
func sent(at int, agent, payload string) *task.Task {
	request := protocol.Envelope{TaskID: fmt.Sprint("t", at), Sender: "ann", Payload: []byte(payload)}
	t := task.New(request, sharedctx.State{}, task.Terms{Deadline: second(at).Add(time.Hour)}, second(at))
	t.Join(task.Account{Name: "ann"})
	t.Route(task.Decision{Action: protocol.Action{Target: protocol.Target{Agent: agent}}}, second(at))
	t.Claim(task.Attempt{Attempt: protocol.Attempt{Agent: agent}}, time.Hour, second(at))
	return t
}

func answer(t *task.Task, at int, reply protocol.Envelope) *task.Task {
	t.ApplyReport(task.Report{Agent: t.Agent(), Envelope: reply}, task.Retry{}, second(at))
	return t
}

func saying(payload string) protocol.Envelope { return protocol.Envelope{Payload: []byte(payload)} }

func contents(c *conversation.Snapshot) (texts []string) {
	for _, turn := range c.View().Turns {
		texts = append(texts, turn.Content)
	}
	return texts
}

func TestTurnsAreInTheOrderSentAndTheLastToAnswerIsCurrent(t *testing.T) {
	var c conversation.Snapshot
	c.Update(answer(sent(2, "quick", `"b"`), 3, saying(`"B"`)), 2, settings)
	c.Update(answer(sent(1, "slow", `"a"`), 9, saying(`"A"`)), 2, settings)

	assert.Equal(t, []string{"a", "A", "b", "B"}, contents(&c))
	known := c.ForRouting(nil)
	assert.Equal(t, "slow", known.Agent)
	assert.Equal(t, "A", known.Earlier[len(known.Earlier)-1].Answer)
}

func TestWhatIsRememberedOfAPayload(t *testing.T) {
	for _, tt := range []struct{ request, reply, text, answer string }{
		{`{"question": "hi", "lang": "en"}`, `{"answer": "hello", "question": "hi"}`, "hi", "hello"},
		{`"hi"`, `{"status": "input_required", "question": "Which?"}`, "hi", "Which?"},
		{`{"order": 12345678901234567890}`, `{"eta": "today"}`, `{"order":12345678901234567890}`, `{"eta":"today"}`},
		{`12345`, `{"text": "ok"}`, "12345", "ok"},
	} {
		var c conversation.Snapshot
		c.Update(answer(sent(1, "care", tt.request), 2, saying(tt.reply)), 2, settings)
		assert.Equal(t, []string{tt.text, tt.answer}, contents(&c))
	}
}

func TestOfTwoEndsProposedForOneVersionTheFirstStandsUntilTheTaskSaysOtherwise(t *testing.T) {
	answered, cancelled := answer(sent(1, "care", `"a"`), 2, saying(`"A"`)), sent(1, "care", `"a"`)
	cancelled.Cancel("no", second(2))
	var c conversation.Snapshot

	require.True(t, c.Propose(cancelled, 2, settings))
	require.True(t, c.Propose(cancelled, 3, settings), "its first write was lost")
	assert.False(t, c.Propose(answered, 3, settings))
	assert.True(t, c.Propose(answered, 2, settings), "its write is bound to lose")
	assert.Empty(t, contents(&c))

	c.Update(answered, 3, settings)
	assert.Equal(t, []string{"a", "A"}, contents(&c))
}

func TestACancelThatOnlyTheOutboxConfirmedKeepsALateAnswerOut(t *testing.T) {
	answered, cancelled := answer(sent(1, "care", `"a"`), 2, saying(`"A"`)), sent(1, "care", `"a"`)
	cancelled.Cancel("no", second(2))
	var c conversation.Snapshot

	c.Propose(cancelled, 2, settings) // This write lost to the worker's claim, and the next proposal failed.
	c.Update(cancelled, 4, settings)
	c.Propose(answered, 3, settings)

	assert.Empty(t, contents(&c))
}

func TestAQuestionThatExpiresStaysInTheHistoryButIsOpenNoMore(t *testing.T) {
	asking := answer(sent(1, "care", `"a"`), 2, saying(`{"status": "input_required", "question": "Which?"}`))
	var c conversation.Snapshot
	c.Update(asking, 2, settings)
	require.Len(t, c.Questions, 1)

	require.True(t, asking.Expire(second(7200)))
	c.Update(asking, 3, settings)
	assert.Empty(t, c.Questions)
	assert.Equal(t, []string{"a", "Which?"}, contents(&c))
}

func TestARecordStaysSmallWhateverIsSaidAndARepeatChangesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	words := func() string { return strings.Repeat("字", random.IntN(1<<random.IntN(15))) }
	var c conversation.Snapshot
	for i := range 400 {
		status := []string{"succeeded", "input_required", "failed"}[random.IntN(3)]
		reply := saying(fmt.Sprintf(`{"status": %q, "answer": "A%s"}`, status, words()))
		reply.Context = fmt.Appendf(nil, `{"summary": %q, "k%d": 1, "fields": {"f%[2]d": %q}}`, words(), i, words())
		turn := answer(sent(i, fmt.Sprint("agent", random.IntN(100)), `"Q`+words()+`"`), i, reply)

		c.Update(turn, 2, settings)
		stored := jsontext.Raw(c.Conversation)
		require.True(t, utf8.Valid(stored))
		require.Less(t, len(stored), 64<<10, "a larger record would go to S3")

		c.Unsaved = false
		c.Update(turn, 2, settings)
		require.False(t, c.Unsaved)
	}
}
