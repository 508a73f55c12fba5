package eventstream

import (
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tmaxmax/go-sse"

	"github.com/agent-reach/agent-reach/shared/internal/core/eventdata"
)

func FuzzAnEventReadsAsItWasWritten(f *testing.F) {
	f.Add("delta", `{"text":" a\r\n\ndata: b\u2028"}`)
	f.Add("reset", `{"reason":"lost"}`)
	f.Add("task", `{"task_id":"t","correlation_id":"c"}`)
	f.Add("status", "{\"status\":\"running\",\"payload\":{\r\n\"step\": 1}}")
	f.Add("result", "{\"payload\":[\r1],\"own\":\n\n2}")
	f.Fuzz(func(t *testing.T, name, data string) {
		event, err := eventdata.Parse("7", name, []byte(data))
		if err != nil {
			return
		}
		written, err := eventdata.Marshal(event)
		if err != nil {
			return
		}
		w := httptest.NewRecorder()
		stream := Start(w)
		require.True(t, stream.KeepAlive() && stream.Event(event.ID, name, written))

		var got []sse.Event
		for read, err := range sse.Read(w.Body, &sse.ReadConfig{MaxEventSize: 2 * w.Body.Len()}) {
			require.NoError(t, err)
			got = append(got, read)
		}
		require.Equal(t, []sse.Event{{LastEventID: "7", Type: name, Data: string(written)}}, got)
		_, err = eventdata.Parse("7", name, written)
		require.NoError(t, err)
	})
}
