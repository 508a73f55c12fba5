package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func environment(pairs ...string) func(string) string {
	return func(name string) string {
		for i := 0; i < len(pairs); i += 2 {
			if pairs[i] == name {
				return pairs[i+1]
			}
		}
		return ""
	}
}

// arrive reads a config as the router does.
func arrive(src []byte, old protocol.Config) (protocol.Config, *Source, error) {
	cfg, source, err := Parse(src)
	if err == nil {
		err = source.RefuseVariables(&cfg, &old)
	}
	return cfg, source, err
}

const withVariables = `x-llm: &llm
  timeout: 2m
  headers:
    Authorization: Bearer ${KEY}  # not ${THIS}
router:
  embeddings: {endpoint: "${URL}/v1", headers: {Key: "${ KEY }"}}
  agents:
    - {id: f, format: lambda, endpoint: "${ARN}"}
agents:
  - <<: *llm
    id: a
    endpoint: ${URL}
    health_url: https://${HOST}/health
    system: Say ${KEY}
    weight: 0
auth:
  issuers: [{name: corp, issuer: "${URL}", audience: x, client_secret: "$${KEY} ${KEY}"}]
policies:
  - {name: p, match: {agent: a}, effect: approve, notify: "${URL}"}
`

func TestVariablesAreFilledInWithoutChangingStructureOrLines(t *testing.T) {
	const arn = "arn:aws:lambda:r:1:function:f"
	for _, key := range []string{
		"sk-1", `a", "id": "b`, "a: b # c", "*llm", "007", "${KEY}", "$${x}$1", "${A:${B}}", "$", `\n'密}`,
	} {
		env := environment("KEY", key+"\r\n", "URL", "https://a.example", "HOST", "h.example:81", "ARN", arn)
		filled, err := Fill([]byte(withVariables), env)
		require.NoError(t, err)
		cfg, source, err := arrive(filled, protocol.Config{})
		require.NoError(t, err)

		assert.Equal(t, protocol.Registration{
			ID: "a", Format: protocol.FormatJSON, Endpoint: "https://a.example", Timeout: 120, System: "Say ${KEY}",
			HealthURL: "https://h.example:81/health", Headers: map[string]string{"Authorization": "Bearer " + key},
		}, cfg.Agents[0])
		assert.Equal(t, arn, cfg.Agents[1].Endpoint)
		assert.Equal(t, "https://a.example/v1", cfg.Router.Embeddings.Endpoint)
		assert.Equal(t, key, cfg.Router.Embeddings.Headers["Key"])
		assert.Equal(t, "${KEY} "+key, cfg.Auth.Issuers[0].ClientSecret)
		assert.Equal(t, "https://a.example", cfg.Policies[0].Notify)
		require.Len(t, source.Warnings, 1)
		assert.Contains(t, source.Warnings[0], `line 15: agent "a": agents[0].weight`)
	}
}

func TestFillingChangesNothingElse(t *testing.T) {
	const odd = "    labels: {a: True, b: 1E5, c: \"\\x7f\\N\\U0001F600\\t\", \"<<\": \"null\"}\n"
	want, wantSource, err := Parse([]byte(sample + odd))
	require.NoError(t, err)
	src := strings.Replace(sample, "Bearer hunter2", `"Bearer ${KEY}"`, 1) + odd
	filled, err := Fill([]byte(src), environment("KEY", "hunter2"))
	require.NoError(t, err)
	got, source, err := Parse(filled)
	require.NoError(t, err)
	assert.Equal(t, string(jsontext.Raw(want)), string(jsontext.Raw(got)))
	assert.Equal(t, wantSource.Warnings, source.Warnings)
}

