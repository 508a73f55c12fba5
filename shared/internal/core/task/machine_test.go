package task_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/sharedctx"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestMain(m *testing.M) {
	// Defaults only: -rapid.seed and -rapid.checks still win.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "200")
	os.Exit(m.Run())
}

var (
	start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	retry = task.Retry{MaxAttempts: 4, Delay: time.Second}
)

func newTask() *task.Task {
	request := protocol.Envelope{TaskID: task.ID("planner", "m1"), Sender: "planner", Payload: json.RawMessage("{}")}
	t := task.New(request, sharedctx.State{}, task.Terms{Deadline: start.Add(time.Hour), Notify: true}, start)
	action := protocol.Action{Target: protocol.Target{Role: "work"}}
	t.Route(task.Decision{Stage: protocol.StageRole, Action: action}, start)
	return t
}

// machine does to a task whatever the world might, in any order.
type machine struct {
	task    *task.Task
	now     time.Time
	reports []task.Report
	// status and outcome are as they were at the last check. followedUp allows one step back.
	status     protocol.TaskStatus
	outcome    string
	followedUp bool
}

func (m *machine) Deliver(t *rapid.T) {
	if m.task.Phase == task.Ready {
		agent := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "agent")
		m.task.Claim(task.Attempt{Attempt: protocol.Attempt{Agent: agent}}, 30*time.Second, m.now)
	}
}

func (m *machine) Report(t *rapid.T) {
	status := rapid.SampledFrom([]string{
		"accepted", "running", "running", "input_required", "thinking", "succeeded", "failed", "cancelled",
	}).Draw(t, "status")
	report := task.Report{
		Agent:   rapid.SampledFrom([]string{"a", "b", "stranger"}).Draw(t, "agent"),
		Attempt: rapid.IntRange(0, 3).Draw(t, "attempt"), Event: true,
		Envelope: protocol.Envelope{
			MsgID: fmt.Sprint("e", len(m.reports)), MsgType: protocol.TypeEvent,
			Payload: fmt.Appendf(nil, `{"status":%q,"retryable":%t,"n":%d}`,
				status, rapid.Bool().Draw(t, "retryable"), len(m.reports)),
		},
	}
	m.reports = append(m.reports, report)
	if rapid.Bool().Draw(t, "delayed") {
		return // Redeliver may bring it, after later ones
	}
	m.apply(t, report)
	require.False(t, m.task.ApplyReport(report, retry, m.now), "a duplicate changes nothing")
}

func (m *machine) Redeliver(t *rapid.T) {
	if len(m.reports) > 0 {
		m.apply(t, rapid.SampledFrom(m.reports).Draw(t, "report"))
	}
}

func (m *machine) apply(t *rapid.T, report task.Report) {
	given := slices.Contains(m.task.GivenTo, report.Agent)
	changed := m.task.ApplyReport(report, retry, m.now)
	require.True(t, given || !changed, "only an agent that was given the task moves it")
}

func (m *machine) FailCall(t *rapid.T) {
	code := rapid.SampledFrom([]protocol.Code{
		protocol.CodeAgentTimeout, protocol.CodeAgentUnreachable, protocol.CodeInvalidResponse,
	}).Draw(t, "code")
	number := rapid.IntRange(1, 4).Draw(t, "attempt")
	superseded := number != m.task.Attempt().Number
	changed := m.task.Fail(number, task.Failure{Err: protocol.Errorf(code, "no luck")}, retry, m.now)
	require.False(t, superseded && changed, "a superseded attempt cannot fail the task")
}

func (m *machine) Wait(t *rapid.T) {
	m.now = m.now.Add(time.Duration(rapid.IntRange(1, 600).Draw(t, "seconds")) * time.Second)
	if !m.task.Expire(m.now) {
		m.task.Lapse(retry, m.now)
	}
}

func (m *machine) Cancel(t *rapid.T) {
	if rapid.IntRange(0, 3).Draw(t, "really") == 3 {
		m.task.Cancel("no longer needed", m.now)
	}
}

func (m *machine) FollowUp(*rapid.T) {
	answer := protocol.Envelope{
		MsgID: fmt.Sprint("f", len(m.task.Steps)), Sender: "planner", Payload: json.RawMessage("1"),
	}
	m.followedUp, _ = m.task.FollowUp(answer, time.Time{}, m.now)
}

