package simulation

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// The kinds of breach.
const (
	lost          = "lost"
	stuck         = "stuck"
	twoOutcomes   = "two outcomes"
	neverCalled   = "never delivered"
	actedTwice    = "acted twice"
	missingNotice = "missing notice"
	overCapacity  = "over capacity"
	leakedPermit  = "leaked permit"
	refused       = "refused"
)

// ledger is what really happened, as seen from outside the routers.
type ledger struct {
	mu     sync.Mutex
	faults map[string]map[fault]int
	// tasks holds the last write of each task, and outcomes the first outcome that was written.
	tasks    map[string]*task.Task
	outcomes map[string]string
	// notices holds the outcomes that senders were told.
	notices    map[string][]string
	deliveries map[string]int
	atCapped   map[string]bool
	breaches   map[string][]string
}

func newLedger() *ledger {
	return &ledger{
		faults:     map[string]map[fault]int{},
		tasks:      map[string]*task.Task{},
		outcomes:   map[string]string{},
		notices:    map[string][]string{},
		deliveries: map[string]int{},
		atCapped:   map[string]bool{},
		breaches:   map[string][]string{},
	}
}

func (l *ledger) lock() (unlock func()) {
	l.mu.Lock()
	return l.mu.Unlock
}

func (l *ledger) breach(kind, taskID string) { l.breaches[kind] = append(l.breaches[kind], taskID) }

func (l *ledger) injected(operation string, f fault) {
	defer l.lock()()
	if l.faults[operation] == nil {
		l.faults[operation] = map[fault]int{}
	}
	l.faults[operation][f]++
}

func (l *ledger) delivered(agent string, request protocol.Envelope) {
	defer l.lock()()
	l.deliveries[request.TaskID]++
	if agent == "refunds" && l.deliveries[request.TaskID] > 1 {
		l.breach(actedTwice, request.TaskID)
	}
}

func isOutcome(e protocol.Envelope) bool { return task.Report{Envelope: e}.Status().Terminal() }

func outcomeIn(e protocol.Envelope) string { return string(e.Payload) }

func (l *ledger) noticed(notice protocol.Envelope) {
	defer l.lock()()
	if isOutcome(notice) {
		l.notices[notice.TaskID] = append(l.notices[notice.TaskID], outcomeIn(notice))
	}
}

func (l *ledger) written(t *task.Task) {
	defer l.lock()()
	l.tasks[t.ID] = t
	first, ended := l.outcomes[t.ID]
	switch {
	case ended && (t.Open() || outcomeIn(task.AnswerOf(t)) != first):
		l.breach(twoOutcomes, t.ID)
	case !ended && !t.Open():
		l.outcomes[t.ID] = outcomeIn(task.AnswerOf(t))
	}
	delete(l.atCapped, t.ID)
	if t.WorkedOnBy("capped") {
		l.atCapped[t.ID] = true
		if len(l.atCapped) > cappedPermits {
			l.breach(overCapacity, t.ID)
		}
	}
}

// audited shows the ledger every write of a task that takes effect.
type audited struct {
	store.Store
	ledger *ledger
}

func isTask(record store.Record) bool { return strings.HasPrefix(record.Key.Partition, "task/") }

func (a audited) Put(ctx context.Context, record store.Record) error {
	if err := a.Store.Put(ctx, record); err != nil || !isTask(record) {
		return err
	}
	stored, err := store.Decode[struct{ Task *task.Task }](record)
	if err != nil {
		panic(fmt.Sprint("the router wrote what cannot be read: ", err))
	}
	if stored.Task != nil {
		a.ledger.written(stored.Task)
	}
	return nil
}
