// Package otlp exports the router's events as OpenTelemetry spans, over HTTP. It alone imports the OpenTelemetry SDK,
// which reads the standard OTEL_* variables.
//
// A task may begin on one instance and end on another, so no span is held open. Its ids are settled beforehand, as
// task.SpanIDs, and it is made in one step from the event that ends it.
package otlp

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// serviceName is the default of OTEL_SERVICE_NAME.
const serviceName = "agent-reach"

// retries begin sooner than the SDK's five seconds, since a Lambda instance that thaws often finds its connection dead.
var retries = otlptracehttp.RetryConfig{
	Enabled: true, InitialInterval: 100 * time.Millisecond, MaxInterval: 5 * time.Second,
	MaxElapsedTime: 30 * time.Second,
}

// Exporter is a telemetry.Observer and a tracing.Sampler. It sends spans in the background, and drops them rather
// than wait if the receiver falls behind.
type Exporter struct {
	provider *sdktrace.TracerProvider
	tracer   trace.Tracer
	log      *slog.Logger
	// overdue counts the flushes that have had their time, and are still under way.
	overdue atomic.Int32
}

// Start gives nil unless the settings ask for spans. A wrong setting is logged, and gives nil too: telemetry must not
// keep the router from serving.
func Start(settings Settings, log *slog.Logger) *Exporter {
	if !settings.On {
		return nil
	}
	e, err := start(context.Background(), settings, log)
	if err != nil {
		log.Warn("no spans will be exported", "error", err)
	}
	return e
}

func start(ctx context.Context, settings Settings, log *slog.Logger) (*Exporter, error) {
	if settings.Fault != nil {
		return nil, settings.Fault
	}
	e := &Exporter{log: log}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(e.warn))
	client, err := otlptracehttp.New(ctx, otlptracehttp.WithRetry(retries))
	if err != nil {
		return nil, err
	}
	// After an error, the resource still has the attributes that could be read.
	about, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", serviceName)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	e.warn(err)
	e.provider = sdktrace.NewTracerProvider(
		sdktrace.WithBatcher(client), sdktrace.WithResource(about), sdktrace.WithIDGenerator(settledIDs{}))
	e.tracer = e.provider.Tracer("github.com/agent-reach/agent-reach")
	return e, nil
}

// Flush sends the spans that wait, and returns within the given time. An export that takes longer goes on, and until
// it ends Flush does not wait at all. So a receiver that hangs delays one request in half a minute.
func (e *Exporter) Flush(patience time.Duration) {
	if e.overdue.Load() > 0 {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		e.warn(e.provider.ForceFlush(context.Background()))
	}()
	select {
	case <-done:
	case <-time.After(patience):
		e.overdue.Add(1)
		go func() {
			<-done
			e.overdue.Add(-1)
		}()
	}
}

// Close sends the last spans, until ctx ends.
func (e *Exporter) Close(ctx context.Context) { e.warn(e.provider.Shutdown(ctx)) }

// warn logs no error, because an alarm watches those and nothing is wrong with the router.
func (e *Exporter) warn(err error) {
	if err != nil {
		e.log.Warn("trouble with exporting spans", "error", err)
	}
}
