package openai_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// flushRecorder notes how many events had been written at each flush.
type flushRecorder struct {
	*httptest.ResponseRecorder
	events []int
}

func (r *flushRecorder) Flush() { r.events = append(r.events, strings.Count(r.Body.String(), "\n\n")) }

func TestEachPieceGoesOutAtOnceWithTheEventsThatAreReadyBesideIt(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		f.OnCall = writes([]string{"One ", "two"}, answers("One two"))
		body := strings.NewReader(chatBody(streamed+`"stream_options":{"include_usage":true},`, "count"))
		r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "http://localhost/v1/chat/completions", body)
		r.Header.Set("Authorization", "Bearer "+f.key)
		w := &flushRecorder{ResponseRecorder: httptest.NewRecorder()}
		f.api.ServeHTTP(w, r)
		// The role comes with the first piece. The finish reason, the usage and the end come together.
		assert.Equal(t, []int{2, 3, 6}, slices.Compact(w.events))
	})
}
