package wsframe

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func envelopeOf(size int) protocol.Envelope {
	text := size - len(`{"payload":""}`)
	return protocol.Envelope{Payload: []byte(`"` + strings.Repeat("快<", text/4) + strings.Repeat("a", text%4) + `"`)}
}

func TestSplitEnvelopesAreJoinedInAnyOrder(t *testing.T) {
	fits := MaxBytes - len(`{"type":"envelope","envelope":}`)
	var frames [][]byte
	var want, got []string
	framesBySize := map[int]int{20: 1, fits: 1, fits + 1: 2, 2 * chunkBytes: 2, protocol.MaxEnvelopeBytes + 4096: 45}
	for size, count := range framesBySize {
		split, err := Split(envelopeOf(size))
		require.NoError(t, err)
		require.Len(t, split, count)
		frames = append(frames, split...)
		want = append(want, `{"payload":`+string(envelopeOf(size).Payload)+`}`)
	}
	// Sorting by the end of each frame interleaves the envelopes and shuffles their parts.
	slices.SortFunc(frames, func(a, b []byte) int { return slices.Compare(a[len(a)-12:], b[len(b)-12:]) })
	slices.Reverse(frames)

	var assembler Assembler
	for _, data := range frames {
		frame, err := Parse(data)
		require.NoError(t, err)
		envelope, err := assembler.Add(frame)
		require.NoError(t, err)
		if envelope != nil {
			got = append(got, string(envelope))
		}
	}
	assert.ElementsMatch(t, want, got)
	assert.Empty(t, assembler.pending)
}

func TestAssemblerIsBounded(t *testing.T) {
	var assembler Assembler
	for i := range 2 * maxPending {
		_, err := assembler.Add(Frame{Type: TypeChunk, ID: strconv.Itoa(i), Part: 1, Parts: 2, Data: []byte("x")})
		require.NoError(t, err)
	}
	assert.Len(t, assembler.pending, maxPending)
	for _, bad := range []Frame{
		{Part: 0, Parts: 1}, {Part: 3, Parts: 2}, {Part: 1, Parts: 1 << 30}, {ID: "100", Part: 3, Parts: 3},
	} {
		bad.Type, bad.Data = TypeChunk, []byte("x")
		_, err := assembler.Add(bad)
		assert.Error(t, err, "%+v", bad)
	}
}

func TestFramesOnTheWire(t *testing.T) {
	for wire, frame := range map[string]Frame{
		`{"type":"envelope","envelope":{"payload":"<"}}`: {
			Type: TypeEnvelope, Envelope: json.RawMessage(`{"payload":"<"}`),
		},
		`{"type":"heartbeat","heartbeat":{"status":"ok"}}`: {
			Type: TypeHeartbeat, Heartbeat: &protocol.Heartbeat{Status: protocol.HealthOK},
		},
		`{"type":"ack","msg_id":"m1"}`: {Type: TypeAck, MsgID: "m1"},
	} {
		data, err := frame.Encode()
		require.NoError(t, err)
		assert.Equal(t, wire, string(data))
		parsed, err := Parse(data)
		require.NoError(t, err)
		assert.Equal(t, frame, parsed)
	}
	bare, err := Parse([]byte(`{"type":"heartbeat"}`))
	require.NoError(t, err)
	assert.NotNil(t, bare.Heartbeat)

	for _, bad := range []string{``, `[]`, `{"payload":1}`, `{"type":"envelope"}`, `{"type":"error"}`} {
		_, err := Parse([]byte(bad))
		assert.Equal(t, protocol.CodeInvalidEnvelope, protocol.CodeOf(err), bad)
	}
	_, err = Frame{Type: TypeEnvelope, Envelope: envelopeOf(MaxBytes).Payload}.Encode()
	assert.Equal(t, protocol.CodeTooLarge, protocol.CodeOf(err))
}
