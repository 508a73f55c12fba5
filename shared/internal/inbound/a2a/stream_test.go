package a2a_test

import (
	"context"
	"iter"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func withWriter(t *testing.T, test func(*testing.T, *a2aclient.Client, <-chan *inboundtest.Draft)) {
	r := inboundtest.Start(t, serve.Options{})
	_, err := r.Admin.PutConfig(t.Context(), []byte(`router: {max_retries: 1, retry_delay: 0.001}`))
	require.NoError(t, err)
	drafts, key := r.Writer(t, protocol.Registration{ID: "writer"}), r.Key(t, "app")
	inEachDialect(t, func(t *testing.T, d dialect) { test(t, d.connect(t, r.URL+"/a2a/writer", key), drafts) })
}

// subscriptionError is what a subscription gives instead of its first event.
func subscriptionError(t *testing.T, c *a2aclient.Client, id a2a.TaskID) error {
	next, stop := iter.Pull2(c.SubscribeToTask(t.Context(), &a2a.SubscribeToTaskRequest{ID: id}))
	defer stop()
	_, err, _ := next()
	return err
}

func TestClientReadsTheAnswerAsItIsWritten(t *testing.T) {
	withWriter(t, func(t *testing.T, c *a2aclient.Client, drafts <-chan *inboundtest.Draft) {
		for _, payload := range []string{`{"answer":"你好,\nworld"}`, `{"answer":"你好,\nworld","words":2}`} {
			r, draft := stream(t, c, say("greet")), inboundtest.Next(t, drafts)
			assert.True(t, draft.Request.Streams())
			draft.Progress("thinking")
			draft.Piece("你好,")
			r.awaitText("你好,")
			draft.Piece("\nwor")
			r.awaitText("你好,\nwor")
			draft.Finish(payload)
			r.awaitEnd(a2a.TaskStateCompleted)
			assert.Equal(t, "你好,\nworld", r.printed)
			assert.Equal(t, []string{"thinking"}, r.progress)
		}
	})
}

func TestARetryOrAnotherAnswerReplacesTheArtifact(t *testing.T) {
	withWriter(t, func(t *testing.T, c *a2aclient.Client, drafts <-chan *inboundtest.Draft) {
		r, first := stream(t, c, say("greet")), inboundtest.Next(t, drafts)
		first.Piece("Hel")
		r.awaitText("Hel")
		first.Break()
		r.awaitText("")
		second := inboundtest.Next(t, drafts)
		second.Piece("Good day")
		r.awaitText("Good day")
		second.Finish(`{"answer":"Good evening"}`)
		r.awaitEnd(a2a.TaskStateCompleted)
		assert.Equal(t, "Good evening", textOf(r.task.Artifacts...))
	})
}

func TestAQuestionEndsTheStreamAndTheAnswerOpensAnother(t *testing.T) {
	withWriter(t, func(t *testing.T, c *a2aclient.Client, drafts <-chan *inboundtest.Draft) {
		r, draft := stream(t, c, say("book")), inboundtest.Next(t, drafts)
		id := r.task.ID
		draft.Progress("first turn")
		draft.Piece("Where")
		r.awaitText("Where")
		draft.Finish(`{"status":"input_required","question":"Where to?"}`)
		r.awaitEnd(a2a.TaskStateInputRequired)
		assert.Equal(t, "Where to?", r.task.Status.Message.Parts[0].Text())
		r.subscribe()
		r.awaitEnd(a2a.TaskStateInputRequired)

		r = stream(t, c, a2a.NewMessageForTask(a2a.MessageRoleUser, r.task, a2a.NewTextPart("Paris")))
		assert.Equal(t, a2a.TaskStateWorking, r.task.Status.State)
		inboundtest.Next(t, drafts).Finish(`{"status":"input_required","question":"When?"}`)
		r.awaitEnd(a2a.TaskStateInputRequired)

		byContext := say("Monday")
		byContext.ContextID = r.task.ContextID
		r, draft = stream(t, c, byContext), inboundtest.Next(t, drafts)
		draft.Piece("Booked")
		r.awaitText("Booked")
		draft.Finish(`{"answer":"Booked"}`)
		r.awaitEnd(a2a.TaskStateCompleted)
		assert.Equal(t, id, r.task.ID)
		assert.Empty(t, r.progress)
	})
}

func TestAClientThatHungUpSubscribesAndMissesNothing(t *testing.T) {
	withWriter(t, func(t *testing.T, c *a2aclient.Client, drafts <-chan *inboundtest.Draft) {
		message := say("count")
		r, draft := stream(t, c, message), inboundtest.Next(t, drafts)
		draft.Progress("counting")
		draft.Piece("one ")
		r.awaitText("one ")
		r.hangUp()
		draft.Piece("two ")
		r.progress = nil
		r.subscribe()
		assert.Equal(t, "counting", r.task.Status.Message.Parts[0].Text())
		r.awaitText("one two ")
		draft.Finish(`{"answer":"one two three"}`)
		r.awaitEnd(a2a.TaskStateCompleted)
		assert.Empty(t, r.progress, "what the task showed does not come again")

		require.ErrorIs(t, subscriptionError(t, c, r.task.ID), a2a.ErrUnsupportedOperation)
		again := stream(t, c, message)
		again.awaitEnd(a2a.TaskStateCompleted)
		assert.Equal(t, "one two three", again.printed)
		assert.Empty(t, drafts, "the agent was called once")
	})
}

func TestAnAgentThatDoesNotStreamStillGivesItsOutcome(t *testing.T) {
	router, _ := start(t, serve.Options{})
	key, strangersKey := router.Key(t, "app"), router.Key(t, "stranger")
	inEachDialect(t, func(t *testing.T, d dialect) {
		c := d.connect(t, router.URL+"/a2a", key)
		r := stream(t, c, say("hello"))
		r.awaitEnd(a2a.TaskStateCompleted)
		assert.Equal(t, "done", r.printed)
		stream(t, c, say("fail")).awaitEnd(a2a.TaskStateFailed)

		r = stream(t, c, say("wait"))
		stranger := d.connect(t, router.URL+"/a2a", strangersKey)
		require.ErrorIs(t, subscriptionError(t, stranger, r.task.ID), a2a.ErrTaskNotFound)
		_, err := c.CancelTask(t.Context(), &a2a.CancelTaskRequest{ID: r.task.ID})
		require.NoError(t, err)
		r.awaitEnd(a2a.TaskStateCanceled)
	})
}

func TestStreamsOnTheWire(t *testing.T) {
	r, _ := start(t, serve.Options{})
	const book = `{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"text":"book"}]}}`
	got := r.Do(t, inboundtest.AdminKey, "POST /a2a",
		`{"jsonrpc":"2.0","id":12345678901234567891,"method":"SendStreamingMessage","params":`+book+`}`)
	assert.Equal(t, "text/event-stream", got.Header.Get("Content-Type"))
	assert.Equal(t, "no-store", got.Header.Get("Cache-Control"))
	assert.Equal(t, strings.Count(got.Body, "data: "), strings.Count(got.Body, `"id":12345678901234567891`))

	got = r.Do(t, inboundtest.AdminKey, "POST /a2a/v1/message:stream", strings.Replace(book, "parts", "content", 1))
	assert.Equal(t, http.StatusOK, got.Status)
	assert.Contains(t, got.Body, `"final":true`, "a question is the last event in 0.3")
}

// teller is an agent on the official SDK. It writes half a story, and the rest when it is told to.
type teller struct {
	goOn, cancelled chan struct{}
}

func (a teller) Execute(ctx context.Context, ec *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		beginning := a2a.NewArtifactEvent(ec, a2a.NewTextPart("Once upon"))
		if !yield(a2a.NewSubmittedTask(ec, ec.Message), nil) || !yield(beginning, nil) {
			return
		}
		select {
		case <-a.goOn:
			_ = yield(a2a.NewArtifactUpdateEvent(ec, beginning.Artifact.ID, a2a.NewTextPart(" a time")), nil) &&
				yield(a2a.NewStatusUpdateEvent(ec, a2a.TaskStateCompleted, nil), nil)
		case <-ctx.Done():
		}
	}
}

