package stacktest

import (
	"fmt"
	"io"
	"maps"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/agent-reach/agent-reach/shared/internal/test/lambdatest"
)

// BuildTags are those of the Makefile.
const BuildTags = "lambda.norpc,grpcnotrace"

// Build compiles packages, given from the repository's root, into a folder.
func Build(folder, packages string) error {
	_, thisFile, _, _ := runtime.Caller(0)
	command := exec.Command("go", "build", "-tags", BuildTags, "-ldflags", "-s -w", "-o", folder+"/", packages)
	command.Dir = filepath.Join(filepath.Dir(thisFile), "../../../..")
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", packages, err, output)
	}
	return nil
}

// Variables gives a function's environment as the template declares it, with some of it overridden.
func (tp Template) Variables(function string, overrides map[string]string) (environment []string) {
	variables := tp.Environment(function)
	variables["AWS_LAMBDA_FUNCTION_TIMEOUT"] = tp.Text(tp.Properties(LogicalID(function)).Get("Timeout"))
	maps.Copy(variables, overrides)
	for name, value := range variables {
		environment = append(environment, name+"="+value)
	}
	return environment
}

// Transcript is text that one goroutine writes while others read it.
type Transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *Transcript) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Transcript) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// function scales as Lambda does: an event goes to an idle instance, or else to a new one.
type function struct {
	t           testing.TB
	binary      string
	environment []string
	log         io.Writer

	mu      sync.Mutex
	idle    []*lambdatest.Instance
	started []*lambdatest.Instance
	// generation counts the calls of retire. An instance from before the last one gets no more events.
	generation int
}

// invoke gives the function an event, and hands its response to read.
func (f *function) invoke(event []byte, read func(*lambdatest.Response) error) error {
	instance, generation, err := f.take()
	if err != nil {
		return err
	}
	response, err := instance.Invoke(event)
	if err != nil {
		return err
	}
	err = read(response)
	response.Close()

	f.mu.Lock()
	defer f.mu.Unlock()
	if generation == f.generation {
		f.idle = append(f.idle, instance)
	}
	return err
}

func (f *function) take() (_ *lambdatest.Instance, generation int, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if last := len(f.idle) - 1; last >= 0 {
		instance := f.idle[last]
		f.idle = f.idle[:last]
		return instance, f.generation, nil
	}
	instance, err := lambdatest.Start(f.t.Context(), f.binary, f.environment, f.log)
	if err == nil {
		f.started = append(f.started, instance)
	}
	return instance, f.generation, err
}

// retire makes the next event start a new instance.
func (f *function) retire() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.idle = nil
	f.generation++
}

// awaitExit returns once the end of the test has stopped every instance.
func (f *function) awaitExit() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, instance := range f.started {
		<-instance.Exited()
	}
}
