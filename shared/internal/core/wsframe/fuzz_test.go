package wsframe

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func FuzzAFrameReadsAsItWasWritten(f *testing.F) {
	for _, seed := range []string{
		`{"type":"envelope","envelope":{"payload": 1}}`, `{"type":"heartbeat","heartbeat":{"load":0.5}}`,
		`{"type":"error","msg_id":"m","error":{"error_code":"X","own":1}}`,
		`{"type":"chunk","id":"c","part":1,"parts":1,"data":"e30="}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, err := Parse(data)
		if err != nil {
			require.Contains(
				t,
				[]protocol.Code{protocol.CodeInvalidEnvelope, protocol.CodeTooLarge},
				protocol.CodeOf(err),
			)
			return
		}
		if whole, _ := new(Assembler).Add(frame); whole != nil && frame.Type != TypeEnvelope {
			require.Equal(t, 1, frame.Parts)
		}
		written, err := frame.Encode()
		if protocol.CodeOf(err) == protocol.CodeTooLarge {
			return
		}
		again, err := Parse(written)
		require.NoError(t, err)
		require.Equal(t, string(written), string(jsontext.Raw(again)))
	})
}
