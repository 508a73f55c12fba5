// Package xraytrace records calls to agents and to AWS as X-Ray subsegments. It alone imports the X-Ray
// SDK, which AWS has in maintenance mode.
//
// A subsegment hangs under the context's tracing.Origin. Work that came by queue therefore stays in the
// trace of the request that caused it, whatever else is in the batch.
package xraytrace

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-xray-sdk-go/v2/header"
	"github.com/aws/aws-xray-sdk-go/v2/xray"
	"github.com/aws/aws-xray-sdk-go/v2/xraylog"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/agent-reach/agent-reach/shared/internal/telemetry/tracing"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// The SDK's log is off: it would put plain text among the JSON lines, and its errors never affect a request.
func init() { xray.SetLogger(xraylog.NullLogger) }

// Tracer implements tracing.Tracer.
type Tracer struct{}

type traceIDKey struct{}

// Annotate implements tracing.Tracer.
func (Tracer) Annotate(ctx context.Context, traceID string) context.Context {
	return context.WithValue(ctx, traceIDKey{}, traceID)
}

// Call implements tracing.Tracer. Of a failure it records the code, since the text may quote a payload.
func (Tracer) Call(ctx context.Context, agent string) (tracing.Span, func(error)) {
	span := tracing.OriginOf(ctx).XRay
	segment := begin(ctx, agent, "remote")
	if segment == nil {
		if span.Trace != "" && span.ID == "" {
			span.ID = xray.NewSegmentID()
		}
		return span, func(error) {}
	}
	span.ID = segment.ID
	return span, func(err error) {
		segment.Annotations["agent"] = agent
		if err != nil {
			segment.Fault = true
			segment.Annotations["error_code"] = string(protocol.CodeOf(err))
		}
		segment.Close(nil)
	}
}

// Instrument returns a config whose clients record each of their calls.
func Instrument(config aws.Config) aws.Config {
	config.APIOptions = append(slices.Clip(config.APIOptions), func(stack *middleware.Stack) error {
		record := middleware.InitializeMiddlewareFunc("XRaySubsegment", recordAWSCall)
		return stack.Initialize.Add(record, middleware.After)
	})
	return config
}

// recordAWSCall stands in for the SDK's own middleware, which knows no annotations, needs a segment in
// every context, and drops the Lineage field from the trace header.
func recordAWSCall(
	ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
) (middleware.InitializeOutput, middleware.Metadata, error) {
	segment := begin(ctx, awsmiddleware.GetServiceID(ctx), "aws")
	out, metadata, err := next.HandleInitialize(ctx, in)
	if segment == nil {
		return out, metadata, err
	}
	details := segment.GetAWS()
	details["operation"], details["region"] = middleware.GetOperationName(ctx), awsmiddleware.GetRegion(ctx)
	if id, ok := awsmiddleware.GetRequestIDMetadata(metadata); ok {
		details["request_id"] = id
	}
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		status := response.HTTPStatusCode()
		segment.GetHTTP().GetResponse().Status = status
		segment.Error = status >= http.StatusBadRequest && status < http.StatusInternalServerError
	}
	segment.Fault = err != nil && !segment.Error
	segment.Close(nil)
	return out, metadata, err
}

// begin starts a subsegment, or gives nil if the trace is not sampled. Each has its own facade segment, so that it
// is sent as it ends, and concurrent ones share nothing.
func begin(ctx context.Context, name, namespace string) *xray.Segment {
	origin := tracing.OriginOf(ctx).XRay
	if !origin.Sampled || origin.ID == "" || xray.SdkDisabled() {
		return nil
	}
	within, _ := xray.BeginFacadeSegment(ctx, "facade", header.FromString(origin.XRay()))
	_, segment := xray.BeginSubsegment(within, strings.Map(nameRune, name))
	segment.Namespace, segment.Annotations = namespace, map[string]any{}
	if traceID, ok := ctx.Value(traceIDKey{}).(string); ok {
		segment.Annotations["trace_id"] = traceID
	}
	return segment
}

// nameRune replaces the characters for which X-Ray would drop a subsegment.
func nameRune(r rune) rune {
	if unicode.IsLetter(r) || unicode.IsNumber(r) || strings.ContainsRune(` _.:/%&#=+\-@`, r) {
		return r
	}
	return '_'
}
