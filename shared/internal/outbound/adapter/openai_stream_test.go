package adapter

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestChunksBecomeACompletion(t *testing.T) {
	const head = `{"id":"c1","object":"chat.completion.chunk","created":7,"model":"small",`
	envelope, log := streamedReply(t, protocol.FormatOpenAI, asEvents, dataEvents(
		`{"id":"","object":"","created":0,"model":"","choices":[],"prompt_filter_results":[{"prompt_index":0}]}`,
		head+`"choices":[{"index":0,"delta":{"role":"assistant","content":null,"refusal":null}}],"usage":null}`,
		head+`"choices":[{"index":0,"delta":{"content":"It is","tool_calls":null},"finish_reason":""}],"error":null}`,
		head+`"choices":[{"index":0,"delta":{"content":" here"},"finish_reason":"length"}]}`,
		head+`"choices":[{"index":0,"finish_reason":null,"content_filter_results":{}}]}`,
		head+`"choices":[],"usage":{"prompt_tokens":3,"completion_tokens":2}}`,
		doneMarker,
	))
	assert.Equal(t, []string{"It is", " here"}, log.pieces)
	assert.JSONEq(t, `{"answer":"It is here","finish_reason":"length"}`, string(envelope.Payload))
	assert.JSONEq(t, `{"id":"c1","object":"chat.completion","created":7,"model":"small",
		"choices":[{"index":0,"message":{"role":"assistant","content":"It is here"},"finish_reason":"length"}],
		"usage":{"prompt_tokens":3,"completion_tokens":2}}`, string(envelope.RawPayload))
}

func TestAnswersOfModelServers(t *testing.T) {
	yes, stop := contentChunk("Yes"), finishChunk("stop")
	const whole = `{"choices":[{"message":{"content":"<think>secret</think>\nYes"},"finish_reason":"stop"}]}`
	for name, body := range map[string]string{
		"no [DONE]":           dataEvents(yes, stop),
		"no finish reason":    dataEvents(yes, doneMarker),
		"unfinished [DONE]":   dataEvents(yes, stop) + "data: [DONE]",
		"only an open [DONE]": dataEvents(yes) + "data: [DONE]\n",
		"cut in the usage":    dataEvents(yes, stop) + `data: {"usage"`,
		"keep-alives":         ": PROCESSING\n\n" + namedEvent("ping", "1") + "data:\n\n" + dataEvents(yes, stop),
		"reasoning_content":   dataEvents(deltaChunk(`{"reasoning_content":"secret"}`), yes, stop),
		"reasoning":           dataEvents(deltaChunk(`{"reasoning":"secret","content":""}`), yes, stop),
		"completion as event": dataEvents(whole),
		"think block": dataEvents(
			contentChunk("<th"), contentChunk("ink>secret</thi"), contentChunk("nk>\n"), contentChunk("\nYes"), stop),
		"parts": dataEvents(
			deltaChunk(`{"content":[{"type":"thinking","thinking":[{"type":"text","text":"secret"}]}]}`),
			deltaChunk(`{"content":[{"type":"text","text":"Yes"}]}`), stop),
	} {
		envelope, _ := streamedReply(t, protocol.FormatOpenAI, asEvents, body)
		assert.JSONEq(t, `{"answer":"Yes"}`, string(envelope.Payload), name)
	}

	t.Run("a server that cannot stream", func(t *testing.T) {
		set, call, _ := streamingAgentOf(t, protocol.FormatOpenAI, respond(200, whole))
		assert.JSONEq(t, `{"answer":"Yes"}`, string(mustReply(t, set, call).Envelope.Payload))
	})
}

func TestThinkingIsASignOfLife(t *testing.T) {
	_, log := streamedReply(t, protocol.FormatOpenAI, asEvents, dataEvents(
		contentChunk("<think>"), contentChunk("a"), deltaChunk(`{"reasoning":"b"}`), contentChunk("</think>1 <"),
		doneMarker))
	assert.GreaterOrEqual(t, log.signsOfLife, 3)
	assert.Equal(t, []string{"1 ", "<"}, log.pieces)
}

func TestToolCallsArePutTogether(t *testing.T) {
	const want = `{"answer":"","tool_calls":[
		{"id":"a","type":"function","function":{"name":"track","arguments":"{\"n\":1}"}},
		{"id":"b","type":"function","function":{"name":"track","arguments":"{\"n\":2}"}}]}`
	const first = `"id":"a","function":{"name":"track","arguments":"{\"n\":1}"}}`
	const second = `"id":"b","function":{"name":"track","arguments":"{\"n\":2}"}}`
	bodyOf := func(fragments ...string) (body string) {
		for _, fragment := range fragments {
			body += dataEvents(deltaChunk(`{"tool_calls":[` + fragment + `]}`))
		}
		return body + dataEvents(finishChunk("tool_calls"))
	}
	for name, body := range map[string]string{
		"interleaved": bodyOf(
			`{"index":0,"id":"a","type":"function","function":{"name":"track","arguments":""}}`,
			`{"index":1,"id":"b","function":{"name":"tr"}},{"index":0,"function":{"arguments":"{\"n\""}}`,
			`{"index":1,"function":{"name":"ack","arguments":"{\"n\":2}"}}`,
			`{"index":0,"id":null,"function":{"name":null,"arguments":":1}"}}`),
		"one index for all": bodyOf(`{"index":0,`+first, `{"index":0,`+second),
		"no index":          bodyOf(`{` + first + `,{` + second),
		"repeated name": bodyOf(`{"index":0,`+first,
			`{"index":1,"id":"b","function":{"name":"track","arguments":"{\"n\""}}`,
			`{"index":1,"id":"b","function":{"name":"track","arguments":":2}"}}`),
		"object": bodyOf(`{`+first, `{"index":1,"id":"b","function":{"name":"track","arguments":{"n":2}}}`),
	} {
		envelope, _ := streamedReply(t, protocol.FormatOpenAI, asEvents, body)
		assert.JSONEq(t, want, string(envelope.Payload), name)
	}

	t.Run("without ids, and with a signature", func(t *testing.T) {
		const signed = `{"function":{"name":"now","arguments":"{}"},"extra_content":{"google":{"s":"x"}}}`
		envelope, _ := streamedReply(t, protocol.FormatOpenAI, asEvents, bodyOf(signed, signed))
		assert.Equal(t, `["x","x"]`, gjson.GetBytes(envelope.Payload, "tool_calls.#.extra_content.google.s").Raw)
	})
	t.Run("not allowed", func(t *testing.T) {
		set, call, _ := streamingAgentOf(t, protocol.FormatOpenAI, respond(200, bodyOf(`{`+first)))
		call.Envelope.AllowTools = new(false)
		assert.JSONEq(t, `{"answer":""}`, string(mustReply(t, set, call).Envelope.Payload))
	})
}

