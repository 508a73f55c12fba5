package a2a_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/a2a"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
)

// The clock of these tests is virtual.

const (
	workerConfig  = `agents: [{id: worker, endpoint: "http://worker.test", timeout: 10}]`
	awsSyncBudget = 27 * time.Second
	// longestWait is the documented limit of a blocking send on AWS.
	longestWait = 280 * time.Second
)

// blockingSend sends to an agent that is polled, and works for some time. It gives the answer's state and how long
// that took.
func blockingSend(ctx context.Context, r *servicetest.Router, work time.Duration) (state string, took time.Duration) {
	began := time.Now()
	r.OnCall = func(ctx context.Context, call delivery.Call) (delivery.Reply, error) {
		if time.Since(began) >= work {
			return servicetest.Says(`"done"`)(ctx, call)
		}
		reply, err := servicetest.Says(`{"status":"running"}`)(ctx, call)
		reply.Poll, reply.Remote = true, "job"
		return reply, err
	}
	r.Options.SyncBudget = awsSyncBudget
	r.Cluster(servicetest.ClusterOptions{Instances: 1})
	api := httpapi.New(httpapi.Options{Services: service.New(r.Options)})
	a2a.Mount(api)
	const url = "http://localhost/a2a/worker/message:send"
	got, body := httptest.NewRecorder(), strings.NewReader(message(`"parts":[{"text":"hello"}]`))
	api.ServeHTTP(got, httptest.NewRequestWithContext(ctx, http.MethodPost, url, body))
	return gjson.Get(got.Body.String(), "task.status.state").Str, time.Since(began)
}

func TestABlockingSendEndsBeforeItsHostGivesUp(t *testing.T) {
	for name, c := range map[string]struct {
		buffered       bool
		timeLeft, want time.Duration
	}{
		"a host that buffers": {true, 40 * time.Second, awsSyncBudget},
		"a host that streams": {false, 15 * time.Minute, longestWait},
		"a short invocation":  {false, time.Minute, 55 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			servicetest.Run(t, workerConfig, func(t *testing.T, r *servicetest.Router) {
				ctx, cancel := context.WithTimeout(t.Context(), c.timeLeft)
				defer cancel()
				r.Options.BufferedStreams = c.buffered
				state, took := blockingSend(ctx, r, time.Hour)
				assert.Equal(t, "TASK_STATE_WORKING", state)
				assert.Equal(t, c.want, took)
			})
		})
	}
}

func TestABlockingSendEndsSoonAfterAPolledTask(t *testing.T) {
	for _, work := range []time.Duration{22 * time.Second, 100 * time.Second, 200 * time.Second, 400 * time.Second} {
		servicetest.Run(t, workerConfig, func(t *testing.T, r *servicetest.Router) {
			state, took := blockingSend(t.Context(), r, work)
			assert.Equal(t, "TASK_STATE_COMPLETED", state)
			assert.LessOrEqual(t, took-work, 5*time.Second)
		})
	}
}

func TestTheTemplateLetsABlockingSendWait(t *testing.T) {
	source, err := os.ReadFile("../../../../template.yaml")
	require.NoError(t, err)
	var template any
	require.NoError(t, yaml.Unmarshal(source, &template))
	resources := gjson.GetBytes(jsontext.Raw(template), "Resources")

	// A regional API bears five minutes of silence, and an edge-optimized one 30 seconds.
	assert.Equal(t, "REGIONAL", resources.Get("Api.Properties.EndpointConfiguration.Type").Str)
	assert.Less(t, longestWait, 5*time.Minute)
	// The second item of an !If is the value with streaming.
	assert.Greater(t, resources.Get("BridgeFunction.Properties.Timeout.1").Float(), longestWait.Seconds())
	for _, path := range []string{"/a2a", "/a2a/{proxy+}"} {
		route := resources.Get("Api.Properties.DefinitionBody.paths").Map()[path]
		integration := route.Get("x-amazon-apigateway-any-method.x-amazon-apigateway-integration")
		assert.Equal(t, "STREAM", integration.Get("responseTransferMode.1").Str)
		assert.Greater(t, integration.Get("timeoutInMillis.1").Int(), longestWait.Milliseconds())
	}
}
