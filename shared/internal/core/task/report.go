package task

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/sharedctx"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Report is something that an agent said about a task: a reply to a call, or an event.
type Report struct {
	Agent string
	// Attempt is the attempt that the report belongs to. Zero means the agent's newest.
	Attempt  int
	Envelope protocol.Envelope
	// Event says that the report came on its own, and so may come twice.
	Event bool
	// Opaque says that payload.status is not meant for the router.
	Opaque bool
	Remote string
	// Poll says that the agent must be asked for its next report.
	Poll bool
}

// Status is the state that the report asks for. It is empty for an event with a status of its own
// invention, which is passed on and moves nothing.
func (r Report) Status() protocol.TaskStatus {
	if r.Envelope.MsgType == protocol.TypeError {
		return protocol.TaskFailed
	}
	if r.Opaque || r.Envelope.MsgType == protocol.TypeRequest {
		return protocol.TaskSucceeded
	}
	status := protocol.TaskStatus(strings.ToLower(strings.TrimSpace(gjson.GetBytes(r.Envelope.Payload, "status").Str)))
	switch {
	case status == protocol.TaskAccepted, status == protocol.TaskRunning, status == protocol.TaskInputRequired, status == protocol.TaskFailed:
		return status
	case r.Envelope.MsgType != protocol.TypeEvent:
		return protocol.TaskSucceeded
	case status.Terminal():
		return status
	default:
		return ""
	}
}

// Hear applies a report and says whether the task changed. Reports come twice, late, early and out
// of order: states may be skipped but never undone, and the first outcome stays.
func (t *Task) Hear(report Report, retry Retry, now time.Time) bool {
	attempt, given := t.attemptOf(report)
	if !given || t.HeardBefore(report) {
		return false
	}
	status := report.Status()
	if !t.Open() {
		return t.hearLateResult(report, status, now)
	}
	if !t.live(attempt.Number) && (status != protocol.TaskSucceeded || attempt.Leg != len(t.Legs)-1) {
		return false // a superseded attempt may still report success, nothing else
	}
	if t.Phase == Asking && !status.Terminal() {
		return false
	}
	t.remember(report)
	context, remote := t.Context.Doc, t.Remote
	t.Context, t.Remote = sharedctx.Merge(t.Context, report.Envelope.Context, report.Agent), cmp.Or(report.Remote, t.Remote)
	word := wordOf(report, attempt)
	switch {
	case status == protocol.TaskFailed:
		changed := t.hearFailure(word, attempt, retry, now)
		if t.Open() && report.Attempt == 0 {
			// The next attempt may fail in the very same words.
			t.Heard = slices.DeleteFunc(t.Heard, func(name string) bool { return name == report.name() })
		}
		return changed
	case status == protocol.TaskCancelled:
		t.Latest = word
		t.finish(protocol.TaskCancelled, protocol.Errorf(protocol.CodeTaskCancelled, "agent %s cancelled the task", report.Agent), now)
	case status == protocol.TaskSucceeded, status == protocol.TaskInputRequired && t.Branch: // nobody could answer a branch
		t.hearSuccess(report, word, attempt, now)
	case status == protocol.TaskInputRequired:
		t.endAttempt(nil, now)
		t.Status, t.Seat, t.ChainDeadline = status, "", time.Time{}
		t.enter(Asking, time.Time{})
		t.progress(word, now)
	default:
		return t.hearProgress(report, word, status, now) || t.Remote != remote || !bytes.Equal(t.Context.Doc, context)
	}
	return true
}

// wordOf keeps of a report what the router does not stamp anew on the way out.
func wordOf(report Report, attempt Attempt) *protocol.Envelope {
	e := report.Envelope
	word := &protocol.Envelope{
		Sender: report.Agent, MsgType: e.MsgType, Intent: e.Intent, Labels: e.Labels, Payload: e.Payload, RawPayload: e.RawPayload,
		Extra: e.Extra, Metadata: protocol.Metadata{Attempt: attempt.Number, Notes: e.Metadata.Notes},
	}
	if word.MsgType == "" {
		word.MsgType = protocol.TypeResponse
	}
	return word
}

func (t *Task) attemptOf(report Report) (newest Attempt, given bool) {
	for _, attempt := range t.Attempts {
		if attempt.Agent != report.Agent {
			continue
		}
		if attempt.Number == report.Attempt {
			return attempt, true
		}
		newest, given = attempt, true
	}
	return newest, given
}

// The payload is part of a report's name because some agents reuse one msg_id for all they send.
func (r Report) name() string {
	return Digest(r.Agent, r.Envelope.MsgID, strconv.Itoa(r.Attempt), string(r.Envelope.MsgType), string(r.Envelope.Payload))[:12]
}

