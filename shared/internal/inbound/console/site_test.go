//go:build browser

package console_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/store/pebblestore"
	"github.com/agent-reach/agent-reach/shared/internal/test/proxytest"
	"github.com/agent-reach/agent-reach/shared/internal/test/stacktest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// markup is the name of the agent that asks, and part of descriptions, payloads, reasons and errors.
// It must stay text. Only a sender can have such a name: the router would refuse to register it.
const markup = `<script>alert(1)</script><img/src=x>`

const config = `
router: {retry_delay: 0}
rules:
  - {name: order_words, match: {payload.keywords: [order]}, target: orders, priority: 10}
  - {name: order_words_again, match: {payload.keywords: [order]}, target: planner, priority: 1}
  - {name: nobody_home, match: {sender: ghost}, target: gone}
`

// site is a real router with a few agents.
type site struct {
	t *testing.T
	*client.Client
	// A site has one of these two hosts.
	server *serve.Server
	lambda *stacktest.Deployment
	// url is the router as the browser reaches it.
	url, key string
	// mended makes the agent named stock succeed.
	mended atomic.Bool
}

// onBothHosts runs a test on an open router, and on the Lambda functions, which want a key and are behind /prod.
func onBothHosts(t *testing.T, seed func(*testing.T, store.Store), test func(*testing.T, *site, tab)) {
	t.Parallel()
	t.Run("laptop", func(t *testing.T) {
		s := newSite(t, "", seed)
		test(t, s, s.visit(s.key))
	})
	t.Run("lambda", func(t *testing.T) {
		s := newLambdaSite(t, seed)
		test(t, s, s.visit(s.key))
	})
}

// newSite lets seed write what only days or an outage could bring about.
func newSite(t *testing.T, key string, seed func(*testing.T, store.Store)) *site {
	t.Parallel()
	dir := t.TempDir()
	if seed != nil {
		db, err := pebblestore.Open(filepath.Join(dir, "store"), time.Now, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		seed(t, db)
		require.NoError(t, db.Close())
	}
	server, err := serve.Start(t.Context(), serve.Options{Listen: "127.0.0.1:0", DataDir: dir, AdminKey: key})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	return &site{t: t, Client: client.New(server.URL(), key), server: server, url: server.URL(), key: key}
}

// behindStage puts `reach serve` behind a proxy that serves nothing outside /prod.
func behindStage(t *testing.T, router string) string {
	target, err := url.Parse(router)
	require.NoError(t, err)
	gateway := httptest.NewServer(http.StripPrefix("/prod", &httputil.ReverseProxy{
		Transport: proxytest.Transport{},
		ErrorLog:  slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Set("X-Forwarded-Prefix", "/prod")
		},
	}))
	t.Cleanup(gateway.Close)
	return gateway.URL + "/prod"
}

func (s *site) visit(key string) tab {
	b := signIn(s.t, s.url, key)
	b.see("h1", "Tasks")
	return b
}

func signIn(t *testing.T, router, key string) tab {
	b := newTab(t, router+"/")
	if key != "" {
		b.enter("key", key)
		b.press(kb.Enter)
	}
	return b
}

// newKey makes a key, and gives its secret.
func (s *site) newKey(name string, role protocol.Role) string {
	key, err := s.CreateKey(s.t.Context(), protocol.Key{Name: name, Role: role})
	require.NoError(s.t, err)
	return key.Key
}

func (s *site) configure(yaml string) {
	_, err := s.PutConfig(s.t.Context(), []byte(yaml))
	require.NoError(s.t, err)
	if s.lambda != nil {
		s.lambda.Restart() // Other instances would go by the old config for up to 30 seconds.
	}
}

func (s *site) populate() {
	s.configure(config)
	s.agent("orders", func(request protocol.Envelope) protocol.Envelope {
		return protocol.Envelope{Payload: request.Payload}
	})
	s.agent("slow", func(protocol.Envelope) protocol.Envelope { return payload(`{"status":"accepted"}`) })
	s.agent("asker", func(request protocol.Envelope) protocol.Envelope {
		if strings.Contains(string(request.Payload), "12345") {
			return payload(`{"answer":"found it"}`)
		}
		return payload(`{"status":"input_required","question":"which number?"}`)
	})
	s.agent("stock", func(protocol.Envelope) protocol.Envelope {
		if s.mended.Load() {
			return payload(`{"answer":"mended"}`)
		}
		return (&protocol.Error{Code: "OUT_OF_STOCK", Message: "none left " + markup, Retryable: true}).Envelope()
	})
	s.agent("planner", func(request protocol.Envelope) protocol.Envelope {
		for _, worker := range []string{"orders", "stock"} {
			_, _ = s.Send(s.t.Context(), protocol.Envelope{
				Sender: "planner", Receiver: worker, ParentTaskID: request.TaskID, Payload: request.Payload,
			})
		}
		return payload(`{"answer":"planned"}`)
	})
}

func payload(text string) protocol.Envelope { return protocol.Envelope{Payload: json.RawMessage(text)} }

func (s *site) agent(id string, answer func(protocol.Envelope) protocol.Envelope) {
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request protocol.Envelope
		reply := payload(`{}`)
		err := json.NewDecoder(r.Body).Decode(&request)
		if err == nil && request.MsgType == protocol.TypeRequest && request.Intent != protocol.IntentPing {
			reply = answer(request)
		}
		_ = json.NewEncoder(w).Encode(reply)
	}))
	s.t.Cleanup(endpoint.Close)
	registration := protocol.Registration{ID: id, Endpoint: endpoint.URL, Description: "about " + markup}
	_, err := s.Register(s.t.Context(), registration)
	require.NoError(s.t, err)
}

// ask sends a question as the browser would reach the router, and gives the reply or the error envelope.
func (s *site) ask(receiver, question string) protocol.Envelope {
	request := payload(fmt.Sprintf(`{"question":%q,"id":12345678901234567890123}`, question))
	request.Sender, request.Receiver = markup, receiver
	reply, _ := client.New(s.url, s.key).Send(s.t.Context(), request)
	require.NotEmpty(s.t, reply.TaskID)
	return reply
}
