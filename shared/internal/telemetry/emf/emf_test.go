package emf

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"
)

func TestLinesCarryTheirMetrics(t *testing.T) {
	for _, c := range []struct {
		level  slog.Level
		title  string
		fields []any
		want   map[string]float64
	}{
		{slog.LevelInfo, "message", []any{"direction", "in", "msg_type", "request"}, map[string]float64{"Requests": 1, "Refusals": 0}},
		{slog.LevelWarn, "message", []any{"direction", "in", "msg_type", "event"}, map[string]float64{"Requests": 0, "Refusals": 1}},
		{slog.LevelWarn, "message", []any{"direction", "out", "latency_ms", 2.5}, map[string]float64{"AgentLatency": 2.5, "AgentErrors": 1}},
		{slog.LevelInfo, "task", []any{"status", "failed", "latency_ms", 7.0}, map[string]float64{"TaskLatency": 7, "TasksFailed": 1}},
		{slog.LevelInfo, "task", []any{"status", "cancelled", "latency_ms", 7.0}, map[string]float64{"TaskLatency": 7, "TasksFailed": 0}},
		{slog.LevelError, "panic", nil, map[string]float64{"RouterErrors": 1}},
		{slog.LevelInfo, "sweep", []any{"agents", 4, "agents_offline", 3, "recovered", 2, "dead_letters", 1},
			map[string]float64{"Sweeps": 1, "Agents": 4, "AgentsOffline": 3, "TasksRecovered": 2, "DeadLetters": 1}},
		{slog.LevelWarn, "probe", []any{"direction", "out"}, map[string]float64{}},
	} {
		var out strings.Builder
		slog.New(NewHandler(slog.NewJSONHandler(&out, nil), "shop")).With("kept", true).Log(t.Context(), c.level, c.title, c.fields...)
		line, got := gjson.Parse(out.String()), map[string]float64{}
		for _, name := range line.Get("_aws.CloudWatchMetrics.0.Metrics.#.Name").Array() {
			assert.Equal(t, gjson.Number, line.Get(name.Str).Type, name.Str)
			got[name.Str] = line.Get(name.Str).Num
		}
		assert.Equal(t, c.want, got, line.Raw)
		assert.True(t, line.Get("kept").Bool())
		if len(c.want) > 0 {
			assert.Equal(t, "shop", line.Get(line.Get("_aws.CloudWatchMetrics.0.Dimensions.0.0").Str).Str)
			assert.Equal(t, line.Get("time").Time().UnixMilli(), line.Get("_aws.Timestamp").Int())
		}
	}
}
