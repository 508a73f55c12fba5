//go:build aws

package stack

import (
	"context"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
)

// copyParts is an A2A agent that gives a message's parts back, as an artifact with a name.
func copyParts(_ context.Context, work *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		copied := a2a.NewArtifactEvent(work, work.Message.Parts...)
		copied.Artifact.Name = "copy"
		_ = yield(a2a.NewSubmittedTask(work, work.Message), nil) && yield(copied, nil) &&
			yield(a2a.NewStatusUpdateEvent(work, a2a.TaskStateCompleted, nil), nil)
	}
}

// serveCopier runs copyParts on the official server.
func serveCopier(t *testing.T) (url string, down *atomic.Bool) {
	const card = `{"name":"Copier","capabilities":{"streaming":true},"skills":[{"id":"copy"}],
		"supportedInterfaces":[{"url":"/","protocolBinding":"JSONRPC","protocolVersion":"1.0"}]}`
	calls := a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(a2asrv.AgentExecutorFunc(copyParts)))
	down = new(atomic.Bool)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case down.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.Method == http.MethodGet:
			_, _ = io.WriteString(w, card)
		default:
			calls.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, down
}

func TestTheBridgeShowsAnA2AServersOwnArtifacts(t *testing.T) {
	t.Parallel()
	url, _ := serveCopier(t)
	s := deploy(t, nil)
	s.must(adminKey, "POST /register", fmt.Sprintf(`{"id":"copier","format":"a2a","endpoint":%q}`, url))
	endpoint := a2a.NewAgentInterface(s.startBehindGateway("bridge").url+"/a2a/copier", a2a.TransportProtocolJSONRPC)
	client, err := a2aclient.NewFromEndpoints(t.Context(), []*a2a.AgentInterface{endpoint},
		a2aclient.WithJSONRPCTransport(inboundtest.Bearer(adminKey)))
	require.NoError(t, err)
	parts := a2a.ContentParts{a2a.NewTextPart("Before"), a2a.NewRawPart([]byte{0, 255}), a2a.NewTextPart("After")}
	newRequest := func() *a2a.SendMessageRequest {
		return &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, parts...)}
	}
	assertCopied := func(artifacts []*a2a.Artifact) {
		t.Helper()
		require.Len(t, artifacts, 1)
		assert.Equal(t, "copy", artifacts[0].Name)
		assert.Equal(t, parts, artifacts[0].Parts)
	}

	sent, err := client.SendMessage(t.Context(), newRequest())
	require.NoError(t, err)
	require.IsType(t, &a2a.Task{}, sent)
	assertCopied(sent.(*a2a.Task).Artifacts)

	var streamed []*a2a.Artifact
	var id a2a.TaskID
	for event, err := range client.SendStreamingMessage(t.Context(), newRequest()) {
		require.NoError(t, err)
		if update, ok := event.(*a2a.TaskArtifactUpdateEvent); ok {
			id, streamed = update.TaskID, append(streamed, update.Artifact)
		}
	}
	assertCopied(streamed)
	stored, err := client.GetTask(t.Context(), &a2a.GetTaskRequest{ID: id})
	require.NoError(t, err)
	assertCopied(stored.Artifacts)
}

func TestTheSweepFillsInADeclaredServerThatWasDown(t *testing.T) {
	t.Parallel()
	url, down := serveCopier(t)
	down.Store(true)
	s := deploy(t, nil)
	s.must(adminKey, "PUT /config", fmt.Sprintf(`{"agents":[{"id":"copier","format":"a2a","endpoint":%q}]}`, url))
	capabilities := func() string { return s.must(adminKey, "GET /config", "").Get("agents.0.capabilities").Raw }
	require.Empty(t, capabilities())

	down.Store(false)
	s.sample("sweep")

	assert.JSONEq(t, `["copy"]`, capabilities())
}
