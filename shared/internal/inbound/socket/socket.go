// Package socket is the router's side of a WebSocket agent's connection, whoever holds the wire.
// It keeps nothing in memory: on API Gateway each frame may reach another Lambda instance.
package socket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/wsframe"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// API Gateway's limits on a connection. reach serve keeps them too, so that an agent meets no new
// ones when it moves to AWS.
const (
	MaxAge  = 2 * time.Hour
	MaxIdle = 10 * time.Minute
)

// handshakeTime holds back the tasks that wait for an agent: nothing can be posted to a connection
// until Connect has returned.
const handshakeTime = time.Second

// Gateway turns what happens on a connection into calls of the router.
type Gateway struct {
	API   *httpapi.API
	Store store.Store
}

// Connect admits a connection for the agent that the Authorization header speaks for, or for id if
// the credential may speak for that. It gives the agent's id.
func (g *Gateway) Connect(ctx context.Context, connection, authorization, id string) (string, error) {
	by, err := g.API.Authenticate(ctx, authorization)
	if err != nil {
		return "", err
	}
	if id = strings.TrimSpace(id); id == "" && by.Role != protocol.RoleAgent {
		return "", protocol.Errorf(protocol.CodeInvalidParams, "connect with the agent's token as Authorization: Bearer <token>, or name the agent with ?id=")
	}
	id = cmp.Or(id, by.Name)
	if err := config.CheckID("id", id); err != nil {
		return "", err
	}
	agent, err := g.API.Agents.Get(ctx, by, id)
	if err != nil {
		return "", err
	}
	if agent.Format != protocol.FormatWebSocket {
		return "", protocol.Errorf(protocol.CodeConflict, `agent %q must register with "format": "websocket" before it connects`, id)
	}
	// The session comes first: a connection that gets work must be able to answer.
	if err := g.save(ctx, connection, newSession(connection, authorization, id)); err != nil {
		return "", err
	}
	if err := g.API.Agents.Connect(ctx, by, id, connection); err != nil {
		return "", errors.Join(err, g.Disconnect(ctx, connection))
	}
	g.API.Jobs.WakeAgent(ctx, id, handshakeTime)
	g.API.Log.InfoContext(ctx, "agent connected", "agent", id, "connection", connection)
	return id, nil
}

// Outcome is what the host does after a frame.
type Outcome struct {
	// Reply, if not nil, is a frame to send.
	Reply []byte
	// Close says to end the connection after that. The router has already forgotten it.
	Close bool
}

// Receive acts on one message from an agent. Whatever goes wrong is told in the reply.
func (g *Gateway) Receive(ctx context.Context, connection string, message []byte) (outcome Outcome) {
	defer func() {
		if cause := recover(); cause != nil {
			outcome = g.refuse(ctx, connection, "", telemetry.Panicked(ctx, g.API.Log, cause, "connection", connection))
		}
	}()
	frame, unreadable := wsframe.Parse(message)
	msgID := gjson.GetBytes(frame.Envelope, "msg_id").String()
	if len(msgID) > protocol.MaxIDBytes {
		msgID = ""
	}
	s, err := g.verify(ctx, connection)
	switch {
	case err != nil:
	case unreadable != nil:
		err = unreadable
	case frame.Type == wsframe.TypeEnvelope:
		if err = g.ingest(ctx, s, frame.Envelope); err == nil {
			return Outcome{Reply: encode(wsframe.Frame{Type: wsframe.TypeAck, MsgID: msgID})}
		}
	case frame.Type == wsframe.TypeHeartbeat:
		err = g.heartbeat(ctx, s, connection, *frame.Heartbeat)
	case frame.Type == wsframe.TypeChunk:
		err = protocol.Errorf(protocol.CodeInvalidEnvelope, "an agent sends no chunks; post a large envelope to /events")
	}
	if err == nil {
		return Outcome{}
	}
	return g.refuse(ctx, connection, msgID, err)
}

func (g *Gateway) ingest(ctx context.Context, s session, data []byte) error {
	envelope, err := protocol.ParseEnvelope(data)
	if err == nil {
		_, err = g.API.Intake.Ingest(ctx, s.principal(), envelope)
	}
	return err
}

func (g *Gateway) heartbeat(ctx context.Context, s session, connection string, beat protocol.Heartbeat) error {
	beat.ID = cmp.Or(beat.ID, s.Agent)
	reply, err := g.API.Agents.Heartbeat(ctx, s.principal(), beat)
	if err != nil || reply.Status != protocol.AgentOffline {
		return err
	}
	// The router may have no connection on record: a newer one replaced this and has since ended.
	if err = g.API.Agents.Connect(ctx, s.principal(), s.Agent, connection); err == nil {
		g.API.Jobs.WakeAgent(ctx, s.Agent, 0)
	}
	return err
}

func (g *Gateway) refuse(ctx context.Context, connection, msgID string, err error) Outcome {
	const longestMessage = 2 << 10
	refusal := *g.API.Refusal(ctx, err)
	refusal.Message = strings.ToValidUTF8(refusal.Message[:min(len(refusal.Message), longestMessage)], "")
	out := Outcome{
		Reply: encode(wsframe.Frame{Type: wsframe.TypeError, MsgID: msgID, Error: &refusal}),
		Close: refusal.Code == protocol.CodeUnauthenticated || refusal.Code == protocol.CodeAgentNotFound,
	}
	if out.Close {
		if err := g.Disconnect(ctx, connection); err != nil {
			g.API.Log.WarnContext(ctx, "connection not forgotten", "connection", connection, "error", err)
		}
	}
	return out
}

func encode(frame wsframe.Frame) []byte {
	data, _ := frame.Encode() // its two texts are bounded
	return data
}

// Disconnect forgets a connection. It is safe to repeat.
func (g *Gateway) Disconnect(ctx context.Context, connection string) error {
	s, known, err := g.load(ctx, connection)
	if err != nil || !known {
		return err
	}
	if err := g.API.Agents.Disconnect(ctx, s.Agent, connection); err != nil && protocol.CodeOf(err) != protocol.CodeAgentNotFound {
		return err
	}
	if err := g.Store.Delete(ctx, sessionKey(connection)); err != nil {
		return fmt.Errorf("forget the connection: %w", err)
	}
	g.API.Log.InfoContext(ctx, "agent disconnected", "agent", s.Agent, "connection", connection)
	return nil
}
