package adapter

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	maxMessageRunes = 1000
	// A shorter header value is no secret, and hiding it would garble ordinary words.
	minSecretBytes = 6
)

// failed is a failure after which the agent may have acted.
func failed(code protocol.Code, format string, args ...any) *delivery.Failure {
	return &delivery.Failure{Err: protocol.Errorf(code, format, args...)}
}

// untouched is a failure that the agent certainly did not act on.
func untouched(code protocol.Code, format string, args ...any) *delivery.Failure {
	return &delivery.Failure{Err: protocol.Errorf(code, format, args...), Untouched: true}
}

func invalidReply(format string, args ...any) error {
	return failed(protocol.CodeInvalidResponse, format, args...)
}

// ours is a failure of the router's own infrastructure.
func ours(sentNothing bool, message string) *delivery.Failure {
	return &delivery.Failure{Err: protocol.Errorf(protocol.CodeStoreUnavailable, "%s", message), Untouched: sentNothing, Ours: true}
}

// asFailure gives every error one shape, and hides the credentials that an agent may have echoed.
func asFailure(err error, call delivery.Call) *delivery.Failure {
	failure, ok := errors.AsType[*delivery.Failure](err)
	if !ok {
		failure = untouched(protocol.CodeInvalidEnvelope, "the message cannot be encoded: %v", err)
		if refusal, ok := errors.AsType[*protocol.Error](err); ok {
			failure.Err = refusal
		}
	}
	failure.Err.Message = fmt.Sprintf("%.*s", maxMessageRunes, redact(failure.Err.Message, call.Agent))
	return failure
}

func redact(message string, agent protocol.Registration) string {
	var secrets []string
	for _, value := range agent.Headers {
		value = strings.TrimSpace(value)
		// The last word is the token of "Bearer <token>".
		secrets = append(secrets, value, value[strings.LastIndex(value, " ")+1:])
	}
	if endpoint, err := url.Parse(agent.Endpoint); err == nil {
		secrets = append(secrets, endpoint.RawQuery)
		for _, values := range endpoint.Query() {
			secrets = append(secrets, values...)
		}
	}
	for _, secret := range secrets {
		if len(secret) >= minSecretBytes {
			message = strings.ReplaceAll(message, secret, protocol.Redacted)
		}
	}
	return message
}

// interrupted is the failure of a call whose context has ended.
func interrupted(ctx context.Context, sentNothing bool) *delivery.Failure {
	failure := failed(protocol.CodeAgentTimeout, "the agent did not answer in time")
	if errors.Is(context.Cause(ctx), context.Canceled) {
		failure.Err.Message = "the call was cut off before the agent answered"
	}
	failure.Untouched = sentNothing
	return failure
}

// transportFailure classifies by type and never quotes err, whose text holds the URL.
func transportFailure(ctx context.Context, err error, connected bool) *delivery.Failure {
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		return &delivery.Failure{Err: new(*refusal), Untouched: true, Ours: refusal.Code == protocol.CodeStoreUnavailable}
	}
	switch {
	case ctx.Err() != nil:
		return interrupted(ctx, !connected)
	case connected:
		return failed(protocol.CodeAgentUnreachable, "the connection broke before the agent had answered")
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return ours(true, "the router has too many connections open")
	}
	if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() {
		return untouched(protocol.CodeConnectTimeout, "no connection to the agent was made in time")
	}
	return untouched(protocol.CodeAgentUnreachable, "cannot connect to the agent: %s", dialCause(err))
}

func dialCause(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "its host name does not resolve"
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return certificate.Err.Error()
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return "it speaks http, not https"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	return "the connection or its TLS handshake failed"
}

// refusal is the failure that the answer's status stands for, or nil for 2xx.
func (a answer) refusal() error {
	if a.status/100 == 2 {
		return nil
	}
	if a.status/100 == 3 {
		return invalidReply("the agent answered with a redirect (HTTP %d), which the router does not follow; register the final URL", a.status)
	}
	code := protocol.CodeExecutionFailed
	switch a.status {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		code = protocol.CodeAgentUnavailable
	}
	failure := failed(code, "the agent answered HTTP %d%s", a.status, a.reason())
	failure.Untouched = a.status == http.StatusTooManyRequests || a.status == http.StatusServiceUnavailable
	if envelope, err := parseReply(a.body); err == nil {
		adoptAgentError(failure, envelope)
	}
	failure.Err.RetryAfter = retryAfter(a.header.Get("Retry-After"), time.Now())
	return failure
}

// adoptAgentError lets what an error envelope says outright win over what its status implies.
func adoptAgentError(failure *delivery.Failure, envelope *protocol.Envelope) {
	coded := gjson.GetBytes(envelope.Payload, "error_code").Str != ""
	if !coded && envelope.MsgType != protocol.TypeError {
		return
	}
	own := envelope.Failure()
	if !gjson.GetBytes(envelope.Payload, "retryable").IsBool() {
		own.Retryable = failure.Err.Retryable
	}
	if !coded {
		own.Code = failure.Err.Code
	}
	failure.Err, failure.FromAgent = own, coded
}

// reason is ": " and the server's own explanation, where it gave one as JSON or plain text.
func (a answer) reason() string {
	if a.isJSON() {
		for _, path := range [...]string{"error.message", "error_message", "error", "message", "detail"} {
			if text := gjson.GetBytes(a.body, path).Str; text != "" {
				return ": " + text
			}
		}
	} else if text := strings.Join(strings.Fields(string(a.body)), " "); text != "" && strings.HasPrefix(a.header.Get("Content-Type"), "text/plain") {
		return ": " + strings.ToValidUTF8(text, "?")
	}
	return ""
}

// alive judges the answer to a probe.
func (a answer) alive() error {
	if a.status == http.StatusNotFound || a.status >= 500 {
		return a.refusal()
	}
	return nil
}

// retryAfter reads seconds or an HTTP date. Anything else is no wait.
func retryAfter(value string, now time.Time) time.Duration {
	longest := float64(protocol.MaxTaskTimeout)
	seconds, _ := strconv.ParseFloat(value, 64)
	if at, err := http.ParseTime(value); err == nil {
		seconds = at.Sub(now).Seconds()
	}
	if seconds > 0 {
		return time.Duration(min(seconds, longest) * float64(time.Second))
	}
	return 0
}
