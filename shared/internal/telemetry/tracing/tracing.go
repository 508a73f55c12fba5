// Package tracing carries a request's place in a distributed trace, and converts between the X-Ray
// and W3C forms of it. It records nothing itself: that is a Tracer's job.
package tracing

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/lazyregexp"
)

// Span is a place in a trace.
type Span struct {
	// Trace is 32 hex digits, and ID 16 or none.
	Trace, ID string
	Sampled   bool
}

// Origin holds the trace headers that a request arrived with. Either part may be zero.
type Origin struct {
	XRay, W3C Span
	// Batch says that XRay is the trace of a batch of messages, which have nothing else in common.
	Batch bool
}

// Tracer records the router's work.
type Tracer interface {
	// Annotate marks the work done under the returned context with the envelope's trace_id.
	Annotate(ctx context.Context, traceID string) context.Context
	// Call starts the record of a call to an agent. The Span is zero if there is no trace to join.
	Call(ctx context.Context, agent string) (span Span, end func(error))
}

// Off records nothing.
type Off struct{}

// Annotate does nothing.
func (Off) Annotate(ctx context.Context, _ string) context.Context { return ctx }

// Call does nothing.
func (Off) Call(context.Context, string) (Span, func(error)) { return Span{}, func(error) {} }

var traceParent = lazyregexp.New(`^[0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]([0-9a-f])(?:-|$)`)

func isHex(text string, digits int) bool {
	return len(text) == digits && strings.Trim(text, "0123456789abcdef") == ""
}

// ParseXRay reads an X-Amzn-Trace-Id header. It gives the zero Span for a malformed one.
func ParseXRay(header string) Span {
	var span Span
	for field := range strings.SplitSeq(header, ";") {
		key, value, _ := strings.Cut(strings.TrimSpace(field), "=")
		switch key {
		case "Root":
			parts := strings.Split(value, "-")
			if len(parts) == 3 && parts[0] == "1" && isHex(parts[1], 8) && isHex(parts[2], 24) {
				span.Trace = parts[1] + parts[2]
			}
		case "Parent":
			if isHex(value, 16) {
				span.ID = value
			}
		case "Sampled":
			span.Sampled = value == "1"
		}
	}
	if span.Trace == "" {
		return Span{}
	}
	return span
}

// ParseW3C reads a traceparent header. It gives the zero Span for a malformed one.
func ParseW3C(header string) Span {
	parts := traceParent().FindStringSubmatch(header)
	if parts == nil || strings.Trim(parts[1], "0") == "" {
		return Span{}
	}
	return Span{Trace: parts[1], ID: parts[2], Sampled: strings.ContainsAny(parts[3], "13579bdf")}
}

// NewRoot makes an id in X-Ray's form, for a request that came with none.
func NewRoot(now time.Time) string {
	return fmt.Sprintf("1-%08x-%08x%016x", uint32(now.Unix()), rand.Uint32(), rand.Uint64())
}

// Within starts a span in the trace that an envelope's trace_id names. Free text maps to a fixed trace.
func Within(traceID string) Span {
	trace := traceID
	if len(trace) == 35 && strings.HasPrefix(trace, "1-") {
		trace = trace[2:10] + trace[11:]
	}
	// All zeros is no valid id. It is what OpenTelemetry gives a program that has no span.
	if !isHex(trace, 32) || strings.Trim(trace, "0") == "" {
		sum := sha256.Sum256([]byte(traceID))
		trace = hex.EncodeToString(sum[:16])
	}
	return Span{Trace: trace, ID: fmt.Sprintf("%016x", rand.Uint64()|1)}
}

// Headers gives X-Amzn-Trace-Id and traceparent for a call to an agent, given the Tracer's span for it. A trace_id in
// the W3C form is the caller's own trace, so traceparent continues that one even while X-Ray records another.
func Headers(ctx context.Context, span Span, traceID string) (xray, w3c string) {
	own := Within(traceID)
	if span.Trace == "" {
		span = own
	}
	if own.Trace != traceID {
		return span.XRay(), span.W3C()
	}
	origin := OriginOf(ctx).W3C
	own.Sampled = origin.Trace != traceID || origin.Sampled // After a queue, the caller's choice is unknown.
	return span.XRay(), own.W3C()
}

// Root is the trace's id as X-Ray writes it, or empty.
func (s Span) Root() string {
	if s.Trace == "" {
		return ""
	}
	return "1-" + s.Trace[:8] + "-" + s.Trace[8:]
}

// XRay is the span as an X-Amzn-Trace-Id header, or empty.
func (s Span) XRay() string {
	if s.Trace == "" {
		return ""
	}
	header := "Root=" + s.Root()
	if s.ID != "" {
		header += ";Parent=" + s.ID
	}
	return header + ";Sampled=" + s.flag()
}

// W3C is the span as a traceparent header.
func (s Span) W3C() string { return "00-" + s.Trace + "-" + s.ID + "-0" + s.flag() }

func (s Span) flag() string {
	if s.Sampled {
		return "1"
	}
	return "0"
}

type originKey struct{}

// WithOrigin attaches a request's origin to its context.
func WithOrigin(ctx context.Context, origin Origin) context.Context {
	return context.WithValue(ctx, originKey{}, origin)
}

// OriginOf returns what WithOrigin attached.
func OriginOf(ctx context.Context) Origin {
	origin, _ := ctx.Value(originKey{}).(Origin)
	return origin
}
