package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2amodel"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/pieces"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Each progress report is a write of the task. An agent that reports on every token has most of them skipped.
const (
	progressPerSecond = 1
	progressBurst     = 20
)

// chainMargin is how long before the chain's deadline the task must learn that its agent streams.
const chainMargin = 5 * time.Second

// streamedCall is the delivery.Stream of a call whose agent is asked to stream. It passes the pieces on, and ends the
// call when the agent falls silent.
type streamedCall struct {
	*call
	ctx      context.Context
	text     *pieces.Writer
	progress *rate.Limiter
	// begun is closed at the agent's first sign of life.
	begun chan struct{}

	mu                      sync.Mutex
	firstPieceAt, lastHeard time.Time
}

// wantsStream reports whether the agent is asked to stream. An MCP server has no other way to report progress, so it is
// asked for any task that has a record of its own and does not run within its caller's request.
func (r run) wantsStream(agent agents.Agent) bool {
	isQueuedToolCall := agent.Format == protocol.FormatMCP && !r.worker.Waits() && !r.task.Branch
	return r.task.AsksForStream() || isQueuedToolCall
}

func (c *call) newStream(ctx context.Context) *streamedCall {
	return &streamedCall{
		call: c, ctx: ctx, text: c.Pieces.NewWriter(ctx, c.task.ID, c.attempt),
		progress: rate.NewLimiter(progressPerSecond, progressBurst), begun: make(chan struct{}),
	}
}

// Piece implements delivery.Stream.
func (s *streamedCall) Piece(text string) {
	if text != "" {
		s.text.Add(text)
	}
	now := s.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lastHeard.IsZero() {
		close(s.begun)
	}
	s.lastHeard = now
	if text != "" && s.firstPieceAt.IsZero() {
		s.firstPieceAt = now
	}
}

// Progress implements delivery.Stream.
func (s *streamedCall) Progress(payload json.RawMessage) {
	s.Piece("")
	if s.progress.AllowN(s.Now(), 1) {
		s.update(func(t *task.Task, now time.Time) bool { return t.NoteProgress(s.attempt.Number, payload, now) })
	}
}

// Accepted implements delivery.Stream.
func (s *streamedCall) Accepted(remote string) {
	s.Piece("")
	s.update(func(t *task.Task, _ time.Time) bool { return t.NoteRemote(s.attempt.Number, remote) })
}

var _ delivery.Relay = (*streamedCall)(nil)

// Event implements delivery.Relay.
func (s *streamedCall) Event(line string) { s.text.AddEvent(line) }

func (s *streamedCall) heard() (firstPieceAt, last time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.firstPieceAt, s.lastHeard
}

// withNote has a transition also tell the task that its agent has streamed, and what an A2A server has said so far.
// That then needs no write of its own.
func (s *streamedCall) withNote(transition taskstore.Transition) taskstore.Transition {
	var mirror json.RawMessage
	if log := s.text.Events(); log != "" {
		mirror = a2amodel.Replay(log).Encode()
	}
	return func(t *task.Task, now time.Time) bool {
		firstPieceAt, last := s.heard()
		noted := !last.IsZero() && t.NoteStreaming(s.attempt.Number, firstPieceAt)
		mirrored := t.NoteMirror(s.attempt.Number, mirror)
		return transition(t, now) || noted || mirrored
	}
}

// close stores the rest of the text. The attempt's end may be recorded after it.
func (s *streamedCall) close(reply delivery.Reply) {
	var answer string
	if reply.Envelope != nil && reply.Envelope.MsgType == protocol.TypeResponse && !reply.Poll {
		answer = jsontext.Answer(reply.Envelope.Payload)
	}
	s.text.Close(answer)
}

// update changes the task beside the call, so it uses a handle of its own. It gives the task, or nil if the store is
// away. The call goes on then: its answer still counts if no other attempt has brought one first.
func (s *streamedCall) update(transition taskstore.Transition) *task.Task {
	ctx, cancel := context.WithTimeout(s.ctx, besideCallTimeout)
	defer cancel()
	var t *taskstore.Handle
	err := telemetry.Guard(ctx, s.Log, func() (err error) {
		if t, err = s.Tasks.Load(ctx, s.task.ID); err != nil {
			return err
		}
		return s.Tasks.Apply(ctx, t, s.withNote(transition))
	}, "task_id", s.task.ID)
	if err != nil {
		s.Log.WarnContext(ctx, "a streamed call could not update its task", "task_id", s.task.ID, "error", err)
		return nil
	}
	return t.Task
}

// withSilenceTimeout is withAgentTimeout for a streamed call: the agent's timeout bounds the silence between pieces.
// The returned function ends the context, and waits until the watching has stopped.
func (s *streamedCall) withSilenceTimeout(ctx context.Context) (context.Context, func()) {
	calling, cancel := context.WithCancelCause(ctx)
	began, chainDeadline := s.Now(), s.task.ChainDeadline
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		cancel(s.awaitSilence(calling, began, chainDeadline))
	}()
	return calling, func() {
		cancel(nil)
		<-stopped
	}
}

// awaitSilence keeps the call's lease while the agent streams. It gives the cause once the agent has been silent for
// too long or the stream has had its time, and nil if ctx ends first.
func (s *streamedCall) awaitSilence(ctx context.Context, began, chainDeadline time.Time) error {
	timeout, end := s.agent.CallTimeout(), began.Add(task.MaxStreamTime)
	// A stream that ends before renewAt costs the task no write.
	renewAt := began.Add(timeout)
	if !chainDeadline.IsZero() {
		renewAt = task.Earliest(renewAt, chainDeadline.Add(-chainMargin))
	}
	patientUntil := task.Earliest(began.Add(timeout), chainDeadline)
	begun := s.begun
	for {
		now := s.Now()
		_, lastHeard := s.heard()
		streaming := !lastHeard.IsZero()
		if streaming && lastHeard.Add(timeout).After(patientUntil) {
			patientUntil = lastHeard.Add(timeout)
		}
		if !now.Before(patientUntil) {
			patientUntil = s.grantedByEvents()
		}
		if !now.Before(patientUntil) {
			return delivery.ErrSilence
		}
		if !now.Before(end) {
			return delivery.ErrStreamTooLong
		}
		wakeAt := task.Earliest(patientUntil, end)
		if streaming {
			if !now.Before(renewAt) {
				renewAt = s.renew(now)
			}
			wakeAt, begun = task.Earliest(wakeAt, renewAt), nil
		}
		select {
		case <-time.After(wakeAt.Sub(s.Now())):
		case <-begun:
		case <-ctx.Done():
			return nil
		}
	}
}

// renew extends the call's lease, and gives the time at which to do that again.
func (s *streamedCall) renew(now time.Time) time.Time {
	until := now.Add(task.CallRenewal)
	if s.update(func(t *task.Task, _ time.Time) bool { return t.ExtendLease(s.attempt.Number, until) }) == nil {
		return now.Add(time.Second)
	}
	return until
}

// grantedByEvents gives the time until which a silent call may stay open because its agent has accepted, or sent
// pieces, by events. Only the task knows of those.
func (s *streamedCall) grantedByEvents() time.Time {
	var accepted time.Time
	t := s.update(func(t *task.Task, now time.Time) bool {
		accepted = time.Time{}
		if !t.RenewCall(s.attempt.Number, now) {
			return false
		}
		accepted = now.Add(task.CallRenewal)
		return true
	})
	if t == nil {
		return time.Time{}
	}
	return cmp.Or(accepted, t.Attempts.Numbered(s.attempt.Number).NextPieceBy)
}
