//go:build aws

package stack

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/test/proxytest"
)

const (
	batchGet = "dynamodb:BatchGetItem"
	put      = "dynamodb:PutItem"
	query    = "dynamodb:Query"
	update   = "dynamodb:UpdateItem"
)

func TestAColdRouteReadsInOneRoundTrip(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	for _, id := range []string{"orders", "returns"} {
		agent := s.serveAgent(always("1"))
		s.must(adminKey, "POST /register", `{"id":"`+id+`","endpoint":"`+agent.url+`","capabilities":["care"]}`)
	}
	token := s.register("helper", s.serveAgent(always("1")))
	s.must(adminKey, "PUT /rules/parcels", `{"match":{"payload.keywords":["parcel"]},"target":"role:care"}`)
	s.must(adminKey, "PUT /rules/refunds", `{"match":{"payload.keywords":["refund"]},"target":"returns"}`)
	key := s.clientKey()

	// One query finds the config's version, and two more list the agents.
	forOne, forAll := []string{batchGet, query}, []string{batchGet, query, query, query}
	// An instance writes a rule's first hit at once, so that a rule in use is never disabled as unused.
	ofTask, ofTaskAndRule := []string{put, put}, []string{put, put, update}
	for _, c := range []struct {
		name, key, request string
		reads, writes      []string
	}{
		{"a named receiver", key, `{"receiver":"orders","payload":1}`, forOne, ofTask},
		{"from an agent", token, `{"receiver":"orders","payload":1}`, forOne, ofTask},
		{"a rule to a role", key, `{"payload":{"question":"my parcel"}}`, forAll, ofTaskAndRule},
		{"a rule to an agent", key, `{"payload":{"question":"my refund"}}`, forAll, ofTaskAndRule},
	} {
		first, later := s.coldCalls(c.key, c.request, len(c.reads))
		assert.Equal(t, c.reads, actions(first), c.name)
		assert.Equal(t, c.writes, actions(later), c.name)
	}
}

// coldCalls gives the calls of a new instance's first /route. None of the first ones was answered before all of them
// had come, so they are one round trip. Each later one counts as another.
func (s *stack) coldCalls(key, request string, atOnce int) (first, later []awsCall) {
	s.t.Helper()
	_, event := s.request(key, "POST /route", request)
	// A busy machine may let a cache's five seconds pass within one request, so this tries up to three times.
	readsAgain := func(c awsCall) bool { return c.action != put && c.action != update }
	for try := 0; try < 3 && (first == nil || slices.ContainsFunc(later, readsAgain)); try++ {
		aws, endpoint := s.serveCloud("route")
		gate := newGate(s.t, endpoint, atOnce)
		instance := emulate(s.t, "route", s.environment("route", gate.url))
		answer := replyOf(instance.invoke(event))
		calls := aws.made()
		instance.stop()
		require.Equal(s.t, http.StatusOK, answer.status, answer.Raw)
		if !gate.abandoned.Load() {
			first, later = calls[:atOnce], calls[atOnce:]
		}
	}
	require.NotEmpty(s.t, first, "the function did not make its first %d calls at once", atOnce)
	return first, later
}

// gate is a proxy that holds requests until a number of them have come.
type gate struct {
	url string
	// abandoned says that a caller has given up a request that was held.
	abandoned atomic.Bool
}

func newGate(t testing.TB, endpoint string, opensAt int) *gate {
	target, err := url.Parse(endpoint)
	require.NoError(t, err)
	g, open := &gate{}, make(chan struct{})
	var arrived atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The server notices a caller that leaves only once the body has been read.
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if arrived.Add(1) == int64(opensAt) {
			close(open)
		}
		select {
		case <-open:
			proxytest.New(target).ServeHTTP(w, r)
		case <-r.Context().Done():
			g.abandoned.Store(true)
		}
	}))
	t.Cleanup(server.Close)
	g.url = server.URL
	return g
}
