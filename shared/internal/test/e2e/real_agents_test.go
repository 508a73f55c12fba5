package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/simplifiedchinese"
)

var (
	asModel = obj{"format": "openai"}
	asPlain = obj{"format": "plain"}
	asReAct = obj{"format": "react"}
)

// writes answers with exactly this body.
func writes(code int, contentType, body string) behaviour {
	return says(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}))
}

func writesJSON(body string) behaviour { return writes(200, "application/json", body) }
func writesText(body string) behaviour { return writes(200, "text/plain", body) }

func writesEvents(data ...string) behaviour {
	return writes(200, "text/event-stream", "data: "+strings.Join(data, "\n\ndata: ")+"\n\n")
}

// inBothWays gives a model that says the same as one completion and as a stream.
func inBothWays(message obj, finish string) []behaviour {
	return []behaviour{
		says(obj{"choices": list{obj{"message": message, "finish_reason": finish}}}),
		writesEvents(
			encode(obj{"choices": list{obj{"delta": message}}}),
			encode(obj{"choices": list{obj{"delta": obj{}, "finish_reason": finish}}})),
	}
}

func TestAnAnswerThatIsNotWholeSaysSo(t *testing.T) {
	r := clusterRouter(t, "")
	for _, tc := range []struct {
		message obj
		finish  string
		want    obj
	}{
		{obj{"content": "Soon."}, "stop", obj{"answer": "Soon."}},
		{obj{"content": "It arr"}, "length", obj{"answer": "It arr", "finish_reason": "length"}},
		{obj{"content": "It arr"}, "MAX_TOKENS", obj{"answer": "It arr", "finish_reason": "length"}},
		{obj{"content": "You"}, "content_filter", obj{"answer": "You", "finish_reason": "content_filter"}},
		{obj{"content": "You"}, "content_filter: OTHER", obj{"answer": "You", "finish_reason": "content_filter"}},
		{obj{"content": list{obj{"type": "refusal", "refusal": "No."}}}, "stop",
			obj{"answer": "No.", "finish_reason": "refusal"}},
		{obj{"content": "\n", "refusal": "No."}, "stop", obj{"answer": "No.", "finish_reason": "refusal"}},
		{obj{"refusal": "I cannot."}, "stop", obj{"answer": "I cannot.", "finish_reason": "refusal"}},
	} {
		for _, model := range inBothWays(tc.message, tc.finish) {
			r.agent("model", model, asModel)
			require.JSONEq(t, encode(tc.want), r.route(to("model")).ok().Get("payload").Raw)
		}
	}

	r.agent(
		"ollama",
		writesEvents(`{"response":"It arr","done":false}`, `{"done":true,"done_reason":"length"}`),
		asPlain,
	)
	r.route(to("ollama")).ok().has(obj{"payload.answer": "It arr", "payload.finish_reason": "length"})
	r.agent("loop", writesEvents(`{"text":"Final Answer: It arr"}`, `{"finish_reason":"length"}`), asReAct)
	r.route(to("loop")).ok().has(obj{"payload.answer": "It arr", "payload.finish_reason": "length"})
}

func TestAModelThatGivesNoTextFailsWithTheCause(t *testing.T) {
	r := clusterRouter(t, "")
	for _, tc := range []struct {
		message       obj
		finish, cause string
	}{
		{obj{"content": ""}, "length", `"length"`},
		{obj{"content": "<think>Let me"}, "length", `"length"`},
		{obj{"content": nil}, "content_filter", `"content_filter"`},
		{obj{"content": "\n"}, "refusal", "refused"},
		{obj{"content": "<think>hm</think>"}, "stop", "only its reasoning"},
		{obj{"reasoning_content": "hm"}, "stop", "only its reasoning"},
		{obj{"content": "It arr"}, "abort", `"abort"`},
	} {
		for _, model := range inBothWays(tc.message, tc.finish) {
			r.agent("model", model, asModel)
			r.route(to("model")).fails(502, "EXECUTION_FAILED", tc.cause)
		}
	}
	r.agent("azure", writesJSON(`{"choices":[{"finish_reason":"content_filter"}]}`), asModel)
	r.route(to("azure")).fails(502, "EXECUTION_FAILED", `"content_filter"`)
	for _, plain := range []behaviour{
		writesText("<think>Let me"), writesEvents(`"<think>Let"`, `" me"`), writesJSON(`{"answer":"<think>Let me"}`),
	} {
		r.agent("plain", plain, asPlain)
		r.route(to("plain")).fails(502, "EXECUTION_FAILED", "only its reasoning")
	}
}

