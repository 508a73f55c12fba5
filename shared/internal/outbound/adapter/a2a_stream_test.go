package adapter

import (
	"bytes"
	"context"
	"io"
	"iter"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// a2aLog also keeps the remote ids that it is given.
type a2aLog struct {
	streamLog
	remotes []string
}

func (l *a2aLog) Accepted(remote string) { l.remotes = append(l.remotes, remote) }

func streamed(call delivery.Call) (delivery.Call, *a2aLog) {
	log := &a2aLog{}
	call.Stream = log
	return call, log
}

// step is one event of an agent on the official SDK.
type step func(*a2asrv.ExecutorContext) a2a.Event

func submitted(ec *a2asrv.ExecutorContext) a2a.Event { return a2a.NewSubmittedTask(ec, ec.Message) }

func status(state a2a.TaskState, text string) step {
	return func(ec *a2asrv.ExecutorContext) a2a.Event {
		if text == "" {
			return a2a.NewStatusUpdateEvent(ec, state, nil)
		}
		return a2a.NewStatusUpdateEvent(ec, state, a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(text)))
	}
}

var completed = status(a2a.TaskStateCompleted, "")

// chunk sets an artifact. An id that starts with + appends to it, and one that ends in a full stop is its last chunk.
func chunk(id, text string, more ...*a2a.Part) step {
	return func(ec *a2asrv.ExecutorContext) a2a.Event {
		parts := append([]*a2a.Part{a2a.NewTextPart(text)}, more...)
		event := a2a.NewArtifactUpdateEvent(ec, a2a.ArtifactID(strings.Trim(id, "+.")), parts...)
		event.Append, event.LastChunk = strings.HasPrefix(id, "+"), strings.HasSuffix(id, ".")
		return event
	}
}

// plays is an agent that takes these steps.
func plays(steps ...step) a2asrv.AgentExecutorFunc {
	return func(_ context.Context, ec *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			for _, step := range steps {
				if !yield(step(ec), nil) {
					return
				}
			}
		}
	}
}

func callTo(t *testing.T, dialect string, agent a2asrv.AgentExecutorFunc) delivery.Call {
	mux := http.NewServeMux()
	url := serve(t, mux.ServeHTTP)
	mountA2A(mux, url, dialect, agent)
	return work(protocol.FormatA2A, url)
}

func TestA2AStreamGivesTheSameReplyAsACallWithoutOne(t *testing.T) {
	working := func(text string) step { return status(a2a.TaskStateWorking, text) }
	message := func(*a2asrv.ExecutorContext) a2a.Event {
		return a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart("hello"))
	}
	seats, ticket := a2a.NewDataPart(map[string]any{"seats": 2}), a2a.NewFileURLPart("https://a.test/t.pdf", "")
	for name, c := range map[string]struct {
		steps   []step
		pieces  []string
		reports int
	}{
		"a message": {steps: []step{message}},
		"tokens": {[]step{submitted, working("thinking"), chunk("a", "你"), chunk("+a", "好"), completed},
			[]string{"你", "好"}, 1},
		"data and files": {[]step{submitted, chunk("a", "x", seats), chunk("+a", "y", ticket), completed},
			[]string{"x", "y"}, 0},
		"artifacts in turn": {[]step{submitted, chunk("a.", "x"), chunk("b", "y"), chunk("+b", "z"), completed},
			[]string{"x", "\n\ny", "z"}, 0},
		"artifacts at once": {[]step{submitted, chunk("a", "x"), chunk("b", "z"), chunk("+a", "y"), completed},
			[]string{"x", "y", "\n\nz"}, 0},
		"an artifact that grows by replacing": {[]step{submitted, chunk("a", "x"), chunk("a", "xy"), completed},
			[]string{"x", "y"}, 0},
		"an artifact that is rewritten": {[]step{submitted, chunk("a", "draft"), chunk("a", "final"), completed},
			[]string{"draft"}, 0},
		"only status messages": {[]step{submitted, working("one"), working("two"), completed}, []string{"two"}, 2},
		"a question":           {steps: []step{submitted, status(a2a.TaskStateInputRequired, "Where to?")}},
		"a failure": {[]step{submitted, chunk("a", "x"), status(a2a.TaskStateFailed, "sold out")},
			[]string{"x"}, 0},
		"a cancel": {steps: []step{submitted, status(a2a.TaskStateCanceled, "")}},
	} {
		for _, dialect := range dialects {
			t.Run(name+" in "+dialect, func(t *testing.T) {
				set, call := New(options()), callTo(t, dialect, plays(c.steps...))
				want := mustReply(t, set, call)
				call, log := streamed(call)
				got := mustReply(t, set, call)
				assert.JSONEq(t, string(want.Envelope.Payload), string(got.Envelope.Payload))
				assert.Equal(t, []any{want.Envelope.MsgType, want.Opaque, false},
					[]any{got.Envelope.MsgType, got.Opaque, got.Poll})
				assert.Equal(t, c.pieces, log.pieces)
				assert.Len(t, log.reports, c.reports)
				if remote := readRemote(got.Remote); remote.Task != "" {
					require.Len(t, log.remotes, 1)
					assert.Equal(t, a2aRemote{Task: remote.Task, Context: remote.Context}, readRemote(log.remotes[0]))
				}
			})
		}
	}
}

