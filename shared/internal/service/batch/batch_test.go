package batch_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	oneAgent  = `agents: [{id: worker, endpoint: "http://worker.test"}]`
	twoAgents = `agents: [{id: worker, endpoint: "http://worker.test"}, {id: other, endpoint: "http://other.test"}]`
	fails     = `{"status":"failed"}`
	accepts   = `{"status":"accepted"}`
)

var (
	alice    = auth.Principal{Name: "alice", Role: protocol.RoleClient}
	bob      = auth.Principal{Name: "bob", Role: protocol.RoleClient}
	worker   = auth.Principal{Name: "worker", Role: protocol.RoleAgent}
	operator = auth.Principal{Name: "olga", Role: protocol.RoleOperator}

	allFailed = protocol.BulkRequest{Filter: protocol.TaskFilter{Status: protocol.TaskFailed}}
	allOpen   = protocol.BulkRequest{Filter: protocol.TaskFilter{Open: true}}
)

type fixture struct {
	*servicetest.Router
	t *testing.T
}

func run(t *testing.T, config string, test func(*testing.T, fixture)) {
	servicetest.Run(t, config, func(t *testing.T, r *servicetest.Router) { test(t, fixture{r, t}) })
}

// send makes a task that its agent answers with the payload, as it does those that follow.
func (f fixture) send(by auth.Principal, request protocol.Envelope, payload string) string {
	f.t.Helper()
	f.OnCall = servicetest.Says(payload)
	receipt, err := f.Intake.Submit(f.t.Context(), by, request)
	require.NoError(f.t, err)
	f.Drain()
	f.Advance(time.Second)
	return receipt.TaskID
}

func (f fixture) fail(count int) (ids []string) {
	for range count {
		ids = append(ids, f.send(alice, servicetest.Request("worker"), fails))
	}
	return ids
}

// chain makes a task that "worker" has accepted, and its sub-request, which is answered with the payload.
func (f fixture) chain(payload string) (root, child string) {
	root = f.send(alice, servicetest.Request("worker"), accepts)
	sub := servicetest.Request("other")
	sub.ParentTaskID = root
	return root, f.send(worker, sub, payload)
}

func (f fixture) retry(by auth.Principal, request protocol.BulkRequest) protocol.BulkResult {
	f.t.Helper()
	result, err := f.Batch.Retry(f.t.Context(), by, request)
	require.NoError(f.t, err)
	f.Drain()
	f.Advance(time.Second)
	return result
}

func (f fixture) cancel(by auth.Principal, request protocol.BulkRequest) protocol.BulkResult {
	f.t.Helper()
	result, err := f.Batch.Cancel(f.t.Context(), by, request)
	require.NoError(f.t, err)
	f.Drain()
	return result
}

func (f fixture) audited(action string) (count int) {
	records, err := f.Options.Store.Scan(f.t.Context(), "audit", store.Range{})
	require.NoError(f.t, err)
	for _, record := range records {
		entry, err := store.Decode[protocol.AuditEntry](record)
		require.NoError(f.t, err)
		if entry.Action == action && entry.Actor == operator.Name {
			count++
		}
	}
	return count
}

func TestADryRunCountsAndARetryRunsEachTaskOnce(t *testing.T) {
	run(t, oneAgent, func(t *testing.T, f fixture) {
		ids := f.fail(3)
		f.send(alice, servicetest.Request("worker"), `"done"`)
		assert.Equal(t, protocol.BulkResult{Matched: 3}, f.retry(operator, protocol.BulkRequest{DryRun: true}))
		_, err := f.Batch.Retry(t.Context(), operator, protocol.BulkRequest{})
		assert.ErrorContains(t, err, "filter is empty")

		assert.Equal(t, protocol.BulkResult{Matched: 3, Started: 3}, f.retry(operator, allFailed))
		assert.Zero(t, f.retry(operator, allFailed))
		for _, id := range ids {
			retry := f.Task(f.Task(id).RetriedAs)
			assert.Equal(t, protocol.TaskSucceeded, retry.Status)
			assert.Equal(t, "alice", retry.Sender)
		}
		assert.Len(t, f.Calls(delivery.Work), 7)
		assert.Equal(t, 3, f.audited("task.retry"))
		assert.Equal(t, 1, f.audited("task.bulk_retry"))
	})
}

