package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/agent-reach/agent-reach/shared/internal/core/wsframe"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// maxHeartbeatInterval stays well under the ten idle minutes after which API Gateway closes a connection.
	maxHeartbeatInterval = 5 * time.Minute
	// maxQueuedNotices is how many notices can wait for a slow OnNotice before reading from the router pauses.
	maxQueuedNotices = 1024
)

// socket receives the router's messages over a WebSocket connection, and sends heartbeats on it. Answers go
// to POST /events instead, which needs no chunks and works even if the connection has closed meanwhile.
type socket struct {
	*worker
	notices chan protocol.Envelope // the queue in front of OnNotice
}

func (s socket) serve(ctx context.Context, ready func()) error {
	s.notices = make(chan protocol.Envelope, maxQueuedNotices)
	defer close(s.notices)
	go func() {
		for notice := range s.notices {
			s.notify(ctx, notice)
		}
	}()
	var wait backoff
	for {
		began := time.Now()
		conn, err := s.connect(ctx)
		if isPermanent(err) {
			return err
		}
		if err == nil {
			err = s.readUntilClosed(ctx, conn, ready)
		}
		if ctx.Err() != nil {
			return nil
		}
		if time.Since(began) > time.Minute {
			wait = backoff{}
		}
		s.Log.WarnContext(ctx, "not connected to the router; trying again", "error", err)
		wait.sleep(ctx)
	}
}

// connect dials the router. If the router rejects the token, it registers again and dials once more.
// It returns a *protocol.Error only if that registration is refused.
func (s socket) connect(ctx context.Context) (*websocket.Conn, error) {
	creds := s.session.current.Load()
	conn, status, err := s.dial(ctx, creds)
	// CONFLICT means that the id has since been registered in another format.
	if status != http.StatusUnauthorized && status != http.StatusNotFound && status != http.StatusConflict {
		return conn, err
	}
	if err := s.session.renew(ctx, creds); err != nil {
		return nil, err
	}
	conn, _, err = s.dial(ctx, s.session.current.Load())
	return conn, err
}

func (s socket) dial(ctx context.Context, creds *credentials) (conn *websocket.Conn, status int, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	header := http.Header{"Authorization": {"Bearer " + creds.Token}}
	options := &websocket.DialOptions{HTTPClient: s.session.http, HTTPHeader: header}
	conn, res, err := websocket.Dial(ctx, creds.SocketURL, options) //nolint:bodyclose // the library closes it
	if err == nil || res == nil || res.Body == nil {
		return conn, 0, err
	}
	body, _ := io.ReadAll(res.Body) // the library has kept its first kilobyte
	return nil, res.StatusCode, fmt.Errorf("%w: %s", err, body)
}

// readUntilClosed handles frames and sends heartbeats until the connection ends. It returns the reason.
func (s socket) readUntilClosed(ctx context.Context, conn *websocket.Conn, ready func()) error {
	var beating sync.WaitGroup
	defer beating.Wait()
	defer func() { _ = conn.CloseNow() }()
	ctx, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	beating.Go(func() { hangUp(s.keepAlive(ctx, conn, ready)) })

	conn.SetReadLimit(wsframe.MaxBytes)
	var chunks wsframe.Assembler
	for {
		_, data, err := conn.Read(ctx)
		if err != nil {
			return errors.Join(err, context.Cause(ctx))
		}
		if err := s.receive(ctx, data, &chunks); err != nil {
			s.Log.WarnContext(ctx, "frame not used", "error", err)
		}
	}
}

// keepAlive sends heartbeats. It also pings, because writes to a dead connection keep succeeding for a long time.
func (s socket) keepAlive(ctx context.Context, conn *websocket.Conn, ready func()) error {
	for {
		beating, cancel := context.WithTimeout(ctx, callTimeout)
		frame, err := wsframe.Frame{Type: wsframe.TypeHeartbeat, Heartbeat: new(s.nextHeartbeat(beating))}.Encode()
		if err == nil {
			err = conn.Write(beating, websocket.MessageText, frame)
		}
		if err == nil {
			err = conn.Ping(beating)
		}
		cancel()
		if err != nil {
			return err
		}
		ready()
		if !sleep(ctx, min(s.session.current.Load().heartbeatInterval(), maxHeartbeatInterval)) {
			return nil
		}
	}
}

func (s socket) receive(ctx context.Context, data []byte, chunks *wsframe.Assembler) error {
	frame, err := wsframe.Parse(data)
	switch {
	case err != nil:
		return err
	case frame.Type == wsframe.TypeError:
		return frame.Error
	case frame.Type != wsframe.TypeEnvelope && frame.Type != wsframe.TypeChunk:
		return nil
	}
	body, err := chunks.Add(frame)
	if body == nil {
		return err
	}
	message, err := parse(body)
	switch {
	case err != nil:
		return err
	case isWork(message):
		s.begin(ctx, message)
	case isCancel(message):
		s.cancel(message.TaskID)
	default:
		select {
		case s.notices <- message:
		case <-ctx.Done():
		}
	}
	return nil
}

// begin starts work on a request. If the request is a repeat that already has an answer, begin reports that
// answer, because there is no HTTP response that could carry it.
func (s socket) begin(ctx context.Context, request protocol.Envelope) {
	e, message := s.startOrJoin(ctx, request, false)
	if e != nil {
		if !isClosed(e.accepted) {
			return
		}
		message = acceptance(protocol.TypeEvent) // or the agent's timeout would apply to the new attempt
	}
	go s.report(s.lifetime, s.inReplyTo(message, request))
}