func TestA2AStreamOfAFollowUpHasTheArtifactsFromBeforeTheQuestion(t *testing.T) {
	agent := func(ctx context.Context, ec *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		if ec.StoredTask == nil {
			return plays(submitted, chunk("a", "Dear "), status(a2a.TaskStateInputRequired, "To whom?"))(ctx, ec)
		}
		return plays(chunk("+a", "Ann"), completed)(ctx, ec)
	}
	for _, dialect := range dialects {
		call, _ := streamed(callTo(t, dialect, agent))
		call.Remote, call.Envelope.MsgID = mustReply(t, New(options()), call).Remote, "m2"
		call, log := streamed(call)
		assert.JSONEq(t, `{"answer":"Dear Ann"}`, string(mustReply(t, New(options()), call).Envelope.Payload), dialect)
		assert.Equal(t, "Dear Ann", log.text())
	}
}

func TestA2AStreamFromTheOldSDK(t *testing.T) {
	call, _ := streamed(work(protocol.FormatA2A, startA2A(t, "0.3 SDK")))
	call.Remote, call.Envelope.MsgID = mustReply(t, New(options()), call).Remote, "m2"
	call.Envelope.Payload = []byte(`{"question":"Paris","seats":2}`)
	call, log := streamed(call)
	assert.Equal(t, "2", gjson.GetBytes(mustReply(t, New(options()), call).Envelope.Payload, "seats").Raw)
	assert.Equal(t, "booked Paris for "+messageID(call.Envelope, ""), log.text())
}

func TestA2AStreamThatBreaksIsFollowedBySubscribingOrPolling(t *testing.T) {
	for _, dialect := range dialects {
		for _, subscribes := range []bool{true, false} {
			var started, subscriptions atomic.Int32
			broken, caughtUp := make(chan struct{}), make(chan struct{})
			after := func(signal chan struct{}, next step) step {
				return func(ec *a2asrv.ExecutorContext) a2a.Event { <-signal; return next(ec) }
			}
			begin := func(ec *a2asrv.ExecutorContext) a2a.Event { started.Add(1); return submitted(ec) }
			mux := http.NewServeMux()
			url := serve(t, func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				r.Body = io.NopCloser(bytes.NewReader(body))
				operation := strings.ToLower(r.URL.Path + gjson.GetBytes(body, "method").Str)
				switch {
				case strings.Contains(operation, "stream"):
					ctx, cut := context.WithCancel(r.Context())
					defer close(broken)
					mux.ServeHTTP(cutAfter{w, "one ", cut}, r.WithContext(ctx))
				case strings.Contains(operation, "subscribe") && subscriptions.Add(1) > 0 && !subscribes:
					http.NotFound(w, r)
				default:
					mux.ServeHTTP(w, r)
				}
			})
			mountA2A(mux, url, dialect, plays(begin, chunk("a", "one "),
				after(broken, chunk("+a", "two ")), after(caughtUp, chunk("+a", "three")), completed))
			call, log := streamed(work(protocol.FormatA2A, url))
			log.onPiece = func() {
				if log.text() == "one two " {
					close(caughtUp)
				}
			}
			assert.JSONEq(t, `{"answer":"one two three"}`, string(mustReply(t, New(options()), call).Envelope.Payload))
			assert.Equal(t, []string{"one ", "two ", "three"}, log.pieces, dialect)
			assert.EqualValues(t, 1, started.Load(), dialect)
			assert.Equal(t, strings.HasPrefix(dialect, "1.0"), subscriptions.Load() == 1, dialect)
		}
	}
}

// cutAfter ends a response once it has carried a text.
type cutAfter struct {
	http.ResponseWriter
	text string
	cut  context.CancelFunc
}

func (c cutAfter) Write(data []byte) (int, error) {
	if bytes.Contains(data, []byte(c.text)) {
		c.cut()
	}
	return c.ResponseWriter.Write(data)
}

func (c cutAfter) Flush() { _ = http.NewResponseController(c.ResponseWriter).Flush() }
