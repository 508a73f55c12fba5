package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestTasksAreFiltered(t *testing.T) {
	r := shopRouter(t)
	r.ok("send", "--from", "shop", "-c", "chat", "--msg-id", "m-1", "an order")
	r.fails("send", "--to", "stock", "hi")
	for filter, receiver := range map[string]string{
		"--status=FAILED": "stock", "--agent=echo": "echo", "--from=shop": "echo",
		"--conversation=chat": "echo", "--msg-id=m-1": "echo", "--limit=1": "stock",
	} {
		tasks := decoded[protocol.TaskList](t, r.ok("tasks", filter, "--json")).Tasks
		require.Len(t, tasks, 1, filter)
		require.Equal(t, receiver, tasks[0].Receiver, filter)
	}
	require.Regexp(t, `failed +admin +stock +direct .* OUT_OF_STOCK`, r.ok("tasks", "list"))
}

func TestWatchFollowsATaskToItsOutcome(t *testing.T) {
	r := shopRouter(t)
	id := r.submit("slow")
	one, all := r.start("tasks", "show", "--watch", id), r.start("tasks", "--watch", "--json")
	r.report(id, `{"status":"running","step":"half way"}`)
	one.stderr.await(t, "half way")
	all.stdout.await(t, `"status":"running"`)

	r.report(id, `{"status":"succeeded","answer":"all done"}`)
	require.Zero(t, one.wait())
	require.Contains(t, one.stdout.String(), "all done")
	all.stdout.await(t, `"status":"succeeded"`)
	all.interrupt()
	require.Zero(t, all.wait())
	for line := range strings.Lines(all.stdout.String()) {
		require.Equal(t, id, decoded[protocol.Task](t, line).TaskID)
	}
}

func TestTasksAreCancelledAndRetried(t *testing.T) {
	r := shopRouter(t)
	open := r.submit("slow")
	require.Equal(t, "Cancelled "+open+".\n", r.ok("tasks", "cancel", open))
	require.Contains(t, r.fails("tasks", "show", "--watch", open), "ended as cancelled")

	failed := r.submit("stock")
	r.fails("tasks", "show", "--watch", failed)
	require.Contains(t, r.fails("tasks", "cancel", failed), "CONFLICT")
	r.mended.Store(true)
	again := decoded[protocol.Task](t, r.ok("tasks", "retry", failed, "--json"))
	require.Regexp(t, `(?s)Retry of +`+failed+`.*in stock`, r.ok("tasks", "show", "--watch", again.TaskID))
	require.Contains(t, r.fails("tasks", "show", "t_none"), "TASK_NOT_FOUND")
}

func TestTraceDrawsTheTreeFromEitherID(t *testing.T) {
	r := shopRouter(t)
	r.agent("planner", func(request protocol.Envelope) protocol.Envelope {
		for _, worker := range []string{"echo", "stock"} {
			_, _ = r.api.Send(t.Context(), protocol.Envelope{
				Sender: "planner", Receiver: worker, ParentTaskID: request.TaskID, Payload: request.Payload,
			})
		}
		return withPayload(`"planned"`)
	})
	sent := r.ok("send", "--json", "--to", "planner", "--trace-id", "checkout/7 #1", "plan it")
	reply := decoded[protocol.Envelope](t, sent)

	tree := r.ok("trace", "checkout/7 #1")
	require.Regexp(t, `(?s)└─ admin → planner  succeeded.*├─ planner → echo  succeeded.*`+
		`└─ planner → stock  failed.*error: OUT_OF_STOCK: none left`, tree)
	require.Equal(t, tree, r.ok("trace", reply.TaskID))
	require.NotContains(t, tree, "plan it")
	require.Contains(t, r.ok("trace", reply.TaskID, "--envelopes"), `"question": "plan it"`)
	require.Len(t, decoded[protocol.Trace](t, r.ok("trace", reply.TaskID, "--json")).Hops, 3)
	require.Contains(t, r.fails("trace", "none"), `no trace or task has the id "none"`)
}

