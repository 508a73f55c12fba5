//go:build browser

package console_test

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/test/proxytest"
)

// proxyPage is what a proxy answers in the router's place. The console must never show it.
const proxyPage = `<html><body><h1>Bad Gateway</h1><hr>nginx</body></html>`

// network stands between a browser and a site, and does to the API's calls what a bad network does.
//
// Its methods choose calls by a regular expression for "METHOD /path?query", such as `POST .*/retry`. The path has the
// site's prefix. An empty expression chooses every call, but the console's own files always pass.
type network struct {
	t *testing.T
	// url is the site as it is reached through this network.
	url string

	mu       sync.Mutex
	calls    []string
	chosen   *regexp.Regexp
	fault    fault
	restored chan struct{}
}

// fault answers a call. It may pass the call on to the site, and may wait for the network to be restored.
type fault func(w http.ResponseWriter, r *http.Request, site http.Handler, restored <-chan struct{})

// throughNetwork moves a tab behind a network of its own, signed in as before. The site's own client is not affected.
func (s *site) throughNetwork(b tab) *network {
	target, err := url.Parse(s.url)
	require.NoError(s.t, err)
	n := &network{t: s.t, restored: make(chan struct{})}
	proxy := &httputil.ReverseProxy{
		Transport: proxytest.Transport{},
		ErrorLog:  slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: target.Scheme, Host: target.Host})
			r.Out.Host = r.In.Host // An open router refuses a page of another origin.
		},
	}
	server := httptest.NewServer(n.before(proxy))
	s.t.Cleanup(func() {
		n.restore()
		server.CloseClientConnections()
		server.Close()
	})
	n.url = server.URL + target.Path
	b.goTo(n.url, s.key)
	b.see("h1", "Tasks")
	return n
}

var consoleFile = regexp.MustCompile(`/console/`)

func (n *network) before(site http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		call := r.Method + " " + r.URL.RequestURI()
		n.mu.Lock()
		n.calls = append(n.calls, call)
		fault, restored := n.fault, n.restored
		spared := fault == nil || !n.chosen.MatchString(call) || consoleFile.MatchString(r.URL.Path)
		n.mu.Unlock()
		if spared {
			site.ServeHTTP(w, r)
			return
		}
		fault(w, r, site, restored)
	}
}

// set replaces the fault. Calls that are held stay held.
func (n *network) set(calls string, f fault) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.chosen, n.fault = regexp.MustCompile(calls), f
}

// restore ends the fault, and lets the calls that are held go on.
func (n *network) restore() {
	n.mu.Lock()
	defer n.mu.Unlock()
	close(n.restored)
	n.fault, n.restored = nil, make(chan struct{})
}

// hold keeps calls from the site until the network is restored.
func (n *network) hold(calls string) {
	n.set(calls, func(w http.ResponseWriter, r *http.Request, site http.Handler, restored <-chan struct{}) {
		select {
		case <-restored:
			site.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
}

// fail answers calls with a web page, and does not pass them on.
func (n *network) fail(calls string, status int) {
	n.set(calls, func(w http.ResponseWriter, _ *http.Request, _ http.Handler, _ <-chan struct{}) {
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, proxyPage)
	})
}

// dropAnswer passes calls on, and loses their answers.
func (n *network) dropAnswer(calls string) {
	n.set(calls, func(w http.ResponseWriter, r *http.Request, site http.Handler, _ <-chan struct{}) {
		site.ServeHTTP(httptest.NewRecorder(), r)
		conn, _, err := http.NewResponseController(w).Hijack()
		if !assert.NoError(n.t, err) {
			return
		}
		defer conn.Close()
		// A browser repeats a request by itself if the connection just closes. It does not after a garbled answer.
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n")
	})
}

// count gives the number of such calls that the browser has made.
func (n *network) count(calls string) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	chosen, found := regexp.MustCompile(calls), 0
	for _, call := range n.calls {
		if chosen.MatchString(call) {
			found++
		}
	}
	return found
}

// await waits until the browser has made at least that many such calls.
func (n *network) await(calls string, atLeast int) {
	n.t.Helper()
	require.Eventually(n.t, func() bool { return n.count(calls) >= atLeast }, patience, pollInterval, calls)
}
