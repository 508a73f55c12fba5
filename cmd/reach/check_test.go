package main

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

const llmConfig = `x-llm: &llm
  timeout: 2m
agents:
  - <<: *llm
    id: llm
    endpoint: ${LLM_URL}
    headers:
      Authorization: Bearer ${LLM_KEY}
`

func TestCheckNeedsNoRouterAndNoSecrets(t *testing.T) {
	term := terminal{t: t}
	good := term.file("reach.yaml", llmConfig+"router: {default_target: registers_later}\n")
	assert.Regexp(
		t,
		`(?s)LLM_URL} \(line 6\).*LLM_KEY} \(line 8\).*"registers_later" \(line 9\).*reach.yaml is valid\.`,
		term.ok("check", good, "--strict"),
	)
	assert.Contains(t, term.fails("check", good, "--require-env"), "not set in the environment: ${LLM_URL} (line 6)")
	term.env = map[string]string{"LLM_URL": "localhost:80"}
	assert.Regexp(t, `line 6: .*must be an http:// or https:// URL\n$`, term.fails("check", good))
}

func TestCheckFailsOnAFaultAndWithStrictOnAWarning(t *testing.T) {
	term := terminal{t: t}
	doubtful := term.piping(llmConfig + `rules:
  - {name: refunds, match: {payload.keywords: "refund, return"}, target: LLM}
  - {name: returns, match: {payload.keywords: "refund, return"}, target: llm}`)
	assert.Regexp(t, `(?s)line 10: .*\["refund", "return"\].*line 10: .*did you mean "llm".*line 11: .*shadowed`,
		doubtful.ok("check", "-"))
	assert.Contains(t, doubtful.fails("check", "-", "--strict"), "4 warnings, and --strict allows none")

	stdout, stderr := term.piping("router:\n  stratgy: random").exits(exitFailure, "check", "-", "--json")
	report := decoded[checkReport](t, stdout)
	assert.False(t, report.Valid)
	assert.Equal(t, protocol.CodeInvalidConfig, report.Error.Code)
	assert.Contains(t, stderr, `line 2: router: unknown key "stratgy"`)
	assert.JSONEq(t, `{"valid": true, "warnings": [], "notes": []}`, term.piping("{}").ok("check", "-", "--json"))
}

// keyEcho is an agent that answers with the key that it was called with.
func keyEcho(t *testing.T) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write([]byte(`{"payload": {"answer": "` + r.Header.Get("Authorization") + `"}}`))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestApplyFillsVariablesFromItsOwnEnvironmentOnly(t *testing.T) {
	t.Setenv("LLM_KEY", "the router's")
	r := emptyRouter(t)
	file := r.file("reach.yaml", llmConfig)
	r.env["LLM_URL"] = keyEcho(t)
	assert.Regexp(t, `(?s)reach.yaml: .*\$\{LLM_KEY} \(line 8\).*Nothing was changed`, r.fails("apply", file))

	r.env["LLM_KEY"] = "s3cret${X}"
	assert.NotContains(t, r.ok("apply", file), "s3cret")
	assert.Contains(t, r.ok("send", "--to", "llm", "hi"), "Bearer s3cret${X}")
	r.piping(r.ok("config")).ok("apply", "-")
	assert.Contains(t, r.ok("send", "--to", "llm", "hi"), "Bearer s3cret${X}")

	unfilled := `agents: [{id: llm, endpoint: "http://127.0.0.1:1", headers: {Key: "${LLM_KEY}"}}]`
	_, err := r.api.PutConfig(t.Context(), []byte(unfilled))
	require.ErrorContains(t, err, "holds ${LLM_KEY}, which only `reach apply`")
}

func TestApplyShowsNoPathThatAVariableGave(t *testing.T) {
	r := emptyRouter(t)
	r.env["HOST"], r.env["TOKEN"], r.env["HOOK"] = "127.0.0.1:1", "s3cret", "http://127.0.0.1:1/s3cret/s3cret?s3cret"
	file := r.file("reach.yaml", `agents:
  - {id: a, endpoint: "http://${HOST}/${TOKEN}", health_url: "http://${HOST}/health"}
policies:
  - {name: ask, match: {agent: a}, effect: approve, notify: "${HOOK}"}`)
	assert.NotContains(t, r.ok("apply", file, "--dry-run", "--json"), "s3cret")
	shown := r.ok("apply", file)
	assert.NotContains(t, shown, "s3cret")
	assert.Contains(t, shown, "endpoint: http://127.0.0.1:1/[redacted]")
	assert.Contains(t, shown, "health_url: http://127.0.0.1:1/health")
}

func TestServeTakesAChangedVariableForAChangedFile(t *testing.T) {
	term := terminal{t: t, env: map[string]string{"LLM_URL": keyEcho(t)}}
	args := []string{
		"serve",
		"--listen",
		"127.0.0.1:0",
		"--data",
		t.TempDir(),
		"--config",
		term.file("r.yaml", llmConfig),
	}
	assert.Contains(t, term.fails(args...), "${LLM_KEY} (line 8)")

	restart := func(key string) (version int64) {
		term.env["LLM_KEY"] = key
		server := term.start(args...)
		defer server.wait()
		defer server.interrupt()
		defer http.DefaultClient.CloseIdleConnections()
		server.stderr.await(t, "http://127.0.0.1:")
		url := regexp.MustCompile(`http://127.0.0.1:\d+`).FindString(server.stderr.String())
		assert.Contains(t, term.ok("send", "--url", url, "--to", "llm", "hi"), "Bearer "+key)
		return decoded[protocol.Config](t, term.ok("config", "--url", url, "--json")).Version
	}
	assert.Equal(t, []int64{1, 1, 2}, []int64{restart("first"), restart("first"), restart("second")})
}
