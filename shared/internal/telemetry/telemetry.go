// Package telemetry turns the router's typed events into log lines, metrics and spans. No event logs a payload,
// or an error text that could quote one.
package telemetry

import (
	"context"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/taskview"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Event is something that happened and that operators count.
type Event interface {
	Observable
	line() slog.Record
	samples() []Sample
}

// Sample is one value of a metric. template.yaml has alarms and a dashboard on the metrics, by these names.
type Sample struct {
	Name, Unit string
	Value      float64
}

// RouterError counts one line that is logged as an error.
var RouterError = count("RouterErrors", 1)

// MetricsHandler is a log handler that also publishes metrics.
type MetricsHandler interface {
	HandleMetrics(ctx context.Context, line slog.Record, samples []Sample) error
}

// Record observes and logs an event. If the log's handler is a MetricsHandler, it also gets the event's metrics.
// The type parameter keeps the event off the heap.
func Record[E Event](ctx context.Context, log *slog.Logger, event E) {
	lines := tellObservers(log.Handler(), event)
	line := event.line()
	if !lines.Enabled(ctx, line.Level) {
		return
	}
	// There is nowhere to report a log that fails.
	if handler, ok := lines.(MetricsHandler); ok {
		_ = handler.HandleMetrics(ctx, line, event.samples())
	} else {
		_ = lines.Handle(ctx, line)
	}
}

// Panicked logs a recovered panic with its stack, and gives the error to report for it. The attrs say where it was.
func Panicked(ctx context.Context, log *slog.Logger, cause any, attrs ...any) *protocol.Error {
	log.ErrorContext(ctx, "panic", append(attrs, "cause", cause, "stack", string(debug.Stack()))...)
	return protocol.Errorf(protocol.CodeInternal, "the router panicked on this message; its log has the cause")
}

// Guard runs work, and turns a panic in it into the error of Panicked. A goroutine needs a guard of its own, or its
// panic ends the whole process.
func Guard(ctx context.Context, log *slog.Logger, work func() error, attrs ...any) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = Panicked(ctx, log, cause, attrs...)
		}
	}()
	return work()
}

func count(name string, n int) Sample { return Sample{name, "Count", float64(n)} }

func countIf(name string, happened bool) Sample {
	if happened {
		return count(name, 1)
	}
	return count(name, 0)
}

func duration(name string, d time.Duration) Sample {
	return Sample{name, "Milliseconds", taskview.Milliseconds(d)}
}
