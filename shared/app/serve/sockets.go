package serve

import (
	"context"
	"crypto/rand"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/socket"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/adapter"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// maxSocketMessage is API Gateway's limit. Up to it, a frame that is too large gets an error frame.
const maxSocketMessage = 128 << 10

// sockets stands in for API Gateway: it holds the connections, and package socket does the rest.
type sockets struct {
	// closing ends when the server stops.
	closing context.Context
	serving sync.WaitGroup

	mu sync.Mutex
	// gateway is nil until mounted, and the router may post before that.
	gateway *socket.Gateway
	wires   map[string]*wire
}

// wire is a connection from before its handshake, since the router may post as soon as it knows of it.
type wire struct {
	shaken chan struct{}
	// conn stays nil if the handshake failed.
	conn *websocket.Conn
}

func newSockets() *sockets { return &sockets{wires: map[string]*wire{}} }

func (s *Server) mountSockets(api *httpapi.API, h *sockets) {
	closing, stop := context.WithCancel(context.Background())
	h.mu.Lock()
	h.gateway, h.closing = &socket.Gateway{API: api, Store: s.store}, closing
	h.mu.Unlock()
	api.HandlePublic("GET "+httpapi.SocketPath, h)
	s.onClose(func() error { // http.Server leaves hijacked connections alone
		stop()
		h.serving.Wait()
		return nil
	})
}

// Post implements adapter.SocketPoster.
func (h *sockets) Post(ctx context.Context, connection string, frame []byte) error {
	h.mu.Lock()
	w, gateway := h.wires[connection], h.gateway
	h.mu.Unlock()
	if w == nil {
		if gateway != nil { // the connection may be left from a process that was killed
			_ = gateway.Disconnect(ctx, connection) // the next post tries again
		}
		return adapter.ErrGone
	}
	select {
	case <-w.shaken:
		return w.write(ctx, frame)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// write has a deadline of its own: the library closes a connection whose write is cancelled, and one
// caller's impatience must not cost the others theirs.
func (w *wire) write(ctx context.Context, frame []byte) error {
	const stalled = 10 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stalled)
	defer cancel()
	if w.conn == nil || w.conn.Write(ctx, websocket.MessageText, frame) != nil {
		return adapter.ErrGone
	}
	return nil
}

func (h *sockets) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.serving.Add(1)
	defer h.serving.Done()
	api, ctx := h.gateway.API, context.WithoutCancel(r.Context())
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		api.Fail(w, r, protocol.Errorf(protocol.CodeInvalidParams, "%s takes WebSocket connections only", httpapi.SocketPath))
		return
	}
	connection, line := rand.Text(), &wire{shaken: make(chan struct{})}
	h.mu.Lock()
	h.wires[connection] = line
	h.mu.Unlock()
	defer h.forget(ctx, connection)

	agent, err := h.gateway.Connect(ctx, connection, r.Header.Get("Authorization"), r.URL.Query().Get("id"))
	if err != nil {
		api.Fail(w, r, err)
	} else {
		// The API has already kept other sites' pages from an open router, and they have no token.
		line.conn, err = websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	}
	close(line.shaken)
	if err == nil {
		api.Jobs.WakeAgent(ctx, agent, 0)
		h.listen(ctx, connection, line)
	}
}

func (h *sockets) listen(ctx context.Context, connection string, line *wire) {
	defer func() { _ = line.conn.CloseNow() }()
	line.conn.SetReadLimit(maxSocketMessage)
	life, cancel := context.WithTimeout(h.closing, socket.MaxAge)
	defer cancel()
	for {
		idle, cancel := context.WithTimeout(life, socket.MaxIdle)
		_, message, err := line.conn.Read(idle)
		cancel()
		if err != nil {
			return
		}
		out := h.gateway.Receive(ctx, connection, message)
		if out.Reply != nil && line.write(ctx, out.Reply) != nil {
			return
		}
		if out.Close {
			_ = line.conn.Close(websocket.StatusPolicyViolation, "connect again with a valid token") // it ends either way
			return
		}
	}
}

func (h *sockets) forget(ctx context.Context, connection string) {
	h.mu.Lock()
	delete(h.wires, connection)
	h.mu.Unlock()
	if err := h.gateway.Disconnect(ctx, connection); err != nil {
		h.gateway.API.Log.WarnContext(ctx, "connection not forgotten", "connection", connection, "error", err)
	}
}