func TestARepeatedCallDoesNotChaseRetriesThatFailAgain(t *testing.T) {
	run(t, oneAgent, func(t *testing.T, f fixture) {
		f.fail(3)
		request := allFailed
		for round := 1; round <= 2; round++ {
			began := time.Now().UTC()
			assert.Equal(t, protocol.BulkResult{Matched: 3, Started: 3}, f.retry(operator, request))
			repeated := f.retry(operator, request)
			assert.Equal(t, protocol.BulkResult{FailedAgain: 3, FailedAgainSince: began}, repeated)
			assert.Len(t, f.Calls(delivery.Work), 3+3*round)
			request.Filter.Since = repeated.FailedAgainSince
		}
	})
}

func TestACallThatIsRepeatedWithoutItsCursorGetsPastAFullPage(t *testing.T) {
	for _, answer := range []string{`"done"`, fails} {
		run(t, oneAgent, func(t *testing.T, f fixture) {
			f.fail(510)
			f.OnCall = servicetest.Says(answer)
			first, second := f.retry(operator, allFailed), f.retry(operator, allFailed)
			assert.Equal(t, []int{500, 10}, []int{first.Started, second.Started})
			assert.NotEmpty(t, first.Next)
			assert.Empty(t, second.Next)
			assert.Zero(t, f.retry(operator, allFailed).Started)
		})
	}
}

func TestATaskWhoseRetryByHandHasFailedIsNotLeftBehind(t *testing.T) {
	run(t, oneAgent, func(t *testing.T, f fixture) {
		byHand, err := f.Intake.Retry(t.Context(), operator, f.fail(2)[0])
		require.NoError(t, err)
		f.Drain()

		assert.Equal(t, protocol.BulkResult{Matched: 2, Started: 2}, f.retry(operator, allFailed))
		assert.NotEmpty(t, f.Task(byHand.TaskID).RetriedAs)
	})
}

func TestTwoOperatorsAtOnceStartEachRetryOnce(t *testing.T) {
	run(t, oneAgent, func(t *testing.T, f fixture) {
		f.fail(20)
		f.OnPut = func(_ store.Record, write func() error) error {
			time.Sleep(time.Millisecond)
			return write()
		}
		var results [2]protocol.BulkResult
		var calls sync.WaitGroup
		for i := range results {
			calls.Go(func() {
				var err error
				results[i], err = service.New(f.Options).Batch.Retry(t.Context(), operator, allFailed)
				assert.NoError(t, err)
			})
		}
		calls.Wait()
		f.Drain()

		assert.Equal(t, 40, results[0].Matched+results[1].Matched, "the two did not race")
		assert.Equal(t, 20, results[0].Started+results[1].Started)
		assert.Len(t, f.Calls(delivery.Work), 40)
	})
}

func TestOnASlowStoreEachPageEndsWithinTheSyncBudgetAndNextGoesOn(t *testing.T) {
	run(t, oneAgent, func(t *testing.T, f fixture) {
		f.fail(60)
		f.OnPut = func(_ store.Record, write func() error) error {
			time.Sleep(200 * time.Millisecond)
			return write()
		}
		options := f.Options
		options.SyncBudget = 2 * time.Second
		batch := service.New(options).Batch

		var pages, matched, started int
		for request := allFailed; pages == 0 || request.Cursor != ""; pages++ {
			began := time.Now()
			page, err := batch.Retry(t.Context(), operator, request)
			require.NoError(t, err)
			assert.Less(t, time.Since(began), options.SyncBudget)
			matched, started, request.Cursor = matched+page.Matched, started+page.Started, page.Next
		}
		assert.Greater(t, pages, 1)
		assert.Equal(t, []int{60, 60}, []int{matched, started})
	})
}

