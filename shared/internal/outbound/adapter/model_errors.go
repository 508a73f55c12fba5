package adapter

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tmaxmax/go-sse"

	"github.com/agent-reach/agent-reach/shared/internal/core/lazyregexp"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// statusOverloaded is not in the HTTP standard. Anthropic's API answers with it, and so do the gateways before that.
const statusOverloaded = 529

// statusRule says which error code an HTTP status stands for. Only AGENT_UNAVAILABLE is retried.
type statusRule func(status int) protocol.Code

// plainStatuses is the rule for an agent of any kind. Its 500 is as a rule a bug, which would only happen again.
func plainStatuses(status int) protocol.Code {
	if status == http.StatusRequestTimeout || status == statusOverloaded {
		return protocol.CodeAgentUnavailable
	}
	return codeOfStatus(status)
}

// modelStatuses is the rule of OpenAI's own clients.
func modelStatuses(status int) protocol.Code {
	if status == http.StatusConflict || status/100 == 5 {
		return protocol.CodeAgentUnavailable
	}
	return plainStatuses(status)
}

// modelRefusal is the failure of a model server's 4xx or 5xx. It heeds the headers that OpenAI's clients heed.
func modelRefusal(refused response) error {
	rule := modelStatuses
	if refused.header.Get("X-Should-Retry") == "false" {
		rule = codeOfStatus // That server has retried already, or knows that it is no use.
	}
	err := refused.refusalBy(rule)
	milliseconds, _ := strconv.ParseFloat(refused.header.Get("Retry-After-Ms"), 64)
	if failure, ok := errors.AsType[*delivery.Failure](err); ok && milliseconds > 0 {
		failure.Err.RetryAfter = waitOf(milliseconds * time.Millisecond.Seconds())
	}
	return err
}

// errorNames are the names of events that end a stream in failure. An error of one tool or step does not.
var errorNames = []string{"error", "failed", "abort", "run_error", "run_failed", "response.error", "response.failed"}

// reportedError gives the failure that an event or a body reports in one of the ways of model servers, or nil.
func reportedError(event sse.Event, data gjson.Result, rule statusRule) error {
	isError := slices.Contains(errorNames, nameOf(event, data)) || data.Get("object").Str == "error"
	switch {
	case isError && data.Get("response.error").IsObject():
		return failureIn(event, data.Get("response"), rule) // The Responses API has the error within the response.
	case isError || hasError(data):
		return failureIn(event, data, rule)
	}
	return failedChoice(data.Get("choices.0"), rule)
}

// hasError passes over the blank error that some gateways send with every success.
func hasError(object gjson.Result) bool {
	field := object.Get("error")
	says := func(value gjson.Result) bool { return value.Str != "" || value.Bool() || value.Type == gjson.JSON }
	if field.IsObject() {
		return slices.ContainsFunc(field.Get("@values").Array(), says)
	}
	return field.Str != "" || field.Type == gjson.True
}

// brokenOff has the finish reasons of a model that could not go on, with the status that each stands for, if any.
var brokenOff = map[string]int{
	"error": 0, "abort": 0,
	"insufficient_system_resource": http.StatusServiceUnavailable, // DeepSeek
	"network_error":                http.StatusBadGateway,         // GLM
}

// failedChoice gives the failure of a model that broke off, or nil.
func failedChoice(choice gjson.Result, rule statusRule) error {
	reason := choice.Get("finish_reason").Str
	if status, ok := brokenOff[reason]; ok {
		return failed(rule(cmp.Or(status, statusIn(choice))), "the model stopped with the finish reason %q%s",
			reason, response{body: []byte(choice.Raw)}.reason())
	}
	if hasError(choice) {
		return failureIn(sse.Event{}, choice, rule)
	}
	return nil
}

// notACompletion explains a model server's 200 that has no message.
func notACompletion(body gjson.Result) error {
	if body.IsArray() {
		body = body.Get("0") // Gemini puts its error in a list.
	}
	if err := reportedError(sse.Event{}, body, modelStatuses); err != nil {
		return err
	}
	if err := noAnswer(finishReasonOf(body.Get("choices.0.finish_reason").Str), false); err != nil {
		return err // Azure leaves a filtered message out.
	}
	if modelStatuses(statusIn(body)) == protocol.CodeAgentUnavailable {
		return failureIn(sse.Event{}, body, modelStatuses) // An error in a form of the server's own.
	}
	return invalidReply("the agent's reply is no chat completion: it has no choices[0].message%s",
		response{body: []byte(body.Raw)}.reason())
}

// failureIn reads an error that came after the status 200 had been sent.
func failureIn(event sse.Event, data gjson.Result, rule statusRule) error {
	reason := ": " + cmp.Or(data.Str, event.Data, "it gave no reason")
	if data.IsObject() {
		reason = cmp.Or(response{body: []byte(data.Raw)}.reason(), reason)
	}
	return failed(rule(statusIn(data)), "the agent reported an error%s", reason)
}

// These find the kind of an error in its type, code or message.
var (
	busyWords = lazyregexp.New(`(?i)rate.?limit|too.?many.?requests|overloaded|resource.?exhausted|throttl|` +
		`server.?(is.?)?busy|(service|temporarily).?unavailable|限流|速率限制|繁忙`)
	serverErrorWords = lazyregexp.New(`(?i)server.?error|internal.?error|^api_error$`)
)

// statusIn gives the HTTP status that an error in a body stands for, or zero. Some servers put the status in the
// error's code, and the others say it in words.
func statusIn(data gjson.Result) int {
	fields := data.Get("[error.code,error.status,error.type,code," + strings.Join(reasonPaths, ",") + "]").Array()
	for _, field := range fields {
		if status := field.Int(); status >= 400 && status <= 599 {
			return int(status)
		}
	}
	for _, field := range fields {
		switch {
		case busyWords().MatchString(field.Str):
			return http.StatusTooManyRequests
		case serverErrorWords().MatchString(field.Str):
			return http.StatusInternalServerError
		}
	}
	return 0
}
