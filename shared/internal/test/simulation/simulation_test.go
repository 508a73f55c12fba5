package simulation

import (
	"context"
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/service/seats"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

var (
	taskCount = flag.Int("tasks", 10_000, "how many tasks to simulate")
	seed      = flag.Uint64("seed", 1, "the seed of the workload and the faults")
)

const (
	arrivalInterval = 100 * time.Millisecond
	// Together these stay under a task's deadline of an hour, so that expiry hides no stuck task.
	stormAfterLastSend = 5 * time.Minute
	settlingTime       = 25 * time.Minute
)

// result is the ledger once all has settled.
type result struct {
	*ledger
	// leftAlone counts the tasks that nobody cancelled, and endings how they ended.
	leftAlone int
	endings   map[string]int
}

func simulate(t *testing.T, tasks int, sabotage func(store.Store) store.Store) (r result) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		s := newSim(ctx, *seed, sabotage)
		defer s.running.Wait()
		defer stop()
		_, err := s.anyInstance().ConfigureFromFile(ctx, []byte(configFile), "simulation")
		require.NoError(t, err)
		s.calm.Store(false)
		s.running.Go(s.haveMoods)

		workload, jobs := rand.New(rand.NewPCG(*seed, 0)), make([]*job, tasks)
		for i := range jobs {
			jobs[i] = newJob(i, workload)
			s.running.Go(func() { s.run(jobs[i]) })
			time.Sleep(arrivalInterval)
		}
		time.Sleep(stormAfterLastSend)
		s.calm.Store(true)
		time.Sleep(settlingTime)

		room, _, err := store.Load[seats.Room](ctx, s.store, store.Key{Partition: "room/capped"})
		require.NoError(t, err)
		stop()
		s.running.Wait()
		r = judge(s.ledger, jobs, room)
	})
	return r
}

func judge(l *ledger, jobs []*job, room seats.Room) result {
	r := result{ledger: l, endings: map[string]int{}}
	for _, place := range slices.Concat(room.Seated, room.Line) {
		l.breach(leakedSeat, place.Task)
	}
	for id, t := range l.tasks {
		if t.Open() || len(t.Owed) > 0 || t.Error != nil && t.Error.Code == protocol.CodeTaskExpired {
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
		if len(told) == 0 && !t.Open() && (j.request.ReplyTo != "" || j.request.Sender == "planner" && j.inline == nil) {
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
	r := simulate(t, *taskCount, func(s store.Store) store.Store { return s })
	t.Logf("seed %d; endings %v; faults %v", *seed, r.endings, r.faults)
	for kind, ids := range r.breaches {
		t.Errorf("%s: %d tasks; the first is %s: %s", kind, len(ids), ids[0], jsontext.Raw(r.tasks[ids[0]]))
	}
	assert.GreaterOrEqual(t, float64(r.endings["succeeded"]), 0.98*float64(r.leftAlone), "nearly all tasks succeed")
	if *taskCount >= 10_000 {
		for _, operation := range []string{"store.Get", "store.Put", "store.List", "queue.Send", "queue.Receive", "queue.Delete"} {
			assert.Len(t, r.faults[operation], len(odds), "every kind of fault struck %s", operation)
		}
	}
}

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
	r := simulate(t, 1500, func(s store.Store) store.Store { return unconditional{s} })
	assert.NotEmpty(t, r.breaches[twoOutcomes])
}

func TestWithoutTheSweepsRecoveryTasksGetStuck(t *testing.T) {
	t.Parallel()
	r := simulate(t, 1000, func(s store.Store) store.Store { return neverDue{s} })
	assert.NotEmpty(t, r.breaches[stuck])
}
