package mcp

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const admin = inboundtest.AdminKey

func TestAServerRegistersByItsURLAlone(t *testing.T) {
	s, r := startShop(t), inboundtest.Start(t, serve.Options{})
	registered, err := r.Admin.Register(t.Context(), protocol.Registration{Format: protocol.FormatMCP, Endpoint: s.url})
	require.NoError(t, err)
	assert.Regexp(t, `^the_shop-\w{8}$`, registered.ID)

	r.Restart(t)
	agent, err := r.Admin.Agent(t.Context(), registered.ID)
	require.NoError(t, err)
	assert.Equal(t, "Runs the shop.", agent.Description)
	assert.Len(t, agent.Capabilities, 6, "they come in three pages")
	assert.JSONEq(t, orderArgument, string(agent.Schemas["refund"]))
	assert.ElementsMatch(t, []string{"search_catalog", "weather", "track"}, agent.IdempotentCapabilities)

	odd := slices.IndexFunc(
		agent.Capabilities,
		func(name string) bool { return strings.HasPrefix(name, "print_label~") },
	)
	assert.Equal(t, oddName+" {}", route(t, r, admin, `{"intent":"`+agent.Capabilities[odd]+`","payload":{}}`))
}

func TestARequestNamesItsTool(t *testing.T) {
	r, s := startWithShop(t, protocol.Registration{})
	_, err := r.Admin.PutConfig(t.Context(),
		[]byte(`rules: [{name: parcels, match: {intent: parcel}, action: {target: "role:track"}}]`))
	require.NoError(t, err)
	for _, naming := range []string{
		`"intent":"track"`, `"receiver":"role:track"`, `"receiver":"shop","intent":"track"`, `"intent":"parcel"`,
	} {
		assert.Equal(t, `track {"order":12345678901234567890}`,
			route(t, r, admin, `{`+naming+`,"payload":{"order":12345678901234567890}}`), naming)
		inboundtest.Next(t, s.called)
	}
	assert.Regexp(t, `^INVALID_PARAMS: .* set intent to one of: count_stock, .*, weather$`,
		route(t, r, admin, `{"receiver":"shop","payload":{"order":1}}`))
	assert.Equal(t, "INVALID_PARAMS: payload.order is required",
		route(t, r, admin, `{"intent":"refund","payload":{"question":"my money, please"}}`))
	assert.Empty(t, s.called)
	assert.Equal(t, `EXECUTION_FAILED: track {"order":404}`,
		route(t, r, admin, `{"intent":"track","payload":{"order":404}}`))
}

func TestAQuestionFindsItsToolByTheDescription(t *testing.T) {
	r, _ := startWithShop(t, protocol.Registration{})
	assert.Equal(t, `weather {"query":"What is the weather forecast for Oslo?"}`,
		route(t, r, admin, `{"payload":{"question":"What is the weather forecast for Oslo?"}}`))
	assert.Equal(t, `search_catalog {"query":"search the catalog for boots"}`,
		route(t, r, admin, `{"payload":{"question":"search the catalog for boots"}}`))
}

func TestARegistrationAndAKeyLimitTheTools(t *testing.T) {
	r, s := startWithShop(t, protocol.Registration{Capabilities: []string{"track", "refund"}})
	assert.Contains(t, route(t, r, admin, `{"receiver":"shop","intent":"count_stock","payload":{}}`),
		"one of: track, refund")
	tracker := r.Key(t, "tracker", "track")
	assert.Equal(t, "FORBIDDEN: this key may not call the tool refund",
		route(t, r, tracker, `{"receiver":"shop","intent":"refund","payload":{"order":1}}`))
	assert.Empty(t, s.called)
	assert.Equal(t, `track {"order":1}`, route(t, r, tracker, `{"intent":"track","payload":{"order":1}}`))

	_, err := r.Admin.Register(t.Context(), protocol.Registration{
		ID: "shop", Format: protocol.FormatMCP, Endpoint: s.url, Capabilities: []string{"trak"},
	})
	assert.ErrorContains(t, err, `no tool "trak"; it has: count_stock`)
}

