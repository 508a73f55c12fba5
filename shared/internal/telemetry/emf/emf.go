// Package emf turns the router's log lines into CloudWatch metrics, in the embedded metric format.
// A metric rides on the line that it comes from, so it costs no call and no second line.
package emf

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Namespace holds the metrics. Their one dimension is Stack: CloudWatch bills by the month for each
// combination, and the log lines already tell agents and rules apart.
const Namespace = "AgentReach"

// The metrics. template.yaml has alarms and a dashboard on them.
var (
	requests     = metric{"Requests", "Count"}
	refusals     = metric{"Refusals", "Count"}
	agentLatency = metric{"AgentLatency", "Milliseconds"}
	agentErrors  = metric{"AgentErrors", "Count"}
	taskLatency  = metric{"TaskLatency", "Milliseconds"}
	tasksFailed  = metric{"TasksFailed", "Count"}
	routerErrors = metric{"RouterErrors", "Count"}
	sweeps       = metric{"Sweeps", "Count"}
	// sweepMetrics are named by the fields of the "sweep" line.
	sweepMetrics = map[string]metric{
		"agents": {"Agents", "Count"}, "agents_offline": {"AgentsOffline", "Count"},
		"recovered": {"TasksRecovered", "Count"}, "dead_letters": {"DeadLetters", "Count"},
	}
)

type metric struct{ Name, Unit string }

type directive struct {
	Namespace  string
	Dimensions [][]string
	Metrics    []metric
}

type metadata struct {
	Timestamp         int64
	CloudWatchMetrics []directive
}

type handler struct {
	slog.Handler
	stack string
}

// NewHandler adds metrics to the lines that lines writes, which must be JSON.
func NewHandler(lines slog.Handler, stack string) slog.Handler { return handler{lines, stack} }

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.stack}
}

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	samples := measure(record)
	if len(samples) == 0 {
		return h.Handler.Handle(ctx, record)
	}
	record = record.Clone()
	declared := directive{Namespace: Namespace, Dimensions: [][]string{{"Stack"}}}
	for _, s := range samples {
		declared.Metrics = append(declared.Metrics, s.metric)
		record.AddAttrs(slog.Attr{Key: s.Name, Value: s.value})
	}
	record.AddAttrs(slog.String("Stack", h.stack), slog.Any("_aws", metadata{record.Time.UnixMilli(), []directive{declared}}))
	return h.Handler.Handle(ctx, record)
}

type sample struct {
	metric
	value slog.Value
}

func (m metric) count(happened bool) sample {
	if happened {
		return sample{m, slog.IntValue(1)}
	}
	return sample{m, slog.IntValue(0)}
}

func measure(record slog.Record) []sample {
	field := func(key string) (value slog.Value) {
		record.Attrs(func(attr slog.Attr) bool {
			if attr.Key == key {
				value = attr.Value
			}
			return attr.Key != key
		})
		return value
	}
	is := func(key, want string) bool { return field(key).Equal(slog.StringValue(want)) }
	warns := record.Level == slog.LevelWarn
	switch {
	case record.Level >= slog.LevelError:
		return []sample{routerErrors.count(true)}
	case record.Message == "message" && is("direction", "in"):
		return []sample{requests.count(is("msg_type", string(protocol.TypeRequest))), refusals.count(warns)}
	case record.Message == "message":
		return []sample{{agentLatency, field("latency_ms")}, agentErrors.count(warns)}
	case record.Message == "task":
		return []sample{{taskLatency, field("latency_ms")}, tasksFailed.count(is("status", string(protocol.TaskFailed)))}
	case record.Message == "sweep":
		samples := []sample{sweeps.count(true)}
		for _, key := range slices.Sorted(maps.Keys(sweepMetrics)) {
			samples = append(samples, sample{sweepMetrics[key], field(key)})
		}
		return samples
	}
	return nil
}