func TestReasoningIsOnlyInTheRawPayload(t *testing.T) {
	r := clusterRouter(t, "")
	check := func(behave behaviour, format obj) {
		t.Helper()
		r.agent("thinker", behave, format)
		got := r.route(to("thinker")).ok().has(obj{"payload.answer": "Tomorrow."})
		require.NotContains(t, got.Get("payload").Raw, "musing")
		require.Contains(t, got.Get("raw_payload").Raw, "musing")
		r.stream(to("thinker")).until("result").has(obj{"payload.answer": "Tomorrow."})
	}
	for _, reasoning := range []string{"<think>musing</think>", "musing\n</think>\n\n"} {
		text := reasoning + "Tomorrow."
		for _, model := range inBothWays(obj{"content": text}, "stop") {
			check(model, asModel)
		}
		check(writesText(text), asPlain)
		check(says(obj{"answer": text}), asPlain)
		check(writesEvents(encode(obj{"text": reasoning}), `{"text":"Tomorrow."}`), asPlain)
		check(writesText(reasoning+"Answer: Tomorrow."), asReAct)
	}
	answer := obj{"type": "text", "text": "Tomorrow."}
	for _, message := range []obj{
		{"content": "Tomorrow.", "reasoning_content": "musing"},
		{"content": list{obj{"type": "reasoning", "text": "musing"}, answer}},
		{"content": list{obj{"type": "thinking", "thinking": list{obj{"text": "musing"}}}, answer}},
	} {
		for _, model := range inBothWays(message, "stop") {
			check(model, asModel)
		}
	}
}

func TestReasoningIsTakenOutWhereverAFrameworkPutsItsText(t *testing.T) {
	r := clusterRouter(t, "")
	for _, form := range []string{`"%s"`, `{"output":"%s"}`, `[{"output":"%s"}]`, `{"message":{"content":"%s"}}`} {
		r.agent("thinker", writesJSON(fmt.Sprintf(form, "<think>hm</think>Soon.")), asPlain)
		require.JSONEq(t, fmt.Sprintf(form, "Soon."), r.route(to("thinker")).ok().Get("payload").Raw)
	}
}

func TestABlankErrorIsNone(t *testing.T) {
	r := clusterRouter(t, "")
	const blank = `"error":{"code":0,"message":""}`
	for _, model := range []behaviour{
		writesJSON(`{` + blank + `,"choices":[{"message":{"content":"Soon."},"error":null}]}`),
		writesEvents(`{` + blank + `,"choices":[{"delta":{"content":"Soon."},"finish_reason":"stop"}]}`),
	} {
		r.agent("gateway", model, asModel)
		r.route(to("gateway")).ok().has(obj{"payload.answer": "Soon."})
	}
}

func TestAModelServerInTroubleIsFailedOver(t *testing.T) {
	const config = `{router: {retry_delay: 0.01}, rules: [{name: with_fallback, target: model, fallback: [twin]}]}`
	for name, trouble := range map[string]behaviour{
		"500": status(500), "529": status(529), "408": status(408), "409": status(409), "520": status(520),
		"a status as the code":  writesJSON(`{"error":{"code":429,"message":"Slow down"}}`),
		"a status as a string":  writesJSON(`{"error":{"code":"502","message":"Provider returned error"}}`),
		"OpenAI's code":         writesJSON(`{"error":{"code":"rate_limit_exceeded","message":"Slow down"}}`),
		"Anthropic's type":      writesJSON(`{"type":"error","error":{"type":"overloaded_error"}}`),
		"only words":            writesJSON(`{"error":"Rate limit reached"}`),
		"an error in a choice":  writesJSON(`{"choices":[{"finish_reason":"error","error":{"code":429}}]}`),
		"beside an empty text":  writesJSON(`{"error":{"code":429},"choices":[{"message":{"content":""}}]}`),
		"with no finish reason": writesEvents(`{"choices":[{"delta":{},"error":{"code":429}}]}`, "[DONE]"),
		"Gemini's list":         writesJSON(`[{"error":{"code":429,"status":"RESOURCE_EXHAUSTED"}}]`),
		"MiniMax's form":        writesJSON(`{"choices":null,"base_resp":{"status_msg":"rate limit exceeded"}}`),
		"Qianfan's form":        writesJSON(`{"error_code":336501,"error_msg":"Rate limit reached for RPM"}`),
		"Ollama's words":        writesJSON(`{"error":"server busy, please try again"}`),
		"DeepSeek's reason":     inBothWays(obj{"content": "It"}, "insufficient_system_resource")[1],
		"an error in a stream":  writesEvents(`{"error":{"type":"server_error","message":"Sorry"}}`),
		"a limit in the stream": writesEvents(`{"error":{"type":"rate_limit_error"}}`),
	} {
		t.Run(name, func(t *testing.T) {
			r := clusterRouter(t, config)
			r.agent("twin", answers)
			r.agent("model", trouble, asModel)
			r.route(ask("when?")).from("twin")

			r.agent("alone", inTurn(trouble, inBothWays(obj{"content": "Soon."}, "stop")[0]), asModel)
			r.route(to("alone")).ok().has(obj{"payload.answer": "Soon."})
		})
	}
}

