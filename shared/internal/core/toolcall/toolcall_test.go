package toolcall_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/toolcall"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestTheRoleComesBeforeTheLabelAndTheIntent(t *testing.T) {
	agent := &protocol.Registration{ID: "tools", Capabilities: []string{"a", "b", "c"}}
	choose := func(role, label, intent string) string {
		message := protocol.Envelope{Intent: intent, Labels: map[string]string{"capability": label}}
		tool, err := toolcall.Choose(agent, role, message)
		if err != nil {
			return err.Error()
		}
		return tool
	}
	assert.Equal(t, "a", choose("a", "b", "c"))
	assert.Equal(t, "b", choose("other", "b", "c"))
	assert.Equal(t, "c", choose("", "", "c"))
	assert.Contains(t, choose("", "", "other"), "set intent to one of: a, b, c")

	for i := range 30 {
		agent.Capabilities = append(agent.Capabilities, fmt.Sprint("tool", i))
	}
	assert.Contains(t, choose("", "", ""), "tool16 and 13 more")
	agent.Capabilities = []string{"only"}
	assert.Equal(t, "only", choose("", "", "other"))
}

func TestAQuestionGoesIntoTheOneArgumentThatTakesText(t *testing.T) {
	const question, search = `{"question":"hi"}`, `{"required":["q"],"properties":{"q":{"type":"string"},"n":{}}}`
	for _, c := range []struct{ schema, payload, want string }{
		{search, question, `{"q":"hi"}`},
		{search, `{"question":"hi","n":12345678901234567890}`, `{"n":12345678901234567890,"q":"hi"}`},
		{search, `{"question":"hi","q":"own"}`, `{"question":"hi","q":"own"}`},
		{search, `{"question":1}`, `{"question":1}`},
		{search, `null`, `{}`},
		{`{"properties":{"a.b":{"type":["string","null"]}}}`, question, `{"a.b":"hi"}`},
		{`{"properties":{"q":{"anyOf":[{"type":"string"},{"type":"null"}]}}}`, question, `{"q":"hi"}`},
		{`{"required":["q"],"properties":{"q":{"type":"string"},"question":{}}}`, question, question},
		{`{"properties":{"a":{"type":"string"},"b":{"type":"string"}}}`, question, question},
		{`{"properties":{"n":{"type":"integer"}}}`, question, question},
		{`{"properties":{"day":{"type":"string","format":"date"}}}`, question, question},
		{`{"properties":{"size":{"type":"string","enum":["S"]}}}`, question, question},
		{`{"properties":{},"additionalProperties":false}`, question, `{}`},
		{`{"properties":{"n":{}},"additionalProperties":false}`, question, question},
		{``, question, question},
	} {
		got, err := toolcall.Arguments([]byte(c.schema), []byte(c.payload))
		require.NoError(t, err)
		assert.Equal(t, c.want, string(got), c.schema)
	}
	_, err := toolcall.Arguments([]byte(search), []byte(`[1]`))
	assert.Equal(t, protocol.CodeInvalidParams, protocol.CodeOf(err))
}

// describe also checks that the result is a valid registration.
func describe(t *testing.T, agent protocol.Registration, listed string) *protocol.Registration {
	var tools []toolcall.Tool
	require.NoError(t, json.Unmarshal([]byte(listed), &tools))
	agent.ID, agent.Format, agent.Endpoint = "tools", protocol.FormatMCP, "https://example.com/mcp"
	agent, err := toolcall.Describe(agent, tools)
	require.NoError(t, err)
	agent, err = config.ParseRegistration(jsontext.Raw(agent))
	require.NoError(t, err)
	return &agent
}

func TestTheRegistrationWinsOverAToolsHints(t *testing.T) {
	const tools = `[{"name":"read","annotations":{"readOnlyHint":true}},
		{"name":"put","annotations":{"idempotentHint":true}}, {"name":"pay"}]`
	repeatable := func(registration protocol.Registration) (names []string) {
		agent := describe(t, registration, tools)
		for _, name := range agent.Capabilities {
			if toolcall.Idempotent(agent, name) {
				names = append(names, name)
			}
		}
		return names
	}
	assert.Equal(t, []string{"read", "put"}, repeatable(protocol.Registration{}))
	assert.Equal(t, []string{"read", "put", "pay"}, repeatable(protocol.Registration{Idempotent: new(true)}))
	assert.Empty(t, repeatable(protocol.Registration{Idempotent: new(false)}))
	assert.Equal(t, []string{"pay"}, repeatable(protocol.Registration{IdempotentCapabilities: []string{"pay"}}))
}

func TestEveryToolMakesAValidCapability(t *testing.T) {
	long := strings.Repeat("长", 100)
	agent := describe(t, protocol.Registration{},
		`[{"name":"a.b/c 查"},{"name":"a.b/c 查"},{"name":" a"},{"name":"a\n"},{"name":""},`+
			`{"name":"`+long+`1"},{"name":"`+long+`2"}]`)
	assert.Len(t, agent.Capabilities, 6)
	assert.Equal(t, "a.b/c 查", agent.Capabilities[0])
}

func TestASchemaThatTheRouterCannotCheckKeepsNoToolOut(t *testing.T) {
	agent := describe(t, protocol.Registration{}, `[
		{"name":"mail","inputSchema":{"properties":{"to":{"pattern":"^(?!\\.)"},"pattern":{"pattern":"^a"},
			"name":{"pattern":"^\\w+$"}}}},
		{"name":"remote","inputSchema":{"$ref":"https://example.com/schema.json"}}]`)
	assert.Equal(t, []string{"mail", "remote"}, agent.Capabilities)
	assert.JSONEq(
		t,
		`{"mail":{"properties":{"to":{},"pattern":{"pattern":"^a"},"name":{}}}}`,
		string(jsontext.Raw(agent.Schemas)),
	)
}

func TestOnlyAToolThatTakesAQuestionGetsAnExample(t *testing.T) {
	const text = `"inputSchema":{"properties":{"q":{"type":"string"}}}`
	agent := describe(t, protocol.Registration{Examples: map[string][]string{"taught": {"own"}}}, `[
		{"name":"search","description":" Finds pages.\n\nArgs: q",`+text+`},
		{"name":"taught","description":"Other",`+text+`},
		{"name":"erase","description":"Erases.","annotations":{"destructiveHint":true},`+text+`},
		{"name":"reset","title":"Reset","inputSchema":{"type":"object"}}]`)
	assert.Equal(t, map[string][]string{"search": {"Finds pages."}, "taught": {"own"}}, agent.Examples)
	assert.Equal(t, "Finds pages.\n\nArgs: q", agent.Descriptions["search"])
	assert.Equal(t, "Reset", agent.Descriptions["reset"])
}

func TestToolsThatAreTooLargeTogetherCanBePicked(t *testing.T) {
	schema := []byte(`{"description":"` + strings.Repeat("a", 600<<10) + `"}`)
	tools := []toolcall.Tool{{Name: "a", InputSchema: schema}, {Name: "b", InputSchema: schema}}
	_, err := toolcall.Describe(protocol.Registration{}, tools)
	assert.ErrorContains(t, err, "list those that you need in capabilities")
	_, err = toolcall.Describe(protocol.Registration{Capabilities: []string{"b"}}, tools)
	assert.NoError(t, err)
}
