//go:build examples

package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/app/serve"
)

// readmeBlocks gives the code blocks of the README's walk-through, in order.
func readmeBlocks(t *testing.T) (blocks []string) {
	readme, err := os.ReadFile(examples + "../README.md")
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(readme), "## Five minutes with it")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, block := range regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, block[1])
	}
	require.Len(t, blocks, 5)
	return blocks
}

func TestTheREADMEsFiveMinutesWorkWhenPastedAtOnce(t *testing.T) {
	server, err := serve.Start(t.Context(), serve.Options{Listen: "127.0.0.1:0", DataDir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	b, scratch := newBench(t, server.URL(), ""), t.TempDir()

	blocks := readmeBlocks(t)
	join, rule, apply := blocks[0], blocks[2], blocks[3]
	require.NoError(t, os.WriteFile(filepath.Join(scratch, "reach.yaml"), []byte("rules:\n"+rule), 0o600))
	script := "trap 'kill %1' EXIT\n" + join + `cd "$GOBIN"` + "\n" + apply
	shell := exec.CommandContext(b.ctx, "bash", "-ec", script+`! reach send "Who wrote Othello?"`)
	shell.Dir = examples + ".."
	shell.Env = b.env
	shell.Env = append(shell.Env, "GOBIN="+scratch, "PATH="+scratch+string(os.PathListSeparator)+os.Getenv("PATH"))
	output, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, 2, strings.Count(string(output), "Hello from Python."), "%s", output)
	assert.Contains(t, string(output), "NO_ROUTE")
}
