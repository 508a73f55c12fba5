//go:build aws

package stack

import (
	"bytes"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/app/admin"
	"github.com/agent-reach/agent-reach/shared/app/bridge"
	"github.com/agent-reach/agent-reach/shared/app/register"
	"github.com/agent-reach/agent-reach/shared/app/route"
	"github.com/agent-reach/agent-reach/shared/app/stream"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/host"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/test/stacktest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestEachRouteReachesTheFunctionThatServesIt(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	wildcard := regexp.MustCompile(`\{\w+(\.\.\.)?\}`)
	pathOf := func(pattern string) string {
		_, path, _ := strings.Cut(pattern, "/")
		return "/" + wildcard.ReplaceAllString(strings.TrimSuffix(path, "{$}"), "x")
	}
	reached := map[string]bool{}
	mounts := map[string]func(*httpapi.API){
		"register": register.Mount, "route": route.Mount, "admin": admin.Mount, "bridge": bridge.Mount,
		"stream": stream.Mount,
	}
	for function, mount := range mounts {
		api := httpapi.New(httpapi.Options{Services: host.New(host.Settings{}, slog.New(slog.DiscardHandler)).Router})
		mount(api)
		for _, pattern := range api.Patterns() {
			resource, target := s.template.GatewayRoute(pathOf(pattern))
			assert.Equal(t, function, target, pattern)
			reached[resource] = true
		}
	}
	resources := s.template.Resources()
	assert.ElementsMatch(t, slices.Collect(maps.Keys(resources)), slices.Collect(maps.Keys(reached)),
		"each of the gateway's resources leads to a route")

	// The API's own description is a second list, which knows nothing of functions.
	described := s.must("", "GET /openapi.json", "").Get("paths").Map()
	require.NotEmpty(t, described)
	for path, item := range described {
		for _, method := range []string{"get", "post", "put", "delete"} {
			line := strings.ToUpper(method) + " " + pathOf(path)
			if item.Get(method).Exists() && path != httpapi.SocketPath {
				got := s.call("a wrong key", line, "")
				assert.NotEqual(t, 405, got.status, line)
				assert.NotContains(t, got.Get("payload.error_message").Str, "there is no route", line)
			}
		}
	}
}