func TestUnusableChatStreams(t *testing.T) {
	executionFailed := verdict{code: protocol.CodeExecutionFailed}
	invalid := verdict{code: protocol.CodeInvalidResponse}
	half, long := dataEvents(contentChunk("It is")), strings.Repeat("x", 600<<10)
	for _, tc := range []struct {
		body, cause string
		want        verdict
	}{
		{"", "finish reason or [DONE]", brokenCall},
		{half, "finish reason or [DONE]", brokenCall},
		{half + dataEvents(`{"error":{"message":"out of memory"}}`, doneMarker), "out of memory", executionFailed},
		{half + dataEvents(`{"error":"out of memory"}`), "out of memory", executionFailed},
		{half + dataEvents(`{"object":"error","message":"too long","code":400}`), "too long", executionFailed},
		{half + namedEvent("error", "overheated"), "overheated", executionFailed},
		{half + dataEvents(finishChunk("abort"), doneMarker), "abort", executionFailed},
		{half + dataEvents(`{"error":{"code":503,"message":"busy"}}`), "busy",
			verdict{code: protocol.CodeAgentUnavailable, retryable: true}},
		{half + dataEvents(`{"choices":[`, doneMarker), "chunk in the agent's stream is not valid JSON", invalid},
		{"error: {\"code\":400}\n\n" + dataEvents(doneMarker), "choices[0]", invalid},
		{strings.Repeat(dataEvents(deltaChunk(`{"reasoning":"`+long+`"}`)), 2), "1 MiB", invalid},
		{strings.Repeat(dataEvents(deltaChunk(`{"tool_calls":[{"function":{"arguments":"`+long+`"}}]}`)), 2),
			"1 MiB", invalid},
	} {
		failure := streamedFailure(t, protocol.FormatOpenAI, asEvents, tc.body)
		assert.Equal(t, tc.want, verdictOf(failure), tc.cause)
		assert.Contains(t, failure.Err.Message, tc.cause)
	}
}

func TestAServerThatRefusesToGiveUsageIsAskedWithoutIt(t *testing.T) {
	set, call, log := streamingAgentOf(t, protocol.FormatOpenAI, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.True(t, gjson.GetBytes(body, "stream").Bool())
		if gjson.GetBytes(body, "stream_options").Exists() {
			respond(422, `{"message":{"detail":[{"type":"extra_forbidden","loc":["body","stream_options"]}]}}`)(w, r)
			return
		}
		respond(200, dataEvents(contentChunk("Yes"), doneMarker))(w, r)
	})
	mustReply(t, set, call)
	assert.Equal(t, "Yes", log.text())

	set, call, _ = streamingAgentOf(t, protocol.FormatOpenAI, respond(400, `{"error":"always stream_options"}`))
	assert.Equal(t, protocol.CodeExecutionFailed, mustFail(t.Context(), t, set, call).Err.Code)
}

func TestAServerThatRefusesToStreamIsAskedWithoutAStream(t *testing.T) {
	for _, tc := range []struct {
		status    int
		refusal   string
		wantCalls int
		answers   bool
	}{
		{400, `{"error":{"message":"Unsupported value","param":"stream"}}`, 2, true},
		{400, `{"error":{"message":"Streaming is not supported."}}`, 2, true},
		{422, `{"detail":[{"loc":["body","stream"]}]}`, 2, true},
		{422, `{"detail":[{"loc":["body","stream"]},{"loc":["body","stream_options"]}]}`, 3, true},
		{400, `{"error":{"message":"the upstream model is unknown"}}`, 1, false},
		{500, `{"error":{"message":"the stream broke"}}`, 1, false},
	} {
		var calls atomic.Int32
		set, call, _ := streamingAgentOf(t, protocol.FormatOpenAI, func(w http.ResponseWriter, r *http.Request) {
			calls.Add(1)
			body, _ := io.ReadAll(r.Body)
			if strings.Contains(string(body)+r.Header.Get("Accept"), "stream") {
				respond(tc.status, tc.refusal)(w, r)
				return
			}
			respond(200, `{"choices":[{"message":{"content":"Yes"}}]}`)(w, r)
		})
		_, err := set.Call(t.Context(), call)
		assert.Equal(t, tc.answers, err == nil, tc.refusal)
		assert.EqualValues(t, tc.wantCalls, calls.Load(), tc.refusal)
	}
}
