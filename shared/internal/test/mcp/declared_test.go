package mcp

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
)

// startDeclaring starts a router that sweeps as often as it can, from a file with one agent.
func startDeclaring(t *testing.T, format, endpoint string) *inboundtest.Router {
	file := filepath.Join(t.TempDir(), "reach.yaml")
	const config = "{registry: {heartbeat_interval: 1}, agents: [{id: late, format: %s, endpoint: %q}]}"
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, config, format, endpoint), 0o600))
	return inboundtest.Start(t, serve.Options{ConfigFile: file})
}

func awaitCapability(t *testing.T, r *inboundtest.Router, capability string) {
	t.Helper()
	require.Eventually(t, func() bool {
		agent, err := r.Admin.Agent(t.Context(), "late")
		return err == nil && slices.Contains(agent.Capabilities, capability)
	}, time.Minute, 20*time.Millisecond)
}

func TestAServerThatStartsAfterTheRouterGetsItsTools(t *testing.T) {
	t.Parallel()
	s := startShop(t)
	s.down.Store(true)
	r := startDeclaring(t, "mcp", s.url)
	s.down.Store(false)
	awaitCapability(t, r, "track")

	r.Restart(t)
	assert.Equal(t, `track {"order":1}`, route(t, r, admin, `{"intent":"track","payload":{"order":1}}`))
}

func TestAnA2AServerThatStartsAfterTheRouterGetsItsSkills(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !up.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintf(w, `{"name":"Late","protocolVersion":"0.3.0","url":"http://%s","skills":[{"id":"plan"}]}`, r.Host)
	}))
	t.Cleanup(server.Close)
	r := startDeclaring(t, "a2a", server.URL)
	up.Store(true)
	awaitCapability(t, r, "plan")
}

func TestACardWithoutSkillsMakesNoNewVersions(t *testing.T) {
	t.Parallel()
	reads := make(chan struct{}, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reads <- struct{}{}
		fmt.Fprintf(w, `{"name":"Bare","protocolVersion":"0.3.0","url":"http://%s"}`, r.Host)
	}))
	t.Cleanup(server.Close)
	r := startDeclaring(t, "a2a", server.URL)
	for range 4 { // The start reads the card once and a sweep twice, so a whole sweep has passed.
		inboundtest.Next(t, reads)
	}
	assert.Equal(t, "[1]", r.Do(t, admin, "GET /config/versions", "").Get("versions.#.version").Raw)
}
