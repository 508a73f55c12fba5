package stacktest

import (
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

// Daemon stands in for X-Ray's, and writes each segment as a line. It gives its address.
func Daemon(t testing.TB, segments io.Writer) string {
	t.Helper()
	daemon, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { daemon.Close() })
	go func() {
		for datagram := make([]byte, 64<<10); ; {
			n, _, err := daemon.ReadFrom(datagram)
			if err != nil {
				return
			}
			fmt.Fprintf(segments, "%s\n", datagram[:n])
		}
	}()
	return daemon.LocalAddr().String()
}
