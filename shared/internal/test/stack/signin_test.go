//go:build aws

package stack

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/test/oidctest"
	"github.com/agent-reach/agent-reach/shared/internal/test/stacktest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestSomeoneSignsInAndSendsThroughTheFunctions(t *testing.T) {
	t.Parallel()
	s, issuer := deploy(t, nil), oidctest.Start(t)
	desk := s.serveAgent(always(`"done"`))
	s.must(adminKey, "PUT /config", string(jsontext.Raw(protocol.Config{
		Auth:   protocol.AuthConfig{Issuers: []protocol.Issuer{issuer.Config()}},
		Agents: []protocol.Registration{{ID: "desk", Endpoint: desk.url}},
	})))
	var options protocol.SignInOptions
	require.NoError(t, json.Unmarshal([]byte(s.must("", "GET /auth/issuers", "").Raw), &options))
	code := issuer.Authorize(options.Issuers[0], "ada", "sales")
	token := s.must("", "POST /auth/token", string(jsontext.Raw(code))).Get("token").Str

	// The route function starts only now, and so has nothing but the keys that the admin function has stored.
	issuer.SetAway(true)
	const request = `{"receiver": "desk", "payload": "hi"}`
	s.must(token, "POST /route", request)
	desk.inbox.await(t, "envelope.sender", "user:corp:ada", "envelope.on_behalf_of.groups.0", "sales")
	s.must(adminKey, "POST /route", request, "x-user-token", token)
	desk.inbox.await(t, "envelope.sender", "admin", "envelope.on_behalf_of.issuer", issuer.URL)

	warm := s.function("route").warm(func() { s.must(token, "POST /route", request) })
	assert.Len(t, warm, 2, "%v", actions(warm))

	const base, metadata = "https://" + stacktest.APIHost + "/prod", "/.well-known/oauth-protected-resource"
	refusal := s.call("", "POST /route", request)
	assert.Equal(t, http.StatusUnauthorized, refusal.status)
	assert.Equal(t, `Bearer resource_metadata="`+base+metadata+`"`, refusal.header.Get("Www-Authenticate.0").Str)
	assert.Equal(t, base+"/mcp", s.must("", "GET "+metadata+"/mcp", "").Get("resource").Str)
}
