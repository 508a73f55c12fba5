package query_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// outage has two agents that are declared, and never connect.
const outage = `
router: {task_timeout: 600, retry_delay: 0}
agents:
  - {id: orders, format: websocket, capabilities: [refunds], labels: {region: eu}}
  - {id: spare, format: websocket, capabilities: [news]}
  - {id: worker, endpoint: "http://worker.test", capabilities: [work]}
  - {id: peer, format: websocket, capabilities: [work]}
  - {id: tiny, format: websocket, max_concurrency: 1, max_queue: 1}
rules:
  - {name: role, match: {intent: by_role}, target: "role:refunds"}
  - {name: labels, match: {intent: by_labels}, action: {type: forward, target: {labels: {region: eu}}}}
  - {name: fallback, match: {intent: by_fallback}, action: {type: forward, target: spare, fallback: [orders]}}
  - {name: fanout, match: {intent: by_fanout}, action: {type: fanout, targets: [spare, orders]}}
  - {name: full, match: {intent: by_full}, target: tiny}
`

// find reads every page of a list, and gives the tasks' ids, oldest first.
func find(t *testing.T, s *service.Services, by auth.Principal, want protocol.TaskFilter) (ids []string) {
	t.Helper()
	filter := taskstore.Filter{TaskFilter: want, Limit: 100}
	for {
		page, err := s.Query.List(t.Context(), by, filter)
		require.NoError(t, err)
		for _, listed := range page.Tasks {
			ids = slices.Insert(ids, 0, listed.TaskID)
		}
		if filter.Cursor = page.Next; page.Next == "" {
			return ids
		}
	}
}

func withIntent(intent string) protocol.Envelope {
	return protocol.Envelope{Intent: intent, Payload: []byte("1")}
}

// countingStore counts the reads of task records.
type countingStore struct {
	store.Store
	reads *atomic.Int64
}

func (s countingStore) Get(ctx context.Context, key store.Key) (store.Record, error) {
	if strings.HasPrefix(key.Partition, "task/") {
		s.reads.Add(1)
	}
	return s.Store.Get(ctx, key)
}

// counted gives a second instance of a router, and the count of the tasks that it has read.
func counted(r *servicetest.Router) (*service.Services, *atomic.Int64) {
	options, reads := r.Options, &atomic.Int64{}
	options.Store = countingStore{options.Store, reads}
	return service.New(options), reads
}

func TestAnAgentFindsEveryTaskThatWaitedForIt(t *testing.T) {
	servicetest.Run(t, outage, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = func(context.Context, delivery.Call) (delivery.Reply, error) {
			handOff := servicetest.Request("role:refunds")
			handOff.MsgType = protocol.TypeRequest
			return delivery.Reply{Envelope: &handOff}, nil
		}
		var want []string
		for _, request := range []protocol.Envelope{
			servicetest.Request("orders"), servicetest.Request("role:refunds"), servicetest.Request("worker"),
			withIntent("refunds"), withIntent("by_role"), withIntent("by_labels"), withIntent("by_fallback"),
			withIntent("by_fanout"), {Labels: map[string]string{"capability": "refunds"}, Payload: []byte("1")},
		} {
			want = append(want, submit(t, r, alice, request))
		}
		submit(t, r, alice, servicetest.Request("spare"))
		submit(t, r, alice, servicetest.Request("role:news"))
		r.Drain()
		waiting := protocol.TaskFilter{Agent: "orders", Root: true, Open: true}
		assert.Equal(t, want, find(t, r.Services, alice, waiting))

		r.Advance(time.Hour)
		_, err := r.Sweeper.Sweep(t.Context())
		require.NoError(t, err)
		r.Drain()
		failed := protocol.TaskFilter{Agent: "orders", Root: true, Status: protocol.TaskFailed}
		assert.Equal(t, want, find(t, r.Services, alice, failed))
		assert.Empty(t, find(t, r.Services, alice, waiting))
		assert.Len(t, find(t, r.Services, alice, protocol.TaskFilter{Agent: "role:refunds"}), 5)

		orders := auth.Principal{Name: "orders", Role: protocol.RoleAgent}
		assert.Empty(t, find(t, r.Services, orders, failed), "an agent sees only what it was given")
		scoped := alice
		scoped.Scope.IDs = []string{"spare"}
		assert.NotContains(t, find(t, r.Services, scoped, failed), want[1], "the key learnt a hidden agent's role")
	})
}

