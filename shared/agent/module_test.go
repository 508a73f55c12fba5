package agent_test

import (
	"debug/buildinfo"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

const outsideAgent = `package main

import (
	"context"

	"github.com/agent-reach/agent-reach/shared/agent"
	%s
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func main() {
	a := agent.Agent{
		Registration: protocol.Registration{ID: "outsider"},
		Handler:      func(context.Context, *agent.Task) (any, error) { return "from outside", nil },
	}
	%s
}
`

// buildOutside builds an agent in a module of its own, and lists the AWS modules that it links. It
// starts from this module's versions, which are on this machine already.
func buildOutside(t *testing.T, imports, start string) (binary string, aws []string) {
	const module = "github.com/agent-reach/agent-reach"
	root, dir := must(filepath.Abs("../..")), t.TempDir()
	goMod := string(must(os.ReadFile(filepath.Join(root, "go.mod"))))
	goMod = strings.Replace(goMod, "module "+module, "module example.com/outsider", 1)
	for name, content := range map[string]string{
		"go.mod":  goMod + fmt.Sprintf("\nrequire %s v0.0.0\nreplace %[1]s => %q\n", module, root),
		"go.sum":  string(must(os.ReadFile(filepath.Join(root, "go.sum")))),
		"main.go": fmt.Sprintf(outsideAgent, imports, start),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	binary = filepath.Join(dir, "outsider.exe")
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", binary)
	build.Dir, build.Env = dir, append(os.Environ(), "GOWORK=off")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, linked := range must(buildinfo.ReadFile(binary)).Deps {
		if strings.HasPrefix(linked.Path, "github.com/aws/") {
			aws = append(aws, linked.Path)
		}
	}
	return binary, aws
}

func TestAnOutsideModuleBuildsAnAgentThatLinksNothingOfAWS(t *testing.T) {
	binary, aws := buildOutside(t, "", "_ = a.Run(context.Background())")
	if len(aws) > 0 {
		t.Errorf("it links %v", aws)
	}
	b := newBench(t, protocol.FormatJSON)
	b.spawn(binary, "REACH_URL="+b.server.URL(), "REACH_KEY="+b.key)
	b.untilAgentIs("outsider", protocol.AgentOnline)
	b.expectReply(to("outsider", `{}`), `{"answer":"from outside"}`)
}

func TestTheLambdaPartAddsOnlyTheRuntimeClientAndAnswersIt(t *testing.T) {
	binary, aws := buildOutside(t, `"github.com/agent-reach/agent-reach/shared/agent/awslambda"`, "awslambda.Start(a)")
	if !slices.Equal(aws, []string{"github.com/aws/aws-lambda-go"}) {
		t.Errorf("it links %v", aws)
	}
	b := newBench(t, protocol.FormatJSON)
	events, responses := make(chan string, 1), make(chan string, 1)
	events <- `{"task_id":"t","msg_id":"m","payload":{}}`
	runtimeAPI := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/response") {
			responses <- string(must(io.ReadAll(r.Body)))
			w.WriteHeader(http.StatusAccepted)
			return
		}
		select {
		case event := <-events:
			w.Header().Set("Lambda-Runtime-Aws-Request-Id", "1")
			w.Header().Set("Lambda-Runtime-Deadline-Ms", fmt.Sprint(time.Now().Add(time.Minute).UnixMilli()))
			_, _ = io.WriteString(w, event)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(runtimeAPI.Close)
	b.spawn(binary, "AWS_LAMBDA_RUNTIME_API="+runtimeAPI.Listener.Addr().String())
	if response := receive(b, responses); !strings.Contains(response, `"payload":{"answer":"from outside"}`) {
		t.Errorf("got %s", response)
	}
}
