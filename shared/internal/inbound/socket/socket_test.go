package socket_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/internal/core/wsframe"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const adminKey = "the admin key of the test"

// bench is a real router with the WebSocket agent "worker" registered.
type bench struct {
	*testing.T
	ctx    context.Context
	server *serve.Server
	admin  *client.Client
	worker protocol.Registered
}

func newBench(t *testing.T) *bench {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	server := must(serve.Start(ctx, serve.Options{Listen: "127.0.0.1:0", DataDir: t.TempDir(), AdminKey: adminKey}))
	t.Cleanup(func() { _ = server.Close() })
	b := &bench{T: t, ctx: ctx, server: server, admin: client.New(server.URL(), adminKey)}
	b.worker = must(b.admin.Register(ctx,
		protocol.Registration{ID: "worker", Format: protocol.FormatWebSocket, Timeout: 600}))
	return b
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (b *bench) dial(credential, query string) (*websocket.Conn, int) {
	options := &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + credential}}}
	conn, res, err := websocket.Dial(b.ctx, b.worker.SocketURL+query, options) //nolint:bodyclose // Dial closes it.
	if res == nil {
		b.Fatal(err)
	}
	if conn != nil {
		b.Cleanup(func() { _ = conn.CloseNow() })
	}
	return conn, res.StatusCode
}

func (b *bench) connect() *websocket.Conn {
	conn, status := b.dial(b.worker.Token, "")
	if conn == nil {
		b.Fatalf("connecting gives %d", status)
	}
	return conn
}

func (b *bench) say(conn *websocket.Conn, frame string) {
	b.Helper()
	if err := conn.Write(b.ctx, websocket.MessageText, []byte(frame)); err != nil {
		b.Fatal(err)
	}
}

func (b *bench) next(conn *websocket.Conn) wsframe.Frame {
	b.Helper()
	_, data, err := conn.Read(b.ctx)
	if err != nil {
		b.Fatal(err)
	}
	return must(wsframe.Parse(data))
}

func (b *bench) submit() string {
	return must(b.admin.Submit(b.ctx, protocol.Envelope{Receiver: "worker", Payload: []byte(`{}`)})).TaskID
}

func (b *bench) expectTask(conn *websocket.Conn, id string) {
	b.Helper()
	if request := must(protocol.ParseEnvelope(b.next(conn).Envelope)); request.TaskID != id {
		b.Fatalf("got %+v, want task %s", request, id)
	}
}

func (b *bench) report(conn *websocket.Conn, id, status string) {
	b.Helper()
	const event = `{"msg_id":%q,"msg_type":"event","task_id":%q,"payload":{"status":%[1]q}}`
	b.say(conn, fmt.Sprintf(`{"type":"envelope","envelope":`+event+`}`, status, id))
	if frame := b.next(conn); frame.Type != wsframe.TypeAck || frame.MsgID != status {
		b.Fatalf("got %+v, want an ack", frame)
	}
}

func (b *bench) await(status protocol.AgentStatus) {
	for must(b.admin.Agent(b.ctx, "worker")).Status != status {
		time.Sleep(5 * time.Millisecond)
	}
}