func TestAVariableThatCannotBeFilledInIsRefusedByNameAndLine(t *testing.T) {
	_, err := Fill([]byte(withVariables), environment("URL", "https://a.example", "KEY", " "))
	require.ErrorContains(t, err, "not set in the environment: ${KEY} (line 4), ${ARN} (line 8), ${HOST} (line 13)")

	const agent = "agents:\n- id: a\n  endpoint: http://a.example\n  headers:"
	for header, want := range map[string]string{
		"\n    K: ${KEY:-hunter2}":    `line 5: agent "a": agents[0].headers.K: ${KEY…} is not a plain ${NAME}`,
		"\n    K: ${{ secrets.KEY }}": "is not a plain ${NAME}",
		"\n    K: ${LINES}":           "line 5: agent \"a\": agents[0].headers.K: its value holds a line break",
		"\n    K: ${BYTES}":           "${BYTES} is not UTF-8",
		" {K: Bearer ${KEY}}":         "line 4 has a ${…} within { }; put that value in quotes",
	} {
		_, err := Fill([]byte(agent+header), environment("KEY", "k", "LINES", "hunter2\nX: 1", "BYTES", "\xff"))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

// The release took these, and none of them names a variable.
func TestOtherDollarBracesStayAsTheyAreWithAWarning(t *testing.T) {
	for _, value := range []string{"a${b", "${}", "${1}", "p${x!y}z", "pa$${w", "${user.name}"} {
		src := "agents:\n- id: a\n  endpoint: ${URL}\n  headers: {Key: '" + value + "'}"
		filled, err := Fill([]byte(src), environment("URL", "https://a.example"))
		require.NoError(t, err)
		cfg, source, err := arrive(filled, protocol.Config{})
		require.NoError(t, err)
		assert.Equal(t, value, cfg.Agents[0].Headers["Key"])
		require.Len(t, source.Warnings, 1)
		assert.Contains(t, source.Warnings[0], "sent as it stands")
	}
}

func TestTheRouterRefusesOnlyAVariableThatIsNewOrChanged(t *testing.T) {
	declare := func(endpoint, header string) []byte {
		return []byte("agents:\n- id: a\n  endpoint: " + endpoint + "\n  headers:\n    Key: " + header)
	}
	old := parse(t, string(declare("http://a.example/${OLD}?k=1", "a$${b}")))
	for _, endpoint := range []string{"http://a.example/${OLD}?k=1", "http://a.example/${OLD}?k=[redacted]"} {
		cfg, source, err := arrive(declare(endpoint, "a$${b}"), old)
		require.NoError(t, err)
		assert.Equal(t, "a$${b}", cfg.Agents[0].Headers["Key"])
		assert.Contains(t, source.Warnings[0], "sent as it stands")
	}
	for src, want := range map[string]string{
		string(declare("http://a.example", "Bearer ${KEY}")): `line 5: agent "a": agents[0].headers.Key: holds ${KEY}`,
		string(declare("http://b.example/${OLD}", "k")):      "holds ${OLD}",
		string(declare("${URL}", "k")):                       `line 3: agent "a": agents[0].endpoint: holds ${URL}`,
	} {
		_, _, err := arrive([]byte(src), old)
		require.ErrorContains(t, err, want)
		assert.Equal(t, protocol.CodeInvalidConfig, protocol.CodeOf(err))
	}
}

func FuzzFill(f *testing.F) {
	f.Add(withVariables, "sk-1")
	f.Add(`{"agents":[{"id":"a","endpoint":"${URL}","headers":{"K":"${KEY}"},"tools":[1E5,"\ud83d\ude00"]}]}`, "$")
	f.Fuzz(func(t *testing.T, src, key string) {
		env := environment("KEY", key, "URL", "https://a.example", "HOST", "h", "ARN", "arn:aws:lambda:r:1:function:f")
		filled, err := Fill([]byte(src), env)
		want, _, fault := ParseFile([]byte(src), env)
		if err != nil || fault != nil {
			return
		}
		require.JSONEq(t, string(jsontext.Raw(want)), string(jsontext.Raw(parse(t, string(filled)))))
	})
}
