package telemetry_test

import (
	"log/slog"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/emf"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

type counting struct {
	telemetry.Observer
	calls, faults int
}

func (c *counting) Called(telemetry.Called) { c.calls++ }
func (c *counting) Faulted()                { c.faults++ }

func TestObserversAreToldWhateverTheLogsLevel(t *testing.T) {
	var first, second counting
	log := telemetry.WithObserver(telemetry.WithObserver(slog.New(slog.DiscardHandler), &first), &second).With("a", 1)
	telemetry.Record(t.Context(), log, telemetry.Called{})
	log.Warn("no fault")
	log.Error("a fault")
	assert.Equal(t, counting{calls: 1, faults: 1}, first)
	assert.Equal(t, first, second)
	assert.Zero(t, testing.AllocsPerRun(10, func() { telemetry.Observe(log, telemetry.Called{}) }))
}

func TestAnObserverLeavesCloudWatchItsMetrics(t *testing.T) {
	var out strings.Builder
	log := telemetry.WithObserver(slog.New(emf.NewHandler(slog.NewJSONHandler(&out, nil), "stack")), &counting{})
	telemetry.Record(t.Context(), log, telemetry.Called{})
	log.Error("a fault")
	assert.Contains(t, out.String(), `"AgentLatency":`)
	assert.Contains(t, out.String(), `"RouterErrors":1`)
}

func TestCodesHoldsEveryCodeOfTheRouter(t *testing.T) {
	source, err := os.ReadFile("../../protocol/error.go")
	require.NoError(t, err)
	want := []protocol.Code{telemetry.OtherCode}
	for _, found := range regexp.MustCompile(`Code = "(\w+)"`).FindAllSubmatch(source, -1) {
		want = append(want, protocol.Code(found[1]))
	}
	assert.ElementsMatch(t, want, telemetry.Codes)
}
