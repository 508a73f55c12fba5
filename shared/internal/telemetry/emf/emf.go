// Package emf publishes the router's metrics to CloudWatch, in the embedded metric format. A metric rides on the log
// line of its event, so it costs no call and no second line.
package emf

import (
	"context"
	"log/slog"

	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
)

// Namespace holds the metrics. Their one dimension is Stack: CloudWatch bills by the month for each combination,
// and the log lines already tell agents and rules apart.
const Namespace = "AgentReach"

type metadata struct {
	Timestamp         int64
	CloudWatchMetrics []directive
}

type directive struct {
	Namespace  string
	Dimensions [][]string
	Metrics    []metric
}

type metric struct{ Name, Unit string }

type handler struct {
	slog.Handler
	stack string
}

// NewHandler makes a telemetry.MetricsHandler from a handler that writes JSON.
func NewHandler(lines slog.Handler, stack string) slog.Handler { return handler{lines, stack} }

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.stack}
}

// Handle counts every error, whichever code or library logs it.
func (h handler) Handle(ctx context.Context, line slog.Record) error {
	if line.Level >= slog.LevelError {
		return h.HandleMetrics(ctx, line.Clone(), []telemetry.Sample{telemetry.RouterError})
	}
	return h.Handler.Handle(ctx, line)
}

func (h handler) HandleMetrics(ctx context.Context, line slog.Record, samples []telemetry.Sample) error {
	declared := directive{Namespace: Namespace, Dimensions: [][]string{{"Stack"}}}
	for _, sample := range samples {
		declared.Metrics = append(declared.Metrics, metric{sample.Name, sample.Unit})
		line.AddAttrs(slog.Float64(sample.Name, sample.Value))
	}
	if len(samples) > 0 {
		line.Add("Stack", h.stack, "_aws", metadata{line.Time.UnixMilli(), []directive{declared}})
	}
	return h.Handler.Handle(ctx, line)
}
