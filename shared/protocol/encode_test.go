package protocol

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheEncoderWritesWhatTheFieldsTagsSay(t *testing.T) {
	const odd = "a\"\\\u2028\x01快"
	raw := json.RawMessage(`{"a": [1.0]}`)
	e := Envelope{
		odd, "msg", "correlation", "trace", "task", "parent", "sender", "receiver", TypeEvent, "intent",
		map[string]string{odd: odd},
		time.Unix(1, 500).UTC(), PriorityHigh, new(false), 1.5, "reply", raw, json.RawMessage("[\n2]"), raw,
		Metadata{odd, 0.5, "rule", 2, []string{odd}, true, true, nil}, nil,
	}
	type plainEnvelope Envelope
	type plainMetadata Metadata
	pairs := [][2]any{{e, plainEnvelope(e)}, {e.Metadata, plainMetadata(e.Metadata)}, {Envelope{}, plainEnvelope{}}}
	for _, pair := range pairs {
		got, err := pair[0].(json.Marshaler).MarshalJSON()
		require.NoError(t, err)
		want, err := json.Marshal(pair[1])
		require.NoError(t, err)
		require.JSONEq(t, string(want), string(got))
	}
	require.Len(t, envelopeFields, reflect.TypeFor[Envelope]().NumField()-1, "every field but Extra")

	_, err := Envelope{Payload: json.RawMessage(`1,"sender":"admin"`)}.MarshalJSON()
	require.Error(t, err)
}
