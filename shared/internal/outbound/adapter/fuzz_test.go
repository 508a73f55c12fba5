package adapter

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// streamOutcome is all that the router learns from an agent's stream.
type streamOutcome struct {
	text, payload, failure string
	reports                []string
}

func readStreamAs(t *testing.T, kind string, body io.Reader) streamOutcome {
	got, log := responseFrom(t, body), &streamLog{}
	got.resp.Header.Set("Content-Type", streamKinds[kind].contentType)
	var reply delivery.Reply
	var err error
	switch streamKinds[kind].format {
	case protocol.FormatJSON:
		reply, err = readEnvelopeStream(got, log)
	case protocol.FormatOpenAI:
		reply, err = readChunks(got, delivery.Call{Stream: log}, chatRequest{})
	default:
		reply, err = readPlainStream(got, log)
	}
	outcome := streamOutcome{text: log.text(), reports: log.reports}
	require.True(t, utf8.ValidString(outcome.text))
	if err != nil {
		require.ErrorAs(t, err, new(*delivery.Failure))
		outcome.failure = err.Error()
	} else if reply.Envelope != nil {
		_, err := protocol.ParseEnvelope(jsontext.Raw(reply.Envelope))
		require.NoError(t, err, "the reply cannot be passed on")
		outcome.payload = string(reply.Envelope.Payload)
	}
	return outcome
}

func FuzzAStreamMeansTheSameHoweverItIsCut(f *testing.F) {
	kinds := slices.Sorted(maps.Keys(streamKinds))
	for i, name := range kinds {
		kind := streamKinds[name]
		body := kind.piece("<think>a</think>é") + kind.piece("b") + kind.end("éb")
		f.Add(uint8(i), body)
		f.Add(uint8(i), byteOrderMark+strings.ReplaceAll(body, "\n", "\r\n"))
	}
	toolCall := deltaChunk(`{"tool_calls":[{"index":0,"id":"c","function":{"name":"f","arguments":"{"}}]}`)
	usage := `{"usage":{"prompt_tokens":3,"total_tokens":5,"cost":0.1}}`
	f.Add(uint8(slices.Index(kinds, "openai")), dataEvents(toolCall, finishChunk("tool_calls"), usage, doneMarker))
	f.Add(uint8(slices.Index(kinds, "json")), namedEvent("status", `{"usage":{"cost":1}}`)+
		namedEvent("delta", `{"text":"\ud83d"}`)+namedEvent("delta", `{"text":"\ude42"}`))
	f.Fuzz(func(t *testing.T, number uint8, body string) {
		kind := kinds[int(number)%len(kinds)]
		want := readStreamAs(t, kind, strings.NewReader(body))
		require.Equal(t, want, readStreamAs(t, kind, iotest.OneByteReader(strings.NewReader(body))))
	})
}

func FuzzAToolCallIsPutTogetherFromItsFragments(f *testing.F) {
	f.Add("search", `{"q":"é"}`, uint8(2))
	f.Fuzz(func(t *testing.T, name, arguments string, size uint8) {
		if !utf8.ValidString(name) || !utf8.ValidString(arguments) {
			return
		}
		var calls toolCalls
		calls.add(gjson.Parse(`{"id":"c","function":{"name":` + quoted(name) + `}}`))
		for piece := range slices.Chunk([]rune(arguments), int(size)+1) {
			calls.add(gjson.Parse(`{"function":{"arguments":` + quoted(string(piece)) + `}}`))
		}
		const want = `[{"id":"c","type":"function","function":{"name":%s,"arguments":%s}}]`
		require.JSONEq(t, fmt.Sprintf(want, quoted(name), quoted(arguments)), string(calls.json()))
	})
}

func FuzzAToolsResultIsAReplyOrAFailure(f *testing.F) {
	f.Add(`{"content":[{"type":"text","text":"ok"}],"structuredContent":{"files":1.10}}`)
	f.Add(`{"content":[{"type":"image","data":"AQI="},{"type":"resource","resource":{"uri":"a/b","text":"c"}}]}`)
	f.Add(`{"content":[{"type":"resource_link","uri":"a"}],"structuredContent":[1],"isError":true}`)
	f.Fuzz(func(t *testing.T, result string) {
		if !json.Valid([]byte(result)) {
			return
		}
		reply, err := readToolResult([]byte(result))
		if err != nil {
			require.ErrorAs(t, err, new(*delivery.Failure))
			return
		}
		passedOn, err := protocol.ParseEnvelope(jsontext.Raw(reply.Envelope))
		require.NoError(t, err)
		require.True(t, gjson.ParseBytes(passedOn.Payload).IsObject())
		if gjson.Get(result, "isError").Type == gjson.True {
			require.Equal(t, protocol.TypeError, passedOn.MsgType)
		}
	})
}
