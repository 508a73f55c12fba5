package adapter

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func jsonLines(lines ...string) string { return strings.Join(lines, "\n") + "\n" }

func contentTypeOf(body string) string {
	if strings.HasPrefix(body, "{") {
		return asLines
	}
	return asEvents
}

func TestPlainStreamsOfCommonServers(t *testing.T) {
	for name, body := range map[string]string{
		"raw text":          dataEvents("Order", " ", "42"),
		"raw, then [DONE]":  dataEvents("Order", " 42", doneMarker, "late"),
		"raw, then done":    dataEvents("Order", " 42", `{"done":true}`),
		"unfinished [DONE]": dataEvents("Order 42") + "data: [DONE]\n",
		"a comment at last": dataEvents("Order", " 42") + ": bye\n",
		"an open comment":   "retry: 5\r\n\r\ndata: Order 42\r\n\r\n: a\r\n: " + strings.Repeat("bye ", 50),
		"JSON strings":      dataEvents(`"Order"`, `" 42"`),
		"a text field":      jsonLines(`{"text":"Order"}`, `{"progress":0.5}`, `{"text":" 42"}`),
		"repeated at last":  dataEvents(`{"token":"Order"}`, `{"token":" 42"}`, `{"done":true,"answer":"Order 42"}`),
		"OpenAI":            dataEvents(contentChunk("Order"), contentChunk(" 42"), finishChunk("stop")),
		"llama.cpp":         dataEvents(`{"content":"Order","stop":false}`, `{"content":" 42","stop":true}`),
		"named events": namedEvent("ping", "x") + namedEvent("token", "Order") + namedEvent("status", "busy") +
			namedEvent("token", " 42") + namedEvent("done", "bye"),
		"Ollama chat": jsonLines(`{"message":{"content":"","thinking":"hm"},"done":false}`,
			`{"message":{"content":"Order 42"},"done":false}`, `{"message":{"content":""},"done":true}`),
		"Ollama generate": jsonLines(`{"response":"<thi","done":false}`,
			`{"response":"nk>hm</think>\n\nOrder","done":false}`, `{"response":" 42","done":true}`),
		"Text Generation Inference": dataEvents(`{"token":{"text":"Order 42","special":false}}`,
			`{"token":{"text":"</s>","special":true},"generated_text":"Order 42"}`),
		"LangServe": namedEvent("metadata", `{"run_id":"r"}`) + namedEvent("data", `{"content":"Order","type":"ai"}`) +
			namedEvent("data", `{"content":" 42"}`) + "event: end\r\n\r\n",
		"LangChain": dataEvents(`{"content":"Order","type":"AIMessageChunk"}`,
			`{"content":" 42","type":"AIMessageChunk"}`),
		"Anthropic": namedEvent("message_start", `{"message":{"content":[]}}`) +
			namedEvent("content_block_delta", `{"delta":{"type":"thinking_delta","thinking":"hm"}}`) +
			namedEvent("content_block_delta", `{"delta":{"type":"text_delta","text":"Order 42"}}`) +
			namedEvent("message_stop", `{}`),
		"AG-UI": dataEvents(`{"type":"RUN_STARTED"}`, `{"type":"TEXT_MESSAGE_CONTENT","delta":"Order 42"}`,
			`{"type":"TEXT_MESSAGE_END"}`, `{"type":"RUN_FINISHED"}`),
		"Vercel": dataEvents(`{"type":"text-start"}`, `{"type":"tool-output-error","errorText":"no"}`,
			`{"type":"text-delta","delta":"Order 42"}`, `{"type":"text-end"}`, doneMarker),
		"Responses": dataEvents(`{"type":"response.reasoning_text.delta","delta":"hm"}`,
			`{"type":"response.output_text.delta","delta":"Order 42"}`,
			`{"type":"response.output_text.done","text":"Order 42"}`, `{"type":"response.completed"}`),
	} {
		t.Run(name, func(t *testing.T) {
			envelope, _ := streamedReply(t, protocol.FormatPlain, contentTypeOf(body), body)
			assert.JSONEq(t, `{"answer":"Order 42"}`, string(envelope.Payload))
		})
	}
}