func TestARefusedTaskDoesNotEndThePageButAnOutageDoes(t *testing.T) {
	run(t, twoAgents, func(t *testing.T, f fixture) {
		f.fail(2)
		orphan := f.send(alice, servicetest.Request("other"), fails)
		_, err := f.ConfigEditor.ApplyFile(t.Context(), []byte(oneAgent), "test")
		require.NoError(t, err)
		f.OnPut = func(record store.Record, write func() error) error {
			if strings.HasPrefix(record.Key.Partition, "task/") {
				return assert.AnError
			}
			return write()
		}
		_, err = f.Batch.Retry(t.Context(), operator, allFailed)
		require.ErrorIs(t, err, assert.AnError)

		f.OnPut = nil
		result := f.retry(operator, allFailed)
		assert.Equal(t, []int{3, 2}, []int{result.Matched, result.Started})
		require.Len(t, result.Refused, 1)
		assert.Equal(t, orphan, result.Refused[0].TaskID)
		assert.Equal(t, protocol.CodeAgentNotFound, result.Refused[0].Error.Code)
	})
}

func TestAKeyActsOnlyOnTheTasksThatItSent(t *testing.T) {
	run(t, oneAgent, func(t *testing.T, f fixture) {
		for _, by := range []auth.Principal{alice, bob} {
			f.send(by, servicetest.Request("worker"), fails)
			f.send(by, servicetest.Request("worker"), accepts)
		}
		one := protocol.BulkResult{Matched: 1, Started: 1}
		assert.Zero(t, f.cancel(worker, allOpen), "it sees them all, having been given them")
		assert.Zero(t, f.retry(worker, allFailed))
		assert.Equal(t, one, f.cancel(alice, allOpen))
		assert.Equal(t, one, f.cancel(operator, allOpen))
		assert.Equal(t, one, f.retry(alice, allFailed))
		assert.Equal(t, one, f.retry(operator, allFailed))
		assert.Equal(t, 1, f.audited("task.cancel"))
		assert.Equal(t, 1, f.audited("task.bulk_cancel"))
	})
}

func TestAChainIsCancelledAndRetriedFromItsRoot(t *testing.T) {
	run(t, twoAgents, func(t *testing.T, f fixture) {
		root, child := f.chain(accepts)
		rootOnly := protocol.BulkResult{Matched: 1, Started: 1, Children: 1}
		assert.Equal(t, rootOnly, f.cancel(operator, allOpen))
		assert.Equal(t, protocol.TaskCancelled, f.Task(child).Status)

		cancelled := protocol.BulkRequest{Filter: protocol.TaskFilter{Status: protocol.TaskCancelled}}
		assert.Equal(t, rootOnly, f.retry(operator, cancelled))
		covering, err := f.Intake.Retry(t.Context(), operator, child)
		require.NoError(t, err)
		assert.True(t, covering.AlreadyStarted)
		assert.Equal(t, root, covering.RetryOf)

		own, err := f.Intake.Retry(t.Context(), auth.Principal{Name: "other", Role: protocol.RoleAgent}, child)
		assert.Equal(t, protocol.CodeForbidden, protocol.CodeOf(err))
		assert.Zero(t, own)
	})
}

func TestAChildWhoseParentDoesNotPassIsCancelledAndCanBeRetriedAlone(t *testing.T) {
	run(t, twoAgents, func(t *testing.T, f fixture) {
		root, child := f.chain(accepts)
		ofOther := protocol.BulkRequest{Filter: protocol.TaskFilter{Agent: "other"}}
		assert.Equal(t, protocol.BulkResult{Matched: 1, Started: 1}, f.cancel(operator, ofOther))
		assert.Equal(t, protocol.TaskAccepted, f.Task(root).Status)
		assert.Equal(t, protocol.BulkResult{Children: 1}, f.retry(operator, ofOther))

		for _, already := range []bool{false, true} {
			retry, err := f.Intake.Retry(t.Context(), operator, child)
			require.NoError(t, err)
			assert.Equal(t, child, retry.RetryOf)
			assert.Equal(t, already, retry.AlreadyStarted)
		}
	})
}

func TestAnAgentIsNotShownTheRetryOfARootThatItWasNotGiven(t *testing.T) {
	run(t, twoAgents, func(t *testing.T, f fixture) {
		root, child := f.chain(fails)
		f.cancel(operator, allOpen)
		_, err := f.Intake.Retry(t.Context(), operator, root)
		require.NoError(t, err)

		retry, err := f.Intake.Retry(t.Context(), worker, child)
		require.NoError(t, err)
		assert.Equal(t, child, retry.RetryOf)
	})
}
