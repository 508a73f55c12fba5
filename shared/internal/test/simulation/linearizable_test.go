package simulation

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/queue/localqueue"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/store/pebblestore"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// taskView is all that a reader sees of a task. mark tells which report ended it.
type taskView struct {
	status protocol.TaskStatus
	mark   int64
}

// act is a read if it has no status, a cancel if that is its status, and otherwise the agent's report.
type act taskView

// taskModel is the contract for an accepted task, written apart from package task.
var taskModel = porcupine.Model{
	Init: func() any { return taskView{status: protocol.TaskAccepted} },
	Step: func(state, input, output any) (bool, any) {
		now, a := state.(taskView), input.(act)
		switch {
		case a.status == "":
			return output == now, now
		case now.status.Terminal():
		case a.status == protocol.TaskCancelled, a.status == protocol.TaskRunning:
			now = taskView{status: a.status}
		case a.status.Terminal():
			now = taskView(a)
		}
		return a.status != protocol.TaskCancelled || output == (now.status == protocol.TaskCancelled), now
	},
}

// accepting is an agent that takes every task and reports later.
type accepting struct{ agents }

func (accepting) Call(context.Context, delivery.Call) (delivery.Reply, error) {
	return delivery.Reply{Envelope: &protocol.Envelope{Payload: json.RawMessage(`{"status":"accepted"}`)}}, nil
}

func perform(t *testing.T, r testRouter, id string, a act) any {
	switch a.status {
	case "":
		view, err := r.task(t.Context(), id)
		assert.NoError(t, err)
		seen := taskView{status: view.Status}
		if view.Result != nil {
			seen.mark = gjson.GetBytes(view.Result.Payload, "mark").Int()
		}
		return seen
	case protocol.TaskCancelled:
		err := r.cancel(t.Context(), id)
		assert.True(t, err == nil || protocol.CodeOf(err) == protocol.CodeConflict, "cancel: %v", err)
		return err == nil
	default:
		err := r.ingest(t.Context(), protocol.Envelope{
			TaskID: id, Sender: "worker", Payload: fmt.Appendf(nil, `{"status":%q,"mark":%d}`, a.status, a.mark),
		})
		assert.NoError(t, err)
		return nil
	}
}

// raceOnTasks has several routers on one store act on each task at once, and counts the histories
// that no order of the acts explains.
func raceOnTasks(t *testing.T, s store.Store, seed uint64, tasks int) (illegal int) {
	const clients, actsEach = 4, 4
	routers := make([]testRouter, clients)
	for i := range routers {
		routers[i] = newTestRouter(s, localqueue.InMemory(), accepting{}, 0)
	}
	err := routers[0].register(t.Context(), protocol.Registration{ID: "worker"})
	require.NoError(t, err)
	choices := []protocol.TaskStatus{
		"", "", "", // Three of eight acts are reads.
		protocol.TaskAccepted, protocol.TaskRunning,
		protocol.TaskSucceeded, protocol.TaskFailed, protocol.TaskCancelled,
	}
	source := rand.New(rand.NewPCG(seed, 0))
	for range tasks {
		request := protocol.Envelope{Receiver: "worker", Payload: json.RawMessage("{}")}
		answer, _, err := routers[0].route(t.Context(), request)
		require.NoError(t, err)
		history := make([]porcupine.Operation, clients*actsEach)
		for i := range history {
			status := choices[source.IntN(len(choices))]
			history[i] = porcupine.Operation{ClientId: i / actsEach, Input: act{status, int64(i + 1)}}
		}
		var clock atomic.Int64
		var racing sync.WaitGroup
		for client, r := range routers {
			racing.Go(func() {
				for i := range actsEach {
					op := &history[client*actsEach+i]
					op.Call = clock.Add(1)
					op.Output = perform(t, r, answer.TaskID, op.Input.(act))
					op.Return = clock.Add(1)
				}
			})
		}
		racing.Wait()
		if !porcupine.CheckOperations(taskModel, history) {
			illegal++
			t.Logf("not linearizable: %+v", history)
		}
	}
	return illegal
}

func TestTaskHistoriesAreLinearizableOnPebble(t *testing.T) {
	t.Parallel()
	s, err := pebblestore.Open(t.TempDir(), time.Now, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	defer s.Close()
	forEachSeed(t, func(t *testing.T, seed uint64) {
		assert.Zero(t, raceOnTasks(t, s, seed, 200/len(seeds())))
	})
}

func TestTheModelRefusesASecondOutcome(t *testing.T) {
	history := []porcupine.Operation{
		{Input: act{status: protocol.TaskCancelled}, Output: true, Call: 1, Return: 2},
		{Input: act{protocol.TaskSucceeded, 7}, Call: 3, Return: 4},
		{Input: act{}, Output: taskView{protocol.TaskSucceeded, 7}, Call: 5, Return: 6},
	}
	assert.False(t, porcupine.CheckOperations(taskModel, history))
}
