package adapter

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tmaxmax/go-sse"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/lazyregexp"
	"github.com/agent-reach/agent-reach/shared/internal/core/thinking"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
)

const completionsPath = "/chat/completions"

// streamWord finds a refusal to stream. Gateways often keep only the words of an error, and drop its param.
var streamWord = lazyregexp.New(`(?i)\bstream(ing)?\b`)

// openAIFormat talks to a Chat Completions endpoint.
type openAIFormat struct{ *httpSender }

type chatPayload struct {
	Answer       string          `json:"answer"`
	ToolCalls    json.RawMessage `json:"tool_calls,omitempty"`
	FinishReason finishReason    `json:"finish_reason,omitempty"`
}

func (f openAIFormat) call(ctx context.Context, call delivery.Call) (delivery.Reply, error) {
	completions := chatURL(call.Agent.Endpoint, completionsPath)
	if call.Purpose == delivery.Probe {
		return delivery.Reply{}, f.probeByGet(ctx, call, chatURL(call.Agent.Endpoint, "/models"), completions)
	}
	if call.Purpose != delivery.Work {
		return delivery.Reply{}, nil
	}
	chat := chatRequestOf(call)
	opened, err := f.openChat(ctx, call, completions, chat)
	if err != nil {
		return delivery.Reply{}, err
	}
	defer opened.close()
	if opened.holdsEvents() {
		return readChunks(opened, call, chat)
	}
	got, err := opened.whole()
	if err != nil {
		return delivery.Reply{}, err
	}
	reply, err := readCompletion(got, call)
	return withUsage(completionUsage(gjson.GetBytes(got.body, "usage")), reply, err)
}

// openChat posts a chat request. Some servers refuse to give a stream's usage, as Mistral's on Azure does, or to stream
// at all, as OpenAI does for some models. They have then done no work, and are asked again for less.
func (f openAIFormat) openChat(
	ctx context.Context, call delivery.Call, url string, chat chatRequest,
) (*openResponse, error) {
	body, err := jsontext.Marshal(chat)
	if err != nil {
		return nil, err
	}
	opened, refused, err := f.openOrRefusal(ctx, call, request{method: http.MethodPost, url: url, body: body})
	invalid := refused.status == http.StatusBadRequest || refused.status == http.StatusUnprocessableEntity
	switch {
	case invalid && chat.StreamOptions.IncludeUsage && bytes.Contains(refused.body, []byte("stream_options")):
		chat.StreamOptions = streamOptions{}
	case invalid && chat.Stream && streamWord().Match(refused.body):
		chat.Stream, chat.StreamOptions = false, streamOptions{}
		call.Stream = nil // The headers must not ask for a stream either.
	case refused.status != 0:
		return nil, modelRefusal(refused)
	default:
		return opened, err
	}
	return f.openChat(ctx, call, url, chat)
}

func readCompletion(got response, call delivery.Call) (delivery.Reply, error) {
	if err := got.requireJSON(); err != nil {
		return delivery.Reply{}, err
	}
	completion := gjson.ParseBytes(got.body)
	choice := completion.Get("choices.0")
	message := choice.Get("message")
	if !message.IsObject() {
		return delivery.Reply{}, notACompletion(completion)
	}
	if err := failedChoice(choice, modelStatuses); err != nil {
		return delivery.Reply{}, err
	}
	said := wordsOf(message)
	if calls := message.Get("tool_calls"); calls.Get("0").Exists() {
		said.ToolCalls = json.RawMessage(calls.Raw)
	}
	if said.Content == "" && said.ToolCalls == nil && hasError(completion) {
		return delivery.Reply{}, failureIn(sse.Event{}, completion, modelStatuses)
	}
	payload, err := chatPayloadOf(said, choice.Get("finish_reason").Str, call.Envelope.ToolsAllowed())
	if err != nil {
		return delivery.Reply{}, err
	}
	return wrapForeignReply(jsontext.Raw(payload), got.body)
}

// chatPayloadOf gives the same payload for a model's message whether or not that was streamed.
func chatPayloadOf(said assistantMessage, finish string, toolsAllowed bool) (chatPayload, error) {
	payload := chatPayload{Answer: thinking.Strip(said.Content), FinishReason: finishReasonOf(finish)}
	if said.Refusal != "" {
		if strings.TrimSpace(payload.Answer) == "" {
			payload.Answer = said.Refusal
		}
		payload.FinishReason = cmp.Or(payload.FinishReason, finishedRefusal)
	}
	if toolsAllowed {
		payload.ToolCalls = said.ToolCalls
	}
	if strings.TrimSpace(payload.Answer) != "" || payload.ToolCalls != nil {
		return payload, nil
	}
	reasoned := said.ToolCalls == nil && strings.TrimSpace(said.Content+said.Reasoning) != ""
	return payload, noAnswer(payload.FinishReason, reasoned)
}

// wordsOf reads the texts of a message or a delta. Its content is a string or a list of parts.
func wordsOf(message gjson.Result) assistantMessage {
	var content, reasoning, refusal strings.Builder
	reasoning.WriteString(cmp.Or(message.Get("reasoning_content").Str, message.Get("reasoning").Str))
	refusal.WriteString(message.Get("refusal").Str)
	for _, part := range message.Get("content").Array() {
		switch part.Get("type").Str {
		case "thinking", "reasoning":
			// Mistral has a list of parts within the part, and Databricks a summary.
			reasoning.WriteString(contentText(firstMember(part, "thinking", "summary", "text")))
		case "refusal":
			refusal.WriteString(part.Get("refusal").Str)
		default:
			content.WriteString(contentText(part))
		}
	}
	return assistantMessage{Content: content.String(), Reasoning: reasoning.String(), Refusal: refusal.String()}
}

// contentText reads a string, a part, or a list of those.
func contentText(content gjson.Result) string {
	var text strings.Builder
	for _, part := range content.Array() {
		text.WriteString(cmp.Or(part.Str, part.Get("text").Str))
	}
	return text.String()
}

// chatURL returns the URL of one resource of the API. The endpoint may be the API's base URL or its
// completions URL. A bare host stands for the base /v1.
func chatURL(endpoint, resource string) string {
	u, err := url.Parse(endpoint)
	if err != nil {
		return endpoint
	}
	base, full := strings.CutSuffix(strings.TrimRight(u.Path, "/"), completionsPath)
	if full && resource == completionsPath {
		return endpoint
	}
	if base == "" && !full {
		base = "/v1"
	}
	u.Path = base + resource
	return u.String()
}
