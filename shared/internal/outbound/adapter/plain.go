package adapter

import (
	"bytes"
	"context"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsonsyntax"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/thinking"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
)

// plainFormat posts the bare payload to an endpoint that knows nothing of envelopes.
type plainFormat struct {
	*httpSender
	read       func(response) (delivery.Reply, error)
	readStream func(*openResponse, delivery.Stream) (delivery.Reply, error)
}

func (f plainFormat) call(ctx context.Context, call delivery.Call) (delivery.Reply, error) {
	if call.Purpose == delivery.Probe {
		return delivery.Reply{}, f.probeByGet(ctx, call, call.Agent.Endpoint)
	}
	if call.Purpose != delivery.Work {
		return delivery.Reply{}, nil
	}
	post := request{method: http.MethodPost, url: call.Agent.Endpoint, body: call.Envelope.Payload}
	opened, refused, err := f.openOrRefusal(ctx, call, post)
	if refused.status != 0 {
		return delivery.Reply{}, refused.refusalBy(plainStatuses)
	}
	if err != nil {
		return delivery.Reply{}, err
	}
	defer opened.close()
	if isPlainStream(opened) {
		return f.readStream(opened, call.Stream)
	}
	got, err := opened.whole()
	if err != nil {
		return delivery.Reply{}, err
	}
	if err := got.rejectHTML(); err != nil {
		return delivery.Reply{}, err
	}
	if !utf8.Valid(got.body) {
		return delivery.Reply{}, invalidReply(
			"the agent's reply is not UTF-8 text, and its Content-Type declares no other known charset")
	}
	if jsonsyntax.HasNonNumber(got.body) {
		return delivery.Reply{}, notJSON("the agent's reply", got.body)
	}
	return f.read(got)
}

func readPlain(got response) (delivery.Reply, error) {
	switch {
	case len(bytes.TrimSpace(got.body)) == 0:
		return wrapForeignReply([]byte(`{}`), nil)
	case got.isJSON():
		return wrapForeignJSON(got.body)
	case got.claimsJSON():
		return delivery.Reply{}, notJSON("the agent's reply", got.body)
	}
	text := string(got.body)
	answer := strings.TrimSpace(thinking.Strip(text))
	if answer == "" {
		return delivery.Reply{}, onlyReasoning()
	}
	return wrapForeignReply(answerPayload(answer), jsontext.Raw(text))
}

// answerPaths are where a JSON answer has its model's text. The last three are LangChain's, n8n's and Ollama's.
var answerPaths = []string{"answer", "reply", "response", "output", "0.output", "message.content"}

// wrapForeignJSON makes a JSON answer the payload. Only the think blocks in its text are taken out.
func wrapForeignJSON(body []byte) (delivery.Reply, error) {
	data := gjson.ParseBytes(body)
	path, text := answerIn(data)
	answer := thinking.Strip(text)
	switch {
	case answer == text:
		return wrapForeignReply(body, nil)
	case answer == "" && !firstMember(data, "tool_calls.0", "message.tool_calls.0").Exists():
		return delivery.Reply{}, noAnswer(finishReasonOf(firstMember(data, finishPaths...).Str), true)
	case path == "":
		return wrapForeignReply(jsontext.Raw(answer), body)
	}
	payload, _ := sjson.SetRawBytes(body, path, jsontext.Raw(answer)) // The body has this path.
	return wrapForeignReply(payload, body)
}

// answerIn gives no path for a body that is a string itself.
func answerIn(data gjson.Result) (path, text string) {
	if data.Type == gjson.String {
		return "", data.Str
	}
	for _, path := range answerPaths {
		if text := data.Get(path).Str; text != "" {
			return path, text
		}
	}
	return "", ""
}
