package otlptest

import (
	"bytes"
	"net"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// starting keeps parallel tests from choosing the same free port.
var starting sync.Mutex

// StartProgram runs a server that takes no port 0 until the test ends, and gives its URL once it listens.
func StartProgram(t testing.TB, program string, arguments func(address string) []string) string {
	starting.Lock()
	defer starting.Unlock()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	address := free.Addr().String()

	var log bytes.Buffer
	command := exec.Command(program, arguments(address)...)
	command.Stdout, command.Stderr = &log, &log
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
		if t.Failed() {
			t.Logf("%s logged:\n%s", program, &log)
		}
	})
	require.Eventually(t, func() bool {
		connection, err := net.Dial("tcp", address)
		return err == nil && connection.Close() == nil
	}, time.Minute, 10*time.Millisecond, "%s does not listen", program)
	return "http://" + address
}