// failedTasks makes tasks that the agent "stock" has failed.
func (r *testRouter) failedTasks(count int) (ids []string) {
	for range count {
		id := r.submit("stock")
		_, err := r.api.Wait(r.t.Context(), id)
		require.NoError(r.t, err)
		ids = append(ids, id)
	}
	return ids
}

func (r *testRouter) listed(filter ...string) []protocol.Task {
	return decoded[protocol.TaskList](r.t, r.ok(append([]string{"tasks", "--json"}, filter...)...)).Tasks
}

func TestTasksAreFilteredByOutcomeAndTime(t *testing.T) {
	r := shopRouter(t)
	failed, open := r.failedTasks(1)[0], r.submit("slow")
	began := r.listed()[0].CreatedAt.Format("2006-01-02T15:04:05.999999-0700")
	for filter, id := range map[string]string{
		"--open": open, "--error-code=out_of_stock": failed, "--since=" + began: open, "--until=" + began: failed,
	} {
		tasks := r.listed(filter, "--root")
		require.Len(t, tasks, 1, filter)
		require.Equal(t, id, tasks[0].TaskID, filter)
	}
	require.Len(t, r.listed("--since", "30m"), 2)
	require.Contains(t, r.fails("tasks", "--since", "1m", "--until", "1h"), "since must be before until")
}

func TestASecondRetrySaysThatItStartedNothing(t *testing.T) {
	r := shopRouter(t)
	failed := r.failedTasks(1)[0]
	again := decoded[protocol.Task](t, r.ok("tasks", "retry", failed, "--json")).TaskID
	r.fails("tasks", "show", "--watch", again)

	require.Regexp(t, "^Started nothing.*reach tasks retry "+again, r.ok("tasks", "retry", failed))
	require.Regexp(t, failed+".*OUT_OF_STOCK +"+again, r.ok("tasks"))
	require.Regexp(t, "Retried as +"+again, r.ok("tasks", "show", failed))
	require.Regexp(t, "(?s)retried as "+again+".*retry of "+failed, r.ok("trace", failed))
}

func TestManyTasksAreRetriedOnlyAfterAYes(t *testing.T) {
	r := shopRouter(t)
	r.failedTasks(3)
	retry := []string{"tasks", "retry", "--agent", "stock"}
	require.Equal(t, "Would retry 3 tasks.\n", r.ok(append(retry, "--dry-run", "--yes")...))
	for _, answer := range []string{"", "\n", "no\n"} {
		require.Regexp(t, `(?s)retry 3 tasks.*nothing was changed.*--yes`, r.piping(answer).fails(retry...))
	}
	require.Len(t, r.listed(), 3)

	require.Equal(t, "Retried 3 tasks.\n", r.piping("Y\r\n").ok(retry...))
	for _, task := range r.listed() {
		r.fails("tasks", "show", "--watch", task.TaskID)
	}
	repeated := r.ok(retry...)
	require.Contains(t, repeated, "No task is left to retry.\nLeft out 3 tasks")
	since := regexp.MustCompile(`--since (\S+Z)`).FindStringSubmatch(repeated)[1]
	require.Equal(t, "Retried 3 tasks.\n", r.ok(append(retry, "--since", since, "--yes")...))
}

func TestManyTasksAreCancelledButNotByAMistakenCommandLine(t *testing.T) {
	r := shopRouter(t)
	one := r.submit("slow")
	r.submit("slow")
	for _, args := range [][]string{
		{"--yes"}, {one, "--dry-run"}, {one, "--agent", "slow"}, {"--agent", "", "--open", "--yes"},
	} {
		r.exits(exitUsage, append([]string{"tasks", "cancel"}, args...)...)
	}
	require.JSONEq(t, `{"matched":2,"started":2}`, r.ok("tasks", "cancel", "--agent", "slow", "-y", "--json"))
	require.Empty(t, r.listed("--open"))
}

// lateAnswer is a user who says yes, but only after something else has happened.
type lateAnswer struct{ meanwhile func() }

func (a lateAnswer) Read(p []byte) (int, error) {
	a.meanwhile()
	return copy(p, "y\n"), io.EOF
}