func (a teller) Cancel(_ context.Context, ec *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		a.cancelled <- struct{}{}
		yield(a2a.NewStatusUpdateEvent(ec, a2a.TaskStateCanceled, nil), nil)
	}
}

func TestAnA2AServerStreamsThroughTheRouterAndHearsOfACancel(t *testing.T) {
	router := inboundtest.Start(t, serve.Options{})
	key := router.Key(t, "app")
	inEachDialect(t, func(t *testing.T, d dialect) {
		agent := teller{goOn: make(chan struct{}), cancelled: make(chan struct{}, 1)}
		_, err := router.Admin.Register(t.Context(),
			protocol.Registration{ID: "teller", Endpoint: startServer(t, d, agent), Format: protocol.FormatA2A})
		require.NoError(t, err)
		c := d.connect(t, router.URL+"/a2a/teller", key)

		r := stream(t, c, say("a story"))
		r.awaitText("Once upon")
		agent.goOn <- struct{}{}
		r.awaitState(a2a.TaskStateCompleted)
		assert.Equal(t, "Once upon a time", r.printed)

		r = stream(t, c, say("another"))
		r.awaitText("Once upon")
		_, err = c.CancelTask(t.Context(), &a2a.CancelTaskRequest{ID: r.task.ID})
		require.NoError(t, err)
		r.awaitState(a2a.TaskStateCanceled)
		inboundtest.Next(t, agent.cancelled)
	})
}

func TestARestartOfTheRouterStartsNoSecondTaskAtAnA2AServer(t *testing.T) {
	router := inboundtest.Start(t, serve.Options{})
	agent := teller{goOn: make(chan struct{})}
	_, err := router.Admin.Register(t.Context(),
		protocol.Registration{ID: "teller", Endpoint: startServer(t, dialects[0], agent), Format: protocol.FormatA2A})
	require.NoError(t, err)
	r := stream(t, dialects[0].connect(t, router.URL+"/a2a/teller", router.Key(t, "app")), say("a story"))
	r.awaitText("Once upon")
	router.Restart(t)
	r.subscribe()
	agent.goOn <- struct{}{}
	r.awaitEnd(a2a.TaskStateCompleted)
	assert.Equal(t, "Once upon a time", textOf(r.task.Artifacts...))
	stored, err := router.Admin.Task(t.Context(), string(r.task.ID))
	require.NoError(t, err)
	assert.Len(t, stored.Attempts, 1)
}
