package main

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestAnAgentThatTurnsCallsAwayComesFirstWithItsReason(t *testing.T) {
	r := emptyRouter(t)
	r.piping(`router: {max_retries: 0}`).ok("apply", "-")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "hush", http.StatusTooManyRequests)
	}))
	defer server.Close()
	r.register(protocol.Registration{ID: "a_idle", Endpoint: server.URL})
	r.register(protocol.Registration{ID: "z_busy", Endpoint: server.URL})
	r.fails("send", "--to", "z_busy", "hello")

	const trouble = `for \d+s, it answers HTTP 429`
	assert.Regexp(t, `(?s)z_busy +online .*`+trouble+`\na_idle`, r.ok("agents"))
	assert.Regexp(t, `Trouble +`+trouble+`\nSince +\d{4}-`, r.ok("agents", "show", "z_busy"))
	assert.Regexp(t, `warn +agents +1 of 2 online but failing: z_busy \(`+trouble+`\)`, r.ok("doctor"))
	assert.NotContains(t, r.ok("agents", "--json"), "hush")
}

func TestAFilterThatMatchesNoAgentDoesNotSayThatThereAreNone(t *testing.T) {
	r := emptyRouter(t)
	assert.Contains(t, r.ok("agents"), "An agent joins by")

	r.register(protocol.Registration{ID: "orders", Format: protocol.FormatWebSocket})
	assert.Contains(t, r.ok("agents", "--status", "faulted"), "No agent matches")
	assert.Contains(t, r.ok("agents", "--capability", "refunds"), "No agent matches")
}
