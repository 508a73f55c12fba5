package openai

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/inbound/eventstream"
	"github.com/agent-reach/agent-reach/shared/internal/service/streams"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// headersHeldFor is how long a stream's headers wait for its first text. Until then a failure can be an HTTP error,
// which every client understands. After that the client should learn that it is connected, and the id of its task.
const headersHeldFor = 5 * time.Second

// longestSilence ends a call that is not streamed before API Gateway or Node.js would, which both wait five minutes.
// An SDK that loses its connection sends the request again, and so makes a second task.
const longestSilence = 280 * time.Second

// await waits for the answer without streaming it.
func (t *turn) await(ctx context.Context) (answer, *failure) {
	if t.round.Result == nil {
		waiting, cancel := context.WithTimeout(ctx, longestSilence)
		defer cancel()
		for event := range t.stream.Events(waiting) {
			if t.endsRound(ctx, event) {
				break
			}
		}
	}
	t.setHeaders()
	if failed := t.failure(); failed != nil {
		return answer{}, failed
	}
	given := answerOf(*t.round.Result)
	t.leaveBookmark(ctx, given)
	return given, nil
}

// endsRound reports whether an event is the last of the turn's round, and if so brings the round up to date.
func (t *turn) endsRound(ctx context.Context, event protocol.StreamEvent) bool {
	switch {
	case event.Type == protocol.EventResult:
		t.refresh()
		return true
	case event.Status.Status == protocol.TaskInputRequired: // The task has asked, and has already moved on.
		if round, err := t.api.Query.Round(ctx, t.by, t.round.TaskID, t.round.Number); err == nil {
			t.round = round
		}
		return true
	default:
		return false
	}
}

// refresh takes the task's state from the stream, and keeps what is the round's own.
func (t *turn) refresh() {
	request, createdAt := t.round.Request, t.round.CreatedAt
	t.round.Task = t.stream.Task()
	t.round.Request, t.round.CreatedAt = request, createdAt
}

// failure says why the round has no answer. It is nil if there is one.
func (t *turn) failure() *failure {
	switch approval := t.round.Approval; {
	case t.round.Result == nil && approval.Pending():
		return t.stillOpen(http.StatusGatewayTimeout, codeTaskPending,
			"the request waits for approval under policy "+approval.Policy)
	case t.round.Result == nil:
		return t.stillOpen(http.StatusGatewayTimeout, codeTaskPending, "this call has ended before the answer")
	case t.round.Error == nil:
		return nil
	case t.stream != nil && t.stream.AgentsError():
		return &failure{Error: t.round.Error, status: http.StatusBadGateway}
	default:
		return new(failureOf(t.round.Error))
	}
}

// stillOpen is a failure of the call, and not of its task.
func (t *turn) stillOpen(status int, code protocol.Code, what string) *failure {
	const format = "%s; the outcome of task %s can be read at /tasks/%[2]s or /v1/responses/%s"
	return &failure{
		Error:  protocol.Errorf(code, format, what, t.round.TaskID, responseID(t.round)),
		status: status, taskGoesOn: true,
	}
}

// eventFormat writes an answer as one API's events. Those methods that have a result report whether to go on.
type eventFormat interface {
	start(out *eventstream.Writer)
	text(piece string) bool
	// finish gets the whole answer, and the end of its text that has not gone out.
	finish(whole answer, rest string)
	fail(failure)
}

// relay passes a task's stream on to a client that cannot discard text.
type relay struct {
	*turn
	format  eventFormat
	batches *batchingWriter
	// out is nil until the headers have gone out.
	out  *eventstream.Writer
	sent strings.Builder
	// broken says that the text that has gone out is not the answer's.
	broken *failure
}

// streamAnswer streams the answer. Unless it is to start at once, it holds the headers back for a moment.
func (t *turn) streamAnswer(ctx context.Context, format eventFormat, atOnce bool) error {
	r := &relay{turn: t, format: format, batches: &batchingWriter{ResponseWriter: t.w}}
	if atOnce {
		r.start()
	}
	if !t.round.Past {
		r.follow(ctx)
	}
	return r.end(ctx)
}

func (r *relay) follow(ctx context.Context) {
	// A host that buffers sends nothing before the end, so there the headers can wait for good.
	if r.out == nil && !r.api.Streams.Buffered {
		holding, cancel := context.WithTimeout(ctx, headersHeldFor)
		defer cancel()
		done := r.pass(ctx, holding)
		heldLongEnough := ctx.Err() == nil && holding.Err() != nil
		if done || !heldLongEnough {
			return
		}
		r.start()
	}
	r.pass(ctx, ctx)
}

// pass passes events on while the context reading lasts. It reports whether the turn needs no more of them.
func (r *relay) pass(ctx, reading context.Context) (done bool) {
	for event := range r.stream.Events(reading) {
		if r.endsRound(ctx, event) || !r.passOne(event) {
			return true
		}
	}
	return false
}

func (r *relay) passOne(event protocol.StreamEvent) (more bool) {
	switch {
	case event.Type == protocol.EventDelta:
		if r.sent.Len() == 0 {
			r.refresh()
			r.w.Header().Set(agentHeader, r.textAttempt().Agent)
		}
		r.sent.WriteString(event.Text)
		r.batches.batch(func() {
			r.start()
			more = r.format.text(event.Text)
		})
		return more
	case event.Type == protocol.EventReset && r.sent.Len() > 0:
		r.broken = r.stillOpen(http.StatusBadGateway, codeStreamReset, "the text so far is void: "+event.Reason)
		return false
	case event.Status.Status == protocol.TaskAccepted && r.out == nil: // The answer will take long.
		r.refresh()
		r.start()
	case event.Type == streams.KeepAlive && r.out != nil:
		return r.out.KeepAlive()
	}
	return true
}

func (r *relay) start() {
	if r.out == nil {
		r.setHeaders()
		r.out = eventstream.Start(r.batches)
		// This flushes the headers too for a reader that resumes, who may get no event yet.
		r.batches.batch(func() { r.format.start(r.out) })
	}
}

func (r *relay) end(ctx context.Context) error {
	failed := r.broken
	if failed == nil {
		failed = r.failure()
	}
	switch {
	case failed != nil && r.out == nil:
		r.setHeaders()
		return failed.write(r.w)
	case failed != nil:
		r.format.fail(*failed)
	default:
		r.finish(ctx)
	}
	return nil
}

func (r *relay) finish(ctx context.Context) {
	whole := answerOf(*r.round.Result)
	rest, fits := whole.after(r.sent.String(), r.round.Status == protocol.TaskInputRequired)
	if !fits {
		const what = "the text so far is void: the agent's answer differs from what it streamed"
		r.format.fail(*r.stillOpen(http.StatusBadGateway, codeStreamReset, what))
		return
	}
	whole.text = r.sent.String() + rest
	r.start()
	r.leaveBookmark(ctx, whole)
	r.batches.batch(func() { r.format.finish(whole, rest) })
}
