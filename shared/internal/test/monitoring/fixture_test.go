package monitoring

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	admin = inboundtest.AdminKey
	// private is in every payload and error text.
	private  = "PRIVATE"
	answered = `{"payload":{"answer":"PRIVATE"},"usage":{"input_tokens":120,"output_tokens":8,"cost":0.25}}`
)

// router is a running reach serve.
type router struct {
	*inboundtest.Router
	t *testing.T
}

func start(t *testing.T, config string, options serve.Options) router {
	options.ConfigFile = filepath.Join(t.TempDir(), "reach.yaml")
	require.NoError(t, os.WriteFile(options.ConfigFile, []byte(config), 0o600))
	return router{inboundtest.Start(t, options), t}
}

// must makes a request that has to succeed.
func (r router) must(key, request, body string, headers ...string) inboundtest.Response {
	r.t.Helper()
	got := r.Do(r.t, key, request, body, headers...)
	require.Equal(r.t, 2, got.Status/100, "%s: %s", request, got.Body)
	return got
}

// route sends a request as the admin, and gives the status.
func (r router) route(receiver string, headers ...string) int {
	return r.Do(r.t, admin, "POST /route", to(receiver), headers...).Status
}

func (r router) awaitOutcome(taskID string) {
	status := r.must(admin, "GET /tasks/"+taskID+"?wait=25", "").Get("status").Str
	require.True(r.t, protocol.TaskStatus(status).Terminal(), status)
}

// register gives the agent's token.
func (r router) register(id, endpoint string) string {
	return r.must(admin, "POST /register", fmt.Sprintf(`{"id":%q,"endpoint":%q}`, id, endpoint)).Get("token").Str
}

func (r router) key(role string) string {
	return r.must(admin, "POST /keys", fmt.Sprintf(`{"name":%q,"role":%q}`, role, role)).Get("key").Str
}

func to(receiver string) string {
	return fmt.Sprintf(`{"receiver":%q,"payload":{"question":%q}}`, receiver, private)
}

// behaviour answers a request that is no probe or notice.
type behaviour func(envelope gjson.Result, header http.Header) (status int, body string)

func serveAgent(t *testing.T, answer behaviour) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		envelope := gjson.ParseBytes(request)
		if envelope.Get("msg_type").Str == "request" && envelope.Get("intent").Str != "ping" {
			status, body := answer(envelope, r.Header)
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func says(status int, body string) behaviour {
	return func(gjson.Result, http.Header) (int, string) { return status, body }
}

func failure(code string) string {
	return fmt.Sprintf(`{"msg_type":"error","payload":{"error_code":%q,"error_message":%q}}`, code, private)
}
