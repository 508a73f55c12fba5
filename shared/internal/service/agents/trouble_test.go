package agents_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const declaredWorker = `
router: {max_retries: 0}
agents: [{id: worker, endpoint: "http://worker.test", timeout: 5}]`

type player = func(context.Context, delivery.Call) (delivery.Reply, error)

func failsWith(code protocol.Code, failure delivery.Failure) player {
	return func(context.Context, delivery.Call) (delivery.Reply, error) {
		failure := failure
		failure.Err = protocol.Errorf(code, "hush")
		return delivery.Reply{}, &failure
	}
}

func hangs(ctx context.Context, _ delivery.Call) (delivery.Reply, error) {
	<-ctx.Done()
	return delivery.Reply{}, &delivery.Failure{Err: protocol.Errorf(protocol.CodeAgentTimeout, "hush")}
}

func repliesWithError(payload string) player {
	return func(context.Context, delivery.Call) (delivery.Reply, error) {
		return delivery.Reply{Envelope: &protocol.Envelope{MsgType: protocol.TypeError, Payload: []byte(payload)}}, nil
	}
}

var (
	unavailable = failsWith(protocol.CodeAgentUnavailable, delivery.Failure{HTTPStatus: 503, Untouched: true})
	works       = servicetest.Says(`"done"`)
)

// route sends one request, whatever comes of it.
func route(t *testing.T, r *servicetest.Router, agent player) {
	r.OnCall = agent
	_, _ = r.Intake.Route(t.Context(), auth.Anonymous, servicetest.Request("worker"))
}

// troubleOf asks another instance, and checks that its status agrees.
func troubleOf(t *testing.T, r *servicetest.Router) protocol.Trouble {
	t.Helper()
	another := service.New(r.Options)
	status, err := another.Query.Status(t.Context(), auth.Anonymous)
	require.NoError(t, err)
	agent, err := another.Agents.Get(t.Context(), auth.Anonymous, "worker")
	require.NoError(t, err)
	if agent.Trouble == nil {
		require.Empty(t, status.TroubledAgents)
		return protocol.Trouble{}
	}
	require.Equal(t, []string{"worker"}, status.TroubledAgents)
	return *agent.Trouble
}

func startingNow(reason string) protocol.Trouble {
	return protocol.Trouble{Since: time.Now().UTC(), Reason: reason}
}

func sweep(t *testing.T, r *servicetest.Router) {
	t.Helper()
	_, err := r.Sweeper.Sweep(t.Context())
	require.NoError(t, err)
}

func countAgentWrites(r *servicetest.Router) *int {
	var writes int
	r.OnPut = func(record store.Record, write func() error) error {
		if record.Key.Sort == "worker" {
			writes++
		}
		return write()
	}
	return &writes
}

func TestOnlyAFailureOfTheAgentAsAWholeIsTrouble(t *testing.T) {
	const failed = protocol.CodeExecutionFailed
	for name, c := range map[string]struct {
		agent player
		want  string
	}{
		"unavailable": {unavailable, "it answers HTTP 503"},
		"broken":      {failsWith(failed, delivery.Failure{HTTPStatus: 500}), "it answers HTTP 500"},
		"wrong key":   {failsWith(failed, delivery.Failure{HTTPStatus: 401}), "it answers HTTP 401"},
		"hanging":     {hangs, "it does not answer in time"},
		"not listening": {
			failsWith(protocol.CodeAgentUnreachable, delivery.Failure{Untouched: true}), "it cannot be connected to",
		},
		"busy": {
			repliesWithError(`{"error_code":"hush","retryable":true}`), "it answers with an error that may be retried",
		},
		"a business error":   {repliesWithError(`{"error_code":"SOLD_OUT"}`), ""},
		"one sent with 500":  {failsWith("SOLD_OUT", delivery.Failure{HTTPStatus: 500, FromAgent: true}), ""},
		"a bad request":      {failsWith(failed, delivery.Failure{HTTPStatus: 400}), ""},
		"the router's fault": {failsWith(protocol.CodeStoreUnavailable, delivery.Failure{Ours: true}), ""},
	} {
		servicetest.Run(t, declaredWorker, func(t *testing.T, r *servicetest.Router) {
			route(t, r, c.agent)
			assert.Equal(t, c.want, troubleOf(t, r).Reason, name)
		})
	}
}

func TestASendersShortTimeoutIsNotTheAgentsTrouble(t *testing.T) {
	servicetest.Run(t, declaredWorker, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = hangs
		request := servicetest.Request("worker")
		request.Timeout = 1
		_, _ = r.Intake.Route(t.Context(), auth.Anonymous, request)
		require.Len(t, r.Calls(delivery.Work), 1)
		assert.Zero(t, troubleOf(t, r))
	})
}

