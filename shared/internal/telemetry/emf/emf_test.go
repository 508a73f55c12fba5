package emf

import (
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestLinesCarryTheirMetrics(t *testing.T) {
	record := func(event telemetry.Event) func(*slog.Logger) {
		return func(log *slog.Logger) { telemetry.Record(t.Context(), log, event) }
	}
	request := telemetry.Hop{Message: protocol.Envelope{MsgType: protocol.TypeRequest}}
	refusedEvent := telemetry.Hop{Message: protocol.Envelope{MsgType: protocol.TypeEvent}, Err: io.EOF}
	failedCall := telemetry.Hop{Latency: 2500 * time.Microsecond, Err: io.EOF}
	failed := telemetry.Hop{Status: protocol.TaskFailed, Latency: 7 * time.Millisecond}
	cancelled := telemetry.Hop{Status: protocol.TaskCancelled, Latency: 7 * time.Millisecond}
	type metrics = map[string]float64

	for _, c := range []struct {
		write func(*slog.Logger)
		want  metrics
	}{
		{record(telemetry.Received{Hop: request}), metrics{"Requests": 1, "Refusals": 0}},
		{record(telemetry.Received{Hop: refusedEvent}), metrics{"Requests": 0, "Refusals": 1}},
		{record(telemetry.Called{Hop: failedCall}), metrics{"AgentLatency": 2.5, "AgentErrors": 1}},
		{record(telemetry.Finished{Hop: failed}), metrics{"TaskLatency": 7, "TasksFailed": 1}},
		{record(telemetry.Finished{Hop: cancelled}), metrics{"TaskLatency": 7, "TasksFailed": 0}},
		{func(log *slog.Logger) { _ = telemetry.Panicked(t.Context(), log, "boom") }, metrics{"RouterErrors": 1}},
		{
			record(telemetry.Swept{Agents: 4, AgentsOffline: 3, Recovered: 2, DeadLetters: 1}),
			metrics{"Sweeps": 1, "Agents": 4, "AgentsOffline": 3, "TasksRecovered": 2, "DeadLetters": 1},
		},
		{record(telemetry.Probed{Hop: failedCall}), metrics{}},
		// A line that only reads like an event is not one.
		{func(log *slog.Logger) { log.Info("message", "direction", "in", "msg_type", "request") }, metrics{}},
	} {
		var out strings.Builder
		c.write(slog.New(NewHandler(slog.NewJSONHandler(&out, nil), "shop")).With("kept", true))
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