func (m *machine) Check(t *rapid.T) {
	// Every state must survive the store.
	var stored task.Task
	require.NoError(t, json.Unmarshal(jsontext.Raw(m.task), &stored))
	m.task = &stored

	order := []protocol.TaskStatus{
		protocol.TaskPending, protocol.TaskSent, protocol.TaskAccepted, protocol.TaskRunning,
		protocol.TaskInputRequired,
	}
	status := m.task.Status
	require.Equal(t, status.Terminal(), !m.task.Open())
	switch {
	case m.status.Terminal():
		require.Equal(t, m.status, status, "the first terminal state stays")
		require.JSONEq(t, m.outcome, string(jsontext.Raw(task.AnswerOf(m.task))), "and so does its result")
	case !status.Terminal():
		require.True(t, m.followedUp || slices.Index(order, status) >= slices.Index(order, m.status),
			"%s was undone to %s", m.status, status)
		require.False(t, m.task.OverdueAt().IsZero() || m.task.OverdueAt().After(m.task.Deadline),
			"an open task is due by its deadline")
	default:
		isOutcome := func(e task.OutboxEntry) bool { return e.Kind == task.Notice && e.Progress == nil }
		require.True(t, slices.ContainsFunc(m.task.Entries, isOutcome), "the outcome is in the outbox for the sender")
	}
	m.status, m.outcome, m.followedUp = status, string(jsontext.Raw(task.AnswerOf(m.task))), false
}

func TestOneOutcomeWhateverTheOrderOfEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &machine{task: newTask(), now: start}
		t.Repeat(rapid.StateMachineActions(m))
		m.task.Expire(m.now.Add(time.Hour))
		m.Check(t)
		require.True(t, m.task.Status.Terminal(), "every task ends")
	})
}

func TestHistoryIsBoundedAndKeepsItsEnds(t *testing.T) {
	work := newTask()
	work.Claim(task.Attempt{Attempt: protocol.Attempt{Agent: "a"}}, time.Minute, start)
	for i := range 1000 {
		payload := fmt.Appendf(nil, `{"status":"running","step":%d}`, i)
		progress := protocol.Envelope{MsgType: protocol.TypeEvent, Payload: payload}
		require.True(t, work.ApplyReport(task.Report{Agent: "a", Envelope: progress}, retry, start))
	}
	done := protocol.Envelope{Payload: json.RawMessage(`"done"`)}
	work.ApplyReport(task.Report{Agent: "a", Envelope: done}, retry, start)

	require.Len(t, work.History, 100)
	require.Equal(t, protocol.TaskPending, work.History[0].Status)
	require.Equal(t, protocol.TaskSucceeded, work.History[99].Status)
	require.Len(t, work.Entries, 101, "the newest progress, and the outcome")
	require.JSONEq(t, `"done"`, string(task.NoticeOf(work, work.Entries[100]).Payload))
}

func TestStoredIDsNeverChange(t *testing.T) {
	require.Equal(t, "t_vqnncq2eyufup2vmngvky7gq", task.ID("planner", "m1"))
}

func TestBackoffDoublesWithJitterUpToItsCap(t *testing.T) {
	require.Equal(t, 800*time.Millisecond, task.Backoff(time.Second, 1, 0))
	require.Equal(t, 4*time.Second, task.Backoff(time.Second, 3, 0.5))
	require.Equal(t, 15*time.Minute, task.Backoff(time.Hour, 1000, 1))
}

func TestACancelDoesNotWaitBehindAFailingNotice(t *testing.T) {
	work := newTask()
	work.Claim(task.Attempt{Attempt: protocol.Attempt{Agent: "a"}}, time.Minute, start)
	accepted := protocol.Envelope{Payload: json.RawMessage(`{"status":"accepted"}`)}
	work.ApplyReport(task.Report{Agent: "a", Envelope: accepted}, retry, start)
	work.Settle(nil, work.ClaimOutbox(time.Minute, start), 0, start)
	require.Empty(t, work.ClaimOutbox(time.Minute, start), "the notice waits for its next try")

	work.Cancel("no longer needed", start)
	require.Equal(t, task.CancelAgent, work.ClaimOutbox(time.Minute, start)[0].Kind)
}

func TestNoPartOfAMessageLetsTheRecordGrowWithoutBound(t *testing.T) {
	work, large := newTask(), jsontext.Raw(strings.Repeat("x", 100_000))
	for turn := range 50 {
		extra := map[string]json.RawMessage{fmt.Sprint("field", turn): large}
		work.Claim(task.Attempt{Attempt: protocol.Attempt{Agent: "a"}}, time.Minute, start)
		question := protocol.Envelope{
			Payload: json.RawMessage(`{"status":"input_required"}`), Metadata: protocol.Metadata{Notes: extra},
		}
		work.ApplyReport(task.Report{Agent: "a", Envelope: question}, retry, start)
		answer := protocol.Envelope{MsgID: fmt.Sprint(turn), Payload: json.RawMessage("1"), Extra: extra}
		_, err := work.FollowUp(answer, time.Time{}, start)
		require.NoError(t, err)
	}
	require.Less(t, len(jsontext.Raw(work)), 3<<20)
	require.Less(t, len(jsontext.Raw(work.Message())), 200_000)
}

func TestRefusedProgressIsGivenUpSoonerThanAnOutcome(t *testing.T) {
	progress := task.OutboxEntry{Kind: task.Notice, Progress: &protocol.Envelope{}, Tries: 5}
	require.True(t, progress.LastTry(false))
	require.False(t, progress.LastTry(true), "its receiver may only be away")
	require.False(t, task.OutboxEntry{Kind: task.Notice, Tries: 5}.LastTry(false))
}