func TestTroubleKeepsItsStartAndEndsWithASuccessOrWithQuiet(t *testing.T) {
	servicetest.Run(t, declaredWorker, func(t *testing.T, r *servicetest.Router) {
		want := startingNow("it answers HTTP 503")
		for range 10 {
			route(t, r, unavailable)
			r.Advance(time.Minute)
			require.Equal(t, want, troubleOf(t, r))
		}
		route(t, r, works)
		assert.Zero(t, troubleOf(t, r))

		r.Advance(time.Minute)
		want = startingNow("it answers HTTP 503")
		route(t, r, unavailable)
		r.OnCall = works
		sweep(t, r)
		assert.Equal(t, want, troubleOf(t, r), "it had never failed a probe, so passing one says nothing")
		r.Advance(2 * time.Minute)
		assert.Zero(t, troubleOf(t, r))
	})
}

func TestAQueuedTaskShowsARegisteredAgentsTroubleUntilItRegistersAgain(t *testing.T) {
	servicetest.Run(t, heartbeats, func(t *testing.T, r *servicetest.Router) {
		register(t, r, worker)
		r.OnCall = unavailable
		r.Submit(servicetest.Request("worker"))
		r.Drain()
		assert.Equal(t, startingNow("it answers HTTP 503"), troubleOf(t, r))
		register(t, r, worker)
		assert.Zero(t, troubleOf(t, r))
	})
}

func TestTroubleCostsFewWritesHoweverManyCallsThereAre(t *testing.T) {
	for name, c := range map[string]struct {
		turns []player
		want  int
	}{
		"healthy":  {[]player{works}, 0},
		"failing":  {[]player{unavailable}, 2},
		"flapping": {[]player{unavailable, works}, 13},
	} {
		servicetest.Run(t, declaredWorker, func(t *testing.T, r *servicetest.Router) {
			writes := countAgentWrites(r)
			for i := range 300 { // That is one minute.
				route(t, r, c.turns[i%len(c.turns)])
				r.Advance(200 * time.Millisecond)
			}
			assert.Equal(t, c.want, *writes, name)
		})
	}
}

func TestFailingProbesAreTroubleFromTheFirstUntilOnePasses(t *testing.T) {
	servicetest.Run(t, declaredWorker, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = unavailable
		writes := countAgentWrites(r)
		want := startingNow("its probes fail: it answers HTTP 503")
		for range 10 {
			sweep(t, r)
			r.Advance(time.Minute)
			require.Equal(t, want, troubleOf(t, r))
		}
		assert.Equal(t, 3, *writes)

		r.OnCall = works
		sweep(t, r)
		assert.Zero(t, troubleOf(t, r))
	})
}

func TestAFaultAndSilenceAreTroubleSinceTheyBegan(t *testing.T) {
	servicetest.Run(t, heartbeats, func(t *testing.T, r *servicetest.Router) {
		register(t, r, worker)
		want := startingNow("it reports a fault: disk full")
		for range 3 {
			fault := protocol.Heartbeat{ID: "worker", Status: protocol.HealthFault, Detail: "disk full"}
			_, err := r.Agents.Heartbeat(t.Context(), team, fault)
			require.NoError(t, err)
			r.Advance(10 * time.Second)
		}
		assert.Equal(t, want, troubleOf(t, r))

		beat(t, r, protocol.HealthOK)
		assert.Zero(t, troubleOf(t, r))
		want = startingNow("its heartbeats have stopped")
		r.Advance(time.Hour)
		assert.Equal(t, want, troubleOf(t, r))
	})
}

func TestAWebSocketAgentIsInTroubleSinceItWasLastConnected(t *testing.T) {
	config := strings.Replace(declaredWorker, `endpoint: "http://worker.test"`, "format: websocket", 1)
	servicetest.Run(t, config, func(t *testing.T, r *servicetest.Router) {
		want := startingNow("it is not connected")
		sweep(t, r)
		r.Advance(time.Minute)
		assert.Equal(t, want, troubleOf(t, r))

		require.NoError(t, r.Agents.Connect(t.Context(), auth.Anonymous, "worker", "one"))
		assert.Zero(t, troubleOf(t, r))
		require.NoError(t, r.Agents.Disconnect(t.Context(), "worker", "one", agents.EndedByAgent))
		want = startingNow("it is not connected")
		r.Advance(time.Minute)
		assert.Equal(t, want, troubleOf(t, r))
	})
}
