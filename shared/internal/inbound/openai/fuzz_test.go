package openai

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/chat"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func FuzzACompletionRequestReachesItsAgentWhole(f *testing.F) {
	f.Add(`{"model":"shop","messages":[{"role":"Developer","content":"be brief"},{"role":"user","content":"hi"}]}`)
	f.Add(`{"messages":[{"role":"user","content":[{"type":"text","text":"a"},{"type":"image_url"}]},
		{"role":"assistant","tool_calls":[{"id":"c"}]},{"role":"tool","content":"1"}],"stream":true,"stop":["x"]}`)
	f.Fuzz(func(t *testing.T, text string) {
		checkRequest(t, text, completionRequest.request)
	})
}

func FuzzAResponseRequestReachesItsAgentWhole(f *testing.F) {
	f.Add(`{"input":"hi","instructions":"be brief","tools":[{"type":"function","name":"f"}],
		"tool_choice":{"type":"function","name":"f"},"text":{"format":{"type":"json_schema","schema":{}}}}`)
	f.Add(
		`{"input":[{"role":"user","content":[{"type":"input_text","text":"a"},{"type":"input_image","image_url":"u"}]},
		{"type":"function_call","call_id":"c"},{"type":"function_call_output","call_id":"c","output":"1"}]}`,
	)
	f.Fuzz(func(t *testing.T, text string) {
		checkRequest(t, text, func(body responseRequest) (request, error) { return body.request(nil) })
	})
}

// checkRequest requires that a body is refused as the client's fault, or that its envelope carries the whole chat.
func checkRequest[Body any](t *testing.T, text string, convert func(Body) (request, error)) {
	var q request
	var e protocol.Envelope
	body, err := readBody[Body](&http.Request{Body: io.NopCloser(strings.NewReader(text))})
	if err == nil {
		q, err = convert(body)
	}
	if err == nil {
		e, err = q.envelope(nil)
	}
	if err != nil {
		require.Contains(t, []int{400, 413}, protocol.CodeOf(err).HTTPStatus(), err)
		return
	}
	stored, err := protocol.ParseEnvelope(jsontext.Raw(e))
	require.NoError(t, err)
	carried, found := chat.Of(stored)
	require.True(t, found)
	require.Equal(t, string(jsontext.Raw(q.chat)), string(jsontext.Raw(carried)))
	require.Equal(t, q.chat.Messages.Digest(), carried.Messages.Digest())
	require.Equal(t, q.chat.History(), carried.History())
}
