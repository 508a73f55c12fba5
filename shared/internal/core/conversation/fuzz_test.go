package conversation_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/conversation"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func FuzzTheRecordStaysSmallAndReadsAsItWasStored(f *testing.F) {
	f.Add(`{"payload":{"question":"hi"},"context":{"entities":{"city":"Oslo"}}}`, `{"payload":"hello"}`, uint8(3))
	f.Add(`{"payload":"`+strings.Repeat(`é\n`, 900)+`"}`, `{"payload":{"status":"input_required"}}`, uint8(7))
	f.Fuzz(func(t *testing.T, asked, answered string, turns uint8) {
		request, requestErr := protocol.ParseEnvelope([]byte(asked))
		reply, replyErr := protocol.ParseEnvelope([]byte(answered))
		if requestErr != nil || replyErr != nil {
			return
		}
		var c, stored conversation.Snapshot
		for i := range int(turns % 8) {
			c.Update(answer(sent(2*i, "shop", string(request.Payload)), 2*i+1, reply), 2, settings)
		}
		text := strings.Join(contents(&c), "")
		require.True(t, utf8.ValidString(text))
		require.LessOrEqual(t, utf8.RuneCountInString(text), 2*settings.ContextQuota)
		require.NoError(t, json.Unmarshal(jsontext.Raw(c.Conversation), &stored.Conversation))
		require.Equal(t, c.View(), stored.View())
	})
}
