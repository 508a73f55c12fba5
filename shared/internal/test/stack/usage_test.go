//go:build aws

package stack

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/adapter"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/netguard"
	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/store/dynamostore"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// deployWriter starts a stack with an agent whose every answer has 1,000 tokens and costs 0.002.
func deployWriter(t *testing.T) *stack {
	s := deploy(t, nil)
	answer := padded(`{"answer":"%s"}`) + `,"usage":{"input_tokens":1000}`
	const registration = `{"id":"writer","endpoint":%q,"price":{"input":2}}`
	s.must(adminKey, "POST /register", fmt.Sprintf(registration, s.serveAgent(always(answer)).url))
	return s
}

// routeEarlier has an instance whose clock is behind serve a request, since the functions' own cannot be set.
func (s *stack) routeEarlier(ago time.Duration) {
	now := func() time.Time { return time.Now().Add(-ago) }
	router := service.New(service.Options{
		Store: dynamostore.New(s.Config, s.Table, s.Bucket, now), Queue: s.queues, Now: now,
		Agents: adapter.New(adapter.Options{Policy: netguard.Policy{AllowLoopback: true}}),
	})
	defer router.Stop()
	request := protocol.Envelope{Sender: "shop", Receiver: "writer", Payload: []byte("1")}
	answer, err := router.Intake.Route(s.t.Context(), auth.Anonymous, request)
	require.NoError(s.t, err)
	require.Nil(s.t, answer.Err)
}

func TestTheSweepSumsUsageUpAndABudgetHoldsAcrossFunctions(t *testing.T) {
	t.Parallel()
	s := deployWriter(t)
	s.routeEarlier(50 * time.Hour)
	s.routeEarlier(3 * time.Hour)
	s.must(adminKey, "PUT /config", `{"budgets":[{"name":"chain","per":"trace","cost":0.004}]}`)
	key := s.clientKey()
	const request = `{"receiver":"writer","trace_id":"one","payload":1}`
	s.must(key, "POST /route", request)
	id := s.must(key, "POST /tasks", request).Get("task_id").Str
	s.workUntil(func() bool { return s.must(key, "GET /tasks/"+id, "").Get("status").Str == "succeeded" })

	refused := s.call(key, "POST /route", request)
	assert.Equal(t, http.StatusTooManyRequests, refused.status)
	assert.Equal(t, "BUDGET_EXCEEDED", refused.Get("payload.error_code").Str)

	const want = `[{"key":"shop","tasks":4,"input_tokens":4000,"output_tokens":0,"cost":0.008}]`
	assert.JSONEq(t, want, s.must(adminKey, "GET /reports/usage?by=sender", "").Get("rows").Raw)
	swept := s.function("sweep").aws.during(func() { s.sample("sweep") })
	assert.Contains(t, fmt.Sprint(swept), "usage/sender/1440", "a day was summed up")
	assert.JSONEq(t, want, s.must(adminKey, "GET /reports/usage?by=sender", "").Get("rows").Raw)
}

func TestUsageAddsNoCallToARouteAndABudgetTwo(t *testing.T) {
	t.Parallel()
	s := deployWriter(t)
	key := s.clientKey()
	request := padded(`{"receiver":"writer","payload":{"question":"%s"}}`)

	calls := s.function("route").warm(func() { s.must(key, "POST /route", request) })

	require.Equal(t, []string{"dynamodb:PutItem", "dynamodb:PutItem"}, actions(calls))
	t.Logf("%d write units; the finished task is %d bytes",
		s.writeUnits(calls), itemBytes(calls[1].body.Get("Item")))

	s.must(adminKey, "PUT /config", `{"budgets":[{"name":"daily","per":"sender","period":"day","cost":9}]}`)
	delete(s.running, "route") // A new instance has the new config.
	calls = s.function("route").warm(func() { s.must(key, "POST /route", request) })
	want := []string{"dynamodb:PutItem", "dynamodb:PutItem", "dynamodb:Query", "dynamodb:UpdateItem"}
	assert.Equal(t, want, actions(calls))
}
