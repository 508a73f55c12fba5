package serve

import (
	"bufio"
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/socket"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/adapter"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/store/memstore"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// The workers start before the routes are mounted, and may resume a task of a WebSocket agent at once.
func TestAPostBeforeMountingFindsTheConnectionGone(t *testing.T) {
	if err := newSockets().Post(t.Context(), "of the last process", []byte("{}")); !errors.Is(err, adapter.ErrGone) {
		t.Errorf("got %v", err)
	}
}

// The clock is synctest's, so the real limits apply.
func TestAConnectionEndsAtAPIGatewaysLimits(t *testing.T) {
	for name, c := range map[string]struct{ every, want time.Duration }{
		"silent":       {socket.MaxAge, socket.MaxIdle},
		"heartbeating": {socket.MaxIdle - time.Minute, socket.MaxAge},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			records, h := memstore.New(time.Now), newSockets()
			formats := adapter.New(adapter.Options{Sockets: h})
			engine := service.New(service.Options{Store: records, Queue: noQueue{}, Agents: formats})
			_, err := engine.Agents.Register(ctx, auth.Anonymous,
				protocol.Registration{ID: "worker", Format: protocol.FormatWebSocket})
			require.NoError(t, err)
			h.gateway = &socket.Gateway{API: httpapi.New(httpapi.Options{Services: engine}), Store: records}
			h.closing = ctx

			url, options := "ws://router/socket?id=worker", &websocket.DialOptions{HTTPClient: overPipe(h)}
			conn, _, err := websocket.Dial(ctx, url, options) //nolint:bodyclose // the library closes it
			require.NoError(t, err)
			began := time.Now()
			go func() {
				for conn.Write(ctx, websocket.MessageText, []byte(`{"type":"heartbeat"}`)) == nil {
					select {
					case <-time.After(c.every):
					case <-ctx.Done():
					}
				}
			}()
			_, frame, err := conn.Read(ctx)
			require.Error(t, err, "%s", frame)
			assert.Equal(t, c.want, time.Since(began), name)
			_ = conn.CloseNow()

			h.serving.Wait()
			agent, err := engine.Agents.Get(ctx, auth.Anonymous, "worker")
			require.NoError(t, err)
			assert.Equal(t, protocol.AgentOffline, agent.Status, name)
		})
	}
}

// overPipe is a client whose one connection reaches the handler without a network.
func overPipe(handler http.Handler) *http.Client {
	near, far := net.Pipe()
	go func() {
		reader := bufio.NewReader(far)
		if r, err := http.ReadRequest(reader); err == nil {
			handler.ServeHTTP(hijackable{httptest.NewRecorder(), far, reader}, r)
		}
	}()
	dial := func(context.Context, string, string) (net.Conn, error) { return near, nil }
	return &http.Client{Transport: &http.Transport{DialContext: dial}}
}

type hijackable struct {
	*httptest.ResponseRecorder
	conn   net.Conn
	reader *bufio.Reader
}

func (h hijackable) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	handshake := http.Response{ProtoMajor: 1, ProtoMinor: 1, StatusCode: h.Code, Header: h.Header()}
	return h.conn, bufio.NewReadWriter(h.reader, bufio.NewWriter(h.conn)), handshake.Write(h.conn)
}

type noQueue struct{ queue.Queue }

func (noQueue) Send(context.Context, queue.Name, queue.Message) error { return nil }