func TestAnErrorThatWouldOnlyComeAgainIsNotRetried(t *testing.T) {
	r := clusterRouter(t, quickRetries)
	for _, tc := range []struct {
		behave behaviour
		format obj
	}{
		{status(500), obj{"format": "json"}},
		{status(500), asPlain},
		{status(400), asModel},
		{status(500, "X-Should-Retry", "false"), asModel},
		{writesJSON(`{"error":{"code":"context_length_exceeded","message":"Too long"}}`), asModel},
		{writesJSON(`{"error":{"code":400,"message":"rate_limit is no parameter"}}`), asModel},
	} {
		failing := r.agent("failing", tc.behave, tc.format)
		r.route(to("failing")).fails(502, "EXECUTION_FAILED")
		failing.requests.holds(1)
	}

	r.agent("overloaded", inTurn(status(529), status(408), writesText("Soon.")), asPlain)
	r.route(to("overloaded")).ok().has(obj{"payload.answer": "Soon."})
}

func TestAReActAgentIsReadInItsDialect(t *testing.T) {
	r := clusterRouter(t, "")
	const note = "Visit of 3 May.\nObservation: mild fever.\nPlan: rest."
	for ending, want := range map[string]string{
		"Final Answer: " + note:     note,
		"Action: Finish[Tomorrow.]": "Tomorrow.",
		"Answer: Tomorrow.":         "Tomorrow.",
		`Action: {"action": "Final Answer", "action_input": "Tomorrow."}`: "Tomorrow.",
	} {
		r.agent("loop", writesText("Thought: I know it.\n"+ending), asReAct)
		r.route(to("loop")).ok().has(obj{"payload.answer": want})
	}
}

func TestAReplyIsDecodedByItsDeclaredCharset(t *testing.T) {
	r := clusterRouter(t, "")
	for _, tc := range []struct{ format, contentType, body string }{
		{"plain", "text/plain; charset=gbk", "明天到"},
		{"plain", `application/json;Charset="GB2312"`, `{"answer":"明天到"}`},
		{"plain", "text/event-stream; charset=gbk", "data: 明天\n\ndata: 到\n\n"},
		{"react", "text/plain; charset=gb18030", "思考：查一下\n最终答案：明天到"},
		{"json", "application/json; charset=gbk", `{"payload":{"answer":"明天到"}}`},
		{"openai", "application/json; charset=gbk", `{"choices":[{"message":{"content":"明天到"}}]}`},
	} {
		body, err := simplifiedchinese.GBK.NewEncoder().String(tc.body)
		require.NoError(t, err)
		r.agent("legacy", writes(200, tc.contentType, body), obj{"format": tc.format})
		r.route(to("legacy")).ok().has(obj{"payload.answer": "明天到"})
	}

	r.agent("legacy", writes(400, "text/plain; charset=iso-8859-1", "caf\xe9 closed"), asPlain)
	r.route(to("legacy")).fails(502, "EXECUTION_FAILED", "café closed")
	r.agent("legacy", writesText("caf\xe9"), asPlain)
	r.route(to("legacy")).fails(502, "INVALID_RESPONSE", "charset")
}

func TestALabelThatMeansNothingIsIgnored(t *testing.T) {
	r := clusterRouter(t, "")
	for _, tc := range []struct{ contentType, body, want string }{
		{"application/json;charset=ISO-8859-1", `{"answer":"café 明天"}`, "café 明天"},
		{"text/plain; charset=iso-8859-1", "\xe9t\xe9", "été"},
		{"text/plain; charset=utf-16be", "\x66\x0e", "明"},
		{"text/plain; charset=utf8mb4", "明", "明"},
	} {
		r.agent("servlet", writes(200, tc.contentType, tc.body), asPlain)
		r.route(to("servlet")).ok().has(obj{"payload.answer": tc.want})
	}
}

func TestPythonsNaNIsNamed(t *testing.T) {
	r := clusterRouter(t, "")
	for _, tc := range []struct {
		format string
		behave behaviour
	}{
		{"json", writesJSON(`{"payload": {"score": NaN}}`)},
		{"plain", writesJSON(`{"score": NaN}`)},
		{"plain", writes(200, "text/html", `{"score": NaN}`)},
		{"plain", writes(200, "application/x-ndjson", `{"score": NaN}`+"\n")},
		{"plain", writesEvents(`{"text": "a"}`, `{"text": "b", "score": NaN}`)},
		{"react", writesJSON(`{"output": "Final Answer: 1", "score": NaN}`)},
		{"openai", writesJSON(`{"choices": [{"message": {"content": "a"}, "logprob": NaN}]}`)},
		{"openai", writesEvents(`{"choices": [{"delta": {"content": "a"}, "logprob": NaN}]}`)},
	} {
		r.agent("scorer", tc.behave, obj{"format": tc.format})
		r.route(to("scorer")).fails(502, "INVALID_RESPONSE", "NaN at byte")
	}
	r.route(`{"payload": {"score": NaN}}`).fails(400, "INVALID_ENVELOPE", "NaN at byte")
}