func TestOnlyThePiecesOfAPlainStreamAreItsAnswer(t *testing.T) {
	const order, number = `{"token":"Order"}`, `{"token":" 42"}`
	const thought = `{"token":"<think>hm</think>"}`
	for name, data := range map[string][]string{
		"a repeat before [DONE]":       {order, number, `{"answer":"Order 42","sources":["a"]}`, doneMarker},
		"a repeat in other words":      {order, number, `{"answer":"Order no. 42","done":true}`},
		"a repeat with white space":    {order, number, `{"token":"Order 42\n","done":true}`},
		"a repeat with its thought":    {thought, order, number, `{"token":"<think>hm</think>Order 42","done":true}`},
		"a repeat without its thought": {thought, order, number, `{"token":"Order 42","done":true}`},
		"a repeat beside a piece":      {order, `{"text":"Order 42","token":" 42","done":true}`},
		"a message at last":            {order, number, `{"done":true,"message":"Stream completed"}`},
		"a status at first":            {`{"status":"started","message":"Processing"}`, order, number},
		"a tool that failed":           {order, `{"type":"tool","status":"failed"}`, number},
		"the result of a step":         {`{"type":"result","text":"found"}`, order, number},
		"an empty field at first":      {`{"text":""}`, order, number},
		"only messages":                {`{"message":"Order"}`, `{"message":" 42"}`},
	} {
		t.Run(name, func(t *testing.T) {
			envelope, _ := streamedReply(t, protocol.FormatPlain, asEvents, dataEvents(data...))
			assert.JSONEq(t, `{"answer":"Order 42"}`, string(envelope.Payload))
		})
	}
}

func TestThePayloadOfAPlainStreamMayDifferFromItsPieces(t *testing.T) {
	hel, progress := namedEvent("delta", `{"text":"Hel"}`), namedEvent("progress", "10%")
	result := func(data string) string { return namedEvent("result", data) }
	for _, tc := range []struct{ body, wantPieces, want string }{
		{progress + result("It is 42"), "It is 42", `{"answer":"It is 42"}`},
		{namedEvent("status", `{"step":1}`) + result(`{"answer":"42"}`), "42", `{"answer":"42"}`},
		{progress + result(`{"answer":42}`), "", `{"answer":42}`},
		{hel + result(`{"answer":"<think>hm</think>Hello","order":7}`), "Hello", `{"answer":"Hello","order":7}`},
		{hel + result(`"Goodbye"`), "Hel", `{"answer":"Goodbye"}`},
		{hel + result(`{"message":"Finished"}`), "Hel", `{"answer":"Hel","message":"Finished"}`},
		{hel + "event: result\n\n", "Hel", `{"answer":"Hel"}`},
		{dataEvents(`{"type":"progress"}`, `{"type":"final","text":"42"}`), "42",
			`{"type":"final","text":"42","answer":"42"}`},
		{dataEvents(`{"type":"result","text":"a"}`, `{"type":"result","text":"b"}`), "",
			`{"items":[{"type":"result","text":"a"},{"type":"result","text":"b"}]}`},
		{dataEvents(`{"message":"Wait"}`, `{"message":"…"}`, `{"text":"42"}`), "Wait…", `{"answer":"42"}`},
		{dataEvents(`{"output":"Wait"}`, `{"text":"4"}`, `{"text":"2"}`), "Wait", `{"answer":"42"}`},
		{dataEvents(contentChunk("hm</think>"), contentChunk("42"), doneMarker), "hm</think>42", `{"answer":"42"}`},
	} {
		set, call, log := streamingAgentOf(t, protocol.FormatPlain, respond(200, tc.body, "Content-Type", asEvents))
		assert.JSONEq(t, tc.want, string(mustReply(t, set, call).Envelope.Payload), tc.body)
		assert.Equal(t, tc.wantPieces, log.text(), tc.body)
	}
}

func TestRawTextMayLookLikeJSON(t *testing.T) {
	_, log := streamedReply(t, protocol.FormatPlain, asEvents, dataEvents("1", `"a"`, `{"b":2}`, "null", "[]"))
	assert.Equal(t, `1"a"{"b":2}null[]`, log.text())
}

func TestPlainStreamsThatAreNoTextInPieces(t *testing.T) {
	for _, tc := range []struct{ contentType, body, want string }{
		{asLines, "", `{}`},
		{asLines, "{\n  \"order\": 1\n}\n", `{"order":1}`},
		{asLines, `{"order":12345678901234567890,"done":false}`, `{"order":12345678901234567890,"done":false}`},
		{asLines, `{"text":"a","confidence":1}`, `{"text":"a","confidence":1,"answer":"a"}`},
		{asLines, `{"text":"a","answer":"b"}`, `{"text":"a","answer":"b"}`},
		{asLines, `{"status":"failed","message":"a"}`, `{"status":"failed","message":"a"}`},
		{asLines, jsonLines(`{"id":1,"done":true}`, `[2]`), `{"items":[{"id":1,"done":true},[2]]}`},
		{asLines, jsonLines(`{"id":1}`, `{"type":"result"}`), `{"items":[{"id":1},{"type":"result"}]}`},
		{asEvents, namedEvent("result", `{"order":1}`), `{"order":1}`},
		{asEvents, "Note: bare text\n", `{"answer":"Note: bare text"}`},
		{asEvents, "note: bare text", `{"answer":"note: bare text"}`},
		{asEvents, "https://a.test/r.pdf is ready", `{"answer":"https://a.test/r.pdf is ready"}`},
		{asEvents, "yes", `{"answer":"yes"}`},
		{asEvents, `{"order":1}`, `{"order":1}`},
		{"text/plain", "data: a\n\n", `{"answer":"data: a"}`},
	} {
		set, call := agentOf(t, protocol.FormatPlain, respond(200, tc.body, "Content-Type", tc.contentType))
		reply := mustReply(t, set, call)
		assert.JSONEq(t, tc.want, string(reply.Envelope.Payload))
		assert.True(t, reply.Opaque)
	}
}

