//go:build examples

package examples

import (
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/adapter"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/netguard"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/queue/sqsqueue"
	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/store/memstore"
	"github.com/agent-reach/agent-reach/shared/internal/test/awstest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestPlainPython(t *testing.T) {
	source, err := os.ReadFile(examples + "python/agent.py")
	require.NoError(t, err)
	assert.LessOrEqual(t, strings.Count(string(source), "\n"), 30)
	eachRouter(t, func(b *bench) {
		b.start("echo", "python3", "-I", "-S", examples+"python/agent.py") // without installed packages
		b.expect(`{"receiver": "echo", "payload": "你好"}`, "echo", `{"answer": "Hello from Python.", "you_sent": "你好"}`)
	})
}

func TestGo(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "parcels")
	output, err := exec.Command("go", "build", "-o", binary, examples+"go").CombinedOutput()
	require.NoError(t, err, "%s", output)
	eachRouter(t, func(b *bench) {
		parcels := b.start("parcels", binary)
		reply := b.expect(`{"payload": "where is my parcel?"}`, "parcels", `{"answer": "It arrives tomorrow."}`)
		assert.Equal(b, "parcel_questions", reply.Metadata.Rule)
		reply = b.expect(`{"payload": "快递到哪了", "labels": {"tier": "gold"}}`,
			"parcels", `{"answer": "It arrives tomorrow."}`)
		assert.Equal(b, "urgent_parcels", reply.Metadata.Rule)
		b.interrupt(parcels)
		_, err := b.Agent(b.ctx, "parcels")
		assert.Equal(b, protocol.CodeAgentNotFound, protocol.CodeOf(err), "a lone agent leaves")
	})
}

func TestOpenAICompatible(t *testing.T) {
	eachRouter(t, func(b *bench) {
		b.start("writer", "python3", examples+"openai/server.py")
		b.expect(`{"sender": "shop", "payload": "tell me a joke"}`, "writer",
			`{"answer": "A model would answer this:\nThis is a request from shop.\n\ntell me a joke"}`)
		_, err := b.send(`{"payload": {"question": "my card is 4111 1111 1111 1111"}}`)
		assert.ErrorContains(b, err, "Do not send card numbers.")
	})
}

func TestSQSProducer(t *testing.T) {
	stack := awstest.NewStack(t)
	queues := sqsqueue.New(stack.Config, stack.Queues)
	engine := service.New(service.Options{
		Store: memstore.New(time.Now), Queue: queues,
		Agents: adapter.New(adapter.Options{Policy: netguard.Policy{AllowLoopback: true}}),
	})
	api := httpapi.New(httpapi.Options{Services: engine})
	api.MountAgents()
	api.MountRouting()
	api.MountStreams()
	front := httptest.NewServer(api)
	defer front.Close()
	b := newBench(t, front.URL, "")
	b.start("echo", "python3", examples+"python/agent.py")

	producer := exec.CommandContext(b.ctx, "python3", examples+"sqs/producer.py",
		stack.Queues[queue.Requests], "你好", "--receiver", "echo")
	producer.Env, producer.Stderr = slices.Concat(b.env, stack.Env()), t.Output()
	printed, err := producer.Output()
	require.NoError(t, err)
	finished := client.TaskFilter{CorrelationID: strings.TrimSpace(string(printed)), Status: protocol.TaskSucceeded}
	for {
		messages, err := queues.Receive(b.ctx, queue.Requests, 10, time.Minute, time.Second)
		require.NoError(t, err)
		for _, message := range messages {
			require.NoError(t, engine.Consumer.Consume(b.ctx, message))
		}
		for task, err := range b.Tasks(b.ctx, finished) {
			require.NoError(t, err)
			task, err = b.Task(b.ctx, task.TaskID)
			require.NoError(t, err)
			assert.Equal(t, "nightly_job", task.Sender)
			assert.JSONEq(t, `{"answer": "Hello from Python.", "you_sent": {"question": "你好"}}`,
				string(task.Result.Payload))
			return
		}
	}
}
