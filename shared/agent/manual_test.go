package agent_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestTheGuidesOpeningAgentAnswersABareQuestion(t *testing.T) {
	_, sample, _ := strings.Cut(string(must(os.ReadFile("../../docs/agents.md"))), "```go\n")
	sample, _, _ = strings.Cut(sample, "```")
	dir := t.TempDir()
	source, binary := filepath.Join(dir, "main.go"), filepath.Join(dir, "parcels.exe")
	if err := os.WriteFile(source, []byte(sample), 0o600); err != nil {
		t.Fatal(err)
	}
	build := exec.CommandContext(t.Context(), "go", "build", "-o", binary, source)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	b := newBench(t, protocol.FormatJSON)
	b.spawn(binary, "REACH_URL="+b.server.URL(), "REACH_KEY="+b.key)
	question := to("", `{"question":"where is my parcel"}`)
	// The agent shows as online a moment before the router has learned its examples.
	b.until("the question has a route", func() bool {
		_, err := b.Send(b.ctx, question)
		return err == nil
	})
	b.expectReply(question, `{"answer":"It arrives tomorrow."}`)
}
