package telemetry_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// logged gives the JSON line that an event makes, from the given level up.
func logged(t *testing.T, level slog.Level, event telemetry.Event) gjson.Result {
	var out strings.Builder
	telemetry.Record(t.Context(), slog.New(slog.NewJSONHandler(&out, &slog.HandlerOptions{Level: level})), event)
	return gjson.Parse(out.String())
}

func TestAMessagesLineHasTheReleasedFieldsAndNothingElse(t *testing.T) {
	message := protocol.Envelope{
		MsgID: "m_1", CorrelationID: "c_1", TraceID: "trace-1", TaskID: "t_1", MsgType: protocol.TypeRequest,
		Sender: "alice", Metadata: protocol.Metadata{Intent: "refund", Rule: "refunds"},
		Payload: []byte(`"private"`), Context: []byte(`{"private":1}`), ReplyTo: "http://private.test",
	}
	hop := telemetry.Hop{Message: message, Stage: protocol.StageRule, Agent: "worker", Latency: 2500 * time.Microsecond}
	line := logged(t, slog.LevelInfo, telemetry.Called{Hop: hop})

	assert.JSONEq(t, `{
		"time": `+line.Get("time").Raw+`, "level": "INFO", "msg": "message", "direction": "out",
		"trace_id": "trace-1", "correlation_id": "c_1", "msg_id": "m_1", "task_id": "t_1", "msg_type": "request",
		"sender": "alice", "intent": "refund", "stage": "rule", "rule": "refunds", "agent": "worker",
		"status": "delivered", "latency_ms": 2.5
	}`, line.Raw)
}

func TestAFailureIsAWarningWithItsCodeAndWithoutItsText(t *testing.T) {
	for want, err := range map[string]error{
		"NO_ROUTE":          fmt.Errorf("wrapped: %w", protocol.Errorf(protocol.CodeNoRoute, "private")),
		"INTERNAL_ERROR":    protocol.Errorf(protocol.CodeInternal, "private"),
		"STORE_UNAVAILABLE": errors.New("private"),
	} {
		line := logged(t, slog.LevelWarn, telemetry.Received{Hop: telemetry.Hop{Err: err}})
		assert.Equal(t, "WARN", line.Get("level").Str)
		assert.Equal(t, want, line.Get("status").Str)
		assert.NotContains(t, line.Raw, "private")
	}
}

func TestAProbeThatPassesIsLoggedOnlyForDebugging(t *testing.T) {
	passed, failed := telemetry.Probed{}, telemetry.Probed{Hop: telemetry.Hop{Err: assert.AnError}}

	assert.Empty(t, logged(t, slog.LevelInfo, passed).Raw)
	assert.Equal(t, "probe", logged(t, slog.LevelDebug, passed).Get("msg").Str)
	assert.Equal(t, "probe", logged(t, slog.LevelInfo, failed).Get("msg").Str)
}

func TestASweepsLineHasTheSameFieldsAsItsReport(t *testing.T) {
	report := telemetry.Swept{Agents: 4, AgentsOffline: 3, Recovered: 2, DeadLetters: 1}
	const want = `{"agents":4,"agents_offline":3,"recovered":2,"dead_letters":1}`

	line := logged(t, slog.LevelInfo, report)
	assert.JSONEq(t, want, line.Get("{agents,agents_offline,recovered,dead_letters}").Raw)
	encoded, err := json.Marshal(report)
	require.NoError(t, err)
	assert.JSONEq(t, want, string(encoded))
}

func brokenFunction() { panic("private cause") }

func TestAPanicIsLoggedWithItsStackAndReportedAsAnInternalErrorWithoutItsCause(t *testing.T) {
	var out strings.Builder
	var reported *protocol.Error
	func() {
		log := slog.New(slog.NewJSONHandler(&out, nil))
		defer func() { reported = telemetry.Panicked(t.Context(), log, recover(), "task_id", "t_1") }()
		brokenFunction()
	}()

	line := gjson.Parse(out.String())
	assert.JSONEq(t, `["ERROR","panic","t_1","private cause"]`, line.Get("[level,msg,task_id,cause]").Raw)
	assert.Contains(t, line.Get("stack").Str, "brokenFunction")
	assert.Equal(t, protocol.CodeInternal, reported.Code)
	assert.False(t, reported.Retryable)
	assert.NotContains(t, reported.Message, "private")
}
