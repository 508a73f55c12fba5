package openapi_test

import (
	"encoding/json"
	"fmt"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/test/oidctest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// runTeam signs someone in, who decides two held requests.
func (i *inspector) runTeam() {
	issuer := oidctest.Start(i.T)
	config := fmt.Sprintf(`{"auth": {"issuers": [%s]},
		"policies": [{"name": "big", "match": {"payload.amount": {"gt": 500}}, "effect": "approve"}],
		"budgets": [{"name": "daily", "per": "sender", "period": "day", "tokens": 1000}]}`,
		jsontext.Raw(issuer.Config()))
	i.call(200, "PUT /config?dry_run=true", config)
	i.call(200, "PUT /config", config)
	i.call(200, "GET /.well-known/oauth-protected-resource", "")
	i.call(200, "GET /.well-known/oauth-protected-resource/mcp", "")
	var options protocol.SignInOptions
	require.NoError(i, json.Unmarshal([]byte(i.call(200, "GET /auth/issuers", "").Body), &options))
	code := string(jsontext.Raw(issuer.Authorize(options.Issuers[0], "ann", "admin")))
	ann := i.as("", 200, "POST /auth/token", code).Get("token").Str
	i.as("", 400, "POST /auth/token", `{}`)
	i.as(ann, 200, "GET /status", "")

	const refund = `{"receiver":"shop","trace_id":"refunds","on_behalf_of":{"id":"bob"},"payload":{"amount":"lots"}}`
	i.call(200, "POST /explain", refund)
	for _, decision := range []string{"POST /tasks/{id}/approve", "POST /tasks/{id}/deny"} {
		id := i.call(202, "POST /route", refund).Get("task_id").Str
		i.call(200, "GET /approvals", "")
		i.as(ann, 200, decision, `{"reason":"checked","number":1}`, id)
	}
	i.call(200, "GET /traces/{id}", "", "refunds")
	i.call(200, "POST /backup", "")
	i.call(200, "GET /audit?actor=user:corp:ann", "")
}
