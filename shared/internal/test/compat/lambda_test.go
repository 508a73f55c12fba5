//go:build aws

package compat

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"
)

var buildFunctions = sync.OnceValue(func() error {
	return build("-tags", "lambda.norpc,grpcnotrace", "./functions/...") // the tags of the Makefile
})

// fleet runs the functions' binaries as Lambda does: an instance takes one event at a time, and an event
// that finds none idle starts another. It serves the runtime API itself, so that it can kill a binary
// in the middle of an event.
type fleet struct {
	environment []string
	log         *os.File
	// alive ends when the instances are killed.
	alive   context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu   sync.Mutex
	idle map[string][]*instance
}

func newFleet(environment []string, log *os.File) *fleet {
	alive, cancel := context.WithCancel(context.Background())
	return &fleet{environment: environment, log: log, alive: alive, cancel: cancel, idle: map[string][]*instance{}}
}

// kill ends every instance at once, and waits until they are gone.
func (f *fleet) kill() {
	f.mu.Lock()
	f.cancel()
	f.mu.Unlock()
	f.running.Wait()
}

// invoke gives a function an event, and decodes its answer.
func (f *fleet) invoke(function string, event, answer any) error {
	encoded, err := json.Marshal(event)
	if err != nil {
		return err
	}
	chosen, err := f.take(function)
	if err != nil {
		return err
	}
	chosen.events <- encoded
	select {
	case <-chosen.exited:
		return fmt.Errorf("the function %s exited", function)
	case result := <-chosen.results:
		f.mu.Lock()
		defer f.mu.Unlock()
		f.idle[function] = append(f.idle[function], chosen)
		if result.failed {
			return fmt.Errorf("the function %s failed: %s", function, result.body)
		}
		return json.Unmarshal(result.body, answer)
	}
}

// take gives an idle instance of a function, or a new one.
func (f *fleet) take(function string) (*instance, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.alive.Err() != nil {
		return nil, errors.New("the functions have been killed")
	}
	if idle := f.idle[function]; len(idle) > 0 {
		f.idle[function] = idle[:len(idle)-1]
		return idle[len(idle)-1], nil
	}

	started := &instance{events: make(chan []byte, 1), results: make(chan result, 1), exited: make(chan struct{})}
	runtimeAPI := httptest.NewServer(started.runtimeAPI())
	command := exec.CommandContext(f.alive, filepath.Join(binaries, function))
	address := runtimeAPI.Listener.Addr().String()
	command.Env = slices.Concat(f.environment, []string{"AWS_LAMBDA_RUNTIME_API=" + address})
	command.Stdout = f.log
	command.Stderr = f.log
	if err := command.Start(); err != nil {
		runtimeAPI.Close()
		return nil, err
	}
	f.running.Go(func() {
		_ = command.Wait()
		close(started.exited)
		runtimeAPI.Close()
	})
	return started, nil
}

// instance is one process of a function.
type instance struct {
	events  chan []byte
	results chan result
	exited  chan struct{}
}

type result struct {
	body   []byte
	failed bool
}

func (i *instance) runtimeAPI() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /2018-06-01/runtime/invocation/next", func(w http.ResponseWriter, _ *http.Request) {
		select {
		case event := <-i.events:
			deadline := time.Now().Add(15 * time.Minute)
			w.Header().Set("Lambda-Runtime-Aws-Request-Id", rand.Text())
			w.Header().Set("Lambda-Runtime-Deadline-Ms", strconv.FormatInt(deadline.UnixMilli(), 10))
			_, _ = w.Write(event)
		case <-i.exited:
		}
	})
	mux.HandleFunc("POST /2018-06-01/runtime/invocation/{id}/{outcome}", func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		i.results <- result{body: body, failed: err != nil || r.PathValue("outcome") != "response"}
		w.WriteHeader(http.StatusAccepted)
	})

	// A function registers an extension in order to get SIGTERM. It asks for no events.
	mux.HandleFunc("POST /2020-01-01/extension/register", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Lambda-Extension-Identifier", "extension")
	})
	mux.HandleFunc("GET /2020-01-01/extension/event/next", func(http.ResponseWriter, *http.Request) { <-i.exited })
	return mux
}
