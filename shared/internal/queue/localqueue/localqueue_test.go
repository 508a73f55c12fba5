package localqueue

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/queue/queuetest"
)

func openOn(t testing.TB, files vfs.FS, dir string) *Queue {
	q, err := open(files, dir, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, q.Close()) })
	return q
}

func send(t testing.TB, q *Queue, body string, delay time.Duration) {
	message := queue.Message{Body: []byte(body), Delay: delay, TraceHeader: "trace"}
	assert.NoError(t, q.Send(t.Context(), queue.Requests, message))
}

func receive(t testing.TB, q *Queue, visibility, wait time.Duration) []queue.Received {
	received, err := q.Receive(t.Context(), queue.Requests, 10, visibility, wait)
	require.NoError(t, err)
	return received
}

func TestConformanceOnDisk(t *testing.T) {
	queuetest.Run(t, 30*time.Millisecond, func(t *testing.T) queue.Queue { return openOn(t, vfs.Default, t.TempDir()) })
}

func TestConformanceInMemory(t *testing.T) {
	queuetest.Run(t, 30*time.Millisecond, func(*testing.T) queue.Queue { return InMemory() })
}

func TestAfterAPowerCutMessagesInFlightAreVisibleAndDelayedOnesWait(t *testing.T) {
	files := vfs.NewCrashableMem()
	q := openOn(t, files, "/queue")
	for _, body := range []string{"deleted", "released", "in flight"} {
		send(t, q, body, 0)
	}
	taken := receive(t, q, time.Hour, 0)
	require.Len(t, taken, 3)
	require.NoError(t, q.Delete(t.Context(), taken[0]))
	require.NoError(t, q.Release(t.Context(), taken[1], time.Hour))
	send(t, q, "delayed", time.Minute)
	send(t, q, "waiting", 0)

	after := receive(t, openOn(t, files.CrashClone(vfs.CrashCloneCfg{}), "/queue"), time.Hour, 0)
	require.Len(t, after, 2)
	want := taken[2]
	want.Receives, want.Receipt = 2, after[0].Receipt
	assert.Equal(t, want, after[0])
	assert.Equal(t, "waiting", string(after[1].Body))
}

func TestAWaitEndsExactlyWhenAMessageIsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, start := InMemory(), time.Now()
		send(t, q, "cut to the limit", 24*time.Hour)
		time.AfterFunc(time.Second, func() { send(t, q, "sooner", 250*time.Millisecond) })
		require.Len(t, receive(t, q, time.Hour, time.Hour), 1)
		assert.Equal(t, 1250*time.Millisecond, time.Since(start))
		require.Len(t, receive(t, q, time.Hour, time.Hour), 1)
		assert.Equal(t, queue.MaxDelay, time.Since(start))
	})
}

func TestALateReleaseLeavesTheNextConsumersMessageHidden(t *testing.T) {
	q := InMemory()
	send(t, q, "x", 0)
	late := receive(t, q, 0, 0)
	require.Len(t, late, 1)
	require.Len(t, receive(t, q, time.Hour, 0), 1)
	require.NoError(t, q.Release(t.Context(), late[0], 0))
	assert.Empty(t, receive(t, q, time.Hour, 0))
}

func TestCloseEndsAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, start := InMemory(), time.Now()
		time.AfterFunc(time.Second, func() { assert.NoError(t, q.Close()) })
		_, err := q.Receive(t.Context(), queue.Events, 1, time.Minute, time.Hour)
		assert.ErrorIs(t, err, errClosed)
		assert.Equal(t, time.Second, time.Since(start))
	})
}

// BenchmarkMessage sends a message durably, receives it and deletes it.
func BenchmarkMessage(b *testing.B) {
	q := openOn(b, vfs.Default, b.TempDir())
	b.SetParallelism(32)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			send(b, q, `{"task_id": "0123456789abcdef0123456789abcdef"}`, 0)
			for _, message := range receive(b, q, time.Minute, 0) {
				assert.NoError(b, q.Delete(b.Context(), message))
			}
		}
	})
}
