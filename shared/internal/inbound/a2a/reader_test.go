package a2a_test

import (
	"context"
	"iter"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aevent"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
)

// reader applies a stream's events to its task, by the SDK's rules.
type reader struct {
	t      *testing.T
	client *a2aclient.Client
	events chan received
	hangUp context.CancelFunc

	task *a2a.Task
	// printed is what a client shows that prints every piece, and ignores append.
	printed   string
	lastChunk bool
	progress  []string
}

type received struct {
	event a2a.Event
	err   error
}

func stream(t *testing.T, c *a2aclient.Client, message *a2a.Message) *reader {
	r := &reader{t: t, client: c}
	r.connect(func(ctx context.Context) iter.Seq2[a2a.Event, error] {
		return c.SendStreamingMessage(ctx, &a2a.SendMessageRequest{Message: message})
	})
	return r
}

// subscribe goes on with the task that the reader has.
func (r *reader) subscribe() {
	request := &a2a.SubscribeToTaskRequest{ID: r.task.ID}
	r.connect(func(ctx context.Context) iter.Seq2[a2a.Event, error] { return r.client.SubscribeToTask(ctx, request) })
}

func (r *reader) connect(open func(context.Context) iter.Seq2[a2a.Event, error]) {
	ctx, cancel := context.WithCancel(r.t.Context())
	events := make(chan received, 100)
	r.events, r.hangUp = events, cancel
	go func() {
		defer close(events)
		for event, err := range open(ctx) {
			events <- received{event, err}
		}
	}()
	first := inboundtest.Next(r.t, events)
	require.NoError(r.t, first.err)
	require.IsType(r.t, &a2a.Task{}, first.event)
	r.task, r.lastChunk = first.event.(*a2a.Task), false
}

// next applies one event, and reports false at the stream's end.
func (r *reader) next() bool {
	r.t.Helper()
	got := inboundtest.Next(r.t, r.events)
	require.NoError(r.t, got.err)
	switch event := got.event.(type) {
	case nil:
		return false
	case *a2a.TaskArtifactUpdateEvent:
		r.printed, r.lastChunk = r.printed+textOf(event.Artifact), event.LastChunk
	case *a2a.TaskStatusUpdateEvent:
		if event.Status.State == a2a.TaskStateWorking && event.Status.Message != nil {
			r.progress = append(r.progress, event.Status.Message.Parts[0].Text())
		}
	}
	var err error
	r.task, err = a2aevent.ApplyUpdate(r.task, got.event)
	require.NoError(r.t, err)
	return true
}

func (r *reader) awaitText(want string) {
	r.t.Helper()
	for textOf(r.task.Artifacts...) != want {
		require.True(r.t, r.next(), "the stream ended with the text %q, not %q", textOf(r.task.Artifacts...), want)
	}
}

// awaitState reads the rest, and checks that the reader has the state and the artifacts that GetTask gives.
func (r *reader) awaitState(want a2a.TaskState) (stored *a2a.Task) {
	r.t.Helper()
	for r.next() {
	}
	require.Equal(r.t, want, r.task.Status.State)
	stored, err := r.client.GetTask(r.t.Context(), &a2a.GetTaskRequest{ID: r.task.ID})
	require.NoError(r.t, err)
	assert.Equal(r.t, want, stored.Status.State)
	assert.Equal(r.t, textOf(stored.Artifacts...), textOf(r.task.Artifacts...))
	assert.Equal(r.t, dataOf(stored.Artifacts), dataOf(r.task.Artifacts))
	return stored
}

// awaitEnd is awaitState for events that the router has made itself. They give the whole task, and a last chunk.
func (r *reader) awaitEnd(want a2a.TaskState) {
	r.t.Helper()
	stored := r.awaitState(want)
	assert.Equal(r.t, stored.Status, r.task.Status)
	assert.Equal(r.t, stored.Metadata, r.task.Metadata)
	assert.Equal(r.t, len(r.task.Artifacts) > 0, r.lastChunk)
}

func textOf(artifacts ...*a2a.Artifact) string {
	var text strings.Builder
	for _, artifact := range artifacts {
		for _, part := range artifact.Parts {
			text.WriteString(part.Text())
		}
	}
	return text.String()
}

func dataOf(artifacts []*a2a.Artifact) (data []any) {
	for _, artifact := range artifacts {
		for _, part := range artifact.Parts {
			if part.Data() != nil {
				data = append(data, part.Data())
			}
		}
	}
	return data
}
