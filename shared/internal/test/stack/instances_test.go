//go:build aws

package stack

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// race has each of n instances of a function take one request, all at once.
func (s *stack) race(n int, request func(i int) (function string, event []byte)) []reply {
	replies, start := make([]reply, n), make(chan struct{})
	var racing sync.WaitGroup
	for i := range n {
		function, event := request(i)
		racer := s.start(function)
		racer.invoke([]byte(`{"httpMethod":"GET","path":"/healthz"}`)) // a cold start would spread them out
		racing.Go(func() {
			<-start
			replies[i] = replyOf(racer.invoke(event))
		})
	}
	close(start)
	racing.Wait()
	return replies
}

func TestAnAgentIsReachableAtOnceThroughAnotherInstance(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	const request = `{"receiver":"orders","payload":1}`
	require.Equal(t, "AGENT_NOT_FOUND", s.call(adminKey, "POST /route", request).Get("payload.error_code").Str)
	s.register("orders", s.serveAgent(always(`"here"`)))
	assert.Equal(t, "here", s.must(adminKey, "POST /route", request).Get("payload").Str)
}

func TestOfConcurrentConfigWritesOnOneVersionOneWins(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	s.must(adminKey, "PUT /config", `{"router":{"max_depth":2}}`)
	var winners []int
	for i, got := range s.race(4, func(i int) (string, []byte) {
		return s.request(adminKey, "PUT /config", fmt.Sprintf(`{"router":{"max_depth":%d}}`, 20+i), "if-match", `"1"`)
	}) {
		if got.status == http.StatusOK {
			winners = append(winners, 20+i)
		} else {
			assert.Equal(t, "CONFLICT", got.Get("payload.error_code").Str)
		}
	}
	require.Len(t, winners, 1)
	assert.Contains(t, s.must(adminKey, "GET /config", "").Raw, fmt.Sprintf(`"max_depth":%d`, winners[0]))
}

func TestSixteenConcurrentSendsOfOneMessageCallTheAgentOnce(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	refunds := s.serveAgent(always(`"paid"`))
	s.register("refunds", refunds)
	replies := s.race(16, func(int) (string, []byte) {
		return s.request(adminKey, "POST /route", `{"msg_id":"once","receiver":"refunds","payload":1}`)
	})
	for _, got := range replies {
		assert.Equal(t, "paid", got.Get("payload").Str, got.Raw)
		assert.Equal(t, replies[0].Get("task_id").Str, got.Get("task_id").Str)
	}
	s.assertReceived(refunds, 1)
}

func TestAnInstanceWritesItsLastRuleCountsAsItEnds(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	s.register("orders", s.serveAgent(always("1")))
	s.must(adminKey, "PUT /rules/parcels", `{"match":{"payload.keywords":["parcel"]},"target":"orders"}`)
	for range 3 {
		s.must(adminKey, "POST /route", `{"payload":"my parcel"}`)
	}
	// On a busy machine moto may answer after the instance's half second, so this looks at the call.
	route := s.function("route")
	flushes := route.aws.during(route.stop)
	require.Equal(t, []string{"dynamodb:UpdateItem"}, actions(flushes))
	numbers := flushes[0].body.Get("ExpressionAttributeValues.@values.#.N").Raw
	assert.Contains(t, numbers, `"2"`, "the first hit was written at once")
}