func TestABulkCommandLeavesAloneTheTasksThatCameAfterItsCount(t *testing.T) {
	r := shopRouter(t)
	getenv := func(name string) string { return r.env[name] }
	for command, c := range map[string]struct {
		addTask func()
		want    string
	}{
		"retry --agent stock":                    {func() { r.failedTasks(1) }, "Retried 1 task.\n"},
		"cancel --agent slow --until 2999-01-01": {func() { r.submit("slow") }, "Cancelled 1 task.\n"},
	} {
		args := strings.Fields("tasks " + command)
		require.Contains(t, r.ok(args...), "No task is left")
		c.addTask()
		var stdout, stderr screen
		require.Zero(t, run(t.Context(), args, getenv, lateAnswer{c.addTask}, &stdout, &stderr), &stderr)
		assert.Contains(t, stderr.String(), " 1 task. Go on?")
		assert.Equal(t, c.want, stdout.String())
	}
}

func TestABulkCommandFollowsThePagesAndReportsWhatWasRefused(t *testing.T) {
	pages := map[string]string{
		"":       `{"matched":2,"started":2,"next":"second"}`,
		"second": `{"matched":0,"started":0,"next":"third"}`,
		"third":  `{"matched":2,"started":1,"refused":[{"task_id":"t_1","error":{"error_code":"BUFFER_OVERFLOW"}}]}`,
	}
	router := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request protocol.BulkRequest
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&request))
		_, _ = io.WriteString(w, pages[request.Cursor])
	}))
	defer router.Close()
	term := terminal{t: t, env: map[string]string{"REACH_URL": router.URL, "REACH_KEY": "key"}}

	stdout, stderr := term.exits(exitFailure, "tasks", "retry", "--status", "failed", "--yes")
	require.Regexp(t, `(?s)Retried 3 of 4 tasks.*t_1 +BUFFER_OVERFLOW`, stdout)
	require.Contains(t, stderr, "could not retry 1 task")
}

func TestRetryingEachFailedTaskOfAChainRunsItOnce(t *testing.T) {
	r := shopRouter(t)
	r.agent("planner", func(request protocol.Envelope) protocol.Envelope {
		sub := protocol.Envelope{
			Sender:       "planner",
			Receiver:     "stock",
			ParentTaskID: request.TaskID,
			Payload:      []byte("1"),
		}
		if _, err := r.api.Send(t.Context(), sub); err != nil {
			return (&protocol.Error{Code: "NO_PLAN", Message: "no stock"}).Envelope()
		}
		return withPayload(`"planned"`)
	})
	r.fails("send", "--to", "planner", "plan it")
	r.fails("send", "--to", "planner", "plan it")
	r.mended.Store(true)
	rows := r.listed("--status", "failed")
	require.Len(t, rows, 4)
	child, root, otherChild := rows[0].TaskID, rows[1].TaskID, rows[2].TaskID

	retry := decoded[protocol.Task](t, r.ok("tasks", "retry", child, "--json"))
	require.Equal(t, root, retry.RetryOf)
	require.Contains(t, r.ok("tasks", "retry", root), "Started nothing")
	alone := decoded[protocol.Task](t, r.ok("tasks", "retry", otherChild, "--alone", "--json"))
	require.Equal(t, otherChild, alone.RetryOf)
}

func TestAMsgIDNamesATaskUnlessTwoSendersHaveUsedIt(t *testing.T) {
	r := shopRouter(t)
	send := func(sender string) string {
		sent := r.ok("send", "--async", "--json", "--to", "slow", "--from", sender, "--msg-id", "m-1", "hi")
		return decoded[protocol.Envelope](t, sent).TaskID
	}
	first := send("shop")
	require.Contains(t, r.ok("tasks", "show", "m-1"), first)
	require.Contains(t, r.ok("trace", "m-1"), first)

	second := send("bank")
	for _, command := range []string{"tasks show", "tasks cancel", "tasks retry", "trace"} {
		refusal := r.fails(strings.Fields(command + " m-1")...)
		require.Regexp(t, "(?s)"+second+".*bank.*"+first+".*shop.*Which one?", refusal, command)
	}
	require.Len(t, r.listed("--open"), 2)
}
