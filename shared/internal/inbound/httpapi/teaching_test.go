package httpapi_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const joke = `{"examples":["tell me a joke"]}`

func TestAnUnroutedPhraseIsReportedUntilItIsTaught(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		f.router.Unrouted.Record(t.Context(), "Tell me a joke", nil)

		tried := f.send("POST /intents/jokes/examples?dry_run=true", joke)
		assert.Equal(t, "1", tried.text("version"))
		assert.Contains(t, tried.text("diff"), "tell me a joke")
		assert.JSONEq(t,
			`{"phrases":[{"text":"Tell me a joke","count":1,"last_seen":"2000-01-01T00:00:00Z","closest":[]}]}`,
			f.send("GET /reports/unrouted", "").Body.String())

		taught := f.send("POST /intents/jokes/examples", joke, `If-Match: "1"`)
		assert.Equal(t, http.StatusOK, taught.Code)
		assert.Equal(t, `"2"`, taught.Header().Get("ETag"))
		assert.JSONEq(t, `{"phrases":[]}`, f.send("GET /reports/unrouted", "").Body.String())
	})
}

func TestABadLessonIsRefusedAndChangesNothing(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		const route = "POST /intents/jokes/examples"
		for _, body := range []string{``, `{}`, `{"examples":[" "]}`, `{"examples":"a"}`, `{"example":["a"]}`} {
			assert.Equal(t, "400 INVALID_PARAMS", f.send(route, body).refusal(), body)
		}
		assert.Equal(t, "413 TOO_LARGE", f.send(route, strings.Repeat(" ", 1<<20)+joke).refusal())
		assert.Equal(t, "409 CONFLICT", f.send(route, joke, "If-Match: 7").refusal())
		longName := "POST /intents/" + strings.Repeat("x", 129) + "/examples"
		assert.Contains(t, f.send(longName, joke).text("payload.error_message"), "128 bytes")
		assert.Equal(t, "1", f.send("GET /config", "").text("version"))
	})
}
