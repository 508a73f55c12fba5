//go:build browser

package console_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestAStalledTaskIsMarkedInTheListAndInItsTrace(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.configure(`registry: {heartbeat_interval: 0.1, heartbeat_timeout: 0.3}`)
		s.keepSweeping()
		agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write([]byte(`{"payload":{"status":"accepted"}}`))
		}))
		defer agent.Close()
		_, err := s.Register(t.Context(), protocol.Registration{ID: "pay", Endpoint: agent.URL, Idempotent: new(false)})
		require.NoError(t, err)
		open, err := s.Submit(t.Context(), protocol.Envelope{Receiver: "pay", Payload: []byte(`{}`)})
		require.NoError(t, err)
		b.see("tr", open.TaskID, "accepted")
		b.seeNo(".badge", "stalled")

		agent.Close()
		b.see("tr", open.TaskID, "stalled")
		b.click("td a", "pay")
		b.see(selectedHop+" .badge", "stalled")
	})
}
