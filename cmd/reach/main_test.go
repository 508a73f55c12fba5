package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestAWrongCommandLineExitsWithTwo(t *testing.T) {
	r := emptyRouter(t)
	for line, cause := range map[string]string{
		"sned":                   "Did you mean",
		"agents all":             `unknown command "all"`,
		"tasks --colour":         "unknown flag",
		"tasks --status done":    "must be one of pending",
		"trace":                  "an argument is missing",
		"apply a.yaml b.yaml":    "one argument too many",
		"send":                   "nothing to send",
		"send hi --label gold":   "KEY=VALUE",
		"send -p {} -e {}":       "payload",
		"rollback latest":        "not a version",
		"eval x --concurrency 0": "--concurrency",
	} {
		stdout, stderr := r.exits(exitUsage, strings.Fields(line)...)
		require.Empty(t, stdout, line)
		require.Contains(t, stderr, cause, line)
		require.Contains(t, stderr, "--help", line)
	}
}

func TestAServerThatIsNoRouterIsNamed(t *testing.T) {
	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		panic(http.ErrAbortHandler)
	}))
	defer hangsUp.Close()
	term := terminal{t: t}
	stdout, _ := term.exits(exitFailure, "doctor", "--url", hangsUp.URL)
	require.Regexp(t, "(?s)no answer from the router.*`reach serve`", stdout)
	withoutScheme := strings.TrimPrefix(hangsUp.URL, "http://")
	require.Contains(t, term.fails("agents", "--url", withoutScheme), "must look like http://")
}

func TestVersionAndHelp(t *testing.T) {
	term := terminal{t: t}
	require.Regexp(t, `^reach version \S+\n$`, term.ok("--version"))
	for _, command := range new(app).rootCommand().Commands() {
		require.Contains(t, term.ok(command.Name(), "--help"), "Examples:\n  ", command.Name())
	}
}

func TestCompletion(t *testing.T) {
	r := shopRouter(t)
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		require.Contains(t, r.ok("completion", shell), cobra.ShellCompRequestCmd)
	}
	offers := func(words ...string) []string {
		lines := strings.Fields(r.ok(append([]string{cobra.ShellCompNoDescRequestCmd}, words...)...))
		return lines[:len(lines)-1] // the last is for the shell
	}
	task := r.submit("slow")
	require.Equal(t, []string{"slow", "stock"}, offers("agents", "show", "s"))
	require.Equal(t, []string{task}, offers("tasks", "cancel", ""))
	require.Equal(t, []string{task}, offers("trace", "t_"))
	require.Contains(t, offers("tasks", "--status", ""), "failed")
	r.env["REACH_KEY"] = "wrong"
	require.Empty(t, offers("agents", "show", ""))
}

func TestNoTerminalControlPassesThrough(t *testing.T) {
	const hostile = "A\x1b]0;title\a\x1b[2J\u009b31m\r\u202eZ"
	quoted, err := json.Marshal(hostile)
	require.NoError(t, err)

	r := shopRouter(t)
	rude := r.agent("rude", func(protocol.Envelope) protocol.Envelope {
		return (&protocol.Error{Code: "RUDE", Message: hostile}).Envelope()
	})
	rude.Description, rude.Examples = hostile, map[string][]string{"rudeing": {hostile}}
	r.register(rude)
	failed := r.submit("rude")
	r.fails("tasks", "show", "--watch", failed)
	r.fault("stock", hostile)
	open := r.submit("slow")
	r.report(open, `{"status":"running","note":`+string(quoted)+`}`)
	echoed := decoded[protocol.Envelope](t, r.ok("send", "--json", "order "+hostile))
	require.Equal(t, "order "+hostile, decoded[map[string]string](t, string(echoed.Payload))["question"],
		"a script reads the same value")
	config := r.file("reach.json", `{"rules":[{"name":"order_words","description":`+string(quoted)+
		`,"action":{"type":"reject","message":`+string(quoted)+`}}]}`)
	letters := withDeadLetter(t, protocol.DeadLetter{ID: "d_1", Reason: hostile, Body: hostile}).env["REACH_URL"]

	for _, args := range [][]string{
		{"send", "--to", "echo", "-p", `{"answer":` + string(quoted) + `}`}, {"send", "--to", "rude", "hi"},
		{"tasks", "show", failed}, {"tasks", "show", open}, {"trace", failed}, {"trace", echoed.TaskID, "--envelopes"},
		{"agents", "show", "rude"}, {"agents", "show", "stock"}, {"export"},
		{"apply", config, "--dry-run"}, {"apply", config}, {"config"}, {"rules", "history"},
		{"explain", "hi"}, {"send", "hi"},
		{"dead-letters", "--url", letters}, {"dead-letters", "show", "d_1", "--url", letters},
		{"apply", hostile}, {hostile}, {"help", hostile}, {"tasks", "--" + hostile},
	} {
		for _, format := range []string{"--json=false", "--json"} {
			p := r.start(append(args, format)...)
			p.wait()
			shown := p.stdout.String() + p.stderr.String()
			require.False(t, strings.ContainsAny(shown, "\x1b\a\u009b\r\u202e"),
				"reach %q %s wrote %q", args, format, shown)
			if format != "--json" {
				require.Contains(t, shown, "]0;title", "reach %q shows the text", args)
			}
		}
	}
}
