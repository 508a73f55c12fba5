package task

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2amodel"
	"github.com/agent-reach/agent-reach/shared/internal/core/enduser"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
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
	// Poll says that the agent must be asked for its next report. After a question, it may go on without an answer.
	Poll bool
	// Mirror is an A2A server's own answer, for a sender that speaks A2A too.
	Mirror json.RawMessage
}

// Status is the state that the report asks for. It is empty for an event with a status that the router does not
// know, which is passed on and moves nothing.
func (r Report) Status() protocol.TaskStatus {
	if r.Envelope.MsgType == protocol.TypeError {
		return protocol.TaskFailed
	}
	if r.Opaque || r.Envelope.MsgType == protocol.TypeRequest {
		return protocol.TaskSucceeded
	}
	text := gjson.GetBytes(r.Envelope.Payload, "status").Str
	status := protocol.TaskStatus(strings.ToLower(strings.TrimSpace(text)))
	switch status {
	case protocol.TaskAccepted, protocol.TaskRunning, protocol.TaskInputRequired, protocol.TaskFailed:
		return status
	}
	switch {
	case r.Envelope.MsgType != protocol.TypeEvent:
		return protocol.TaskSucceeded
	case status.Terminal():
		return status
	default:
		return ""
	}
}

// digest identifies an event. It covers the payload and the usage, because some agents reuse one msg_id for all that
// they send. It is empty for a report that cannot be told from a duplicate.
func (r Report) digest() string {
	e := &r.Envelope
	if !r.Event || e.MsgID == "" {
		return ""
	}
	parts := []string{r.Agent, e.MsgID, strconv.Itoa(r.Attempt), string(e.MsgType), string(e.Payload)}
	if usage, found := e.Usage(); found {
		parts = append(parts, fmt.Sprint(usage))
	}
	return Digest(parts...)[:12]
}

// usageDigest stands for an event that may take effect again, but whose usage has been counted.
func (r Report) usageDigest() string { return "usage:" + r.digest() }

// SeenBy reports whether the task has already had this event.
func (r Report) SeenBy(t *Task) bool { return slices.Contains(t.SeenReports, r.digest()) }

// ApplyReport reports whether the report changed the task. Reports come twice, late, early and out of order, so
// states may be skipped but never undone, and the first outcome stays.
func (t *Task) ApplyReport(report Report, retry Retry, now time.Time) bool {
	attempt, given := t.Attempts.find(report.Agent, report.Attempt)
	if !given || report.SeenBy(t) {
		return false
	}
	consumed := t.noteReportedUsage(report, attempt)
	return t.react(report, attempt, retry, now) || consumed
}

func (t *Task) react(report Report, attempt Attempt, retry Retry, now time.Time) bool {
	status := report.Status()
	message := t.WithUsage(*keptMessage(report, attempt))
	r := reaction{task: t, report: report, attempt: attempt, message: &message, now: now}
	succeedsThisStep := status == protocol.TaskSucceeded && attempt.Step == len(t.Steps)-1
	switch {
	case !t.Open():
		return status == protocol.TaskSucceeded && r.toLateResult()
	case !t.live(attempt.Number) && !succeedsThisStep:
		return false // A superseded attempt may still report success, and nothing else.
	case t.Phase == Asking && !status.Terminal() && !r.movesOn(status):
		return false
	}
	mirrored := t.noteMirror(attempt.Number, report.Mirror)
	if digest := report.digest(); digest != "" {
		t.SeenReports = appendBounded(t.SeenReports, digest, maxSeenReports)
	}
	wasStalled := t.AgentBack(report.Agent, now)
	oldContext, oldRemote := t.Context.Doc, t.Remote
	t.mergeContext(report.Envelope.Context, report.Agent)
	t.Remote = cmp.Or(report.Remote, t.Remote)
	switch {
	case status == protocol.TaskFailed:
		return r.toFailure(retry) || wasStalled
	case status == protocol.TaskCancelled:
		t.Latest = r.message
		t.finish(status, protocol.Errorf(protocol.CodeTaskCancelled, "agent %s cancelled the task", report.Agent), now)
	case status == protocol.TaskSucceeded, status == protocol.TaskInputRequired && t.Branch:
		r.toSuccess() // Nobody could answer a branch's question, so the question is its result.
	case status == protocol.TaskInputRequired:
		t.Attempts.endLast(nil, now)
		t.Status, t.Permit, t.ChainDeadline = status, "", time.Time{}
		t.enter(Asking, time.Time{})
		if report.Poll {
			t.PlanPoll(now)
		}
		r.passOn()
	case status == "":
		r.passOn()
	default:
		changed := wasStalled || mirrored || t.Remote != oldRemote || !bytes.Equal(t.Context.Doc, oldContext)
		return r.toProgress(status, mirrored) || changed
	}
	return true
}

