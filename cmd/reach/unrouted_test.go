package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestUnroutedPhrasesAreListedUntilTheyAreTaught(t *testing.T) {
	r := shopRouter(t)
	require.Contains(t, r.ok("unrouted"), "No unrouted phrases")
	require.JSONEq(t, `{"phrases":[]}`, r.ok("unrouted", "--json"))

	r.fails("send", "Tell me a joke")
	r.fails("send", "tell me  a joke")
	r.fails("send", "sing\x1b[2J \u202ea song")
	require.Regexp(t, `\n1 +\d+s ago +sing \[2J \\u202ea song\n2 +\d+s ago +tell me a joke\n`, r.ok("unrouted"))

	stdout, stderr := r.exits(0, "unrouted", "--sort", "count", "--limit", "1", "--json")
	require.Equal(t, "tell me a joke", decoded[protocol.UnroutedReport](t, stdout).Phrases[0].Text)
	require.Contains(t, stderr, "--limit 0 shows all")

	r.ok("teach", "echoing", "tell me a joke")
	require.NotContains(t, r.ok("unrouted"), "joke")
}
