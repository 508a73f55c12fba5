package otlp

import (
	"cmp"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/agent-reach/agent-reach/shared/internal/core/spend"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// invokeAgent is the GenAI conventions' name for a call that gives an agent work.
const invokeAgent = "invoke_agent"

// Received exports a refused request. One that was accepted is exported as a task, when that ends.
func (e *Exporter) Received(event telemetry.Received) {
	if event.Span.Sampled {
		e.export("refusal", trace.SpanKindServer, event.Hop, attribute.String("reach.sender", event.Message.Sender))
	}
}

// Called exports a call. Only one that delivers work is a GenAI operation.
func (e *Exporter) Called(event telemetry.Called) {
	if !event.Span.Sampled {
		return
	}
	if event.Purpose != delivery.Work {
		e.export(event.Purpose.String(), trace.SpanKindClient, event.Hop, attribute.String("reach.agent", event.Agent))
		return
	}
	provider := serviceName
	if event.Format == protocol.FormatOpenAI {
		provider = "openai"
	}
	attributes := []attribute.KeyValue{
		attribute.String("gen_ai.operation.name", invokeAgent),
		attribute.String("gen_ai.provider.name", provider),
		attribute.String("gen_ai.agent.id", event.Agent),
		attribute.String("gen_ai.agent.name", event.Agent),
		attribute.String("gen_ai.request.model", event.Model),
		attribute.String("reach.agent.format", string(cmp.Or(event.Format, protocol.FormatJSON))),
		attribute.Int("reach.attempt", event.Message.Metadata.Attempt),
	}
	if spend.Tokens(event.Usage) > 0 {
		attributes = append(attributes,
			attribute.Int64("gen_ai.usage.input_tokens", event.Usage.InputTokens),
			attribute.Int64("gen_ai.usage.output_tokens", event.Usage.OutputTokens))
	}
	e.export(invokeAgent+" "+event.Agent, trace.SpanKindClient, event.Hop, attributes...)
}

// Finished exports a task. Its usage is not under the GenAI names, or a receiver would add it to that of its calls.
func (e *Exporter) Finished(event telemetry.Finished) {
	if !event.Span.Sampled {
		return
	}
	attributes := []attribute.KeyValue{
		attribute.String("reach.sender", event.Message.Sender),
		attribute.String("reach.agent", event.Agent),
		attribute.String("reach.rule", event.Message.Metadata.Rule),
	}
	if !spend.IsZero(event.Usage) {
		attributes = append(attributes,
			attribute.Int64("reach.usage.input_tokens", event.Usage.InputTokens),
			attribute.Int64("reach.usage.output_tokens", event.Usage.OutputTokens),
			attribute.Float64("reach.usage.cost", event.Usage.Cost))
	}
	e.export("task", trace.SpanKindServer, event.Hop, attributes...)
}

// Spent does nothing: a task's span has its usage.
func (*Exporter) Spent(telemetry.Spent) {}

// Faulted does nothing.
func (*Exporter) Faulted() {}

// export queues one span. Of a failure it records the code, since the text may quote a payload.
func (e *Exporter) export(name string, kind trace.SpanKind, hop telemetry.Hop, attributes ...attribute.KeyValue) {
	code := string(hop.ErrorCode())
	attributes = append(attributes,
		attribute.String("gen_ai.conversation.id", hop.Message.CorrelationID),
		attribute.String("reach.task_id", hop.Message.TaskID),
		attribute.String("reach.trace_id", hop.Message.TraceID),
		attribute.String("reach.stage", string(hop.Stage)),
		attribute.String("reach.status", string(hop.Status)),
		attribute.String("error.type", code))
	_, span := e.tracer.Start(contextFor(hop.Span), name,
		trace.WithSpanKind(kind), trace.WithTimestamp(hop.Began), trace.WithAttributes(tidy(attributes)...))
	if code != "" {
		span.SetStatus(codes.Error, code)
	}
	span.End(trace.WithTimestamp(hop.Began.Add(hop.Latency)))
}

// tidy leaves out empty texts, and mends those that are not UTF-8: one of them would lose its whole batch.
func tidy(attributes []attribute.KeyValue) []attribute.KeyValue {
	for i, a := range attributes {
		if a.Value.Type() == attribute.STRING {
			attributes[i] = a.Key.String(strings.ToValidUTF8(a.Value.AsString(), "\uFFFD"))
		}
	}
	return slices.DeleteFunc(attributes, func(a attribute.KeyValue) bool {
		return a.Value.Type() == attribute.STRING && a.Value.AsString() == ""
	})
}