// keptMessage is the part of a report that is stored. The router fills in the rest when it sends the message on.
func keptMessage(report Report, attempt Attempt) *protocol.Envelope {
	e := enduser.Unverified(report.Envelope)
	return &protocol.Envelope{
		Sender: report.Agent, MsgType: cmp.Or(e.MsgType, protocol.TypeResponse), Intent: e.Intent, Labels: e.Labels,
		Payload: e.Payload, RawPayload: e.RawPayload, Extra: e.Extra,
		Metadata: protocol.Metadata{Attempt: attempt.Number, Notes: e.Metadata.Notes},
	}
}

// reaction is what one report does to its task. It has a method for each kind of report.
type reaction struct {
	task    *Task
	report  Report
	attempt Attempt
	message *protocol.Envelope
	now     time.Time
}

// toLateResult keeps the first result that came after a failure or cancel, so that the work can still be read.
func (r reaction) toLateResult() bool {
	t := r.task
	// After the outcome, only a late result is recorded under an agent's name.
	outcome := slices.IndexFunc(t.History, func(e protocol.HistoryEntry) bool { return e.Status.Terminal() })
	byAnAgent := func(e protocol.HistoryEntry) bool { return e.Agent != "" }
	alreadyKept := slices.ContainsFunc(t.History[outcome+1:], byAnAgent)
	if alreadyKept || t.Status == protocol.TaskSucceeded {
		return false
	}
	t.record(r.now, r.report.Agent, "a result came after the outcome, which stands", nil)
	t.History[len(t.History)-1].Payload = r.message.Payload
	return true
}

// movesOn reports whether a poll has found that the agent no longer waits at its question, as after a sign-in that
// did not pass through the router.
func (r reaction) movesOn(status protocol.TaskStatus) bool {
	t := r.task
	polled := !t.WakeAt.IsZero() && r.report.Remote != ""
	sameQuestion := status == protocol.TaskInputRequired && r.report.Poll &&
		r.report.Remote == t.Remote && samePayload(t.Latest, r.message)
	return polled && !sameQuestion
}

func (r reaction) toProgress(status protocol.TaskStatus, mirrored bool) bool {
	t := r.task
	if t.Phase == Asking {
		t.Status, t.Latest = protocol.TaskRunning, nil
		t.Attempts[len(t.Attempts)-1].EndedAt = time.Time{}
		t.enter(Working, time.Time{})
	}
	moved := t.advance(status)
	callEnded := !r.report.Event && t.endCall(r.attempt.Number)
	if t.Phase == Working && !moved && (status == protocol.TaskAccepted || samePayload(t.Latest, r.message)) {
		if mirrored {
			t.pushToHooks(r.now) // A push shows the artifacts too, which progress does not.
		}
		return callEnded
	}
	t.ChainDeadline = time.Time{}
	switch {
	case r.report.Poll:
		t.PlanPoll(r.now)
	case r.report.Event && t.Phase == Calling:
		lease := t.WakeAt
		t.enter(Working, time.Time{})
		t.CallUntil = lease
	case t.Phase != Working:
		t.enter(Working, time.Time{})
	}
	r.passOn()
	return true
}