// HeardBefore reports whether an event is a duplicate.
func (t *Task) HeardBefore(report Report) bool {
	return report.Event && report.Envelope.MsgID != "" && slices.Contains(t.Heard, report.name())
}

func (t *Task) remember(report Report) {
	if report.Event && report.Envelope.MsgID != "" {
		t.Heard = appendBounded(t.Heard, report.name(), maxHeard)
	}
}

const lateResult = "a result came after the outcome, which stands"

// hearLateResult keeps the first result that came too late, so that the work can still be read.
func (t *Task) hearLateResult(report Report, status protocol.TaskStatus, now time.Time) bool {
	if status != protocol.TaskSucceeded || t.Status == protocol.TaskSucceeded || t.History[len(t.History)-1].Detail == lateResult {
		return false
	}
	t.record(now, report.Agent, lateResult, nil)
	t.History[len(t.History)-1].Payload = report.Envelope.Payload
	return true
}

func (t *Task) hearProgress(report Report, word *protocol.Envelope, status protocol.TaskStatus, now time.Time) bool {
	if status == "" {
		t.progress(word, now)
		return true
	}
	wasWorking, moved := t.Phase == Working, t.advance(status)
	callEnded := !report.Event && t.endCall(word.Metadata.Attempt)
	if wasWorking && !moved && (status == protocol.TaskAccepted || t.Latest != nil && bytes.Equal(jsontext.Raw(t.Latest.Payload), jsontext.Raw(word.Payload))) {
		return callEnded
	}
	t.ChainDeadline = time.Time{}
	switch lease := t.WakeAt; {
	case report.Poll:
		t.planPoll(now)
	case report.Event && t.Phase == Calling:
		t.enter(Working, time.Time{})
		t.CallUntil = lease
	case !wasWorking:
		t.enter(Working, time.Time{})
	}
	t.progress(word, now)
	return true
}

func (t *Task) progress(word *protocol.Envelope, now time.Time) {
	t.Latest = word
	t.record(now, word.Sender, "", word.Payload)
	t.oweNotice(word, now)
}

func (t *Task) hearFailure(word *protocol.Envelope, attempt Attempt, retry Retry, now time.Time) bool {
	failure := Failure{Err: word.Failure(), FromAgent: true}
	// "Try again" is the agent's own word that it did not act.
	failure.Untouched = failure.Err.Retryable
	failure.Err.Message = clip(failure.Err.Message, maxKeptPayload)
	failure.Err.Code = protocol.Code(clip(string(failure.Err.Code), protocol.MaxIDBytes))
	if len(failure.Err.Path) > maxLegs || len(strings.Join(failure.Err.Path, "")) > maxKeptPayload {
		failure.Err.Path = nil
	}
	changed := t.Fail(attempt.Number, failure, retry, now)
	if t.Status == protocol.TaskFailed && t.AgentsError {
		t.Latest = word
	}
	return changed
}

func (t *Task) hearSuccess(report Report, word *protocol.Envelope, attempt Attempt, now time.Time) {
	leg := t.Leg()
	t.endAttempt(nil, now)
	confidence := gjson.Result{}
	if leg.Action.MinConfidence > 0 {
		confidence = gjson.GetBytes(word.Payload, "confidence")
	}
	fallback := leg.Targets()[attempt.Target+1:]
	switch {
	case leg.Action.Type == protocol.ActionPreprocess:
		t.divert(Decision{Changes: Changes{Payload: word.Payload, Labels: word.Labels}}, Deciding, report.Agent, "preprocessed", now)
	case word.MsgType == protocol.TypeRequest:
		changes := changesOf(report.Envelope)
		changes.MsgID, changes.Sender, changes.Receiver = t.stepID(len(t.Legs)+1), report.Agent, report.Envelope.Receiver
		t.divert(Decision{Changes: changes}, Deciding, report.Agent, "handed the work on", now)
	case confidence.Type == gjson.Number && confidence.Num < leg.Action.MinConfidence && len(fallback) > 0:
		next := leg.Decision
		next.Note = fmt.Sprintf("%s answered with confidence %g, below %g", report.Agent, confidence.Num, leg.Action.MinConfidence)
		next.Action.Target, next.Action.Fallback, next.Changes = fallback[0], fallback[1:], Changes{}
		t.Doubtful = word
		t.divert(next, Ready, report.Agent, next.Note, now)
	default:
		t.succeed(word, now)
	}
}

// divert starts a leg that an agent's answer called for.
func (t *Task) divert(decision Decision, phase Phase, agent, why string, now time.Time) {
	if t.Status == protocol.TaskInputRequired {
		t.Status = protocol.TaskRunning
	}
	t.Latest = nil
	t.begin(decision, phase, now)
	t.record(now, agent, why, nil)
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
