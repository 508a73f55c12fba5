//go:build examples

package examples

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	reportsExample = examples + "fastapi/reports.py"
	reportRequest  = `{"receiver": "reports", "payload": "write the monthly report"}`
	reportAnswer   = `{"answer": "The report is ready."}`
)

func TestFastAPI(t *testing.T) {
	eachRouter(t, func(b *bench) {
		b.start("reports", "python3", reportsExample)
		reply := b.expect(`{"payload": "write the monthly report"}`, "reports", reportAnswer)
		task, err := b.Task(b.ctx, reply.TaskID)
		require.NoError(b, err)
		var progress strings.Builder
		for _, entry := range task.History {
			progress.Write(entry.Payload)
		}
		assert.Regexp(b, "collecting.*writing", progress.String())

		found, err := b.Agent(b.ctx, "reports")
		require.NoError(b, err)
		unsigned, err := http.Post(found.Endpoint, "application/json", strings.NewReader(`{"payload": {}}`))
		require.NoError(b, err)
		require.NoError(b, unsigned.Body.Close())
		assert.Equal(b, http.StatusUnauthorized, unsigned.StatusCode)
	})
}

func TestFastAPIRollingDeployLosesNoRequest(t *testing.T) {
	d := deploy(t)
	old := d.startReplica(nil)
	d.sendTo(old)
	var senders sync.WaitGroup
	var deployed atomic.Bool
	stopTraffic := func() {
		deployed.Store(true)
		senders.Wait()
	}
	defer stopTraffic()
	for range 8 {
		senders.Go(func() {
			for !deployed.Load() && !t.Failed() {
				reply, err := d.Send(d.ctx, protocol.Envelope{Receiver: "reports", Payload: []byte(`"a report"`)})
				assert.NoError(t, err)
				assert.JSONEq(t, reportAnswer, string(reply.Payload))
			}
		})
	}
	d.expect(reportRequest, "reports", reportAnswer)

	fresh := d.startReplica(nil)
	registered := d.expectOnline().RegisteredAt
	// The balancer learns late of the stop, so work can also arrive at the old replica while it stops.
	d.terminate(old)
	d.sendTo(fresh)
	_ = old.Wait()
	assert.Equal(t, registered, d.expectOnline().RegisteredAt, "the new replica had to register again")
	d.expect(reportRequest, "reports", reportAnswer)
}

func TestFastAPIReplicaStartsAndStopsUnnoticed(t *testing.T) {
	d := deploy(t)
	heartbeats := newGate("/heartbeat")
	d.sendTo(d.startReplica(heartbeats))
	// With no heartbeat getting through, nothing can repair what the second replica does.
	second := d.startReplica(heartbeats)
	d.expectOnline()
	d.interrupt(second.Cmd)
	d.expectOnline()
	d.expect(reportRequest, "reports", reportAnswer)
}

func TestFastAPIFinishesItsWorkBeforeItStops(t *testing.T) {
	d, progress := deploy(t), newGate("collecting")
	old := d.startReplica(progress)
	taskID := d.submitUntil(old, progress)
	d.terminate(old)
	close(progress.open)
	_ = old.Wait()

	task, err := d.Task(d.ctx, taskID)
	require.NoError(t, err)
	assert.Equal(t, protocol.TaskSucceeded, task.Status)
}

func TestFastAPIGivesBackWorkThatOutlastsTheGraceTime(t *testing.T) {
	d, progress := deploy(t), newGate("collecting")
	old := d.startReplica(progress, "GRACE_SECONDS=0.1")
	taskID := d.submitUntil(old, progress)
	d.sendTo(d.startReplica(nil))
	d.terminate(old)

	task, err := d.Wait(d.ctx, taskID)
	require.NoError(t, err)
	assert.Equal(t, protocol.TaskSucceeded, task.Status)
	assert.Len(t, task.Attempts, 2)
}

func TestFastAPIHearsOfACancelThatWentToAnotherReplica(t *testing.T) {
	d, progress := deploy(t), newGate("collecting")
	working := d.startReplica(progress)
	taskID := d.submitUntil(working, progress)
	d.sendTo(d.startReplica(nil))
	_, err := d.Cancel(d.ctx, taskID)
	require.NoError(t, err)
	close(progress.open)
	d.interrupt(working.Cmd) // It first finishes whatever it still works on.

	assert.False(t, working.reportedSuccess.Load())
}

func TestFastAPIReportsAfterItsTokenWasRetired(t *testing.T) {
	d, progress := deploy(t), newGate("collecting")
	taskID := d.submitUntil(d.startReplica(progress), progress)
	_, err := d.RotateAgent(d.ctx, "reports", protocol.Rotation{Grace: new(protocol.Seconds(0))})
	require.NoError(t, err)
	close(progress.open)

	task, err := d.Wait(d.ctx, taskID)
	require.NoError(t, err)
	assert.Equal(t, protocol.TaskSucceeded, task.Status)
}