func TestFunctionsReadJustTheDeclaredVariables(t *testing.T) {
	t.Parallel()
	tp := stacktest.LoadTemplate(t, nil)
	var read []string
	// Of OpenTelemetry's many variables the template declares a few, and its SDK does most of the reading.
	isOTel := func(name string) bool { return strings.HasPrefix(name, "OTEL_") }
	_, _ = host.ReadSettings(func(name string) string {
		if !isOTel(name) {
			read = append(read, name)
		}
		return ""
	})
	setByLambda := []string{"AWS_REGION", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"}
	for _, function := range functions {
		declared := tp.Environment(function)
		names := slices.AppendSeq(slices.Clone(setByLambda), maps.Keys(declared))
		assert.ElementsMatch(t, read, slices.DeleteFunc(names, isOTel), function)
		assert.Equal(t, "false", declared["REACH_ALLOW_LOOPBACK"])
		assert.Empty(t, declared["AWS_ENDPOINT_URL"])
	}
	local, err := os.ReadFile(root + "/events/env.json")
	require.NoError(t, err)
	assert.Subset(t, read, tp.Texts(gjson.GetBytes(local, "Parameters.@keys")),
		"sam local invoke ignores what is not declared")

	const ownFiles = `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	for _, file := range linked(t, "./functions/...", ownFiles) {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		if !strings.HasSuffix(file, "internal/host/host.go") {
			assert.False(t, regexp.MustCompile(`os\.(Getenv|LookupEnv|Environ|ExpandEnv)`).Match(source),
				"%s reads the environment past Settings", file)
		}
	}
}

func linked(t *testing.T, packages, format string) []string {
	list := exec.Command("go", "list", "-tags", stacktest.BuildTags, "-deps", "-f", format, packages)
	list.Dir = root
	output, err := list.Output()
	require.NoError(t, err)
	return strings.Split(string(bytes.TrimSpace(output)), "\n")
}

func TestABinaryLinksOnlyWhatItUses(t *testing.T) {
	t.Parallel()
	onlyIn := map[string][]string{
		"pebble": nil, "cobra": nil, "coder/websocket": nil, "aws-sdk-go-v2/config": nil, "prometheus": nil,
		"inbound/mcp": {"bridge"}, "a2aproject": {"bridge"},
		"inbound/console": {"admin"}, "inbound/openapi": {"admin"}, "inbound/openai": {"stream"},
		"secretsmanager": {"register", "route", "stream", "admin", "bridge", "socket"},
	}
	for _, function := range functions {
		packages := strings.Join(linked(t, "./functions/"+function, "{{.ImportPath}}"), " ")
		for part, users := range onlyIn {
			assert.True(t, slices.Contains(users, function) || !strings.Contains(packages, part),
				"%s links %s", function, part)
		}
	}
}

func TestEachFunctionIsBuiltAndOutlastsItsWork(t *testing.T) {
	t.Parallel()
	tp := stacktest.LoadTemplate(t, nil)
	folders, err := os.ReadDir(root + "/functions")
	require.NoError(t, err)
	require.Len(t, tp.OfType("AWS::Lambda::Function"), len(folders))
	for _, folder := range folders {
		function := stacktest.LogicalID(folder.Name())
		assert.Equal(t, "arm64", tp.Text(tp.Properties(function).Get("Architectures")))
		recipe, err := exec.Command("make", "-n", "-C", root, "build-"+function, "ARTIFACTS_DIR=/out").Output()
		require.NoError(t, err)
		assert.Regexp(
			t,
			`GOARCH=arm64 .*-tags `+stacktest.BuildTags+` .*"/out/bootstrap" ./functions/`+folder.Name()+"\n",
			string(recipe),
		)
	}
	assert.Greater(t, tp.Properties("DispatchFunction").Get("Timeout").Float(), float64(protocol.MaxAgentTimeout))
	assert.Greater(t, tp.Properties("DispatchFunction").Get("Timeout").Float(), task.MaxStreamTime.Seconds())
	require.Len(t, tp.OfType("AWS::Lambda::EventSourceMapping"), len(queue.Names))
	for _, id := range tp.OfType("AWS::Lambda::EventSourceMapping") {
		mapping := tp.Properties(id)
		source := tp.Properties(strings.TrimSuffix(tp.Text(mapping.Get("EventSourceArn")), ".Arn"))
		function := tp.Properties(tp.Text(mapping.Get("FunctionName")))
		assert.Equal(t, "ReportBatchItemFailures", tp.Text(mapping.Get("FunctionResponseTypes")), id)
		assert.Greater(t, source.Get("VisibilityTimeout").Int(), function.Get("Timeout").Int(), id)
		assert.EqualValues(t, queue.MaxReceives, source.Get("RedrivePolicy.maxReceiveCount").Int(), id)
		assert.Equal(t, "Allow", function.Get("RecursiveLoop").Str, id)
	}
}

func TestAlarmsAndTheDashboardWatchMetricsThatExist(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	s.sample("register")
	s.sample("route")
	s.sample("sweep")
	s.function("route").aws.away.Store("dynamodb:PutItem")
	assert.Equal(t, "STORE_UNAVAILABLE", replyOf(s.sample("route")).Get("payload.error_code").Str)
	s.function("route").log.await(t, "RouterErrors", "1")
	s.function("sweep").log.await(t, "Sweeps", "1")
	var emitted []string
	for line := range strings.Lines(s.function("route").log.String() + s.function("sweep").log.String()) {
		names := gjson.Get(line, `_aws.CloudWatchMetrics.#(Namespace=="AgentReach").Metrics.#.Name`)
		emitted = append(emitted, s.template.Texts(names)...)
	}

	dashboard := s.template.Text(s.template.Properties("Dashboard").Get("DashboardBody"))
	require.True(t, gjson.Valid(dashboard))
	for _, shown := range regexp.MustCompile(`"AgentReach", "(\w+)"`).FindAllStringSubmatch(dashboard, -1) {
		assert.Contains(t, emitted, shown[1])
	}
	for _, id := range s.template.OfType("AWS::CloudWatch::Alarm") {
		alarm := s.template.Properties(id)
		assert.Equal(t, "AlarmTopic", s.template.Text(alarm.Get("AlarmActions")))
		assert.Contains(t, dashboard, id)
		if alarm.Get("Namespace").Str == "AgentReach" {
			assert.Contains(t, emitted, alarm.Get("MetricName").Str)
		}
	}
}
