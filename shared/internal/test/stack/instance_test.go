//go:build aws

package stack

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/test/stacktest"
)

const (
	root     = "../../../.."
	patience = 2 * time.Minute
	moment   = 10 * time.Millisecond
)

var (
	functions = []string{"register", "route", "stream", "dispatch", "ingest", "sweep", "admin", "bridge", "socket"}
	// bootstraps is a folder with each function's binary under its name.
	bootstraps string
)

func TestMain(m *testing.M) {
	var err error
	if bootstraps, err = os.MkdirTemp("", "bootstraps"); err == nil {
		err = stacktest.Build(bootstraps, "./functions/...")
	}
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		fmt.Println(err)
	}
	os.RemoveAll(bootstraps)
	os.Exit(code)
}

// transcript is a log that a test can wait on.
type transcript struct{ stacktest.Transcript }

// await gives the first JSON line that has the given paths and values.
func (l *transcript) await(t testing.TB, pathsAndValues ...string) (found gjson.Result) {
	t.Helper()
	require.Eventually(t, func() bool {
		for line := range strings.Lines(l.String()) {
			found = gjson.Parse(line)
			fits := found.IsObject()
			for i := 0; i < len(pathsAndValues); i += 2 {
				fits = fits && found.Get(pathsAndValues[i]).String() == pathsAndValues[i+1]
			}
			if fits {
				return true
			}
		}
		return false
	}, patience, moment, "no line has %q", pathsAndValues)
	return found
}

// emulator is one Lambda instance. Its bootstrap starts with the first event.
type emulator struct {
	t       testing.TB
	address string
	process *os.Process
	log     transcript
	stop    func()
	busy    sync.Mutex // like Lambda, the emulator takes one event at a time
}

func emulate(t testing.TB, name string, environment []string) *emulator {
	t.Helper()
	e := &emulator{t: t, address: freeAddress(t)}
	command := exec.Command(os.Getenv("REACH_TEST_RIE"), "--log-level", "error",
		"--runtime-interface-emulator-address", e.address, "--runtime-api-address", freeAddress(t),
		filepath.Join(bootstraps, name))
	command.Env, command.Stdout, command.Stderr, command.WaitDelay = environment, &e.log, &e.log, 10*time.Second
	require.NoError(t, command.Start())
	e.process = command.Process
	e.stop = sync.OnceFunc(func() {
		_ = e.process.Signal(syscall.SIGTERM) // it then shuts its bootstrap down as Lambda would
		_ = command.Wait()
	})
	t.Cleanup(func() {
		if e.stop(); t.Failed() {
			t.Logf("%s logged:\n%s", name, &e.log)
		}
	})
	require.Eventually(t, func() bool {
		connection, err := net.Dial("tcp", e.address)
		return err == nil && connection.Close() == nil
	}, patience, moment)
	return e
}

var portsTried atomic.Int64

// freeAddress is for an emulator, which takes no port 0. It stays below the ports that the system hands
// out, so that no other test's server gets this one before the emulator binds it.
func freeAddress(t testing.TB) string {
	const lowest, span = 20000, 12000
	for range span {
		address := fmt.Sprintf("127.0.0.1:%d", lowest+(int64(os.Getpid())*500+portsTried.Add(1))%span)
		if isFree(address) {
			return address
		}
	}
	require.Fail(t, "no port is free")
	return ""
}

// isFree tries an address by listening on it. No process may be forked meanwhile: it would hold a copy of the
// listener for a moment, which would pass for the emulator.
func isFree(address string) bool {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}

// invoke gives the function's answer, and fails the test if the function fails. Any goroutine may call it.
func (e *emulator) invoke(event []byte) gjson.Result {
	e.t.Helper()
	answer := e.try(event)
	assert.True(e.t, answer.IsObject() && !answer.Get("errorType").Exists(), "the function failed: %s", answer.Raw)
	return answer
}

func (e *emulator) try(event []byte) gjson.Result {
	e.busy.Lock()
	defer e.busy.Unlock()
	invocations := "http://" + e.address + "/2015-03-31/functions/function/invocations"
	response, err := http.Post(invocations, "application/json", bytes.NewReader(event))
	if !assert.NoError(e.t, err) {
		return gjson.Result{}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	assert.NoError(e.t, err)
	return gjson.ParseBytes(unstream(body))
}
