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
	// longestSilence stays clear of the ten idle minutes after which API Gateway hangs up.
	longestSilence = 5 * time.Minute
	// waitingNotices may queue behind a slow OnNotice before the connection is held up.
	waitingNotices = 1024
)

// socket takes the router's messages over a WebSocket connection, and heartbeats on it. Answers go to
// POST /events, which takes any size and does not care whether the connection lasted.
type socket struct{ *worker }

func (s socket) serve(ctx context.Context, ready func()) error {
	notices := make(chan protocol.Envelope, waitingNotices)
	defer close(notices)
	go func() {
		for notice := range notices {
			s.hear(ctx, notice)
		}
	}()
	for wait := (backoff{}); ; {
		began := time.Now()
		conn, err := s.connect(ctx)
		if final(err) {
			return err
		}
		if err == nil {
			err = s.converse(ctx, conn, notices, ready)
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

// connect fails with a *protocol.Error only if registering again did.
func (s socket) connect(ctx context.Context) (*websocket.Conn, error) {
	p := s.member.current.Load()
	conn, status, err := s.dial(ctx, p)
	// CONFLICT means that the id has since been registered in another format.
	if status != http.StatusUnauthorized && status != http.StatusNotFound && status != http.StatusConflict {
		return conn, err
	}
	if err := s.member.renew(ctx, p); err != nil {
		return nil, err
	}
	conn, _, err = s.dial(ctx, s.member.current.Load())
	return conn, err
}

func (s socket) dial(ctx context.Context, p *pass) (conn *websocket.Conn, status int, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, res, err := websocket.Dial(ctx, p.SocketURL, &websocket.DialOptions{ //nolint:bodyclose // the library closes it
		HTTPClient: s.member.http, HTTPHeader: http.Header{"Authorization": {"Bearer " + p.Token}},
	})
	if err == nil || res == nil || res.Body == nil {
		return conn, 0, err
	}
	body, _ := io.ReadAll(res.Body) // the library has kept its first kilobyte
	return nil, res.StatusCode, fmt.Errorf("%w: %s", err, body)
}

// converse returns why the connection ended.
func (s socket) converse(ctx context.Context, conn *websocket.Conn, notices chan<- protocol.Envelope, ready func()) error {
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
		if err := s.receive(ctx, data, &chunks, notices); err != nil {
			s.Log.WarnContext(ctx, "frame not used", "error", err)
		}
	}
}

// keepAlive also pings, since a write to a connection that died in silence succeeds for a long time.
func (s socket) keepAlive(ctx context.Context, conn *websocket.Conn, ready func()) error {
	for {
		beating, cancel := context.WithTimeout(ctx, callTimeout)
		frame, err := wsframe.Frame{Type: wsframe.TypeHeartbeat, Heartbeat: new(s.pulse(beating))}.Encode()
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
		if !sleep(ctx, min(s.member.current.Load().heartbeatInterval(), longestSilence)) {
			return nil
		}
	}
}

func (s socket) receive(ctx context.Context, data []byte, chunks *wsframe.Assembler, notices chan<- protocol.Envelope) error {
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
		case notices <- message:
		case <-ctx.Done():
		}
	}
	return nil
}

// begin starts a request, and tells the router what it would otherwise learn from its call.
func (s socket) begin(ctx context.Context, request protocol.Envelope) {
	e, word := s.take(ctx, request, false)
	if e != nil {
		if !closed(e.accepted) {
			return
		}
		word = acceptance(protocol.TypeEvent) // a new attempt starts with the agent's timeout again
	}
	go s.report(s.life, s.address(word, request))
}
