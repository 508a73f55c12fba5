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
	// minSecretBytes is the shortest header value that is redacted. Hiding shorter ones would garble words.
	minSecretBytes = 6
)

// failed returns a failure after which the agent may have acted.
func failed(code protocol.Code, format string, args ...any) *delivery.Failure {
	return &delivery.Failure{Err: protocol.Errorf(code, format, args...)}
}

// untouched returns a failure for a call that the agent certainly did not act on.
func untouched(code protocol.Code, format string, args ...any) *delivery.Failure {
	return &delivery.Failure{Err: protocol.Errorf(code, format, args...), Untouched: true}
}

func invalidReply(format string, args ...any) error {
	return failed(protocol.CodeInvalidResponse, format, args...)
}

// routerFailure returns a failure of the router's own infrastructure.
func routerFailure(sentNothing bool, message string) *delivery.Failure {
	err := protocol.Errorf(protocol.CodeStoreUnavailable, "%s", message)
	return &delivery.Failure{Err: err, Untouched: sentNothing, Ours: true}
}

// asFailure turns any error into a *delivery.Failure, and redacts credentials that the agent may have echoed.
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
	for _, address := range []string{agent.Endpoint, agent.HealthURL} {
		parsed, err := url.Parse(address)
		if err != nil {
			continue
		}
		secrets = append(secrets, parsed.RawQuery)
		for _, values := range parsed.Query() {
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

// transportFailure classifies an error of the HTTP client by its type. It never quotes the error, because
// its text holds the URL, which may hold a secret.
func transportFailure(ctx context.Context, err error, connected bool) *delivery.Failure {
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		ours := refusal.Code == protocol.CodeStoreUnavailable
		return &delivery.Failure{Err: new(*refusal), Untouched: true, Ours: ours}
	}
	switch {
	case ctx.Err() != nil:
		return interrupted(ctx, !connected)
	case errors.Is(err, errNotTaken):
		return untouched(protocol.CodeAgentUnreachable, "the agent's server did not take the request")
	case connected:
		return failed(protocol.CodeAgentUnreachable, "the connection broke before the agent had answered")
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return routerFailure(true, "the router has too many connections open")
	}
	network, ok := errors.AsType[net.Error](err)
	if ok && network.Timeout() {
		return untouched(protocol.CodeConnectTimeout, "no connection to the agent was made in time")
	}
	return untouched(protocol.CodeAgentUnreachable, "cannot connect to the agent: %s", dialCause(err))
}

// notTakenByAWS reports whether the error of one request proves that the AWS service did not carry it out:
// there was no connection, or the service refused.
func notTakenByAWS(err error) bool {
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network.Op == "dial"
	}
	var answer interface{ HTTPStatusCode() int }
	if !errors.As(err, &answer) {
		return false
	}
	status := answer.HTTPStatusCode()
	return status/100 == 4 || status == http.StatusServiceUnavailable
}

func dialCause(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "its host name does not resolve"
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return certificate.Err.Error()
	}
	if record, ok := errors.AsType[tls.RecordHeaderError](err); ok && string(record.RecordHeader[:]) == "HTTP/" {
		return "it speaks http, not https"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	return "the connection or its TLS handshake failed"
}

// refusal returns the failure that the response's status stands for, or nil for 2xx.
func (r response) refusal() error { return r.refusalBy(codeOfStatus) }

func (r response) refusalBy(rule statusRule) error {
	if r.status/100 == 2 {
		return nil
	}
	if r.status/100 == 3 {
		return invalidReply("the agent answered with a redirect (HTTP %d), which the router does not follow; "+
			"register the final URL", r.status)
	}
	failure := failed(rule(r.status), "the agent answered HTTP %d%s", r.status, r.reason())
	failure.HTTPStatus = r.status
	failure.Untouched = r.status == http.StatusTooManyRequests || r.status == http.StatusServiceUnavailable
	envelope, err := parseReply(r.body)
	if err == nil {
		adoptAgentError(failure, envelope)
		failure.Said = envelope
	}
	failure.Err.RetryAfter = retryAfter(r.header.Get("Retry-After"), time.Now())
	return failure
}

func codeOfStatus(status int) protocol.Code {
	switch status {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return protocol.CodeAgentUnavailable
	default:
		return protocol.CodeExecutionFailed
	}
}

// adoptAgentError prefers the code and the retryable flag in an error envelope to those that the status implies.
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

// reasonPaths are where servers explain an error in JSON.
var reasonPaths = []string{
	"error.message", "error_message", "error", "message", "detail",
	"error_msg", "msg", "base_resp.status_msg", "0.error.message",
}

// reason returns ": " and the server's own explanation, or "" if it gave none as JSON or plain text.
func (r response) reason() string {
	if r.isJSON() {
		for _, path := range reasonPaths {
			text := gjson.GetBytes(r.body, path).Str
			if text != "" {
				return ": " + text
			}
		}
		return ""
	}
	text := strings.Join(strings.Fields(string(r.body)), " ")
	if text == "" || !r.claimsPlainText() {
		return ""
	}
	return ": " + strings.ToValidUTF8(text, "?")
}

// probeError returns nil if the response to a probe shows that the agent is up. Any status but 404 and 5xx does.
func (r response) probeError() error {
	if r.status == http.StatusNotFound || r.status >= 500 {
		return r.refusal()
	}
	return nil
}

// retryAfter reads a Retry-After header, which holds seconds or an HTTP date. Anything else gives zero.
func retryAfter(value string, now time.Time) time.Duration {
	seconds, _ := strconv.ParseFloat(value, 64)
	at, err := http.ParseTime(value)
	if err == nil {
		seconds = at.Sub(now).Seconds()
	}
	return waitOf(seconds)
}

// waitOf holds the wait that an agent asks for between zero and the longest life of a task.
func waitOf(seconds float64) time.Duration {
	if seconds > 0 {
		return time.Duration(min(seconds, float64(protocol.MaxTaskTimeout)) * float64(time.Second))
	}
	return 0
}
