//go:build browser

package console_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// writer is an agent that streams what the test dictates.
type writer struct {
	t *testing.T
	// events go to the call that is open. An empty one ends the call.
	events chan string
	// hungUp gets a signal when the router closes a call.
	hungUp chan struct{}
}

// newWriter registers the agent "writer".
func (s *site) newWriter() *writer {
	agent := &writer{t: s.t, events: make(chan string), hungUp: make(chan struct{}, 1)}
	endpoint := httptest.NewServer(agent)
	s.t.Cleanup(func() {
		endpoint.CloseClientConnections()
		endpoint.Close()
	})
	s.configure(`router: {retry_delay: 0, default_target: writer}`)
	registration := protocol.Registration{ID: "writer", Endpoint: endpoint.URL, HealthURL: endpoint.URL + "/health"}
	_, err := s.Register(s.t.Context(), registration)
	require.NoError(s.t, err)
	return agent
}

func (a *writer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	request, err := protocol.ParseEnvelope(body)
	if err != nil || !request.Streams() || request.MsgType != protocol.TypeRequest {
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for {
		select {
		case event := <-a.events:
			if event == "" {
				return
			}
			_, _ = io.WriteString(w, event)
			if strings.HasPrefix(event, "event: result") {
				return // Otherwise this call could take the next one's first event.
			}
			_ = http.NewResponseController(w).Flush()
		case <-r.Context().Done():
			select {
			case a.hungUp <- struct{}{}:
			default:
			}
			return
		}
	}
}

func (a *writer) dictate(event string) {
	a.t.Helper()
	select {
	case a.events <- event:
	case <-time.After(patience):
		a.t.Fatal("the agent has no open call")
	}
}

func (a *writer) send(name string, data any) {
	a.t.Helper()
	encoded, err := json.Marshal(data)
	require.NoError(a.t, err)
	a.dictate(fmt.Sprintf("event: %s\ndata: %s\n\n", name, encoded))
}

func (a *writer) write(piece string) { a.send("delta", map[string]string{"text": piece}) }

func (a *writer) report(progress string) { a.send("status", payload(progress)) }

func (a *writer) finish(reply protocol.Envelope) { a.send("result", reply) }

func (a *writer) answer(text string) {
	encoded, err := json.Marshal(map[string]string{"answer": text})
	require.NoError(a.t, err)
	a.finish(payload(string(encoded)))
}

// die ends the call without a result.
func (a *writer) die() { a.dictate("") }

func (a *writer) awaitHangUp() {
	a.t.Helper()
	select {
	case <-a.hungUp:
	case <-time.After(patience):
		a.t.Fatal("the router kept its call open")
	}
}
