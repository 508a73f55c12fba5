package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// maxBodyBytes leaves space for the largest envelope and for what the router adds: ids, a path, a context.
const maxBodyBytes = 2 * protocol.MaxEnvelopeBytes

// server takes the router's calls over HTTP.
type server struct {
	*worker
	listener net.Listener
	// heartbeatNow triggers an early heartbeat after a bad signature, in case the secrets have been rotated.
	heartbeatNow chan struct{}
}

// listen opens the port, and makes it the agent's endpoint unless that is given.
func listen(ctx context.Context, w *worker) (*server, error) {
	if w.Registration.Endpoint != "" && w.Listen == "" {
		return nil, errors.New("agent: with an Endpoint, set Listen to the address that it leads to")
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cmp.Or(w.Listen, "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("agent: %w", err)
	}
	s := &server{worker: w, listener: listener, heartbeatNow: make(chan struct{}, 1)}
	if w.Registration.Endpoint == "" {
		if listener.Addr().(*net.TCPAddr).IP.IsUnspecified() {
			s.close()
			return nil, fmt.Errorf(
				"agent: Listen %q names no host, so set Endpoint to the URL at which the router reaches it", w.Listen)
		}
		w.Registration.Endpoint = "http://" + listener.Addr().String()
		w.hasOwnEndpoint = true
	}
	return s, nil
}

func (s *server) close() { _ = s.listener.Close() } // serving may have closed it already

func (s *server) serve(ctx context.Context, ready func()) error {
	web := &http.Server{
		Handler: s, ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute,
	}
	serving, stop := context.WithCancelCause(ctx)
	go func() { stop(web.Serve(s.listener)) }()
	defer func() {
		shutdown, cancel := context.WithTimeout(context.Background(), shutdownStepTimeout)
		defer cancel()
		if web.Shutdown(shutdown) != nil {
			_ = web.Close() // every task has been answered
		}
	}()
	err := s.keepAlive(serving, ready)
	if err != nil || ctx.Err() != nil {
		return err
	}
	return context.Cause(serving)
}

// keepAlive sends heartbeats until ctx ends or the router refuses the agent for good.
func (s *server) keepAlive(ctx context.Context, ready func()) error {
	for {
		err := s.heartbeat(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case isPermanent(err):
			return err
		case err != nil:
			s.Log.WarnContext(ctx, "heartbeat failed", "error", err)
		default:
			ready()
		}
		interval := s.session.current.Load().heartbeatInterval()
		minPause := min(interval, time.Second) // forged calls must not cause a flood of heartbeats
		sleep(ctx, minPause)
		select {
		case <-time.After(interval - minPause):
		case <-s.heartbeatNow:
		case <-ctx.Done():
		}
	}
}

func (s *server) heartbeat(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	renewal := s.session.withCredentials(ctx, func(creds *credentials) bool {
		_, err = creds.client.Heartbeat(ctx, s.nextHeartbeat(ctx))
		return isUnknownAgent(err)
	})
	return cmp.Or(renewal, err)
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost { // for health_url, or a load balancer's check
		respond(w, http.StatusOK, okReply())
		return
	}
	body, err := readBody(w, r)
	if err != nil {
		refusal := failureOf(err)
		respond(w, refusal.Code.HTTPStatus(), refusal.Envelope())
		return
	}
	if err := s.verify(r.Header, body); err != nil {
		select {
		case s.heartbeatNow <- struct{}{}:
		default:
		}
		refusal := protocol.Errorf(protocol.CodeUnauthenticated,
			"this agent takes only calls that its router signed: %v", err)
		refusal.Retryable = true // after a rotation, the early heartbeat soon fetches the new secret
		respond(w, http.StatusUnauthorized, refusal.Envelope())
		return
	}
	response := callResponse{w: w}
	response.end(s.answer(r.Context(), body, response.piece))
}

// readBody sets its own read deadline, because the server's ReadTimeout would also end long-running calls.
func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(time.Minute)) // net/http's own writer supports it
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, protocol.Errorf(protocol.CodeTooLarge, "the body is over the limit of %d bytes", maxBodyBytes)
	}
	if err != nil {
		return nil, protocol.Errorf(protocol.CodeAgentUnavailable, "the request's body broke off")
	}
	return body, control.SetReadDeadline(time.Time{})
}

func (s *server) verify(header http.Header, body []byte) error {
	verifier, err := webhooks.NewWebhook(s.session.current.Load().SigningSecret)
	if err != nil {
		return err
	}
	return verifier.Verify(body, header)
}
