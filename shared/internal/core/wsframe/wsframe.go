// Package wsframe defines the JSON text frames between the router and a WebSocket agent.
package wsframe

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// MaxBytes is API Gateway's limit for one frame.
const MaxBytes = 32 << 10

// chunkBytes leaves room in a frame for base64's extra third and the other fields.
const chunkBytes = 23 << 10

// Type says what a frame holds.
type Type string

// The frame types.
const (
	// TypeEnvelope goes both ways. An agent sends an envelope over MaxBytes to POST /events instead.
	TypeEnvelope Type = "envelope"
	// TypeChunk, from the router, is a piece of an envelope frame that would exceed MaxBytes.
	TypeChunk Type = "chunk"
	// TypeHeartbeat comes from the agent.
	TypeHeartbeat Type = "heartbeat"
	// TypeAck, from the router, says that the envelope named by MsgID is durable.
	TypeAck Type = "ack"
	// TypeError, from the router, refuses the envelope named by MsgID, or a frame it could not read.
	TypeError Type = "error"
)

// Frame is one WebSocket text message.
type Frame struct {
	Type Type `json:"type"`
	// Envelope is left unparsed, for protocol.ParseEnvelope.
	Envelope  json.RawMessage     `json:"envelope,omitempty"`
	Heartbeat *protocol.Heartbeat `json:"heartbeat,omitempty"`
	MsgID     string              `json:"msg_id,omitempty"`
	Error     *protocol.Error     `json:"error,omitempty"`
	// The chunks of one envelope share an ID, and their Part runs from 1 to Parts.
	// Their Data, joined, is the envelope's JSON.
	ID    string `json:"id,omitempty"`
	Part  int    `json:"part,omitempty"`
	Parts int    `json:"parts,omitempty"`
	Data  []byte `json:"data,omitempty"`
}

// Encode writes f. A frame over MaxBytes is a TOO_LARGE error.
func (f Frame) Encode() ([]byte, error) {
	data, err := jsontext.Marshal(f)
	if err != nil {
		return nil, err
	}
	if len(data) > MaxBytes {
		return nil, tooLarge()
	}
	return data, nil
}

// Parse reads a frame. A heartbeat frame always has Heartbeat set. An unknown type is not an error, so that later
// releases can add types.
func Parse(data []byte) (Frame, error) {
	if len(data) > MaxBytes {
		return Frame{}, tooLarge()
	}
	var f Frame
	if err := json.Unmarshal(data, &f); err != nil {
		return Frame{}, invalid("the frame cannot be read: %v", err)
	}
	switch {
	case f.Type == "":
		const hint = `send {"type":"envelope","envelope":{...}} or {"type":"heartbeat"}`
		return Frame{}, invalid("the frame has no type; %s", hint)
	case f.Type == TypeEnvelope && len(f.Envelope) == 0:
		return Frame{}, invalid("the envelope frame has no envelope")
	case f.Type == TypeError && f.Error == nil:
		return Frame{}, invalid("the error frame has no error")
	case f.Type == TypeHeartbeat && f.Heartbeat == nil:
		f.Heartbeat = &protocol.Heartbeat{}
	}
	return f, nil
}

// Split encodes an envelope for an agent: one envelope frame if it fits, else chunk frames.
func Split(envelope protocol.Envelope) ([][]byte, error) {
	data, err := envelope.MarshalJSON()
	if err != nil {
		return nil, err
	}
	if len(data) <= MaxBytes-len(`{"type":"envelope","envelope":}`) {
		frame, err := Frame{Type: TypeEnvelope, Envelope: data}.Encode()
		return [][]byte{frame}, err
	}
	chunk := Frame{Type: TypeChunk, ID: rand.Text(), Parts: (len(data) + chunkBytes - 1) / chunkBytes}
	if chunk.Parts > maxParts {
		return nil, protocol.Errorf(protocol.CodeTooLarge, "the envelope is over the limit of %d chunks", maxParts)
	}
	frames := make([][]byte, 0, chunk.Parts)
	for chunk.Data = range slices.Chunk(data, chunkBytes) {
		chunk.Part++
		frame, err := chunk.Encode()
		if err != nil {
			return nil, err
		}
		frames = append(frames, frame)
	}
	return frames, nil
}

func tooLarge() error {
	return protocol.Errorf(protocol.CodeTooLarge,
		"the frame is over the limit of %d bytes; send a larger envelope to POST /events", MaxBytes)
}

func invalid(format string, args ...any) error {
	return protocol.Errorf(protocol.CodeInvalidEnvelope, format, args...)
}

const (
	// maxParts is enough for a 1 MiB envelope and what the router adds to it.
	maxParts = 64
	// maxPending is how many unfinished envelopes an Assembler keeps, which bounds it to 92 MiB. Several router
	// instances can send at the same time, so the chunks of different envelopes interleave.
	maxPending = 64
)

// Assembler joins the chunks of one connection, in any order. With too many unfinished envelopes
// it forgets the oldest. The zero value is ready; it is not safe for concurrent use.
type Assembler struct {
	pending []*partialEnvelope
}

type partialEnvelope struct {
	id     string
	pieces [][]byte
}

// Add takes an envelope or chunk frame and returns the envelope's JSON, or nil while parts are missing.
func (a *Assembler) Add(f Frame) (json.RawMessage, error) {
	if f.Type == TypeEnvelope {
		return f.Envelope, nil
	}
	if f.Part < 1 || f.Part > f.Parts || f.Parts > maxParts || len(f.Data) == 0 || len(f.Data) > chunkBytes {
		return nil, invalid("chunk %d of %d with %d bytes is outside the limits of %d parts and %d bytes",
			f.Part, f.Parts, len(f.Data), maxParts, chunkBytes)
	}
	at := slices.IndexFunc(a.pending, func(p *partialEnvelope) bool { return p.id == f.ID })
	if at < 0 {
		if len(a.pending) == maxPending {
			a.pending = slices.Delete(a.pending, 0, 1)
		}
		at = len(a.pending)
		a.pending = append(a.pending, &partialEnvelope{id: f.ID, pieces: make([][]byte, f.Parts)})
	}
	pieces := a.pending[at].pieces
	if len(pieces) != f.Parts {
		return nil, invalid("the chunks of one envelope disagree on the number of parts")
	}
	pieces[f.Part-1] = f.Data
	if slices.ContainsFunc(pieces, func(piece []byte) bool { return piece == nil }) {
		return nil, nil
	}
	a.pending = slices.Delete(a.pending, at, at+1)
	return bytes.Join(pieces, nil), nil
}
