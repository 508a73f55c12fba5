//go:build telemetry

package monitoring

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// With the variable set, these tests send their spans through the OpenTelemetry Collector's receiver.
func TestARealReceiverTakesTheSpans(t *testing.T) {
	require.NotEmpty(t, os.Getenv("REACH_TEST_COLLECTOR"), "run scripts/test-telemetry")
	t.Run("a call", TestACallIsAGenAISpanInTheCallersTrace)
	t.Run("a chain", TestAChainIsOneTraceWhateverItsAgentsPassOn)
	t.Run("branches and refusals", TestBranchesAndRefusalsHaveSpans)
}
