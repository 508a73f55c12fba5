//go:build interop

package a2a_test

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestInteropThePythonServerAnswersTheSameThroughTheRouter(t *testing.T) {
	server := exec.Command("python3", "testdata/python/server.py")
	input, err := server.StdinPipe()
	require.NoError(t, err)
	output, err := server.StdoutPipe()
	require.NoError(t, err)
	server.Stderr = os.Stderr
	require.NoError(t, server.Start())
	t.Cleanup(func() {
		input.Close()
		_ = server.Wait()
	})
	address := bufio.NewScanner(output)
	require.True(t, address.Scan(), "the server did not start")

	compareWithServer(t, func(*testing.T, dialect) string { return address.Text() })
}

func TestInteropWithTheJavaScriptClient(t *testing.T) {
	r, _ := start(t, serve.Options{})
	key := r.Key(t, "app")
	inEachDialect(t, func(t *testing.T, d dialect) {
		for _, path := range []string{"/a2a", "/a2a/shop"} {
			ctx, cancel := context.WithTimeout(t.Context(), inboundtest.Patience)
			args := []string{"testdata/interop/client.js", r.URL + path, key, string(d.version), string(d.binding)}
			output, err := exec.CommandContext(ctx, "node", args...).CombinedOutput()
			cancel()
			require.NoError(t, err, "%s", output)
		}
	})
}

func TestInteropStreamsWithTheJavaScriptClient(t *testing.T) {
	r := inboundtest.Start(t, serve.Options{})
	drafts, key := r.Writer(t, poet), r.Key(t, "app")
	inEachDialect(t, func(t *testing.T, d dialect) {
		address := r.URL + "/a2a/poet"
		writePoemFor(t, drafts, "testdata/interop/stream.js", address, key, string(d.version), string(d.binding))
	})
}

// This test is here, and not in package mcp, to share the folder of Node.js packages.
func TestInteropWithTheTypeScriptMCPClient(t *testing.T) {
	r := inboundtest.Start(t, serve.Options{})
	writePoemFor(t, r.Writer(t, poet), "testdata/interop/mcp.js", r.URL+"/mcp", r.Key(t, "app"))
}

var poet = protocol.Registration{ID: "poet", Capabilities: []string{"writing"}}

// writePoemFor runs a script and plays its agent, which asks a question, dies in its first try and ends its second.
func writePoemFor(t *testing.T, drafts <-chan *inboundtest.Draft, args ...string) {
	ctx, cancel := context.WithTimeout(t.Context(), inboundtest.Patience)
	defer cancel()
	script := exec.CommandContext(ctx, "node", args...)
	script.Stderr = os.Stderr
	stdout, err := script.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, script.Start())
	lines := bufio.NewScanner(stdout)
	show := func(draft *inboundtest.Draft, piece string) {
		draft.Piece(piece)
		require.True(t, lines.Scan(), "the script did not see %q", piece)
	}

	inboundtest.Next(t, drafts).Finish(`{"status":"input_required","question":"About what?"}`)
	first := inboundtest.Next(t, drafts)
	show(first, "Violets")
	first.Break()
	second := inboundtest.Next(t, drafts)
	show(second, "Roses ")
	show(second, "are ")
	second.Finish(`{"answer":"Roses are 红"}`)
	require.NoError(t, script.Wait())
}
