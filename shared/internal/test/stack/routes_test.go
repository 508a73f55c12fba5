//go:build aws

package stack

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/host"
	"github.com/agent-reach/agent-reach/shared/internal/test/stacktest"
)

func TestTheGatewayAndTheFunctionsAgreeOnWhatStreams(t *testing.T) {
	t.Parallel()
	for _, streaming := range []string{"true", "false"} {
		tp := stacktest.LoadTemplate(t, map[string]string{"Streaming": streaming})
		for resource := range tp.Resources() {
			function, integration := tp.FunctionOf(resource), tp.Integration(resource)
			streams := streaming == "true" && slices.Contains([]string{"stream", "bridge"}, function)
			assert.Equal(t, streaming, tp.Environment(function)["REACH_STREAMING"])
			assert.Equal(t, streams, tp.Streams(resource), resource)

			gatewayTimeout := host.GatewayTimeout
			if milliseconds := tp.Text(integration.Get("timeoutInMillis")); milliseconds != "" {
				gatewayTimeout = duration(t, milliseconds, time.Millisecond)
			}
			functionTimeout := duration(
				t,
				tp.Text(tp.Properties(stacktest.LogicalID(function)).Get("Timeout")),
				time.Second,
			)
			assert.GreaterOrEqual(t, functionTimeout, gatewayTimeout, resource)
			uri := tp.Text(integration.Get("uri"))
			if streams {
				assert.Regexp(t, `/2021-11-15/functions/[^/]+/response-streaming-invocations$`, uri)
				assert.GreaterOrEqual(t, gatewayTimeout, task.MaxStreamTime+time.Minute, resource)
			} else {
				assert.Regexp(t, `/2015-03-31/functions/[^/]+/invocations$`, uri)
				assert.Equal(t, host.GatewayTimeout, gatewayTimeout, resource)
			}
		}
	}
}

func duration(t *testing.T, number string, unit time.Duration) time.Duration {
	n, err := strconv.Atoi(number)
	require.NoError(t, err)
	return time.Duration(n) * unit
}

func TestTheGatewayMayInvokeTheFunctionOfEachRoute(t *testing.T) {
	t.Parallel()
	tp := stacktest.LoadTemplate(t, nil)
	var permitted []string
	for _, id := range tp.OfType("AWS::Lambda::Permission") {
		permission := tp.Properties(id)
		if tp.Text(permission.Get("SourceArn")) == stacktest.ARN("execute-api", "Api/*") {
			permitted = append(permitted, tp.Text(permission.Get("FunctionName")))
		}
	}
	for resource := range tp.Resources() {
		assert.Contains(t, permitted, stacktest.LogicalID(tp.FunctionOf(resource)))
	}
}

// The gateway refuses to import such routes, and no linter says so.
func TestNoResourceHasTwoVariablesAsChildren(t *testing.T) {
	t.Parallel()
	variableUnder := map[string]string{}
	for resource := range stacktest.LoadTemplate(t, nil).Resources() {
		for ; resource != "/"; resource = path.Dir(resource) {
			parent, name := path.Split(resource)
			if !strings.HasPrefix(name, "{") {
				continue
			}
			if sibling, found := variableUnder[parent]; found {
				assert.Equal(t, sibling, name, "under %s", parent)
			}
			variableUnder[parent] = name
		}
	}
	assert.Equal(t, "{id}", variableUnder["/tasks/"])
}