func TestOnlyAnIdempotentToolIsCalledAgain(t *testing.T) {
	r, s := startWithShop(t, protocol.Registration{})
	s.breaks.Store(1)
	assert.Contains(t, route(t, r, admin, `{"intent":"refund","payload":{"order":1}}`), "not idempotent")
	assert.Len(t, s.called, 1)

	s.breaks.Store(1)
	assert.Equal(t, `track {"order":1}`, route(t, r, admin, `{"intent":"track","payload":{"order":1}}`))
	assert.Len(t, s.called, 3)
}

func TestProgressIsProgressAndACancelReachesTheTool(t *testing.T) {
	r, s := startWithShop(t, protocol.Registration{})
	cancelAtProgress(t, r, "count_stock")
	assert.Equal(t, "count_stock", inboundtest.Next(t, s.cancelled))
}

func TestAQueuedTasksSenderHearsOfItsProgress(t *testing.T) {
	r, s := startWithShop(t, protocol.Registration{})
	notices := make(chan protocol.Envelope, 10)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		var notice protocol.Envelope
		assert.NoError(t, json.NewDecoder(req.Body).Decode(&notice))
		notices <- notice
	}))
	t.Cleanup(hook.Close)
	request := protocol.Envelope{Intent: "count_stock", Payload: []byte(`{}`), ReplyTo: hook.URL}
	receipt, err := r.Admin.Submit(t.Context(), request)
	require.NoError(t, err)

	const report = `{"status":"running","message":"aisle 1","progress":1,"total":9}`
	assert.JSONEq(t, report, string(inboundtest.Next(t, notices).Payload))
	task, err := r.Admin.Task(t.Context(), receipt.TaskID)
	require.NoError(t, err)
	assert.Equal(t, protocol.TaskRunning, task.Status)

	_, err = r.Admin.Cancel(t.Context(), receipt.TaskID)
	require.NoError(t, err)
	assert.Equal(t, "count_stock", inboundtest.Next(t, s.cancelled))
}

func declaration(s *shop) []byte {
	return fmt.Appendf(nil, "agents: [{id: shop, format: mcp, endpoint: %q}]", s.url)
}

func TestTheConfigDeclaresAServer(t *testing.T) {
	file := filepath.Join(t.TempDir(), "reach.yaml")
	require.NoError(t, os.WriteFile(file, declaration(startShop(t)), 0o600))
	r := inboundtest.Start(t, serve.Options{ConfigFile: file})
	assert.Equal(t, `track {"order":1}`, route(t, r, admin, `{"intent":"track","payload":{"order":1}}`))

	described, err := r.Admin.ConfigYAML(t.Context(), 0)
	require.NoError(t, err)
	_, err = r.Admin.PutConfig(t.Context(), described)
	assert.NoError(t, err, "what was filled in can be applied again")
}

func TestAServerThatWasDownWhenDeclaredIsAskedForItsToolsLater(t *testing.T) {
	s, r := startShop(t), inboundtest.Start(t, serve.Options{})
	s.down.Store(true)
	applied, err := r.Admin.PutConfig(t.Context(), declaration(s))
	require.NoError(t, err)
	assert.Contains(t, strings.Join(applied.Warnings, "\n"), "agent shop is declared without its server's tools")

	s.down.Store(false)
	assert.Equal(t, `weather {"query":"Oslo"}`,
		route(t, r, admin, `{"receiver":"shop","intent":"weather","payload":{"question":"Oslo"}}`))
	assert.Contains(t, route(t, r, admin, `{"receiver":"shop","payload":{}}`), "set intent to one of")
}

func TestTheDoorShowsAServersToolsAsTheyAre(t *testing.T) {
	r, _ := startWithShop(t, protocol.Registration{})
	listed := r.Do(t, admin, "POST /mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	require.Equal(t, http.StatusOK, listed.Status)
	weather := listed.Get(`result.tools.#(name=="weather")`)
	assert.Equal(t, "Tell the weather forecast for a city", weather.Get("description").Str)
	assert.JSONEq(t, textArgument, weather.Get("inputSchema").Raw)
}