func TestUnusablePlainStreams(t *testing.T) {
	executionFailed := verdict{code: protocol.CodeExecutionFailed}
	invalid := verdict{code: protocol.CodeInvalidResponse}
	for _, tc := range []struct {
		body, cause string
		want        verdict
	}{
		{jsonLines(`{"response":"a","done":false}`), "mark of its end", brokenCall},
		{dataEvents(contentChunk("a")), "mark of its end", brokenCall},
		{namedEvent("message_start", `{}`), "mark of its end", brokenCall},
		{dataEvents(deltaChunk(`{"reasoning_content":"hm"}`)), "mark of its end", brokenCall},
		{jsonLines(`{"type":"message_start"}`, `{"delta":{"text":"a"}}`), "mark of its end", brokenCall},
		{dataEvents(`{"type":"response.created"}`, `{"delta":"a"}`), "mark of its end", brokenCall},
		{dataEvents(`{"type":"RUN_STARTED"}`, `{"delta":"a"}`), "mark of its end", brokenCall},
		{dataEvents(`{"type":"text-start"}`, `{"delta":"a"}`), "mark of its end", brokenCall},
		{dataEvents(contentChunk("a"), finishChunk("error")), `finish reason "error"`, executionFailed},
		{dataEvents(`{"delta":"a"}`, `{"type":"RUN_ERROR","message":"boom"}`), "error: boom", executionFailed},
		{dataEvents(`{"delta":"a"}`, `{"status":"failed","message":"boom"}`), "error: boom", executionFailed},
		{namedEvent("response.failed", `{"response":{"error":{"message":"boom"}}}`), "error: boom", executionFailed},
		{jsonLines(`{"text":"a"}`) + `{"text":"b`, "last line", brokenCall},
		{dataEvents("a") + "data: b", "blank line", brokenCall},
		{dataEvents("a") + "data: b\r\n", "blank line", brokenCall},
		{dataEvents("a") + "data: b\n: bye\n", "blank line", brokenCall},
		{dataEvents("a") + "da", "blank line", brokenCall},
		{dataEvents("a") + "data: b\ndata: [DONE]\n", "blank line", brokenCall},
		{"", "ended without", brokenCall},
		{": hi\n\n", "any event", brokenCall},
		{jsonLines(`{"response":"a"}`, `{"error":"model crashed"}`), "model crashed", executionFailed},
		{dataEvents("a", `{"type":"error","message":"no stock"}`), "no stock", executionFailed},
		{dataEvents("a") + "event: error\n\n", "no reason", executionFailed},
		{jsonLines(`{"text":"a"}`, `Traceback`, `{"text":"b"}`), "not valid JSON", invalid},
		{namedEvent("words", "a"), "no text", invalid},
		{strings.Repeat(jsonLines(`{"id":"`+strings.Repeat("x", 1000)+`"}`), 1100), "1 MiB", invalid},
	} {
		failure := streamedFailure(t, protocol.FormatPlain, contentTypeOf(tc.body), tc.body)
		assert.Equal(t, tc.want, verdictOf(failure), tc.cause)
		assert.Contains(t, failure.Err.Message, tc.cause)
	}
}

func TestAStreamedTranscriptShowsOnlyItsFinalAnswer(t *testing.T) {
	body := dataEvents(`"Final Answer: <text>\nThought: hm\nFinal An"`, `"swer: It is"`, `" here.\n"`)
	envelope, log := streamedReply(t, protocol.FormatReAct, asEvents, body)
	assert.Equal(t, []string{"It is here."}, log.pieces)
	assert.GreaterOrEqual(t, log.signsOfLife, 3)
	assert.Contains(t, string(envelope.RawPayload), "Thought: hm")

	_, log = streamedReply(t, protocol.FormatReAct, asLines, jsonLines(`{"log":"Hm"}`, `{"log":"Final Answer: 42"}`))
	assert.Equal(t, "42", log.text())
}

func TestAFinalAnswerMayComeApartFromTheStepsOfItsTranscript(t *testing.T) {
	steps := dataEvents(`{"text":"Thought:"}`, `{"text":" hm"}`)
	const final = "Final Answer: 42"
	for _, end := range []string{dataEvents(`{"output":` + quoted(final) + `}`), namedEvent("result", final)} {
		_, log := streamedReply(t, protocol.FormatReAct, asEvents, steps+end)
		assert.Equal(t, "42", log.text())
	}
}
