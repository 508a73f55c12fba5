package limiter_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const uncapped = `agents: [{id: worker, endpoint: "http://worker.test"}]`

// fleet is a few instances with a sweep as rare as that on AWS.
var fleet = servicetest.ClusterOptions{Instances: 20, StoreLatency: time.Millisecond, SweepEvery: time.Minute}

// server plays an agent that refuses calls past its limits. A limit of zero is none.
type server struct {
	takes               time.Duration
	capacity, perSecond int
	retryAfter          time.Duration
	downUntil           time.Time
	// badShare of the calls reach a bad replica, and are refused however few are in flight.
	badShare float64
	dice     rand.PCG

	mu                    sync.Mutex
	inFlight, peak, calls int
	second                int64
	inThisSecond          int
}

func refusal(retryAfter time.Duration) error {
	err := protocol.Errorf(protocol.CodeAgentUnavailable, "the agent answered HTTP 503")
	err.RetryAfter = retryAfter
	return &delivery.Failure{Err: err, Untouched: true}
}

func (s *server) admit() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls++
	if now := time.Now().Unix(); now != s.second {
		s.second, s.inThisSecond = now, 0
	}
	full := s.capacity > 0 && s.inFlight == s.capacity || s.perSecond > 0 && s.inThisSecond == s.perSecond
	badReplica := rand.New(&s.dice).Float64() < s.badShare
	if full || badReplica || time.Now().Before(s.downUntil) {
		return false
	}
	s.inFlight++
	s.inThisSecond++
	s.peak = max(s.peak, s.inFlight)
	return true
}

// call passes every probe, so the router learns of the server's trouble from its calls alone.
func (s *server) call(ctx context.Context, call delivery.Call) (delivery.Reply, error) {
	if call.Purpose != delivery.Work {
		return delivery.Reply{}, nil
	}
	if !s.admit() {
		return delivery.Reply{}, refusal(s.retryAfter)
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.inFlight--
	}()
	// With time.After(0), calls that end together can crash Go's race detector, whose timers share state in a bubble.
	working, stop := context.WithTimeout(ctx, s.takes)
	defer stop()
	<-working.Done()
	if ctx.Err() != nil {
		return delivery.Reply{}, &delivery.Failure{Err: protocol.Errorf(protocol.CodeAgentTimeout, "no answer")}
	}
	return servicetest.Says(`"done"`)(ctx, call)
}

func (s *server) seen() (calls, peak int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls, s.peak
}

func byAgent(servers map[string]*server) func(context.Context, delivery.Call) (delivery.Reply, error) {
	return func(ctx context.Context, call delivery.Call) (delivery.Reply, error) {
		return servers[call.Agent.ID].call(ctx, call)
	}
}

func submitMany(r *servicetest.Router, n int, receiver string) (ids []string) {
	for range n {
		ids = append(ids, r.Submit(servicetest.Request(receiver)))
	}
	return ids
}

func TestTasksOutlastARestartThatNoProbeNoticesAndDoNotEachPollTheAgent(t *testing.T) {
	servicetest.Run(t, uncapped, func(t *testing.T, r *servicetest.Router) {
		agent := &server{takes: 50 * time.Millisecond, downUntil: time.Now().Add(25 * time.Second)}
		r.OnCall = agent.call
		ids := submitMany(r, 200, "worker")
		cluster := r.Cluster(fleet)
		r.Advance(time.Second)
		first, _ := agent.seen()
		r.Advance(23 * time.Second)
		later, _ := agent.seen()

		last := cluster.AwaitSuccess(ids)

		assert.Less(t, later-first, 20, "calls while the agent was known to be away")
		assert.Less(t, last.Sub(agent.downUntil), 10*time.Second)
	})
}

