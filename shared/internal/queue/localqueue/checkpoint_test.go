package localqueue

import (
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/queue"
)

func TestACheckpointKeepsWhatIsHandledBeforeTheStoreIsCopied(t *testing.T) {
	log, dir := slog.New(slog.DiscardHandler), filepath.Join(t.TempDir(), "checkpoint")
	q, err := Open(t.TempDir(), log)
	require.NoError(t, err)
	defer q.Close()
	require.NoError(t, q.Send(t.Context(), queue.Requests, queue.Message{Body: []byte("before"), Lazy: true}))

	require.NoError(t, q.Checkpoint(dir, func() error {
		assert.False(t, q.checkpointing.TryRLock(), "a send that is not lazy would fall between the two copies")
		received, err := q.Receive(t.Context(), queue.Requests, 1, 0, 0)
		require.NoError(t, err)
		require.NoError(t, q.Delete(t.Context(), received[0]))
		return q.Send(t.Context(), queue.Requests, queue.Message{Body: []byte("during"), Lazy: true})
	}))

	copied, err := Open(dir, log)
	require.NoError(t, err)
	defer copied.Close()
	received, err := copied.Receive(t.Context(), queue.Requests, 10, 0, 0)
	require.NoError(t, err)
	require.Len(t, received, 1)
	assert.Equal(t, "before", string(received[0].Body))
}
