package query_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const twoAgents = `agents: [{id: worker, endpoint: "http://worker.test"}, {id: other, endpoint: "http://other.test"}]`

var (
	alice  = auth.Principal{Name: "alice", Role: protocol.RoleClient}
	worker = auth.Principal{Name: "worker", Role: protocol.RoleAgent}
	other  = auth.Principal{Name: "other", Role: protocol.RoleAgent}
)

// submit sends a request a second after the one before, so that tasks have a clear order.
func submit(t *testing.T, r *servicetest.Router, by auth.Principal, request protocol.Envelope) string {
	t.Helper()
	r.Advance(time.Second)
	receipt, err := r.Intake.Submit(t.Context(), by, request)
	require.NoError(t, err)
	return receipt.TaskID
}

func TestAWaitingReaderIsAnsweredTheMomentThatTheTaskEnds(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		id := r.Submit(servicetest.Request("worker"))
		began := time.Now()
		time.AfterFunc(7*time.Second, r.Drain)

		got, err := r.Query.Task(t.Context(), auth.Anonymous, id, time.Minute)
		synctest.Wait() // The drain must end before the test does.
		require.NoError(t, err)
		assert.Equal(t, protocol.TaskSucceeded, got.Status)
		assert.Equal(t, 7*time.Second, time.Since(began))
	})
}

func TestAReaderWaitsAsLongAsItAsksButNoLongerThanTheSyncBudget(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		id := r.Submit(servicetest.Request("worker"))
		for asked, want := range map[time.Duration]time.Duration{time.Minute: time.Minute, time.Hour: r.SyncBudget} {
			began := time.Now()
			got, err := r.Query.Task(t.Context(), auth.Anonymous, id, asked)
			require.NoError(t, err)
			assert.Equal(t, protocol.TaskPending, got.Status)
			assert.Equal(t, want, time.Since(began))
		}
	})
}

func TestAReaderLearnsThatTimeIsUpWithoutASweep(t *testing.T) {
	servicetest.Run(t, twoAgents+"\nrouter: {task_timeout: 60}", func(t *testing.T, r *servicetest.Router) {
		id := r.Submit(servicetest.Request("worker"))
		r.Advance(time.Minute)

		got := r.Task(id)
		require.Equal(t, protocol.TaskFailed, got.Status)
		assert.Equal(t, protocol.CodeTaskExpired, got.Error.Code)
	})
}

func TestATaskIsHiddenFromStrangersAndItsReplyToFromItsAgent(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		request := servicetest.Request("worker")
		request.ReplyTo = "http://alice.test/?key=secret"
		id := submit(t, r, alice, request)
		r.Drain()

		got, err := r.Query.Task(t.Context(), alice, id, 0)
		require.NoError(t, err)
		assert.Equal(t, request.ReplyTo, got.Request.ReplyTo)

		got, err = r.Query.Task(t.Context(), worker, id, 0)
		require.NoError(t, err)
		assert.Empty(t, got.Request.ReplyTo)

		_, err = r.Query.Task(t.Context(), other, id, 0)
		assert.Equal(t, protocol.CodeTaskNotFound, protocol.CodeOf(err))
	})
}

func TestPagesHoldEachOfTheCallersTasksOnceNewestFirst(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		var want, got []string
		for range 5 {
			want = slices.Insert(want, 0, submit(t, r, alice, servicetest.Request("worker")))
			submit(t, r, other, servicetest.Request("worker"))
		}

		filter := taskstore.Filter{Limit: 2}
		for range 3 {
			page, err := r.Query.List(t.Context(), alice, filter)
			require.NoError(t, err)
			for _, listed := range page.Tasks {
				got = append(got, listed.TaskID)
			}
			filter.Cursor = page.Next
			submit(t, r, alice, servicetest.Request("worker")) // A new task must not shift the later pages.
		}
		assert.Equal(t, want, got)
		assert.Empty(t, filter.Cursor)
	})
}

func TestATraceIsATreeOfOnlyTheTasksThatTheCallerMaySee(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = servicetest.Says(`{"status":"accepted"}`)
		parent := submit(t, r, alice, servicetest.Request("worker"))
		r.Drain()
		sub := servicetest.Request("other")
		sub.ParentTaskID = parent
		submit(t, r, worker, sub)
		r.Drain()
		treeFor := func(by auth.Principal) (tree []string) {
			trace, err := r.Query.Trace(t.Context(), by, r.Task(parent).TraceID, false)
			require.NoError(t, err)
			for _, hop := range trace.Hops {
				tree = append(tree, strings.Repeat("  ", hop.Depth)+hop.Sender+" to "+hop.Agent)
				assert.Nil(t, hop.Request, "envelopes were not asked for")
			}
			return tree
		}

		assert.Equal(t, []string{"alice to worker", "  worker to other"}, treeFor(auth.Anonymous))
		assert.Equal(t, []string{"alice to worker"}, treeFor(alice))
		assert.Equal(t, []string{"worker to other"}, treeFor(other))
	})
}

func TestTheTrafficReportCountsAttemptsErrorsAndLatency(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		latencies := map[string]time.Duration{`"done"`: time.Second, `{"status":"failed"}`: 3 * time.Second}
		for payload, latency := range latencies {
			r.OnCall = func(ctx context.Context, call delivery.Call) (delivery.Reply, error) {
				r.Advance(latency)
				return servicetest.Says(payload)(ctx, call)
			}
			submit(t, r, alice, servicetest.Request("worker"))
			r.Drain()
		}

		report, err := r.Query.TrafficReport(t.Context())
		require.NoError(t, err)
		traffic := protocol.AgentTraffic{ID: "worker", Attempts: 2, Errors: 1, ErrorRate: 0.5, MeanLatencyMS: 2000}
		assert.Equal(t, protocol.TrafficReport{
			Sampled: 2,
			Agents:  []protocol.AgentTraffic{traffic},
			Calls:   []protocol.CallEdge{{From: "alice", To: "worker", Calls: 2, Errors: 1}},
		}, report)
	})
}

func TestOnlyAnAdminsStatusSaysWhatNeedsAttention(t *testing.T) {
	const config = twoAgents + "\nrules: [{name: stranded, target: 'role:nobody'}]"
	servicetest.Run(t, config, func(t *testing.T, r *servicetest.Router) {
		status, err := r.Query.Status(t.Context(), alice)
		require.NoError(t, err)
		assert.Equal(t, protocol.Status{Caller: "alice", Role: protocol.RoleClient}, status)

		status, err = r.Query.Status(t.Context(), auth.Anonymous)
		require.NoError(t, err)
		assert.Equal(t, []string{"stranded"}, status.StrandedRules)
	})
}