func TestAnOverloadedAgentIsKeptBusyWithFewRefusals(t *testing.T) {
	const tasks = 1000
	for name, tc := range map[string]struct {
		agent *server
		// ideal is the time that the agent needs for the tasks at its limit.
		ideal time.Duration
	}{
		"one at a time": {&server{takes: 100 * time.Millisecond, capacity: 1}, 100 * time.Second},
		"ten at a time": {&server{takes: 100 * time.Millisecond, capacity: 10}, 10 * time.Second},
		"slow calls":    {&server{takes: 10 * time.Second, capacity: 8}, 1250 * time.Second},
		"a low rate": {
			&server{takes: 10 * time.Millisecond, perSecond: 10, retryAfter: time.Second}, 100 * time.Second,
		},
		"a rate limit": {&server{takes: 10 * time.Millisecond, perSecond: 100}, 10 * time.Second},
		"with Retry-After": {
			&server{takes: 100 * time.Millisecond, capacity: 10, retryAfter: time.Second}, 10 * time.Second,
		},
	} {
		t.Run(name, func(t *testing.T) {
			servicetest.Run(t, uncapped, func(t *testing.T, r *servicetest.Router) {
				r.OnCall = tc.agent.call
				ids, start := submitMany(r, tasks, "worker"), time.Now()

				took := r.Cluster(fleet).AwaitSuccess(ids).Sub(start)

				calls, _ := tc.agent.seen()
				t.Logf("%d calls in %s", calls, took)
				firstBatches := 10 * fleet.Instances // These go out before anything is known of the agent.
				assert.Less(t, calls-firstBatches, tasks*14/10)
				assert.Less(t, took, tc.ideal*5/2)
			})
		})
	}
}

func TestRefusalsThatHaveNothingToDoWithLoadDoNotChokeAnAgent(t *testing.T) {
	const tasks = 500
	for _, share := range []float64{0.1, 0.2, 0.33, 0.5} {
		servicetest.Run(t, uncapped, func(t *testing.T, r *servicetest.Router) {
			agent := &server{takes: time.Second, badShare: share}
			r.OnCall = agent.call
			ids := submitMany(r, tasks, "worker")
			cluster := r.Cluster(fleet)

			r.Advance(tasks * agent.takes / 3)

			assert.Greater(t, succeeded(r, ids), tasks*8/10, "%v of the calls are refused", share)
			cluster.AwaitSuccess(ids)
		})
	}
}

func TestARefusingAgentsTwinAndFallbackAreTriedBeforeATaskWaits(t *testing.T) {
	const config = `
agents:
  - {id: a, endpoint: "http://a.test", capabilities: [work]}
  - {id: b, endpoint: "http://b.test", capabilities: [work]}
  - {id: spare, endpoint: "http://spare.test"}
rules: [{name: all, target: "role:work", fallback: [spare]}]`
	for _, firstBack := range []string{"a", "b", "spare"} {
		for _, tc := range []struct {
			tasks int
			after time.Duration
		}{{100, 0}, {100, 20 * time.Second}, {1, 10 * time.Second}} {
			servicetest.Run(t, config, func(t *testing.T, r *servicetest.Router) {
				never, back := time.Now().Add(24*time.Hour), time.Now().Add(tc.after)
				servers := map[string]*server{
					"a": {downUntil: never}, "b": {downUntil: never}, "spare": {downUntil: never},
				}
				servers[firstBack] = &server{takes: 50 * time.Millisecond, downUntil: back}
				r.OnCall = byAgent(servers)
				ids := submitMany(r, tc.tasks, "")

				last := r.Cluster(fleet).AwaitSuccess(ids)

				assert.Less(t, last.Sub(back), 20*time.Second, "%s is back first: %+v", firstBack, tc)
			})
		}
	}
}

func TestATaskThatIsRefusedUntilItsDeadlineExpiresAndSaysWhy(t *testing.T) {
	servicetest.Run(t, uncapped, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = (&server{downUntil: time.Now().Add(time.Hour)}).call
		request := servicetest.Request("worker")
		request.Timeout = 100
		id := r.Submit(request)
		r.Cluster(fleet)

		r.Advance(99 * time.Second)
		require.False(t, r.Task(id).Status.Terminal())
		r.Advance(30 * time.Second)

		failure := r.Task(id).Error
		require.NotNil(t, failure)
		assert.Equal(t, protocol.CodeTaskExpired, failure.Code)
		assert.Contains(t, failure.Message, "HTTP 503")
	})
}

func TestAnAgentsOwnErrorStillSpendsAttempts(t *testing.T) {
	servicetest.Run(t, uncapped, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = func(context.Context, delivery.Call) (delivery.Reply, error) {
			busy := &protocol.Error{Code: "BUSY", Retryable: true}
			return delivery.Reply{}, &delivery.Failure{Err: busy, Untouched: true, FromAgent: true}
		}
		id := r.Submit(servicetest.Request("worker"))
		r.Cluster(servicetest.ClusterOptions{Instances: 1})
		r.Advance(5 * time.Minute)

		assert.Equal(t, protocol.TaskFailed, r.Task(id).Status)
		assert.Len(t, r.Calls(delivery.Work), 5)
	})
}