func samePayload(a, b *protocol.Envelope) bool {
	return a != nil && bytes.Equal(jsontext.Raw(a.Payload), jsontext.Raw(b.Payload))
}

// passOn records progress or a question, and puts it in the outbox for the sender.
func (r reaction) passOn() {
	r.task.Latest = r.message
	r.task.record(r.now, r.report.Agent, "", r.message.Payload)
	r.task.announce(r.message, r.task.Notify, r.now)
}

func (r reaction) toFailure(retry Retry) bool {
	t := r.task
	err := r.message.Failure()
	err.Message = clip(err.Message, maxKeptPayload)
	err.Code = protocol.Code(clip(string(err.Code), protocol.MaxIDBytes))
	if len(err.Path) > maxSteps || len(strings.Join(err.Path, "")) > maxKeptPayload {
		err.Path = nil
	}
	// An agent that asks to be tried again thereby says that it did not act.
	changed := t.Fail(r.attempt.Number, Failure{Err: err, FromAgent: true, Untouched: err.Retryable}, retry, r.now)
	if t.Status == protocol.TaskFailed && t.AgentsError {
		t.Latest = r.message
	}
	if t.Open() && r.report.Attempt == 0 {
		r.allowRepeat()
	}
	return changed
}

// allowRepeat forgets an error that names no attempt, since the next attempt may fail in the very same words. But
// under a msg_id of the agent's own, the same figures are more likely a resend, so they do not count again.
func (r reaction) allowRepeat() {
	t, said := r.task, r.report.Envelope
	i := slices.Index(t.SeenReports, r.report.digest())
	if i < 0 {
		return
	}
	t.SeenReports = slices.Delete(t.SeenReports, i, i+1)
	if _, found := said.Usage(); found && said.MsgID != t.Message().MsgID {
		t.SeenReports = append(t.SeenReports, r.report.usageDigest())
	}
}

func (r reaction) toSuccess() {
	t, agent := r.task, r.report.Agent
	t.Attempts.endLast(nil, r.now)
	step := t.Step()
	var confidence gjson.Result
	if step.Action.MinConfidence > 0 {
		confidence = gjson.GetBytes(r.message.Payload, "confidence")
	}
	fallbacks := step.Action.Fallback[r.attempt.Target:]
	switch {
	case step.Action.Type == protocol.ActionPreprocess:
		changes := Changes{Payload: r.message.Payload, Labels: r.message.Labels}
		r.nextStep(Decision{Changes: changes}, Deciding, "preprocessed")
	case r.message.MsgType == protocol.TypeRequest:
		// Only an A2A client may write its request, and the usage is this attempt's alone.
		changes := t.changesOf(t.withoutOwnFigures(a2amodel.Without(r.report.Envelope)))
		changes.MsgID = stepMsgID(t.ID, len(t.Steps)+1)
		changes.Sender, changes.Receiver = agent, r.report.Envelope.Receiver
		r.nextStep(Decision{Changes: changes}, Deciding, "handed the work on")
	case confidence.Type == gjson.Number && confidence.Num < step.Action.MinConfidence && len(fallbacks) > 0:
		next := step.Decision
		next.Note = fmt.Sprintf("%s answered with confidence %g, below %g",
			agent, confidence.Num, step.Action.MinConfidence)
		next.Action.Target, next.Action.Fallback = fallbacks[0], fallbacks[1:]
		next.Changes = Changes{}
		t.Doubtful = r.message
		t.keepAnswer(r.message.Payload)
		r.nextStep(next, Ready, next.Note)
	default:
		t.succeed(r.message, r.now)
	}
}

// nextStep starts the step that the agent's answer calls for.
func (r reaction) nextStep(decision Decision, phase Phase, why string) {
	t := r.task
	if t.Status == protocol.TaskInputRequired {
		t.Status = protocol.TaskRunning
	}
	t.Latest = nil
	t.begin(decision, phase, r.now)
	t.record(r.now, r.report.Agent, why, nil)
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
