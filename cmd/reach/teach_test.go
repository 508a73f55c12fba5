package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func (r *testRouter) examplesOf(intent string) []string {
	cfg, err := r.api.Config(r.t.Context(), client.Current)
	require.NoError(r.t, err)
	return cfg.Intents[intent].Examples
}

func TestALessonIsTriedAndStored(t *testing.T) {
	r := shopRouter(t)
	require.Regexp(t, `(?s)\+ +- say it back.*still at version 1`, r.ok("teach", "echoing", "say it back", "--dry-run"))
	require.Contains(t, r.fails("teach", "echoing", "say it back", "--if-version", "7"), "Nothing was changed")
	require.Empty(t, r.examplesOf("echoing"))

	require.Contains(t, r.ok("teach", "echoing", "say it back"), "now at version 2")
	require.Contains(t, r.ok("send", "say it back"), "say it back")
	require.Regexp(t, `(?s)already has 1.*is at version 2`, r.ok("teach", "echoing", "Say it back"))

	applied := decoded[protocol.Applied](t, r.ok("teach", "笑话/jokes?", "tell me a joke", "--json"))
	require.Contains(t, applied.Warnings[0], `no agent has the capability "笑话/jokes?"`)
}

func TestPhrasesAreReadFromAFileAsItWasSaved(t *testing.T) {
	r := shopRouter(t)
	r.ok("teach", "echoing", "first one", "--file", r.file("phrases.txt", "\uFEFFsecond one\r\n\r\n  \r\n重复一遍\r"))
	r.piping("last one").ok("teach", "echoing", "-f", "-")
	require.Equal(t, []string{"first one", "second one", "重复一遍", "last one"}, r.examplesOf("echoing"))

	require.Contains(t, r.fails("teach", "echoing", "--file", r.file("empty.txt", "\n")), "empty.txt is empty")
	_, stderr := r.exits(exitUsage, "teach", "echoing")
	require.Contains(t, stderr, "nothing to teach")
}

func TestAPhraseWithoutQuotesGetsAHint(t *testing.T) {
	r := shopRouter(t)
	_, stderr := r.exits(0, "teach", "echoing", "say", "it", "back", "--dry-run")
	require.Contains(t, stderr, "Put quotes around a phrase")
	_, stderr = r.exits(0, "teach", "echoing", "重复一遍", "再说一次", "--dry-run")
	require.Empty(t, stderr)
}