func TestAnAgentDoesNotFindTheTasksThatAPeerServed(t *testing.T) {
	servicetest.Run(t, outage, func(t *testing.T, r *servicetest.Router) {
		for _, payload := range []string{`"done"`, `{"status":"failed"}`, `{"status":"accepted"}`} {
			r.OnCall = servicetest.Says(payload)
			submit(t, r, alice, servicetest.Request("role:work"))
			r.Drain()
		}
		var turnedAway []string
		for _, code := range []protocol.Code{protocol.CodeAgentUnavailable, protocol.CodeAgentUnreachable} {
			r.OnCall = func(context.Context, delivery.Call) (delivery.Reply, error) {
				return delivery.Reply{}, &delivery.Failure{Err: protocol.Errorf(code, "away"), Untouched: true}
			}
			r.Advance(time.Second)
			answer, err := r.Intake.Route(t.Context(), alice, servicetest.Request("role:work"))
			require.NoError(t, err)
			require.Equal(t, code, answer.Err.Code)
			turnedAway = append(turnedAway, answer.Envelope.TaskID)
		}

		reader, reads := counted(r)
		assert.Equal(t, turnedAway, find(t, reader, alice, protocol.TaskFilter{Agent: "peer"}))
		assert.EqualValues(t, 4, reads.Load(), "only those tasks, and the places of their retries")
		assert.Len(t, find(t, reader, alice, protocol.TaskFilter{Agent: "worker"}), 5)
	})
}

func TestAnAgentFindsTheWaitingTasksThatAnEarlierReleaseListed(t *testing.T) {
	servicetest.Run(t, outage, func(t *testing.T, r *servicetest.Router) {
		id := submit(t, r, alice, servicetest.Request("role:refunds"))
		submit(t, r, alice, servicetest.Request("role:news"))
		options := r.Options
		options.Store = releasedNotes{options.Store}
		assert.Equal(t, []string{id}, find(t, service.New(options), alice, protocol.TaskFilter{Agent: "orders"}))
	})
}

// releasedNotes lists tasks without the targets that they wait for.
type releasedNotes struct{ store.Store }

func (s releasedNotes) List(ctx context.Context, listing store.Listing, within store.Range) ([]store.Entry, error) {
	entries, err := s.Store.List(ctx, listing, within)
	for i := range entries {
		entries[i].Note, _, _ = strings.Cut(entries[i].Note, "\t ")
	}
	return entries, err
}

func TestAnAgentFindsTheQueuedRequestThatItHadNoRoomFor(t *testing.T) {
	servicetest.Run(t, outage, func(t *testing.T, r *servicetest.Router) {
		for _, message := range []string{"1", "2", "3"} {
			require.NoError(t, r.Intake.SubmitQueued(t.Context(), alice, withIntent("by_full"), message))
		}
		all := find(t, r.Services, alice, protocol.TaskFilter{ErrorCode: protocol.CodeBufferOverflow})
		require.NotEmpty(t, all)
		assert.Equal(
			t,
			all,
			find(t, r.Services, alice, protocol.TaskFilter{Agent: "tiny", Status: protocol.TaskFailed}),
		)
	})
}

func TestTimeErrorAndOpenFiltersReadOnlyTheTasksThatTheyFind(t *testing.T) {
	servicetest.Run(t, outage, func(t *testing.T, r *servicetest.Router) {
		open := submit(t, r, alice, servicetest.Request("orders"))
		r.OnCall = servicetest.Says(`{"status":"failed"}`)
		failed := submit(t, r, alice, servicetest.Request("worker"))
		r.Drain()
		r.OnCall = servicetest.Says(`"done"`)
		var done []string
		for range 50 {
			done = append(done, submit(t, r, alice, servicetest.Request("worker")))
			r.Drain()
		}
		at := func(i int) time.Time { return r.Task(done[i]).CreatedAt }

		for _, c := range []struct {
			filter protocol.TaskFilter
			want   []string
		}{
			{protocol.TaskFilter{Open: true}, []string{open}},
			{protocol.TaskFilter{Open: true, Since: at(0)}, nil},
			{protocol.TaskFilter{ErrorCode: "execution_failed"}, []string{failed}},
			{protocol.TaskFilter{Since: at(10), Until: at(12)}, done[10:12]},
			{protocol.TaskFilter{Since: at(10).Add(1), Until: at(12).Add(1)}, done[11:13]},
			{protocol.TaskFilter{Since: at(10), Until: at(10)}, nil},
		} {
			reader, reads := counted(r)
			assert.Equal(t, c.want, find(t, reader, alice, c.filter), "%+v", c.filter)
			assert.LessOrEqual(t, reads.Load(), int64(2), "%+v", c.filter)
		}
	})
}