func TestWhoMayConnect(t *testing.T) {
	b := newBench(t)
	other := must(b.admin.Register(b.ctx, protocol.Registration{ID: "other", Endpoint: "http://127.0.0.1:9"}))
	shop := must(b.admin.CreateKey(b.ctx, protocol.Key{Name: "shop", Role: protocol.RoleClient}))
	for _, c := range []struct {
		name, credential, query string
		want                    int
	}{
		{"nobody", "", "?id=worker", 401},
		{"a wrong token", "reach_token_wrong", "", 401},
		{"another agent", other.Token, "?id=worker", 403},
		{"a client", shop.Key, "?id=worker", 403},
		{"an HTTP agent", other.Token, "", 409},
		{"an admin, for no agent", adminKey, "", 400},
		{"an admin, for an unknown agent", adminKey, "?id=ghost", 404},
		{"an admin, for the agent", adminKey, "?id=worker", 101},
		{"the agent", b.worker.Token, "", 101},
	} {
		if _, got := b.dial(c.credential, c.query); got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}

func TestATaskOutlivesItsConnection(t *testing.T) {
	b := newBench(t)
	id := b.submit() // before there is a connection
	first := b.connect()
	b.expectTask(first, id)
	b.report(first, id, "running")
	_ = first.CloseNow()
	b.await(protocol.AgentOffline)

	second := b.connect()
	b.expectTask(second, id)
	b.report(second, id, "succeeded")
	if task := must(b.admin.Task(b.ctx, id)); task.Status != protocol.TaskSucceeded || len(task.Attempts) != 2 {
		t.Errorf("the acknowledged task is %s after %d attempts", task.Status, len(task.Attempts))
	}
}

func TestABadFrameIsRefusedAndTheConnectionStays(t *testing.T) {
	b := newBench(t)
	conn, _ := b.dial(adminKey, "?id=worker")
	for _, c := range []struct {
		frame, msgID string
		want         protocol.Code
	}{
		{`hello`, "", protocol.CodeInvalidEnvelope},
		{`{"type":"chunk"}`, "", protocol.CodeInvalidEnvelope},
		{`{"type":"heartbeat","heartbeat":{"status":"fine"}}`, "", protocol.CodeInvalidParams},
		{`{"type":"heartbeat","heartbeat":{"id":"other"}}`, "", protocol.CodeForbidden},
		{`{"type":"envelope","envelope":{"msg_id":"a","labels":7,"payload":{}}}`, "a", protocol.CodeInvalidEnvelope},
		{`{"type":"envelope","envelope":{"msg_id":"b","task_id":"t_none","payload":{}}}`, "b",
			protocol.CodeTaskNotFound},
		{`{"type":"envelope","envelope":{"msg_id":"c","sender":"other","task_id":"t_none","payload":{}}}`, "c",
			protocol.CodeForbidden},
		{`"` + strings.Repeat("x", wsframe.MaxBytes) + `"`, "", protocol.CodeTooLarge},
	} {
		b.say(conn, `{"type":"of a later version"}`)
		b.say(conn, c.frame)
		if got := b.next(conn); got.Type != wsframe.TypeError || got.Error.Code != c.want || got.MsgID != c.msgID {
			t.Errorf("%.80s: got %+v, %v; want %s", c.frame, got, got.Error, c.want)
		}
	}
	b.expectTask(conn, b.submit())
}

func TestARevokedCredentialEndsItsConnection(t *testing.T) {
	for name, revoke := range map[string]func(*bench) error{
		"rotated": func(b *bench) error {
			_, err := b.admin.RotateAgent(b.ctx, "worker", protocol.Rotation{Grace: new(protocol.Seconds(0))})
			return err
		},
		"removed": func(b *bench) error { return b.admin.RemoveAgent(b.ctx, "worker") },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			conn := b.connect()
			if err := revoke(b); err != nil {
				t.Fatal(err)
			}
			if agent, _ := b.admin.Agent(b.ctx, "worker"); agent.Status == protocol.AgentOnline {
				t.Error("the connection would still get work")
			}
			b.say(conn, `{"type":"heartbeat"}`)
			if got := b.next(conn); got.Error == nil || got.Error.Code != protocol.CodeUnauthenticated {
				t.Errorf("got %+v", got)
			}
			if _, _, err := conn.Read(b.ctx); websocket.CloseStatus(err) != websocket.StatusPolicyViolation {
				t.Errorf("the connection ends with %v", err)
			}
		})
	}
}

func TestASilentConnectionOfARevokedKeyGetsNoWork(t *testing.T) {
	b := newBench(t)
	key := must(b.admin.CreateKey(b.ctx, protocol.Key{Name: "worker", Role: protocol.RoleAgent}))
	silent, _ := b.dial(key.Key, "")
	b.expectTask(silent, b.submit())
	if err := b.admin.RevokeKey(b.ctx, "worker"); err != nil {
		t.Fatal(err)
	}
	_, err := b.admin.Send(b.ctx, protocol.Envelope{Receiver: "worker", Timeout: 1, Payload: []byte(`{}`)})
	if err == nil {
		t.Fatal("the request was answered")
	}
	b.say(silent, `{"type":"heartbeat"}`)
	if got := b.next(silent); got.Type != wsframe.TypeError {
		t.Errorf("the connection was sent %s", got.Envelope)
	}
}

func TestAnOlderConnectionTakesOverWhenTheNewerEnds(t *testing.T) {
	b := newBench(t)
	older, newer := b.connect(), b.connect()
	_ = newer.CloseNow()
	b.await(protocol.AgentOffline)
	id := b.submit()
	b.say(older, `{"type":"heartbeat"}`)
	b.expectTask(older, id)
}

func TestStoppingTheServerEndsItsConnections(t *testing.T) {
	b := newBench(t)
	conn := b.connect()
	if err := b.server.Close(); err != nil {
		t.Fatal(err)
	}
	if _, _, err := conn.Read(b.ctx); err == nil || b.ctx.Err() != nil {
		t.Errorf("reading gives %v", err)
	}
}