func TestRequestsThatAreAlwaysRefusedDoNotHoldUpTheOthers(t *testing.T) {
	servicetest.Run(t, uncapped, func(t *testing.T, r *servicetest.Router) {
		agent := &server{takes: 50 * time.Millisecond}
		r.OnCall = func(ctx context.Context, call delivery.Call) (delivery.Reply, error) {
			if call.Envelope.Priority == protocol.PriorityHigh {
				return delivery.Reply{}, refusal(0)
			}
			return agent.call(ctx, call)
		}
		poison := servicetest.Request("worker")
		poison.Priority = protocol.PriorityHigh
		for range 3 {
			r.Submit(poison)
		}
		cluster := r.Cluster(fleet)
		r.Advance(time.Minute)

		start := time.Now()
		assert.Less(t, cluster.AwaitSuccess(submitMany(r, 100, "worker")).Sub(start), 30*time.Second)
	})
}

func TestAWaitingCallerIsNotPaced(t *testing.T) {
	for _, config := range []string{uncapped, oneAtATime} {
		servicetest.Run(t, config, func(t *testing.T, r *servicetest.Router) {
			agent := &server{downUntil: time.Now().Add(10 * time.Second), retryAfter: time.Minute}
			r.OnCall = agent.call
			submitMany(r, 1, "worker")
			r.Cluster(fleet)
			r.Advance(11 * time.Second)

			start := time.Now()
			answer, err := r.Intake.Route(t.Context(), auth.Anonymous, servicetest.Request("worker"))

			require.NoError(t, err)
			assert.JSONEq(t, `"done"`, string(answer.Envelope.Payload))
			assert.Zero(t, time.Since(start))
		})
	}
}

func TestATaskThatWasAcceptedWaitsOutARestartThoughItCameWithACaller(t *testing.T) {
	servicetest.Run(t, uncapped, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = servicetest.Says(`{"status":"accepted"}`)
		answer, err := r.Intake.Route(t.Context(), auth.Anonymous, servicetest.Request("worker"))
		require.NoError(t, err)
		id := answer.Envelope.TaskID

		r.OnCall = (&server{downUntil: time.Now().Add(25 * time.Second)}).call
		givenBack := protocol.Errorf(protocol.CodeAgentUnavailable, "shutting down").Envelope()
		givenBack.TaskID = id
		_, err = r.Intake.Ingest(t.Context(), auth.Anonymous, givenBack)
		require.NoError(t, err)

		r.Cluster(fleet).AwaitSuccess([]string{id})
	})
}

func TestAnAgentThatComesBackGetsItsBacklogGraduallyAndThenWithoutALimit(t *testing.T) {
	const config = `agents: [{id: worker, endpoint: "http://worker.test", ready: false}]`
	servicetest.Run(t, config+"\nregistry: {heartbeat_timeout: 3600}", func(t *testing.T, r *servicetest.Router) {
		agent := &server{takes: time.Second}
		r.OnCall = agent.call
		var lastPermitWrite atomic.Int64
		r.OnPut = func(record store.Record, write func() error) error {
			if record.Key.Partition == "room/worker" {
				lastPermitWrite.Store(time.Now().UnixNano())
			}
			return write()
		}
		ids := submitMany(r, 500, "worker")
		cluster := r.Cluster(fleet)

		_, err := r.Agents.Heartbeat(t.Context(), auth.Anonymous, protocol.Heartbeat{ID: "worker"})
		require.NoError(t, err)
		r.Advance(900 * time.Millisecond)
		_, peak := agent.seen()
		assert.Equal(t, 8, peak)
		cluster.AwaitSuccess(ids)
		_, peak = agent.seen()
		assert.Greater(t, peak, 50)

		r.Advance(150 * time.Second)
		ids, start := submitMany(r, 10, "worker"), time.Now()
		assert.Less(t, cluster.AwaitSuccess(ids).Sub(start), 2*time.Second)
		assert.Less(t, lastPermitWrite.Load(), start.UnixNano(), "a task that needs no permit takes none")
	})
}