func TestOpenTasksArePagedInOrderHoweverManyThereAre(t *testing.T) {
	servicetest.Run(t, outage, func(t *testing.T, r *servicetest.Router) {
		var want []string
		for _, count := range []int{150, 300} {
			for len(want) < count {
				want = append(want, submit(t, r, alice, servicetest.Request("orders")))
			}
			submit(t, r, alice, servicetest.Request("worker"))
			r.Drain()
			assert.Equal(t, want, find(t, r.Services, alice, protocol.TaskFilter{Open: true}))
		}

		// The newer tasks are not looked through, so no number of them can make a page empty.
		options := r.Options
		options.Store = withoutRecent{options.Store}
		assert.Equal(t, want, find(t, service.New(options), alice, protocol.TaskFilter{Open: true}))
	})
}

// withoutRecent refuses to list the recent tasks.
type withoutRecent struct{ store.Store }

func (s withoutRecent) List(ctx context.Context, listing store.Listing, within store.Range) ([]store.Entry, error) {
	if listing.Index == store.IndexRecent {
		return nil, assert.AnError
	}
	return s.Store.List(ctx, listing, within)
}

func TestTasksWhoseCallersWaitAreAmongTheOpenOnes(t *testing.T) {
	servicetest.Run(t, outage, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = func(ctx context.Context, _ delivery.Call) (delivery.Reply, error) {
			<-ctx.Done()
			return delivery.Reply{}, ctx.Err()
		}
		ctx, hangUp := context.WithCancel(t.Context())
		var callers sync.WaitGroup
		defer callers.Wait()
		defer hangUp()
		open := 0
		for _, calls := range []int{2, 300} {
			for range calls {
				callers.Go(func() { _, _ = r.Intake.Route(ctx, alice, servicetest.Request("worker")) })
			}
			r.Advance(time.Millisecond)
			parked := submit(t, r, alice, servicetest.Request("orders"))
			r.Advance(time.Millisecond)
			open += calls + 1
			found := find(t, r.Services, alice, protocol.TaskFilter{Open: true})
			require.Len(t, found, open)
			assert.Equal(t, parked, found[open-1])
		}
	})
}

func TestAMsgIDFindsTheFollowUpOfOneSenderAndTheRequestOfAnother(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = servicetest.Says(`{"status":"input_required"}`)
		asked := submit(t, r, alice, servicetest.Request("worker"))
		r.Drain()
		message := servicetest.Request("worker")
		message.MsgID = "m-2"
		others := submit(t, r, other, message)
		message.TaskID = asked
		require.NoError(t, r.Intake.FollowUp(t.Context(), alice, message))
		submit(t, r, alice, servicetest.Request("worker"))

		filter := protocol.TaskFilter{MsgID: "m-2"}
		assert.Equal(t, []string{asked, others}, find(t, r.Services, auth.Anonymous, filter))
		assert.Equal(t, []string{asked}, find(t, r.Services, alice, filter))
	})
}

func TestARetriedTaskSaysSoEvenIfTheRouterDiedAtTheRetrysFirstWrite(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = servicetest.Says(`{"status":"failed"}`)
		id := submit(t, r, alice, servicetest.Request("worker"))
		r.Drain()
		assert.Empty(t, r.Task(id).RetriedAs)
		r.Advance(time.Second)
		r.OnPut = func(_ store.Record, write func() error) error {
			assert.NoError(t, write())
			return assert.AnError
		}
		_, err := r.Intake.Retry(t.Context(), alice, id)
		require.Error(t, err)

		list, err := r.Query.List(t.Context(), alice, taskstore.Filter{Limit: 2})
		require.NoError(t, err)
		retry := list.Tasks[0]
		require.Equal(t, id, retry.RetryOf)
		assert.Equal(t, retry.TaskID, list.Tasks[1].RetriedAs)
		assert.Equal(t, retry.TaskID, r.Task(id).RetriedAs)
		trace, err := r.Query.Trace(t.Context(), alice, retry.TraceID, false)
		require.NoError(t, err)
		assert.Equal(t, retry.TaskID, trace.Hops[0].RetriedAs)
		assert.Equal(t, id, trace.Hops[1].RetryOf)
	})
}
