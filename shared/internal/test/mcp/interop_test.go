//go:build interop

package mcp

import (
	"bufio"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
	"github.com/agent-reach/agent-reach/shared/internal/test/proxytest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// realServer is one way to run a server of testdata.
type realServer struct {
	name, command string
	// older hides the newest version of the protocol, which has neither a handshake nor sessions.
	older bool
	// cancels says that the server streams progress, and can tell which call a cancel means.
	cancels bool
}

var realServers = []realServer{
	{name: "Python", command: "python testdata/server.py stateful", cancels: true},
	{name: "Python with JSON answers", command: "python testdata/server.py stateless-json"},
	{name: "Python with sessions", command: "python testdata/server.py stateful", older: true, cancels: true},
	{name: "Python with sessions and JSON answers", command: "python testdata/server.py stateful-json", older: true},
	{name: "Python without sessions", command: "python testdata/server.py stateless", older: true},
	{name: "FastMCP behind a redirect", command: "python testdata/server.py fastmcp", cancels: true},
	{name: "TypeScript 1", command: "node testdata/server.js v1", cancels: true},
	{name: "TypeScript 2", command: "node testdata/server.js v2", cancels: true},
}

func TestRealServersAreAgents(t *testing.T) {
	for _, server := range realServers {
		t.Run(server.name, func(t *testing.T) {
			printed := run(t, server.command)
			endpoint := inboundtest.Next(t, printed)
			if server.older {
				endpoint = withoutDiscovery(t, endpoint)
			}
			r := inboundtest.Start(t, serve.Options{})
			registration := protocol.Registration{ID: "tools", Format: protocol.FormatMCP, Endpoint: endpoint}
			_, err := r.Admin.Register(t.Context(), registration)
			require.NoError(t, err)
			checkTools(t, r)
			if server.cancels {
				cancelAtProgress(t, r, "count")
				assert.Equal(t, "cancelled", inboundtest.Next(t, printed))
			}
		})
	}
}

func checkTools(t *testing.T, r *inboundtest.Router) {
	agent, err := r.Admin.Agent(t.Context(), "tools")
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"add", "weather", "draw", "refuse", "confirm", "count"}, agent.Capabilities)
	assert.Len(t, agent.Schemas, len(agent.Capabilities))
	assert.Equal(t, []string{"add"}, agent.IdempotentCapabilities)

	sum := r.Do(t, admin, "POST /route", `{"intent":"add","payload":{"a":2,"b":3}}`)
	assert.Equal(t, "5", sum.Get("payload.total").Raw, sum.Body)
	assert.Equal(t, "Sunny in the weather forecast for 北京",
		route(t, r, admin, `{"payload":{"question":"the weather forecast for 北京"}}`))
	assert.JSONEq(t, `{"files":[{"name":"image-1","media_type":"image/png","data":"AQI="}]}`,
		r.Do(t, admin, "POST /route", `{"intent":"draw","payload":{}}`).Get("payload").Raw)
	assert.Regexp(t, "^EXECUTION_FAILED: .*sold out", route(t, r, admin, `{"intent":"refuse","payload":{}}`))
	assert.Regexp(t, "^EXECUTION_FAILED: .*elicitation", route(t, r, admin, `{"intent":"confirm","payload":{}}`))
}

// run starts a program until the test ends, and gives the lines that it prints.
func run(t *testing.T, command string) <-chan string {
	words := strings.Fields(command)
	program := exec.CommandContext(t.Context(), words[0], words[1:]...)
	program.Stderr = t.Output()
	stdout, err := program.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, program.Start())
	t.Cleanup(func() { _ = program.Wait() }) // It is killed.
	printed := make(chan string, 100)
	go func() {
		defer close(printed)
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			printed <- lines.Text()
		}
	}()
	return printed
}

// withoutDiscovery puts a proxy before a server that refuses server/discover, as a server of an older release does.
func withoutDiscovery(t *testing.T, endpoint string) string {
	target, err := url.Parse(endpoint)
	require.NoError(t, err)
	proxy := proxytest.New(&url.URL{Scheme: target.Scheme, Host: target.Host})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Method") == "server/discover" {
			http.Error(w, "Bad Request: Missing session ID", http.StatusBadRequest)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	return front.URL + target.Path
}

func TestThePythonClientComesInAtTheDoor(t *testing.T) {
	r := inboundtest.Start(t, serve.Options{})
	const schema = `{"type":"object","additionalProperties":false,
		"properties":{"region":{"type":"string","x-mcp-header":"Region"},"note":{"type":"string"}}}`
	r.Agent(t, protocol.Registration{
		ID: "shop", Capabilities: []string{"order"}, Schemas: map[string]json.RawMessage{"order": []byte(schema)},
	})
	key := r.Key(t, "app")
	for _, mode := range []string{"auto", "legacy"} {
		ctx, cancel := context.WithTimeout(t.Context(), inboundtest.Patience)
		output, err := exec.CommandContext(ctx, "python", "testdata/client.py", r.URL+"/mcp/", key, mode).
			CombinedOutput()
		cancel()
		require.NoError(t, err, "%s: %s", mode, output)
	}
}
