package a2amodel

import (
	"cmp"
	"encoding/json"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
)

func FuzzAMessageSaysTheSameInEachDialect(f *testing.F) {
	f.Add(`{"messageId":"m","role":"ROLE_USER","parts":[{"text":"hi"},{"data":[1.10]},{"url":"u","filename":"f"}]}`)
	f.Add(`{"role":"agent","content":[{"file":{"fileWithBytes":"QVFJPQ=="}},{"data":{"data":{"value":1}}}]}`)
	f.Add(`{"parts":[{"data":{"question":"a"},"metadata":{"own":1}},{"raw":"AQI="},{"text":"b"}]}`)
	f.Fuzz(func(t *testing.T, written string) {
		if !json.Valid([]byte(written)) || !utf8.ValidString(written) || CheckNesting(written) != nil {
			return
		}
		message := Dialect{}.ReadMessage(gjson.Parse(written))
		message.Parts = slices.DeleteFunc(message.Parts, func(p Part) bool {
			_, isBase64 := DecodeBytes(*cmp.Or(p.Raw, new("")))
			return p.IsEmpty() || !isBase64 || p.Metadata[wrapMark] != nil
		})
		for i, part := range message.Parts {
			if !part.IsFile() { // 0.3 has these only for files.
				message.Parts[i].Filename, message.Parts[i].MediaType = "", ""
			}
		}
		for _, d := range []Dialect{{}, {Legacy: true}, {Legacy: true, REST: true}} {
			again := d.ReadMessage(gjson.ParseBytes(d.WriteMessage(message)))
			require.Equal(t, string(jsontext.Raw(message)), string(jsontext.Raw(again)), "%+v", d)
		}
	})
}

func FuzzATaskKeepsItsStateInTheOlderDialect(f *testing.F) {
	f.Add(`{"task":{"id":"t","status":{"state":"input-required","timestamp":"2026-03-01T09:00:00"}}}`)
	f.Add(`{"id":"t","status":{"state":"cancelled","message":{"parts":[{"text":"a"}]}},"artifacts":[{"parts":[1]}]}`)
	f.Add(`{"artifactUpdate":{"taskId":"t","artifact":{"parts":[{"data":null}]},"append":true}}`)
	f.Fuzz(func(t *testing.T, written string) {
		if !json.Valid([]byte(written)) {
			return
		}
		event, err := Dialect{}.ReadEvent(gjson.Parse(written))
		if err != nil || event.Task == nil {
			return
		}
		again, err := Dialect{Legacy: true}.ReadEvent(gjson.ParseBytes(WriteLegacyTask(*event.Task)))
		require.NoError(t, err)
		require.Equal(t, event.Task.Status.State, again.Task.Status.State)
		require.Equal(t, event.Task.Status.Timestamp, again.Task.Status.Timestamp)
		require.Len(t, again.Task.Artifacts, len(event.Task.Artifacts))
	})
}
