package main

import (
	"strings"
	"testing"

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
