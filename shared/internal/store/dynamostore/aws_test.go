//go:build aws

package dynamostore_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/store/dynamostore"
	"github.com/agent-reach/agent-reach/shared/internal/store/storetest"
	"github.com/agent-reach/agent-reach/shared/internal/test/awstest"
	"github.com/agent-reach/agent-reach/shared/internal/test/proxytest"
)

var key = store.Key{Partition: "task/1"}

func large(fill byte) []byte { return bytes.Repeat([]byte{fill}, 100<<10) }

func direct(stack *awstest.Stack) store.Store {
	return dynamostore.New(stack.Config, stack.Table, stack.Bucket, time.Now)
}

// intercepted returns a store whose first request that matches is handled by intercept, and a
// count of all its requests.
func intercepted(
	t *testing.T, stack *awstest.Stack, matches func(*http.Request) bool,
	intercept func(http.ResponseWriter, *http.Request, http.Handler),
) (store.Store, *atomic.Int32) {
	target, err := url.Parse(stack.Endpoint)
	require.NoError(t, err)
	proxy := proxytest.New(target)
	var requests atomic.Int32
	var done atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if matches(r) && !done.Swap(true) {
			intercept(w, r, proxy)
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	cfg := stack.Config
	cfg.BaseEndpoint = &server.URL
	return dynamostore.New(cfg, stack.Table, stack.Bucket, time.Now), &requests
}

func isPutItem(r *http.Request) bool {
	return strings.HasSuffix(r.Header.Get("X-Amz-Target"), ".PutItem")
}

// dropReply lets a write succeed, calls meanwhile, and then closes the connection without a reply.
func dropReply(meanwhile func()) func(http.ResponseWriter, *http.Request, http.Handler) {
	return func(_ http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(httptest.NewRecorder(), r)
		meanwhile()
		panic(http.ErrAbortHandler)
	}
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T, now func() time.Time) store.Store {
		stack := awstest.NewStack(t)
		return dynamostore.New(stack.Config, stack.Table, stack.Bucket, now)
	})
}

func TestAPutIsOneCallWhetherItWinsOrLoses(t *testing.T) {
	s, requests := intercepted(t, awstest.NewStack(t), func(*http.Request) bool { return false }, nil)
	require.NoError(t, s.Put(t.Context(), store.Record{Key: key}))
	require.True(t, store.IsConflict(s.Put(t.Context(), store.Record{Key: key})))
	assert.EqualValues(t, 2, requests.Load())
}

func TestARetryRecognisesItsOwnWrite(t *testing.T) {
	s, _ := intercepted(t, awstest.NewStack(t), isPutItem, dropReply(func() {}))
	require.NoError(t, s.Put(t.Context(), store.Record{Key: key, Data: large(1)}))
	record, err := s.Get(t.Context(), key)
	require.NoError(t, err)
	assert.Equal(t, store.Record{Key: key, Version: 1, Data: large(1)}, record)
}

func TestARetryThatFindsALaterVersionIsNoConflict(t *testing.T) {
	stack := awstest.NewStack(t)
	s, _ := intercepted(t, stack, isPutItem, dropReply(func() {
		assert.NoError(t, direct(stack).Put(t.Context(), store.Record{Key: key, Version: 1}))
	}))
	assert.ErrorContains(t, s.Put(t.Context(), store.Record{Key: key}), "was lost")
}

func TestARetryThatFindsAnotherWritersVersionIsAConflict(t *testing.T) {
	stack := awstest.NewStack(t)
	require.NoError(t, direct(stack).Put(t.Context(), store.Record{Key: key}))
	s, requests := intercepted(t, stack, isPutItem, dropReply(func() {}))
	assert.True(t, store.IsConflict(s.Put(t.Context(), store.Record{Key: key})))
	assert.EqualValues(t, 2, requests.Load())
}

func TestARetryAfterThrottlingCanConflict(t *testing.T) {
	stack := awstest.NewStack(t)
	s, requests := intercepted(t, stack, isPutItem, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, `{"__type": "ThrottlingException"}`)
	})
	assert.True(t, store.IsConflict(s.Put(t.Context(), store.Record{Key: key, Version: 3})))
	assert.EqualValues(t, 2, requests.Load())
}

func TestAReaderWhoseBlobIsRemovedGetsTheNewerVersion(t *testing.T) {
	stack := awstest.NewStack(t)
	require.NoError(t, direct(stack).Put(t.Context(), store.Record{Key: key, Data: large(1)}))
	isGetObject := func(r *http.Request) bool { return r.Method == http.MethodGet }
	s, _ := intercepted(t, stack, isGetObject, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		assert.NoError(t, direct(stack).Put(t.Context(), store.Record{Key: key, Version: 1, Data: large(2)}))
		next.ServeHTTP(w, r)
	})
	record, err := s.Get(t.Context(), key)
	require.NoError(t, err)
	assert.Equal(t, store.Record{Key: key, Version: 2, Data: large(2)}, record)
}

func TestNoBlobIsLeftBehind(t *testing.T) {
	stack := awstest.NewStack(t)
	s := direct(stack)
	blobs := func() int {
		client := s3.NewFromConfig(stack.Config, func(o *s3.Options) { o.UsePathStyle = true })
		output, err := client.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: &stack.Bucket})
		require.NoError(t, err)
		return len(output.Contents)
	}
	require.NoError(t, s.Put(t.Context(), store.Record{Key: key, Data: large(1)}))
	require.NoError(t, s.Put(t.Context(), store.Record{Key: key, Version: 1, Data: large(2)}))
	require.True(t, store.IsConflict(s.Put(t.Context(), store.Record{Key: key, Data: large(3)})))
	assert.Equal(t, 1, blobs())
	require.NoError(t, s.Delete(t.Context(), key))
	assert.Zero(t, blobs())
}
