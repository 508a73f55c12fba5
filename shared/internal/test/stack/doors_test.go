//go:build aws

package stack

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"github.com/tmaxmax/go-sse"

	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
)

// startStory registers a writer that has written "Once ". It writes the rest only when finish is called.
func (s *stack) startStory() (finish func()) {
	pieces := s.registerWriter()
	pieces <- "Once "
	return sync.OnceFunc(func() {
		pieces <- "upon a time"
		close(pieces)
	})
}

const (
	story        = "Once upon a time"
	streamedChat = `{"model":"writer","stream":true,"messages":[{"role":"user","content":"Tell me a story"}]}`
)

func TestAChatClientGetsItsFirstPieceBeforeTheAgentEnds(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	finish := s.startStory()
	response := s.startBehindGateway("stream").send("POST /v1/chat/completions", streamedChat)
	defer response.Body.Close()
	assert.Equal(t, "writer", response.Header.Get("X-Agent"))
	var text, last string
	for event, err := range sse.Read(response.Body, nil) {
		require.NoError(t, err)
		last = event.Data
		text += gjson.Get(event.Data, "choices.0.delta.content").Str
		if text != "" {
			finish()
		}
	}
	assert.Equal(t, story, text)
	assert.Equal(t, "[DONE]", last)
}

func TestTheA2AClientGetsItsFirstPieceBeforeTheAgentEnds(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	finish := s.startStory()
	endpoint := a2a.NewAgentInterface(s.startBehindGateway("bridge").url+"/a2a/writer", a2a.TransportProtocolJSONRPC)
	client, err := a2aclient.NewFromEndpoints(t.Context(), []*a2a.AgentInterface{endpoint},
		a2aclient.WithJSONRPCTransport(inboundtest.Bearer(adminKey)))
	require.NoError(t, err)

	request := &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart("A story"))}
	var state a2a.TaskState
	var id a2a.TaskID
	for event, err := range client.SendStreamingMessage(t.Context(), request) {
		require.NoError(t, err)
		switch event := event.(type) {
		case *a2a.TaskArtifactUpdateEvent:
			finish()
		case *a2a.TaskStatusUpdateEvent:
			id, state = event.TaskID, event.Status.State
		}
	}
	require.Equal(t, a2a.TaskStateCompleted, state)
	task, err := client.GetTask(t.Context(), &a2a.GetTaskRequest{ID: id})
	require.NoError(t, err)
	assert.Equal(t, story, task.Artifacts[0].Parts[0].Text())
}

func TestTheMCPClientGetsProgressBeforeTheAgentEnds(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	finish := s.startStory()
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, progress *mcp.ProgressNotificationClientRequest) {
			if strings.HasPrefix(progress.Params.Message, "Once") {
				finish()
			}
		},
	})
	session, err := client.Connect(t.Context(), &mcp.StreamableClientTransport{
		Endpoint: s.startBehindGateway("bridge").url + "/mcp", HTTPClient: inboundtest.Bearer(adminKey),
	}, nil)
	require.NoError(t, err)
	defer session.Close()

	call := &mcp.CallToolParams{Name: "writing", Arguments: map[string]string{"question": "A story"}}
	call.SetProgressToken("story")
	result, err := session.CallTool(t.Context(), call)
	require.NoError(t, err)
	assert.Contains(t, result.Content[0].(*mcp.TextContent).Text, story)
}

func TestWithoutStreamingEachDoorAnswersWithItsEventsInOnePiece(t *testing.T) {
	t.Parallel()
	s := deploy(t, map[string]string{"Streaming": "false"})
	s.sample("register")
	s.function("dispatch")
	const toolCall = `{"jsonrpc":"2.0","id":1,"method":"tools/call",` +
		`"params":{"name":"order_status","arguments":{"question":"Where?"},"_meta":{"progressToken":1}}}`
	gateways := map[string]*gateway{"stream": s.startBehindGateway("stream"), "bridge": s.startBehindGateway("bridge")}
	for _, c := range []struct{ function, line, body, end string }{
		{"stream", "POST /v1/chat/completions", strings.Replace(streamedChat, "writer", "orders", 1), "[DONE]"},
		{"bridge", "POST /a2a/orders", strings.Replace(a2aSend("1", "Where?"), "/send", "/stream", 1), "completed"},
		{"bridge", "POST /mcp", toolCall, `"result"`},
	} {
		answered := make(chan struct{})
		go func() {
			defer close(answered)
			response := gateways[c.function].send(c.line, c.body, "Accept", "text/event-stream")
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			assert.Contains(t, response.Header.Get("Content-Type"), "text/event-stream", c.line)
			assert.Contains(t, string(body), "today.", c.line)
			assert.Contains(t, string(body), c.end, c.line)
		}()
		s.workUntil(func() bool { return isClosed(answered) })
	}
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func TestEachResourceAnswersThePreflightOfAnAllowedOrigin(t *testing.T) {
	t.Parallel()
	s := deploy(t, nil)
	const origin = "https://chat.example"
	s.must(adminKey, "PUT /config", `{"server":{"allowed_origins":["`+origin+`"]}}`)
	variables := strings.NewReplacer("{id}", "1", "{proxy+}", "x")
	for resource := range s.template.Resources() {
		line := "OPTIONS " + variables.Replace(resource)
		got := s.call("", line, "", "origin", origin, "access-control-request-method", "POST")
		assert.Equal(t, http.StatusNoContent, got.status, line)
		assert.Equal(t, origin, got.header.Get("Access-Control-Allow-Origin.0").Str, line)
	}
}
