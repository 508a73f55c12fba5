//go:build aws

package stack

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agent-reach/agent-reach/shared/internal/test/stacktest"
)

func TestErrorsAndThrottlesOfEveryFunctionRaiseAnAlarm(t *testing.T) {
	t.Parallel()
	tp := stacktest.LoadTemplate(t, nil)
	for alarm, metric := range map[string]string{"FunctionErrorsAlarm": "Errors", "ThrottlesAlarm": "Throttles"} {
		var watched []string
		for _, m := range tp.Properties(alarm).Get("Metrics.#.MetricStat.Metric").Array() {
			assert.Equal(t, metric, m.Get("MetricName").Str)
			watched = append(watched, tp.Text(m.Get("Dimensions.0.Value")))
		}
		assert.ElementsMatch(t, tp.OfType("AWS::Lambda::Function"), watched, alarm)
	}
}
