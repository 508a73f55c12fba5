//go:build aws

package dynamostore_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/store/dynamostore"
	"github.com/agent-reach/agent-reach/shared/internal/test/awstest"
)

func isBatchGet(r *http.Request) bool {
	return strings.HasSuffix(r.Header.Get("X-Amz-Target"), ".BatchGetItem")
}

func TestReadAheadServesEachMentionOnce(t *testing.T) {
	t.Parallel()
	stack := awstest.NewStack(t)
	require.NoError(t, direct(stack).Put(t.Context(), store.Record{Key: key, Data: []byte("first")}))
	s, requests := intercepted(t, stack, func(*http.Request) bool { return false }, nil)
	absent := store.Key{Partition: "absent"}
	ctx := s.(*dynamostore.Store).ReadAhead(t.Context(), key, absent, key, store.Key{Partition: "\xff"})

	_, err := s.Get(ctx, absent)
	require.ErrorIs(t, err, store.ErrNotFound)
	require.NoError(t, direct(stack).Put(t.Context(), store.Record{Key: key, Version: 1, Data: []byte("second")}))
	for _, want := range []string{"first", "first", "second"} {
		assert.EqualValues(t, 1, requests.Load())
		record, err := s.Get(ctx, key)
		require.NoError(t, err)
		assert.Equal(t, want, string(record.Data))
	}
}

func TestWhatReadAheadMissesIsNotTakenForAbsent(t *testing.T) {
	t.Parallel()
	stack := awstest.NewStack(t)
	require.NoError(t, direct(stack).Put(t.Context(), store.Record{Key: key, Data: []byte("there")}))
	const unprocessed = `{"UnprocessedKeys":{%q:{"Keys":[{"p":{"S":"rtask/1"},"s":{"S":"#"}}]}}}`

	for status, body := range map[int]string{
		http.StatusOK:         fmt.Sprintf(unprocessed, stack.Table),
		http.StatusBadRequest: `{"__type":"AccessDeniedException"}`,
	} {
		s, requests := intercepted(t, stack, isBatchGet, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		})
		record, err := s.Get(s.(*dynamostore.Store).ReadAhead(t.Context(), key), key)
		require.NoError(t, err)
		assert.Equal(t, "there", string(record.Data))
		assert.EqualValues(t, 2, requests.Load())
	}
}
