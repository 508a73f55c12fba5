package netguard

import (
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestAllows(t *testing.T) {
	kinds := map[string]string{
		"public":   "8.8.8.8 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808 100.128.0.1",
		"loopback": "127.0.0.1 127.9.9.9 ::1 ::1%lo ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::",
		"private":  "10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 fd12::1 ::ffff:10.0.0.1 64:ff9b::a00:1",
		"never": "169.254.169.254 169.254.170.2 fe80::1 fe80::1%eth0 0.0.0.0 0.1.2.3 :: " +
			"224.0.0.1 ff02::1 255.255.255.255 " +
			"fd00:ec2::254 fd00:ec2::254%eth0 100.100.100.200 ::ffff:169.254.169.254 " +
			"64:ff9b::a9fe:a9fe 64:ff9b:1::a9fe:a9fe 2002:a9fe:a9fe::1",
	}
	for _, policy := range []Policy{{}, {AllowLoopback: true}, {AllowPrivate: true}, {true, true}} {
		allowed := map[string]bool{"public": true, "loopback": policy.AllowLoopback, "private": policy.AllowPrivate}
		for kind, addresses := range kinds {
			for address := range strings.FieldsSeq(addresses) {
				err := policy.Allows(netip.MustParseAddr(address))
				assert.Equal(t, allowed[kind], err == nil, "%+v %s", policy, address)
				assert.Equal(t, err, policy.control("tcp", net.JoinHostPort(address, "80"), nil), address)
			}
		}
		assert.Error(t, policy.Allows(netip.Addr{}))
	}
}

func TestCheckURL(t *testing.T) {
	for _, raw := range []string{"https://agent.example/run?key=1", "HTTP://Agent.Example:8080", "http://8.8.8.8"} {
		assert.NoError(t, Policy{}.CheckURL(raw), raw)
	}
	for _, raw := range []string{
		"", "agent.example:80", "file:///x", "http://", "http://a b/?hush", "http://user:hush@agent.example",
		"http://localhost:9001", "http://LOCALHOST./", "http://a.localhost", "http://[::1]/?hush",
		"http://10.0.0.1", "http://[fe80::1%25eth0]",
	} {
		err := Policy{}.CheckURL(raw)
		require.Equal(t, protocol.CodeEndpointForbidden, protocol.CodeOf(err), raw)
		assert.NotContains(t, err.Error(), "hush")
	}
	assert.NoError(t, Policy{AllowLoopback: true}.CheckURL("http://localhost:9101"))
}

func TestClientChecksWhatANameResolvesTo(t *testing.T) {
	server := httptest.NewServer(http.RedirectHandler("/elsewhere", http.StatusFound))
	defer server.Close()
	named := strings.Replace(server.URL, "127.0.0.1", "localhost", 1)

	for _, url := range []string{named, strings.Replace(named, "http", "https", 1)} {
		_, err := Policy{}.Client().Get(url) //nolint:bodyclose // there is no response
		assert.Equal(t, protocol.CodeEndpointForbidden, protocol.CodeOf(err))
	}

	resp, err := Policy{AllowLoopback: true}.Client().Get(named)
	require.NoError(t, err)
	defer resp.Body.Close()
	assert.Equal(t, http.StatusFound, resp.StatusCode)
}

func TestClientSpeaksHTTP2OverTLS(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only here does SSL_CERT_FILE name the trusted roots")
	}
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	roots := filepath.Join(t.TempDir(), "roots.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	require.NoError(t, os.WriteFile(roots, certificate, 0o600))
	t.Setenv("SSL_CERT_FILE", roots)

	resp, err := Policy{AllowLoopback: true}.Client().Get(server.URL)
	require.NoError(t, err)
	defer resp.Body.Close()
	assert.Equal(t, 2, resp.ProtoMajor)
}
