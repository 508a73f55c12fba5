//go:build examples

package examples

import (
	"context"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	examples = "../../../../examples/"
	patience = 2 * time.Minute
)

type bench struct {
	*testing.T
	*client.Client
	ctx context.Context
	url string
	env []string
}

func newBench(t *testing.T, url, key string) *bench {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	env := append(os.Environ(), "REACH_URL="+url, "REACH_KEY="+key)
	return &bench{T: t, Client: client.New(url, key), ctx: ctx, url: url, env: env}
}

// newRouter starts an open router without a config.
func newRouter(t *testing.T) *bench {
	server, err := serve.Start(t.Context(), serve.Options{Listen: "127.0.0.1:0", DataDir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	return newBench(t, server.URL(), "")
}

// with returns a bench whose examples have more variables in their environment.
func (b *bench) with(variables ...string) *bench {
	changed := *b
	changed.env = slices.Concat(b.env, variables)
	return &changed
}

// await waits for a channel to be closed.
func (b *bench) await(signal <-chan struct{}, what string) {
	select {
	case <-signal:
	case <-b.ctx.Done():
		b.Fatalf("Gave up waiting for %s.", what)
	}
}

// eachRouter runs a test on an open router and on one that asks for a key, both with the sample
// config. The port is free for the example, and is where the config looks for its model.
func eachRouter(t *testing.T, test func(*bench)) {
	for name, key := range map[string]string{"open": "", "with a key": "the admin key of the test"} {
		t.Run(name, func(t *testing.T) {
			options := serve.Options{Listen: "127.0.0.1:0", DataDir: t.TempDir(), AdminKey: key}
			server, err := serve.Start(t.Context(), options)
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, server.Close()) })
			b, port := newBench(t, server.URL(), key), freePort(t)
			b.env = append(b.env, "PORT="+port)
			config, err := os.ReadFile(examples + "reach.yaml")
			require.NoError(t, err)
			_, err = b.PutConfig(b.ctx, []byte(strings.Replace(string(config), ":9103", ":"+port, 1)))
			require.NoError(t, err)
			test(b)
		})
	}
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

// run starts an example, which ends with the test.
func (b *bench) run(command ...string) *exec.Cmd {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = b.env, b.Output(), b.Output()
	require.NoError(b, cmd.Start())
	b.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return cmd
}

// start runs an example until its agent is online and listens.
func (b *bench) start(id string, command ...string) *exec.Cmd {
	cmd := b.run(command...)
	require.Eventually(b, func() bool {
		found, _ := b.Agent(b.ctx, id)
		return found.Status == protocol.AgentOnline && answers(found.Endpoint)
	}, patience, 20*time.Millisecond)
	return cmd
}

// interrupt presses Ctrl-C, and waits for the example to end.
func (b *bench) interrupt(cmd *exec.Cmd) {
	require.NoError(b, cmd.Process.Signal(os.Interrupt))
	_ = cmd.Wait()
}

func answers(url string) bool {
	res, err := http.Get(url)
	return err == nil && res.Body.Close() == nil
}

func (b *bench) send(envelope string) (protocol.Envelope, error) {
	request, err := protocol.ParseEnvelope([]byte(envelope))
	require.NoError(b, err)
	return b.Send(b.ctx, request)
}

func (b *bench) expect(envelope, sender, payload string) protocol.Envelope {
	reply, err := b.send(envelope)
	require.NoError(b, err)
	assert.Equal(b, sender, reply.Sender)
	assert.JSONEq(b, payload, string(reply.Payload))
	return reply
}
