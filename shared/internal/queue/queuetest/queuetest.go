// Package queuetest holds the conformance suite that every queue passes.
package queuetest

import (
	"bytes"
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/queue"
)

// maxWait is how long a test waits for a message that is due.
const maxWait = 15 * time.Second

// Run checks a queue against the port, in real time. open returns an empty queue, and tick is the
// shortest delay that it honours.
func Run(t *testing.T, tick time.Duration, open func(*testing.T) queue.Queue) {
	for name, check := range map[string]func(fixture){
		"round trip":                        roundTrip,
		"bodies":                            bodies,
		"delay":                             delay,
		"redelivery":                        redelivery,
		"release":                           release,
		"dead-lettering":                    deadLettering,
		"each message goes to one receiver": oneReceiver,
		"a wait ends with its context":      cancelledWait,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(fixture{T: t, Queue: open(t), tick: tick})
		})
	}
}

type fixture struct {
	*testing.T
	queue.Queue
	tick time.Duration
}

func (f fixture) send(to queue.Name, message queue.Message) {
	f.Helper()
	require.NoError(f, f.Send(f.Context(), to, message))
}

func (f fixture) next(from queue.Name, visibility time.Duration) queue.Received {
	f.Helper()
	received, err := f.Receive(f.Context(), from, 1, visibility, maxWait)
	require.NoError(f, err)
	require.Len(f, received, 1)
	return received[0]
}

func (f fixture) nothing(from queue.Name, wait time.Duration) {
	f.Helper()
	received, err := f.Receive(f.Context(), from, 1, time.Minute, wait)
	require.NoError(f, err)
	require.Empty(f, received)
}

var hello = queue.Message{Body: []byte("hello")}

func roundTrip(f fixture) {
	const header = "Root=1-5759e988-bd862e3fe1be46a994272793;Parent=53995c3f42cd8ad8;Sampled=1;Lineage=1:a87bd80c:0"
	f.send(queue.Priority, queue.Message{Body: hello.Body, TraceHeader: header, Lazy: true})
	f.nothing(queue.Requests, 0)
	got := f.next(queue.Priority, 2*f.tick)
	assert.Equal(f, queue.Received{
		Queue: queue.Priority, ID: got.ID, Receipt: got.Receipt, SenderID: got.SenderID,
		Body: hello.Body, TraceHeader: header, Receives: 1,
	}, got)
	require.NoError(f, f.Delete(f.Context(), got))
	f.nothing(queue.Priority, 3*f.tick)
	assert.Error(f, f.Send(f.Context(), "unknown", hello))
}

func bodies(f fixture) {
	const awkward = "{\"text\": \"快递 📦 \uFFFE \\\\\uFFFF\"}"
	f.send(queue.Events, queue.Message{Body: []byte(awkward), TraceHeader: "not a header"})
	assert.JSONEq(f, awkward, string(f.next(queue.Events, time.Minute).Body))

	largest := bytes.Repeat([]byte("x"), 1<<20)
	f.send(queue.Events, queue.Message{Body: largest})
	assert.True(f, bytes.Equal(largest, f.next(queue.Events, time.Minute).Body))

	for _, body := range [][]byte{nil, {0xff}, append(largest, 'x')} {
		assert.Error(f, f.Send(f.Context(), queue.Events, queue.Message{Body: body}))
	}
}

func delay(f fixture) {
	f.send(queue.Requests, queue.Message{Body: []byte("much later"), Delay: 24 * time.Hour})
	start := time.Now()
	f.send(queue.Requests, queue.Message{Body: hello.Body, Delay: f.tick / 2})
	assert.Equal(f, hello.Body, f.next(queue.Requests, time.Minute).Body)
	assert.GreaterOrEqual(f, time.Since(start), f.tick/2)
}

func redelivery(f fixture) {
	f.send(queue.Requests, hello)
	start := time.Now()
	first, second := f.next(queue.Requests, f.tick), f.next(queue.Requests, time.Minute)
	assert.GreaterOrEqual(f, time.Since(start), f.tick-time.Millisecond) // SQS counts in milliseconds
	assert.Equal(f, first.ID, second.ID)
	assert.Equal(f, 2, second.Receives)
	f.nothing(queue.Requests, 0)
}

func release(f fixture) {
	f.send(queue.Requests, hello)
	first := f.next(queue.Requests, time.Hour)
	start := time.Now()
	require.NoError(f, f.Release(f.Context(), first, f.tick))
	assert.Equal(f, first.ID, f.next(queue.Requests, time.Hour).ID)
	assert.GreaterOrEqual(f, time.Since(start), f.tick-time.Millisecond)
}

func deadLettering(f fixture) {
	for _, name := range queue.Names {
		f.send(name, hello)
		for range queue.MaxReceives {
			require.NoError(f, f.Release(f.Context(), f.next(name, time.Minute), 0))
		}
		f.nothing(name, f.tick)
		for range queue.MaxReceives + 1 { // a dead letter stays, however often it is looked at
			dead := f.next(name.Dead(), time.Minute)
			assert.Equal(f, hello.Body, dead.Body)
			require.NoError(f, f.Release(f.Context(), dead, 0))
		}
		require.NoError(f, f.Delete(f.Context(), f.next(name.Dead(), time.Minute)))
	}
}

func oneReceiver(f fixture) {
	sent, got := make([]string, 12), make([]string, 12)
	var receivers sync.WaitGroup
	for i := range got {
		receivers.Go(func() {
			received, err := f.Receive(f.Context(), queue.Events, 1, time.Minute, maxWait)
			if assert.NoError(f, err) && assert.Len(f, received, 1) {
				got[i] = string(received[0].Body)
			}
		})
	}
	for i := range sent {
		sent[i] = strconv.Itoa(i)
		f.send(queue.Events, queue.Message{Body: []byte(sent[i])})
	}
	receivers.Wait()
	assert.ElementsMatch(f, sent, got)
}

func cancelledWait(f fixture) {
	ctx, cancel := context.WithTimeout(f.Context(), f.tick/10)
	defer cancel()
	_, err := f.Receive(ctx, queue.Requests, 1, time.Minute, maxWait)
	assert.ErrorIs(f, err, context.DeadlineExceeded)
}
