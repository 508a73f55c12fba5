package simulation

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	arrivalInterval = 100 * time.Millisecond
	// Together these stay under a task's deadline of an hour, so that expiry hides no stuck task.
	faultsAfterLastSend = 5 * time.Minute
	settlingTime        = 25 * time.Minute
)

// result is the ledger once all has settled.
type result struct {
	*ledger
	// leftAlone counts the tasks that nobody cancelled, and endings how they ended.
	leftAlone int
	endings   map[string]int
}

func simulate(t *testing.T, seed uint64, tasks int, sabotage func(store.Store) store.Store) (r result) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		s := newSim(ctx, seed, sabotage)
		defer s.running.Wait()
		defer stop()
		require.NoError(t, s.anyInstance().configure(ctx, configFile))
		s.faultsOff.Store(false)
		s.running.Go(s.flapHealth)

		workload, jobs := rand.New(rand.NewPCG(seed, 0)), make([]*job, tasks)
		for i := range jobs {
			jobs[i] = newJob(i, workload)
			s.running.Go(func() { s.run(jobs[i]) })
			time.Sleep(arrivalInterval)
		}
		time.Sleep(faultsAfterLastSend)
		s.faultsOff.Store(true)
		time.Sleep(settlingTime)

		inLimiter, err := tasksInLimiter(ctx, s.store, "capped")
		require.NoError(t, err)
		stop()
		s.running.Wait()
		r = judge(s.ledger, jobs, inLimiter)
	})
	return r
}

func judge(l *ledger, jobs []*job, inLimiter []string) result {
	r := result{ledger: l, endings: map[string]int{}}
	for _, id := range inLimiter {
		l.breach(leakedPermit, id)
	}
	for id, t := range l.tasks {
		if t.Open() || len(t.Entries) > 0 || t.Error != nil && t.Error.Code == protocol.CodeTaskExpired {
			l.breach(stuck, id)
		}
	}
	for _, j := range jobs {
		id := j.taskID()
		t, told := l.tasks[id], l.notices[id]
		if !j.acknowledged {
			l.breach(refused, id)
			continue
		}
		if t == nil {
			l.breach(lost, id)
			continue
		}
		if t.Status == protocol.TaskSucceeded && l.deliveries[id] == 0 && j.request.Intent != "survey" {
			l.breach(neverCalled, id)
		}
		expectsNotice := j.request.ReplyTo != "" || j.request.Sender == "planner" && j.inline == nil
		if expectsNotice && len(told) == 0 && !t.Open() {
			l.breach(missingNotice, id)
		}
		if j.inline != nil {
			told = append(told, outcomeIn(*j.inline))
		}
		if slices.ContainsFunc(told, func(outcome string) bool { return outcome != l.outcomes[id] }) {
			l.breach(twoOutcomes, id)
		}
		if j.cancelAfter == 0 {
			ending := string(t.Status)
			if t.Error != nil {
				ending = string(t.Error.Code) + " at " + j.request.Receiver
			}
			r.leftAlone++
			r.endings[ending]++
		}
	}
	return r
}

func TestAcknowledgedTasksSurviveEveryFault(t *testing.T) {
	t.Parallel()
	// struck holds the kinds of fault that each operation has met under any seed.
	struck := map[string]map[fault]bool{
		"store.Get": {}, "store.Put": {}, "store.List": {}, "queue.Send": {}, "queue.Receive": {}, "queue.Delete": {},
	}
	simulated := 0
	forEachSeed(t, func(t *testing.T, seed uint64) {
		r := simulate(t, seed, *tasksPerSeed, func(s store.Store) store.Store { return s })
		t.Logf("-seed %d -tasks %d; endings %v; faults %v", seed, *tasksPerSeed, r.endings, r.faults)
		for kind, ids := range r.breaches {
			t.Errorf("%s: %d tasks; the first is %s: %s", kind, len(ids), ids[0], jsontext.Raw(r.tasks[ids[0]]))
		}
		assert.GreaterOrEqual(t, float64(r.endings["succeeded"]), 0.98*float64(r.leftAlone), "nearly all tasks succeed")
		simulated += *tasksPerSeed
		for operation, kinds := range struck {
			for kind := range r.faults[operation] {
				kinds[kind] = true
			}
		}
	})
	// A shorter run may miss the rarest faults by chance.
	if simulated >= 10_000 {
		for operation, kinds := range struck {
			assert.Len(t, kinds, len(odds), "every kind of fault struck %s", operation)
		}
	}
}

// sabotageSeed is the seed of the tests that break the store on purpose, to show that the checks can fail.
const sabotageSeed = 1

// unconditional lets a write of a task overwrite whatever is there.
type unconditional struct{ store.Store }

func (u unconditional) Put(ctx context.Context, record store.Record) error {
	if current, err := u.Get(ctx, record.Key); err == nil && isTask(record) && record.Version > 0 {
		record.Version = current.Version
	}
	return u.Store.Put(ctx, record)
}

// neverDue shows the sweep no overdue task.
type neverDue struct{ store.Store }

func (n neverDue) List(ctx context.Context, listing store.Listing, within store.Range) ([]store.Entry, error) {
	if listing.Index == store.IndexDue {
		return nil, nil
	}
	return n.Store.List(ctx, listing, within)
}

func TestWithoutTheWriteConditionTasksGetTwoOutcomes(t *testing.T) {
	t.Parallel()
	r := simulate(t, sabotageSeed, 1500, func(s store.Store) store.Store { return unconditional{s} })
	assert.NotEmpty(t, r.breaches[twoOutcomes])
}

func TestWithoutTheSweepsRecoveryTasksGetStuck(t *testing.T) {
	t.Parallel()
	r := simulate(t, sabotageSeed, 1000, func(s store.Store) store.Store { return neverDue{s} })
	assert.NotEmpty(t, r.breaches[stuck])
}
