package adapter

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// LambdaInvoker invokes a function and waits.
type LambdaInvoker interface {
	// Invoke returns the response of Lambda's Invoke API, whatever its status. It never retries.
	Invoke(ctx context.Context, invocation Invocation) (*http.Response, error)
}

// Invocation is one call of a function.
type Invocation struct {
	ARN     string
	Payload []byte
	// Custom reaches the function as its client context's "custom" map.
	Custom      map[string]string
	TraceHeader string
}

// lambdaFormat gives a function the envelope as its event.
type lambdaFormat struct {
	invoker LambdaInvoker
	allowed []string
}

func (f lambdaFormat) check(arn string) error {
	if f.invoker == nil {
		return unsupported(protocol.FormatLambda)
	}
	// arn:partition:lambda:region:account:function:name[:qualifier]
	fields := strings.Split(arn, ":")
	if len(fields) < 7 || len(fields) > 8 || fields[0] != "arn" || fields[2] != "lambda" || fields[5] != "function" ||
		slices.ContainsFunc(fields, func(field string) bool { return !isAWSName(field) }) {
		return protocol.Errorf(protocol.CodeEndpointForbidden, "the address must be a function ARN, such as arn:aws:lambda:us-east-1:123456789012:function:name")
	}
	if !slices.ContainsFunc(f.allowed, func(pattern string) bool { return matchesARN(pattern, arn) }) {
		return protocol.Errorf(protocol.CodeEndpointForbidden, "the function is not among the ARNs that the deployer listed")
	}
	return nil
}

func (f lambdaFormat) call(ctx context.Context, call delivery.Call) (delivery.Reply, error) {
	if call.Purpose == delivery.Poll {
		return delivery.Reply{}, nil
	}
	if call.Purpose == delivery.Probe {
		call.Envelope = ping(call)
	}
	body, err := call.Envelope.MarshalJSON()
	if err != nil {
		return delivery.Reply{}, err
	}
	got, err := exchange(ctx, call.Purpose != delivery.Work, func(ctx context.Context) (*http.Response, error) {
		return f.invoker.Invoke(ctx, Invocation{ARN: call.Agent.Endpoint, Payload: body, Custom: call.Agent.Headers, TraceHeader: call.TraceHeader})
	})
	if err != nil || (call.Purpose == delivery.Probe && got.status == http.StatusTooManyRequests) {
		return delivery.Reply{}, err
	}
	if err := invokeFailure(got); err != nil || call.Purpose != delivery.Work {
		return delivery.Reply{}, err
	}
	return readEnvelope(got)
}

func invokeFailure(got answer) error {
	kind, _, _ := strings.Cut(got.header.Get("X-Amzn-Errortype"), ":")
	switch got.status {
	case http.StatusNotFound:
		return untouched(protocol.CodeAgentUnreachable, "the function does not exist")
	case http.StatusForbidden:
		return untouched(protocol.CodeEndpointForbidden, "the router's role may not invoke the function (%s)", kind)
	case http.StatusConflict:
		return untouched(protocol.CodeAgentUnavailable, "the function is not ready (%s)", kind)
	case http.StatusInternalServerError:
		return failed(protocol.CodeAgentUnavailable, "Lambda had an internal error (%s)", kind)
	}
	if got.header.Get("X-Amz-Function-Error") == "" {
		return got.refusal()
	}
	thrown := gjson.ParseBytes(got.body)
	if thrown.Get("errorType").Str == "Sandbox.Timedout" {
		return failed(protocol.CodeAgentTimeout, "the function ran past its own timeout")
	}
	return failed(protocol.CodeExecutionFailed, "the function failed with %s: %s", thrown.Get("errorType").Str, thrown.Get("errorMessage").Str)
}

func matchesARN(pattern, arn string) bool {
	if prefix, wild := strings.CutSuffix(strings.TrimSpace(pattern), "*"); wild {
		return strings.HasPrefix(arn, prefix)
	}
	return arn == strings.TrimSpace(pattern)
}

// isAWSName holds for text that cannot change the meaning of a host name or path that it is put in.
func isAWSName(text string) bool {
	return text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_$") == ""
}
