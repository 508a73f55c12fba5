package cursor_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/cursor"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func FuzzAReaderResumesFromAnyID(f *testing.F) {
	f.Add("1-1-3-0", "héllo", uint16(3))
	f.Add("2-1-0-0-end", "hello", uint16(0))
	f.Add("0-9-99999999999-ffffffff", "hello", uint16(5))
	f.Fuzz(func(t *testing.T, id, text string, seen uint16) {
		text = strings.ToValidUTF8(text, "") + "."
		work, honest := called(), reader{t: t}
		shown := textAfter("", honest.read(work, strings.ToValidUTF8(text[:int(seen)%len(text)], "")))
		answer(work, text)
		require.Equal(t, text, textAfter(shown, honest.read(work, "")))

		c, err := cursor.After(id)
		if err != nil {
			require.Equal(t, protocol.CodeInvalidParams, protocol.CodeOf(err))
			return
		}
		events := c.Advance(work, "")
		require.True(t, c.HasResult(work))
		require.True(t, strings.HasSuffix(text, textAfter("", events)))
		for _, event := range events {
			_, err := cursor.After(event.ID)
			require.NoError(t, err)
		}
	})
}

// textAfter gives the text that a reader shows once it has had the events.
func textAfter(text string, events []protocol.StreamEvent) string {
	for _, event := range events {
		if event.Type == protocol.EventReset {
			text = ""
		}
		text += event.Text
	}
	return text
}
