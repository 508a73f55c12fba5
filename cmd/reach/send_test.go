package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestSendShowsTheReplyAndItsWay(t *testing.T) {
	r := shopRouter(t)
	out := r.ok("send", "where", "is my order?")
	require.Contains(t, out, `"question": "where is my order?"`)
	require.Regexp(t, `admin → echo  succeeded  \S+  by rule order_words`, out)

	require.Contains(t, r.piping("我的 order\n").ok("send", "-"), `"question": "我的 order"`)
	require.True(t, strings.HasPrefix(r.ok("send", "--to", "echo", "-p", `{"answer":"plain text"}`), "plain text\n"))
	require.Contains(t, r.ok("send", "--to", "role:echoing", "-p", `[12345678901234567890123]`),
		"12345678901234567890123")
}

func TestSendFlagsWinOverAnEnvelopeFile(t *testing.T) {
	r := shopRouter(t)
	file := r.file("request.json",
		"\uFEFF{\r\n\"receiver\": \"stock\", \"labels\": {\"tier\": \"gold\"}, \"payload\": \"café\"\r\n}\r\n")
	args := []string{
		"send", "--json", "-e", file, "--to", "echo", "--from", "shop",
		"--label", "region=eu", "--msg-id", "m-1", "--no-tools",
	}
	reply := decoded[protocol.Envelope](t, r.ok(args...))
	require.JSONEq(t, `"café"`, string(reply.Payload))
	require.Equal(t, reply.TaskID, decoded[protocol.Envelope](t, r.ok(args...)).TaskID, "one msg_id is one task")

	task := decoded[protocol.Task](t, r.ok("tasks", "show", reply.TaskID, "--json"))
	require.Equal(t, map[string]string{"tier": "gold", "region": "eu"}, task.Request.Labels)
	require.Equal(t, "shop", task.Sender)
	require.False(t, task.Request.ToolsAllowed())
}

func TestAFailedSendNamesTheCauseAndTheNextStep(t *testing.T) {
	r := shopRouter(t)
	require.Regexp(t, "(?s)NO_ROUTE.*`reach explain`", r.fails("send", "a poem"))
	require.Regexp(t, "(?s)AGENT_NOT_FOUND.*`reach agents`", r.fails("send", "--to", "nobody", "hi"))
	require.Contains(t, r.fails("send", "-p", `{"a":`), "not valid JSON")
	require.Contains(t, r.fails("send", "-e", `{"timeout":"soon","payload":1}`), "timeout must be")

	stdout, stderr := r.exits(exitFailure, "send", "--json", "--to", "stock", "hi")
	reply := decoded[protocol.Envelope](t, stdout)
	require.Equal(t, protocol.TypeError, reply.MsgType)
	require.Contains(t, stderr, "OUT_OF_STOCK: none left\n`reach trace "+reply.TaskID+"`")
}

func TestSendSaysHowToAnswerAnAgentsQuestion(t *testing.T) {
	r := shopRouter(t)
	out := r.ok("send", "--to", "echo", "-c", "Ann's chat", "-p", `{"status":"input_required"}`)
	require.Contains(t, out, `reach send --conversation 'Ann'\''s chat' TEXT`)
	require.Regexp(t, `succeeded  \S+  by followup`, r.ok("send", "-c", "Ann's chat", "12345"))
}

func TestAnInterruptedSendLeavesItsTask(t *testing.T) {
	r := shopRouter(t)
	sending, watching := r.start("send", "--to", "slow", "hi"), r.start("tasks", "--watch")
	watching.stdout.await(t, "accepted")
	sending.interrupt()
	require.Equal(t, exitInterrupted, sending.wait())
	require.Contains(t, r.ok("tasks", "--status", "accepted"), "slow")
}

func TestExplainSendsNothing(t *testing.T) {
	r := shopRouter(t)
	require.Regexp(t, `(?s)Target +echo\n.*Rule +order_words\n`, r.ok("explain", "my order"))
	unrouted := decoded[protocol.Explanation](t, r.ok("explain", "--json", "a poem"))
	require.Equal(t, protocol.CodeNoRoute, unrouted.Error.Code)
	require.JSONEq(t, `{"tasks":[]}`, r.ok("tasks", "--json"))
}
