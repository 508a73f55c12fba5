package toolcall_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/toolcall"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func FuzzArgumentsKeepAllButTheQuestion(f *testing.F) {
	f.Add(`{"properties":{"a.b":{"type":"string"}},"required":["a.b"]}`, `{"question":"hi","n":1.10}`)
	f.Add(`{"additionalProperties":false}`, `{"n":1,"question":"hi"}`)
	f.Add(`{"properties":{"q":{"anyOf":[{"type":["string","null"]}]}}}`, `{"question":"hi","q":"own"}`)
	f.Fuzz(func(t *testing.T, schema, payload string) {
		var given, got map[string]json.RawMessage
		if !json.Valid([]byte(schema)) || !utf8.ValidString(schema+payload) ||
			json.Unmarshal([]byte(payload), &given) != nil {
			return
		}
		arguments, err := toolcall.Arguments([]byte(schema), []byte(payload))
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(arguments, &got), "%s", arguments)
		require.LessOrEqual(t, len(got), len(given))
		delete(given, "question")
		for name, value := range given {
			require.Equal(t, string(jsontext.Raw(value)), string(jsontext.Raw(got[name])), name)
		}
	})
}

func FuzzAnyToolCanBeRegistered(f *testing.F) {
	f.Add(`{"name":"search","description":"Finds.\n\nMore.","inputSchema":{"properties":{"q":{"type":"string"}}}}`)
	f.Add(`{"name":" a\u0000b ","inputSchema":{"properties":{"to":{"pattern":"(?!a)"}},"$ref":"#/none"}}`)
	f.Add(`{"name":"twice","inputSchema":{"properties":{"q":{},"q":{}}}}`)
	f.Add(`{"name":"deep","inputSchema":{"default":` + strings.Repeat("[", 99) + strings.Repeat("]", 99) + `}}`)
	f.Add(`{"name":"role:a","title":"A","annotations":{"readOnlyHint":true}}`)
	f.Fuzz(func(t *testing.T, listed string) {
		var tool toolcall.Tool
		if !utf8.ValidString(listed) || json.Unmarshal([]byte(listed), &tool) != nil {
			return
		}
		server := protocol.Registration{ID: "server", Format: protocol.FormatMCP, Endpoint: "http://server.test"}
		described, err := toolcall.Describe(server, []toolcall.Tool{tool})
		require.NoError(t, err)
		registered, err := config.ParseRegistration(jsontext.Raw(described))
		require.NoError(t, err)
		require.Equal(t, []string{tool.Capability()}, registered.Capabilities)
	})
}
