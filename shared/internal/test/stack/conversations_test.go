//go:build aws

package stack

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestATurnAddsOneReadAndOneWrite(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	s.register("orders", s.serveAgent(always(padded(`{"answer":"%s"}`))))
	key := s.clientKey()
	route := s.function("route")
	first := s.must(key, "POST /route", padded(`{"receiver":"orders","payload":{"question":"%s"}}`))
	next := padded(`{"correlation_id":"` + first.Get("correlation_id").Str + `","payload":{"question":"%s"}}`)
	turn := func() { assert.Equal(t, "orders", s.must(key, "POST /route", next).Get("sender").Str) }

	for sent := 1; sent < 40; sent += 6 {
		calls := route.warm(turn)
		require.Equal(t, []string{"dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:PutItem", "dynamodb:PutItem"},
			actions(calls))
		units := s.writeUnits([]awsCall{calls[1], calls[3]}) + s.writeUnits(calls[2:3])
		t.Logf("after %d turns: %d write units; the conversation is %d bytes",
			sent, units, itemBytes(calls[2].body.Get("Item")))
	}

	// A first turn looks for tasks that an earlier release may have left under its id.
	opened := 0
	calls := route.warm(func() {
		opened++
		s.must(key, "POST /route", fmt.Sprintf(`{"receiver":"orders","correlation_id":"%d","payload":1}`, opened))
	})
	assert.Equal(t,
		[]string{"dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:PutItem", "dynamodb:PutItem", "dynamodb:Query"},
		actions(calls))
}

func TestSamplesHoldAConversation(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	s.sample("register")
	for range 2 {
		require.Equal(t, http.StatusOK, replyOf(s.sample("route-turn")).status)
	}
	shown := replyOf(s.sample("route-conversation"))
	var roles []string
	require.NoError(t, json.Unmarshal([]byte(shown.Get("turns.#.role").Raw), &roles), shown.Raw)
	assert.Equal(t, []string{"user", "assistant", "user", "assistant"}, roles)

	assert.Equal(t, http.StatusNoContent, s.call(adminKey, "DELETE /conversations/chat-1", "").status)
	assert.Equal(t, http.StatusNotFound, replyOf(s.sample("route-conversation")).status)
}
