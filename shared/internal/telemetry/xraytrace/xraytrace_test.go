package xraytrace

import (
	"bytes"
	"net"
	"testing"
	"time"

	"github.com/aws/aws-xray-sdk-go/v2/xray"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/telemetry/tracing"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestOnlySampledCallsAreRecordedAndNeverTheirText(t *testing.T) {
	daemon, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer daemon.Close()
	t.Setenv("AWS_XRAY_DAEMON_ADDRESS", daemon.LocalAddr().String())
	require.NoError(t, xray.Configure(xray.Config{DaemonAddr: daemon.LocalAddr().String()}))
	call := func(header string) tracing.Span {
		ctx := tracing.WithOrigin(t.Context(), tracing.Origin{XRay: tracing.ParseXRay(header)})
		span, end := Tracer{}.Call(Tracer{}.Annotate(ctx, "my trace"), "订单(eu)")
		end(protocol.Errorf(protocol.CodeAgentTimeout, "a customer's words"))
		return span
	}
	const root = "Root=1-6b2ec4a0-0f1e2d3c4b5a69788796a5b4"
	assert.Zero(t, call(""))
	assert.Equal(t, root+";Parent=53995c3f42cd8ad8;Sampled=0", call(root+";Parent=53995c3f42cd8ad8;Sampled=0").XRay())
	assert.Len(t, call(root).ID, 16, "a traceparent needs one")
	span := call(root + ";Parent=53995c3f42cd8ad8;Sampled=1")

	require.NoError(t, daemon.SetReadDeadline(time.Now().Add(time.Minute)))
	datagram := make([]byte, 64<<10)
	n, _, err := daemon.ReadFrom(datagram)
	require.NoError(t, err)
	_, document, _ := bytes.Cut(datagram[:n], []byte("\n"))
	assert.JSONEq(t, `{"id":"`+span.ID+`","name":"订单_eu_","fault":true,
		"annotations":{"trace_id":"my trace","agent":"订单(eu)","error_code":"AGENT_TIMEOUT"}}`,
		gjson.GetBytes(document, "{id,name,fault,annotations}").Raw)
	assert.NotContains(t, string(document), "customer")
}
